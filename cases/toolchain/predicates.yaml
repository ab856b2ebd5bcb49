# Predicates and guards that some release of NVIDIA's assembler gets wrong. expectations.yaml says which.
---
name: guard-of-set-ignored
needs: sm_90
cuda: {file: predicates.ptx, entry: guard_of_set_ignored, workgroup: 1}
lanes: 1
args:
  xs: {type: u32, value: [1, 0, 0, 0, 0]}
  out: {type: u32, value: [0xa5a5a5a5]}
expect:
  out: [0xa5a50001]
---
name: guard-of-testp-ignored
needs: sm_90
cuda: {file: predicates.ptx, entry: guard_of_testp_ignored, workgroup: 1}
lanes: 1
args:
  xs: {type: u64, value: [0, 0]}
  out: {type: u64, value: [0xa5a5a5a5a5a5a5a5]}
expect:
  out: [0xa5a5a5a500000001]
---
name: second-result-of-or
needs: sm_90
cuda: {file: predicates.ptx, entry: second_result_of_or, workgroup: 1}
lanes: 1
args:
  xs: {type: u32, value: [1, 0]}
  out: {type: u32, value: [0xa5a5a5a5, 0xa5a5a5a5]}
expect:
  out: [1, 1]
---
name: truth-compared-with-one
needs: sm_90
cuda: {file: predicates.ptx, entry: truth_compared_with_one, workgroup: 1}
lanes: 1
args:
  xs: {type: u32, value: [1, 0]}
  out: {type: u32, value: [0xa5a5a5a5]}
expect:
  out: [1]
---
name: truth-compared-unsigned
needs: sm_90
cuda: {file: predicates.ptx, entry: truth_compared_unsigned, workgroup: 1}
lanes: 1
args:
  xs: {type: u32, value: [0]}
  out: {type: u32, value: [0xa5a5a5a5]}
expect:
  out: [1]
---
name: logic-absorbed
needs: sm_90
cuda: {file: predicates.ptx, entry: logic_absorbed, workgroup: 1}
lanes: 1
args:
  xs: {type: u32, value: [1, 1, 0]}
  out: {type: u32, value: [0xa5a5a5a5, 0xa5a5a5a5]}
expect:
  out: [1, 1]
---
name: logic-with-complement
needs: sm_90
cuda: {file: predicates.ptx, entry: logic_with_complement, workgroup: 1}
lanes: 1
args:
  xs: {type: u32, value: [0, 0]}
  out: {type: u32, value: [0xa5a5a5a5]}
expect:
  out: [1]
---
name: lop3-predicate-for-test
needs: sm_90
cuda: {file: predicates.ptx, entry: lop3_predicate_for_test, workgroup: 1}
lanes: 1
args:
  xs: {type: u32, value: [0, 0]}
  out: {type: u32, value: [0xa5a5a5a5]}
expect:
  out: [1]
---
name: lop3-merged-with-xor
needs: sm_90
cuda: {file: predicates.ptx, entry: lop3_merged_with_xor, workgroup: 1}
lanes: 1
args:
  xs: {type: u32, value: [1, 0, 0]}
  out: {type: u32, value: [0xa5a5a5a5]}
expect:
  out: [0xffffffff]
---
name: crash-on-lop3
needs: sm_90
cuda: {file: crashes.ptx, entry: crash_on_lop3, workgroup: 1}
lanes: 1
args:
  xs: {type: u32, value: [0, 0]}
  out: {type: u32, value: [0xa5a5a5a5]}
  s0: {type: u32, value: 0}
expect:
  out: [0]
