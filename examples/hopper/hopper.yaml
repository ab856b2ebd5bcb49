# Pipelined tensor-core kernels. Run them with or without a GPU: lanediff run examples/hopper
name: gemm-mma
cuda: {file: gemm_mma.cu, entry: gemm_mma, workgroup: 256, shared_bytes: 56832}
groups: [2, 1, 1]
args:
  a: {random: 1, range: [-1, 1], count: 20480}
  b: {random: 2, range: [-1, 1], count: 40960}
  c: {count: 32768}
  n: {value: 256}
  k: {value: 160}
model: models.py:product
compare: {c: {atol: 1e-4}}
---
name: gemm-wgmma
cuda: {file: gemm_wgmma.cu, entry: gemm_wgmma, workgroup: 384, shared_bytes: 164864}
groups: [2, 1, 1]
args:
  a_map: {tensor_map: a, extents: [448, 120], box: [64, 128], swizzle: 128}
  b_map: {tensor_map: b, extents: [448, 200], box: [64, 128], swizzle: 128}
  c_map: {tensor_map: c, extents: [200, 120], box: [128, 64]}
  k: {value: 448}
  a: {type: f16, random: 3, range: [-1, 1], count: 53760}
  b: {type: f16, random: 4, range: [-1, 1], count: 89600}
  c: {type: f32, count: 24000}
model: models.py:product_by_columns
compare: {c: {atol: 2e-4}}
---
name: attention
cuda: {file: attention.cu, entry: attention, workgroup: 128}
groups: [3, 2, 1]
args:
  q: {random: 5, range: [-2, 2], count: 24576}
  k: {random: 6, range: [-2, 2], count: 24576}
  v: {random: 7, range: [-1, 1], count: 24576}
  out: {count: 24576}
  length: {value: 192}
model: models.py:attention
compare: {out: {atol: 1e-3}}
