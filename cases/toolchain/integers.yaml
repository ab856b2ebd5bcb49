# Integer instructions that some release of NVIDIA's assembler gets wrong. expectations.yaml says which.
---
name: borrow-from-abs
needs: sm_90
cuda: {file: carries.ptx, entry: borrow_from_abs, workgroup: 1}
lanes: 1
args:
  xs: {type: u64, value: [0, 0, 0, 0]}
  out: {type: u64, value: [0xa5a5a5a5a5a5a5a5]}
expect:
  out: [0]
---
name: borrow-from-high-product
needs: sm_90
cuda: {file: carries.ptx, entry: borrow_from_high_product, workgroup: 1}
lanes: 1
args:
  xs: {type: u32, value: [0, 0, 0]}
  out: {type: u32, value: [0xa5a5a5a5]}
expect:
  out: [0]
---
name: borrow-from-product
needs: sm_90
cuda: {file: carries.ptx, entry: borrow_from_product, workgroup: 1}
lanes: 1
args:
  xs: {type: u32, value: [0, 0]}
  out: {type: u32, value: [0xa5a5a5a5, 0xa5a5a5a5]}
expect:
  out: [0xffffffff, 0]
---
name: carry-through-negation
needs: sm_90
cuda: {file: carries.ptx, entry: carry_through_negation, workgroup: 1}
lanes: 1
args:
  xs: {type: u32, value: [0, 1, 0xffffffff, 1, 0]}
  out: {type: u32, value: [0xa5a5a5a5]}
expect:
  out: [0]
---
name: high-product-in-loop
needs: sm_90
cuda: {file: carries.ptx, entry: high_product_in_loop, workgroup: 1}
lanes: 1
args:
  xs: {type: u32, value: [0, 0]}
  out: {type: u32, value: [0xa5a5a5a5]}
expect:
  out: [3]
---
name: saturated-negation
needs: sm_90
cuda: {file: integers.ptx, entry: saturated_negation, workgroup: 1}
lanes: 1
args:
  xs: {type: u32, value: [0x80000000]}
  out: {type: u32, value: [0xa5a5a5a5]}
expect:
  out: [0]
---
name: saturated-cnot
needs: sm_90
cuda: {file: integers.ptx, entry: saturated_cnot, workgroup: 1}
lanes: 1
args:
  xs: {type: u32, value: [0]}
  out: {type: u32, value: [0xa5a5a5a5]}
expect:
  out: [1]
---
name: short-shift-by-cnot
needs: sm_90
cuda: {file: integers.ptx, entry: short_shift_by_cnot, workgroup: 1}
lanes: 1
args:
  xs: {type: u32, value: [0]}
  out: {type: u32, value: [0xa5a5a5a5]}
expect:
  out: [0xa5a50000]
---
name: wide-shift-by-negated-float
needs: sm_90
cuda: {file: integers.ptx, entry: wide_shift_by_negated_float, workgroup: 1}
lanes: 1
args:
  xs: {type: u64, value: [0]}
  out: {type: u64, value: [0xa5a5a5a5a5a5a5a5]}
expect:
  out: [0]
---
name: shift-by-64
needs: sm_90
cuda: {file: integers.ptx, entry: shift_by_64, workgroup: 1}
lanes: 1
args:
  xs: {type: u64, value: [1]}
  out: {type: u64, value: [0xa5a5a5a5a5a5a5a5]}
expect:
  out: [0]
---
name: shift-merged-into-product
needs: sm_90
cuda: {file: integers.ptx, entry: shift_merged_into_product, workgroup: 1}
lanes: 1
args:
  xs: {type: u64, value: [1]}
  out: {type: u64, value: [0xa5a5a5a5a5a5a5a5]}
expect:
  out: [0x100000100]
---
name: field-past-the-end
needs: sm_90
cuda: {file: integers.ptx, entry: field_past_the_end, workgroup: 1}
lanes: 1
args:
  xs: {type: u32, value: [0]}
  out: {type: u32, value: [0xa5a5a5a5]}
expect:
  out: [0]
---
name: field-of-32-bits
needs: sm_90
cuda: {file: integers.ptx, entry: field_of_32_bits, workgroup: 1}
lanes: 1
args:
  xs: {type: u32, value: [1, 0]}
  out: {type: u32, value: [0xa5a5a5a5]}
expect:
  out: [2]
---
name: sign-byte-masked
needs: sm_90
cuda: {file: integers.ptx, entry: sign_byte_masked, workgroup: 1}
lanes: 1
args:
  xs: {type: u32, value: [0xffff, 0]}
  out: {type: u32, value: [0xa5a5a5a5]}
expect:
  out: [0xff00]
---
name: packed-sum-of-literal
needs: sm_90
cuda: {file: integers.ptx, entry: packed_sum_of_literal, workgroup: 1}
lanes: 1
args:
  xs: {type: u32, value: [0]}
  out: {type: u32, value: [0xa5a5a5a5]}
expect:
  out: [0xa5a50001]
---
name: rectified-maximum-compared
needs: sm_90
cuda: {file: integers.ptx, entry: rectified_maximum_compared, workgroup: 1}
lanes: 1
args:
  xs: {type: u32, value: [0, 1]}
  out: {type: u32, value: [0xa5a5a5a5]}
expect:
  out: [0]
---
name: merge-of-overwritten
needs: sm_90
cuda: {file: integers.ptx, entry: merge_of_overwritten, workgroup: 1}
lanes: 1
args:
  xs: {type: u32, value: [0, 0, 1, 1, 0]}
  out: {type: u32, value: [0xa5a5a5a5, 0xa5a5a5a5]}
expect:
  out: [0, 1]
