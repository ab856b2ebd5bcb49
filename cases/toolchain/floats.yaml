# Float instructions that some release of NVIDIA's assembler gets wrong. expectations.yaml says which.
---
name: negative-zero-selected
needs: sm_90
cuda: {file: floats.ptx, entry: negative_zero_selected, workgroup: 1}
lanes: 1
args:
  xs: {type: u32, value: [1]}
  out: {type: u32, value: [0xa5a5a5a5]}
expect:
  out: [0x80000000]
---
name: abs-of-selected-zero
needs: sm_90
cuda: {file: floats.ptx, entry: abs_of_selected_zero, workgroup: 1}
lanes: 1
args:
  xs: {type: u32, value: [1]}
  out: {type: u32, value: [0xa5a5a5a5]}
expect:
  out: [0]
---
name: selected-nan-changed
needs: sm_90
cuda: {file: floats.ptx, entry: selected_nan_changed, workgroup: 1}
lanes: 1
args:
  xs: {type: u32, value: [0xffffffff]}
  out: {type: u32, value: [0xa5a5a5a5]}
expect:
  out: [0xffffffff]
---
name: clamp-of-nan
needs: sm_90
cuda: {file: floats.ptx, entry: clamp_of_nan, workgroup: 1}
lanes: 1
args:
  xs: {type: u64, value: [0xffffffffffffffff]}
  out: {type: u64, value: [0xa5a5a5a5a5a5a5a5]}
expect:
  out: [0x3ff0000000000000]
---
name: sign-before-xorsign
needs: sm_90
cuda: {file: floats.ptx, entry: sign_before_xorsign, workgroup: 1}
lanes: 1
args:
  xs: {type: u32, value: [0xaac083ff]}
  out: {type: u32, value: [0xa5a5a5a5]}
expect:
  out: [0x2ac003ff]
---
name: xorsign-taken-for-relu
needs: sm_90
cuda: {file: floats.ptx, entry: xorsign_taken_for_relu, workgroup: 1}
lanes: 1
args:
  xs: {type: u32, value: [0xbf80]}
  out: {type: u32, value: [0xa5a5a5a5]}
expect:
  out: [0xa5a5bf80]
---
name: flush-moved-into-fma
needs: sm_90
cuda: {file: floats.ptx, entry: flush_moved_into_fma, workgroup: 1}
lanes: 1
args:
  xs: {type: u32, value: [0, 0x7a7f0380, 0x3ff82cc]}
  out: {type: u32, value: [0xa5a5a5a5]}
expect:
  out: [0x427d0000]
---
name: fma-of-literal-zeros
needs: sm_90
cuda: {file: floats.ptx, entry: fma_of_literal_zeros, workgroup: 1}
lanes: 1
args:
  out: {type: u32, value: [0xa5a5a5a5]}
expect:
  out: [0x80008000]
---
name: fma-sees-later-write
needs: sm_90
cuda: {file: floats.ptx, entry: fma_sees_later_write, workgroup: 1}
lanes: 1
args:
  xs: {type: u32, value: [0, 1, 1, 0x4100]}
  out: {type: u32, value: [0xa5a5a5a5, 0xa5a5a5a5]}
expect:
  out: [0xa5a50004, 0xa5a50001]
---
name: negated-truth-converted
needs: sm_90
cuda: {file: floats.ptx, entry: negated_truth_converted, workgroup: 1}
lanes: 1
args:
  xs: {type: u64, value: [0, 1]}
  out: {type: u64, value: [0xa5a5a5a5a5a5a5a5]}
expect:
  out: [0xa5a5a5a500000000]
