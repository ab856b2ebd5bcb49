# Over ten million tensor-core sums for each type of operand, on a Hopper GPU against the PTX interpreter, by bits:
#     lanediff run benchmarks/tensor_sums.yaml --backend ptx-O3
# A warp makes 128 sums, and a warpgroup 4,096.
name: warps
matrix:
  trial:
    - mma.m16n8k16.row.col.f32.f16.f16.f32
    - mma.m16n8k16.row.col.f16.f16.f16.f16
    - mma.m16n8k16.row.col.f32.bf16.bf16.f32
    - mma.m16n8k8.row.col.f32.tf32.tf32.f32
    - mma.m16n8k32.row.col.f32.e4m3.e4m3.f32
    - mma.m16n8k32.row.col.f32.e5m2.e5m2.f32
    - mma.m16n8k32.row.col.s32.s8.s8.s32
    - mma.m16n8k4.row.col.f64.f64.f64.f64
  seed: "{{ range(10) | list }}"
forms: {matrix: "{{ trial }}", teams: 8192, seed: "{{ seed }}"}
---
name: warpgroups
matrix:
  types: [k16.f32.f16.f16, k16.f16.f16.f16, k16.f32.bf16.bf16, k8.f32.tf32.tf32, k32.f32.e4m3.e4m3, k32.f32.e5m2.e5m2, k32.s32.s8.s8]
  seed: "{{ range(10) | list }}"
forms: {matrix: "wgmma.mma_async.m64n64{{ types }}-swizzle128", teams: 256, seed: "{{ seed }}"}
