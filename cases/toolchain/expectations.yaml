format: 1
known:
  - id:
      - ops/boundaries[op=floor,type=f32,source=literal_a]
      - ops/boundaries[op=floor,type=f64,source=literal_a]
      - ops/boundaries[op=ceil,type=f32,source=literal_a]
      - ops/boundaries[op=ceil,type=f64,source=literal_a]
      - ops/boundaries[op=trunc,type=f32,source=literal_a]
      - ops/boundaries[op=trunc,type=f64,source=literal_a]
      - ops/boundaries[op=exp2,type=f32,source=literal_a]
    backend: opencl
    version: 3.1+debian
    reason: PoCL 3.1 drops the store of `floor`, `ceil`, `trunc` or `exp2` of a constant NaN
  - id:
      - ops/boundaries[op=round,type=f32,source=literal_a]
      - ops/boundaries[op=round,type=f64,source=literal_a]
    backend: opencl
    version: 3.1+debian
    status: crashed
    reason: PoCL 3.1 crashes on `rint` of a constant NaN
