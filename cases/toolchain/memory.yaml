# Memory and warp instructions that some release of NVIDIA's assembler gets wrong. expectations.yaml says which.
---
name: signed-byte-as-unsigned
needs: sm_90
cuda: {file: memory.ptx, entry: signed_byte_as_unsigned, workgroup: 1}
lanes: 1
args:
  xs: {type: u32, value: [0, 0xffffffff]}
  out: {type: u32, value: [0xa5a5a5a5]}
expect:
  out: [0x4f800000]
---
name: high-half-of-loaded-short
needs: sm_90
cuda: {file: memory.ptx, entry: high_half_of_loaded_short, workgroup: 1}
lanes: 1
args:
  xs: {type: u32, value: [0, 1]}
  out: {type: u32, value: [0xa5a5a5a5]}
expect:
  out: [0xa5a50000]
---
name: reduction-in-divergent-loop
needs: sm_90
cuda: {file: memory.ptx, entry: reduction_in_divergent_loop, workgroup: 16}
lanes: 16
args:
  xs: {type: u64, value: [0x4000001, 0x94e78892, 0xffffffefffffffff, 0x94e78892, 0xa24742a1c31dcbbd, 0x94e78892, 16,
    0x94e78892, 66, 0x94e78892, 0xd7296a46c311c786, 0x94e78892, 0xffffffffffffdfff, 0x94e78892,
    0xfffffffffe7a8e16, 0x94e78892, 0xffffffffffffe49f, 0x94e78892, 0x800, 0x94e78892, 60,
    0x94e78892, 0x5555555555555555, 0x94e78892, 0xffffffe000000001, 0x94e78892, 0x4000001,
    0x94e78892, 0xfffffffffffffff8, 0x94e78892, 63, 0x94e78892]}
  out: {type: u64, fill: 0xa5a5a5a5a5a5a5a5, count: 16}
  s0: {type: u32, value: 1}
expect:
  out: [0xa5a5a5a508000003, 0xa5a5a5a5ffffffff, 0xa5a5a5a5863b977b, 0xa5a5a5a500000021, 0xa5a5a5a500000085,
    0xa5a5a5a586238f0d, 0xa5a5a5a5ffffbfff, 0xa5a5a5a5fcf51c2d, 0xa5a5a5a5ffffc93f,
    0xa5a5a5a500001001, 0xa5a5a5a500000079, 0xa5a5a5a5aaaaaaab, 0xa5a5a5a500000003,
    0xa5a5a5a508000003, 0xa5a5a5a5fffffff1, 0xa5a5a5a50000007f]
