# Single instructions that some release of NVIDIA's toolchain gets wrong. expectations.yaml says which.
---
name: merge-of-high-half
needs: sm_90
cuda: {file: instructions.ptx, entry: merge_of_high_half, workgroup: 1}
lanes: 1
args: {words: {type: u32, value: [1, 2, 0xaaaabbbb, 0xdeadbeef]}}
expect: {words: [1, 2, 0xaaaabbbb, 0x0003bbbb]}
---
name: saturated-merge-of-negative
needs: sm_90
cuda: {file: instructions.ptx, entry: saturated_merge_of_negative, workgroup: 1}
lanes: 1
args: {words: {type: u32, value: [1, 2, 0, 0xdeadbeef]}}
expect: {words: [1, 2, 0, 0xffff]}
---
name: saturated-merge-of-shift
needs: sm_90
cuda: {file: instructions.ptx, entry: saturated_merge_of_shift, workgroup: 1}
lanes: 1
args: {words: {type: u32, value: [0x10000, 4, 0, 0xdeadbeef]}}
expect: {words: [0x10000, 4, 0, 0xff]}
---
name: saturation-without-carry
needs: sm_90
cuda: {file: instructions.ptx, entry: saturation_without_carry, workgroup: 1}
lanes: 1
args: {words: {type: u32, value: [0xffffffff, 2, 0, 0xdeadbeef]}}
expect: {words: [0xffffffff, 2, 0, 0xffffffff]}
---
name: second-minimum-signed
needs: sm_90
cuda: {file: instructions.ptx, entry: second_minimum_signed, workgroup: 1}
lanes: 1
args: {words: {type: u32, value: [0x80000000, 0, 0xffff0000, 0xdeadbeef]}}
expect: {words: [0x80000000, 0, 0xffff0000, 0x80000000]}
---
name: comparison-minimum-signed
needs: sm_90
cuda: {file: instructions.ptx, entry: comparison_minimum_signed, workgroup: 1}
lanes: 1
args: {words: {type: u32, value: [1, 2, 0xffffffff, 0xdeadbeef]}}
expect: {words: [1, 2, 0xffffffff, 0]}
---
name: video-product-signed
needs: sm_90
cuda: {file: instructions.ptx, entry: video_product_signed, workgroup: 1}
lanes: 1
args: {words: {type: u32, value: [0x80000000, 1, 0, 0xdeadbeef]}}
expect: {words: [0x80000000, 1, 0, 0x80000000]}
---
name: short-shift-by-large-literal
needs: sm_90
cuda: {file: instructions.ptx, entry: short_shift_by_large_literal, workgroup: 1}
lanes: 1
args: {words: {type: u32, value: [8, 0, 0, 0xdeadbeef]}}
expect: {words: [8, 0, 0, 0]}
---
name: half-of-subnormal-unflushed
needs: sm_90
cuda: {file: instructions.ptx, entry: half_of_subnormal_unflushed, workgroup: 1}
lanes: 1
args: {words: {type: u32, value: [1, 0, 0, 0xdeadbeef]}}
expect: {words: [1, 0, 0, 0]}
---
name: tf32-of-nan
needs: sm_90
cuda: {file: instructions.ptx, entry: tf32_of_nan, workgroup: 1}
lanes: 1
args: {words: {type: u32, value: [0x7f800001, 0, 0, 0xdeadbeef]}}
expect: {words: [0x7f800001, 0, 0, 1]}
---
name: high-product-after-known-carry
needs: sm_90
cuda: {file: instructions.ptx, entry: high_product_after_known_carry, workgroup: 1}
lanes: 1
args: {words: {type: u32, value: [3, 0, 5, 0xdeadbeef]}}
expect: {words: [3, 0, 5, 9]}
---
name: quotient-of-subnormal-literals
needs: sm_90
cuda: {file: instructions.ptx, entry: quotient_of_subnormal_literals, workgroup: 1}
lanes: 1
args: {words: {type: u32, value: [0, 0, 0, 0xdeadbeef]}}
expect: {words: [0, 0, 0, 1]}
compare: {words: exact}
---
name: selection-by-highest-literal
needs: sm_90
cuda: {file: instructions.ptx, entry: selection_by_highest_literal, workgroup: 1}
lanes: 1
args: {words: {type: u32, value: [1, 2, 0, 0xdeadbeef]}}
expect: {words: [1, 2, 0, 1]}