---
name: transposed-taken-as-uniform
needs: sm_90
cuda: {file: memory.ptx, entry: transposed_taken_as_uniform, workgroup: 32}
lanes: 32
args:
  xs: {type: u32, value: [3, 54, 54, 0xd1a7d91, 0x1f000000, 0xfffffffb, 0, 3, 54, 54, 0xd1a7d91, 0x1f000000, 0xfffffffb, 0,
    3, 54, 54, 0xd1a7d91, 0x1f000000, 0xfffffffb, 0, 3, 54, 54, 0xd1a7d91, 0x1f000000, 0xfffffffb,
    0, 3, 54, 54, 0xd1a7d91, 0x1f000000, 0xfffffffb, 0, 3, 54, 54, 0xd1a7d91, 0x1f000000,
    0xfffffffb, 0, 3, 54, 54, 0xd1a7d91, 0x1f000000, 0xfffffffb, 0, 3, 54, 54, 0xd1a7d91,
    0x1f000000, 0xfffffffb, 0, 3, 54, 54, 0xd1a7d91, 0x1f000000, 0xfffffffb, 0, 3, 54, 54,
    0xd1a7d91, 0x1f000000, 0xfffffffb, 0, 3, 54, 54, 0xd1a7d91, 0x1f000000, 0xfffffffb, 0, 3, 54,
    54, 0xd1a7d91, 0x1f000000, 0xfffffffb, 0, 3, 54, 54, 0xd1a7d91, 0x1f000000, 0xfffffffb, 0, 3,
    54, 54, 0xd1a7d91, 0x1f000000, 0xfffffffb, 0, 3, 54, 54, 0xd1a7d91, 0x1f000000, 0xfffffffb, 0,
    3, 54, 54, 0xd1a7d91, 0x1f000000, 0xfffffffb, 0, 3, 54, 54, 0xd1a7d91, 0x1f000000, 0xfffffffb,
    0, 3, 54, 54, 0xd1a7d91, 0x1f000000, 0xfffffffb, 0, 3, 54, 54, 0xd1a7d91, 0x1f000000,
    0xfffffffb, 0, 3, 54, 54, 0xd1a7d91, 0x1f000000, 0xfffffffb, 0, 3, 54, 54, 0xd1a7d91,
    0x1f000000, 0xfffffffb, 0, 3, 54, 54, 0xd1a7d91, 0x1f000000, 0xfffffffb, 0, 3, 54, 54,
    0xd1a7d91, 0x1f000000, 0xfffffffb, 0, 3, 54, 54, 0xd1a7d91, 0x1f000000, 0xfffffffb, 0, 3, 54,
    54, 0xd1a7d91, 0x1f000000, 0xfffffffb, 0, 3, 54, 54, 0xd1a7d91, 0x1f000000, 0xfffffffb, 0, 3,
    54, 54, 0xd1a7d91, 0x1f000000, 0xfffffffb, 0, 3, 54, 54, 0xd1a7d91, 0x1f000000, 0xfffffffb, 0,
    3, 54, 54, 0xd1a7d91, 0x1f000000, 0xfffffffb, 0, 3, 54, 54, 0xd1a7d91, 0x1f000000, 0xfffffffb,
    0, 3, 54, 54, 0xd1a7d91, 0x1f000000, 0xfffffffb, 0, 3, 54, 54, 0xd1a7d91, 0x1f000000,
    0xfffffffb, 0]}
  out: {type: u32, fill: 0xa5a5a5a5, count: 64}
  s0: {type: u32, value: 1}
  s1: {type: u32, value: 0}
expect:
  out: [0, 0xfffffffb, 0, 0xfffffffb, 0, 0xfffffffb, 0, 0xfffffffb, 0, 0xfffffffb, 0, 0xfffffffb, 0,
    0xfffffffb, 0, 0xfffffffb, 0, 0xfffffffb, 0, 0xfffffffb, 0, 0xfffffffb, 0, 0xfffffffb, 0,
    0xfffffffb, 0, 0xfffffffb, 0, 0xfffffffb, 0, 0xfffffffb, 0, 0xfffffffb, 0, 0xfffffffb, 0,
    0xfffffffb, 0, 0xfffffffb, 0, 0xfffffffb, 0, 0xfffffffb, 0, 0xfffffffb, 0, 0xfffffffb, 0,
    0xfffffffb, 0, 0xfffffffb, 0, 0xfffffffb, 0, 0xfffffffb, 0, 0xfffffffb, 0, 0xfffffffb, 0,
    0xfffffffb, 0, 0xfffffffb]
---
name: wide-product-after-shuffle
needs: sm_90
cuda: {file: memory.ptx, entry: wide_product_after_shuffle, workgroup: 32}
lanes: 32
args:
  xs: {type: u32, value: [0xcc99, 0x1229, 0x2cf4, 4, 0xfffd, 355, 0xffe9, 10, 5, 50, 0x8000, 0xaeca, 7, 54, 4, 16, 0xffff,
    0xfffc, 0x33e5, 0xe75, 0, 0x663, 0xad02, 0xffff, 0x4019, 0, 60, 0xc659, 0xffff, 0, 127, 31]}
  out: {type: u32, fill: 0xa5a5a5a5, count: 32}
expect:
  out: [0xcc983367, 0x1228edd7, 0x2cf3d30c, 0x3fffc, 0xfffc0003, 0x162fe9d, 0xffe80017, 0x9fff6, 0x4fffb,
    0x31ffce, 0x7fff8000, 0xaec95136, 0x6fff9, 0x35ffca, 0x3fffc, 0xffff0, 0xfffe0001, 0xfffb0004,
    0x33e4cc1b, 0xe74f18b, 0, 0x662f99d, 0xad0152fe, 0xfffe0001, 0x4018bfe7, 0, 0x3bffc4,
    0xc65839a7, 0xfffe0001, 0, 0x7eff81, 0x1effe1]
