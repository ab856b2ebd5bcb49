# Ordinary CUDA kernels, each against a NumPy model: `lanediff run examples/kernels --backend cpu`.
name: reduce-shuffle
cuda: {file: reduce_shuffle.cu, entry: reduce_shuffle, workgroup: 128}
groups: [3, 1, 1]
args:
  values: {type: i32, random: 1, count: 1000}
  total: {type: i64, value: [0]}
  n: {type: i32, value: 1000}
model: models.py:total
---
name: reduce-shared
cuda: {file: reduce_shared.cu, entry: reduce_shared, workgroup: 128, shared_bytes: 512}
lanes: 300
args:
  values: {type: f32, random: 2, range: [0, 1], count: 300}
  sums: {type: f32, count: 3}
  n: {type: u32, value: 300}
model: {python: models.py:block_sums, with: {size: 128}}
compare: {sums: {rtol: 1e-6}}
---
name: reduce-syncwarp
cuda: {file: reduce_syncwarp.cu, entry: reduce_syncwarp, workgroup: 128}
lanes: 250
args:
  values: {type: i32, random: 3, count: 250}
  largest: {type: i32, count: 8}
  n: {type: i32, value: 250}
model: models.py:warp_maxima
---
name: reduce-last-block
cuda: {file: reduce_last_block.cu, entry: reduce_last_block, workgroup: 64, define: {BLOCK: 64}}
lanes: 500
args:
  values: {type: i32, random: 4, range: [-1000, 1000], count: 500}
  partial: {type: i32, count: 8}
  total: {type: i32, value: [0]}
  n: {type: i32, value: 500}
model: models.py:last_block
compare: {total: exact}  # order picks the block that adds, but cannot change the sum
---
name: reduce-groups
cuda: {file: reduce_groups.cu, entry: reduce_groups, workgroup: 128}
lanes: 300
args:
  a: {type: i32, random: 5, range: [-99, 99], count: 300}
  b: {type: i32, random: 6, range: [-99, 99], count: 300}
  dots: {type: i32, count: 3}
  n: {type: i32, value: 300}
model: models.py:dots
---
name: scan
cuda: {file: scan.cu, entry: scan, workgroup: 128}
groups: [3, 1, 1]
args:
  values: {type: u32, random: 7, count: 700}
  prefix: {type: u32, count: 700}
  n: {type: i32, value: 700}
model: {python: models.py:scan, with: {inclusive: false}}
---
name: histogram
cuda: {file: histogram.cu, entry: histogram, workgroup: 128}
groups: [4, 1, 1]
args:
  bytes: {type: u8, random: 8, count: 3001}
  counts: {type: u32, fill: 0, count: 256}
  n: {type: i32, value: 3001}
model: models.py:histogram
---
name: transpose
cuda: {file: transpose.cu, entry: transpose, workgroup: [32, 8]}
groups: [3, 2, 1]
args:
  matrix: {type: f32, random: 9, count: 2800}
  flipped: {type: f32, count: 2800}
  height: {type: i32, value: 40}
  width: {type: i32, value: 70}
model: models.py:transpose
---
name: matmul
cuda: {file: matmul.cu, entry: matmul<16>, workgroup: [16, 16]}
groups: [2, 3, 1]
args:
  a: {type: f32, random: 10, count: 1400}
  b: {type: f32, random: 11, count: 800}
  c: {type: f32, count: 700}
  m: {type: i32, value: 35}
  n: {type: i32, value: 20}
  k: {type: i32, value: 40}
model: models.py:matmul
compare: {c: {atol: 1e-5}}
---
name: stencil
cuda: {file: stencil.cu, entry: stencil, workgroup: [16, 16]}
groups: [3, 2, 1]
args:
  now: {type: f64, random: 12, range: [0, 100], count: 800}
  next: {type: f64, count: 800}
  height: {type: i32, value: 20}
  width: {type: i32, value: 40}
model: models.py:stencil
compare: {next: {ulp: 4}}
---
name: convolve
cuda: {file: convolve.cu, entry: convolve, workgroup: 64}
lanes: 201
args:
  samples: {type: i16, random: 13, count: 201}
  smooth: {type: i16, count: 201}
  n: {type: i32, value: 201}
model: models.py:convolve
---
name: softmax
cuda: {file: softmax.cu, entry: "ns::softmax<float, 32>", workgroup: 32}
groups: [5, 1, 1]
args:
  logits: {type: f32, random: 14, range: [-8, 8], count: 500}
  shares: {type: f32, count: 500}
  columns: {type: i32, value: 100}
model: models.py:softmax
compare: {shares: {rtol: 1e-5}}
---
name: layer-norm
cuda: {file: layer_norm.cu, entry: layer_norm, workgroup: 128}
groups: [3, 1, 1]
args:
  x: {type: f32, random: 15, count: 900}
  gain: {type: f32, random: 16, count: 300}
  y: {type: f32, count: 900}
  columns: {type: i32, value: 300}
  epsilon: {type: f32, value: 1e-5}
model: models.py:layer_norm
compare: {y: {atol: 1e-5}}
---
name: bitonic-sort
cuda: {file: bitonic_sort.cu, entry: bitonic_sort, workgroup: 128, shared_bytes: 512}
lanes: 300
args:
  keys: {type: f32, random: 17, count: 300}
  n: {type: i32, value: 300}
model: {python: models.py:sorted_blocks, with: {size: 128}}
---
name: compact
cuda: {file: compact.cu, entry: compact, workgroup: 128}
lanes: 500
args:
  values: {type: i32, random: 18, count: 500}
  kept: {type: i32, fill: 0, count: 500}
  count: {type: u32, value: [0]}
  n: {type: i32, value: 500}
model: models.py:compact
compare: {kept: unordered}
---
name: count-keys
cuda: {file: count_keys.cu, entry: count_keys, workgroup: 128}
lanes: 300
args:
  keys: {type: u32, random: 19, range: [0, 11], count: 300}
  counts: {type: u32, fill: 0, count: 12}
  n: {type: i32, value: 300}
model: models.py:count_keys
---
name: hash-insert
cuda: {file: hash_insert.cu, entry: hash_insert, workgroup: 128}
lanes: 400
args:
  keys: {type: u64, random: 20, range: [1, 600], count: 400}
  table: {type: u64, fill: 0, count: 389}
  n: {type: i32, value: 400}
  capacity: {type: u32, value: 389}
model: models.py:hash_insert
compare: {table: unordered}
---
name: bfs-step
cuda: {file: bfs_step.cu, entry: bfs_step, workgroup: 64}
lanes: 100
args:
  offsets: {type: i32, iota: 0, step: 3, count: 301}
  edges: {type: i32, random: 21, range: [0, 299], count: 900}
  frontier: {type: i32, iota: 0, step: 3, count: 100}
  depth: {type: i32, fill: [2, -1, -1], count: 300}
  next: {type: i32, fill: -1, count: 300}
  next_size: {type: i32, value: [0]}
  changed: {type: bool, value: [false]}
  size: {type: i32, value: 100}
  level: {type: i32, value: 2}
model: models.py:bfs_step
compare: {next: unordered, depth: exact, next_size: exact, changed: exact}
---
name: spin-lock
cuda: {file: spin_lock.cu, entry: spin_lock, workgroup: 32}
lanes: 70
args:
  scores: {type: i32, random: 22, range: [0, 30], count: 70}
  best: {type: i32, value: [-1, -1]}
  mutex: {type: i32, value: [0]}
  n: {type: i32, value: 70}
model: models.py:best_score
compare: {best: exact, mutex: exact}
---
name: cub-reduce
cuda: {file: cub_reduce.cu, entry: cub_reduce<128>, workgroup: 128}
lanes: 300
args:
  values: {type: f32, random: 23, range: [0, 1], count: 300}
  sums: {type: f32, count: 3}
  n: {type: i32, value: 300}
model: {python: models.py:block_sums, with: {size: 128}}
compare: {sums: {rtol: 1e-6}}
---
name: cub-scan
cuda: {file: cub_scan.cu, entry: cub_scan, workgroup: 64}
groups: [3, 1, 1]
args:
  values: {type: i32, random: 24, range: [-1000, 1000], count: 700}
  prefix: {type: i32, count: 700}
  n: {type: i32, value: 700}
model: {python: models.py:scan, with: {inclusive: true}}
---
name: cub-sort
cuda: {file: cub_sort.cu, entry: cub_sort, workgroup: 64}
groups: [2, 1, 1]
args:
  keys: {type: i32, random: 25, count: 450}
  n: {type: i32, value: 450}
model: {python: models.py:sorted_blocks, with: {size: 256}}
---
name: saxpy
cuda: {file: saxpy.cu, entry: saxpy, workgroup: 128}
lanes: 200
args:
  x: {type: f32, random: 26, count: 800}
  y: {type: f32, random: 27, count: 800}
  a: {type: f32, value: 2.5}
  quads: {type: i32, value: 200}
model: models.py:saxpy
compare: {y: {atol: 1e-6}}
---
name: grayscale
cuda: {file: grayscale.cu, entry: grayscale, workgroup: 128}
lanes: 301
args:
  pixels: {type: u8, random: 28, count: 1204}
  gray: {type: u8, count: 301}
  n: {type: i32, value: 301}
model: models.py:grayscale
---
name: half-relu
cuda: {file: half_relu.cu, entry: half_relu, workgroup: 64}
lanes: 151
args:
  x: {type: f16, iota: -9, step: 0.06, count: 301}
  y: {type: f16, count: 301}
  scale: {type: f32, value: 1.3}
  bias: {type: f32, value: -0.7}
  n: {type: i32, value: 301}
model: models.py:half_relu
---
name: bfloat-residual
cuda: {file: bfloat_residual.cu, entry: bfloat_residual, workgroup: 64}
lanes: 150
args:
  update: {type: f32, random: 29, count: 300}
  stream: {type: bf16, random: 30, range: [0.01, 8], count: 300}
  pairs: {type: i32, value: 150}
model: models.py:bfloat_residual
---
name: median
cuda: {file: median.cu, entry: median, workgroup: 64}
lanes: 200
args:
  values: {type: i32, random: 31, count: 200}
  middle: {type: i32, count: 186}
  n: {type: i32, value: 200}
  width: {type: i32, value: 15}
model: models.py:median
---
name: fractions
cuda: {file: fractions.cu, entry: fractions, workgroup: 64}
lanes: 200
args:
  tops: {type: i32, random: 32, range: [-500, 500], count: 200}
  bottoms: {type: i32, random: 33, range: [1, 500], count: 200}
  n: {type: i32, value: 200}
model: models.py:fractions
---
name: math-library
matrix:
  type: [{name: f32, cxx: float, rtol: 2e-6}, {name: f64, cxx: double, rtol: 4e-15}]
cuda: {file: math_library.cu, entry: "math_library<{{ type.cxx }}>", workgroup: 64}
lanes: 100
args:
  inputs: {type: "{{ type.name }}", random: 34, range: [-7, 7], count: 100}
  results: {type: "{{ type.name }}", count: 2400}
  n: {type: i32, value: 100}
model: models.py:math_library
compare: {results: {rtol: "{{ type.rtol }}"}}
---
name: wide-integers
cuda: {file: wide_integers.cu, entry: wide_integers, workgroup: 96}
lanes: 1024
args:
  a: {type: u64, boundary: 0, of: 2}
  b: {type: u64, boundary: 1, of: 2}
  results: {type: u64, count: 4096}
  n: {type: i32, value: 1024}
model: models.py:wide_integers
---
name: spmv
cuda: {file: spmv.cu, entry: spmv, workgroup: 128}
lanes: 600
args:
  rows: {type: i32, random: 35, range: [0, 39], count: 600}
  columns: {type: i32, random: 36, range: [0, 49], count: 600}
  weights: {type: f32, random: 37, count: 600}
  x: {type: f32, random: 38, count: 50}
  y: {type: f32, fill: 0, count: 40}
  n: {type: i32, value: 600}
model: models.py:spmv
compare: {y: {atol: 1e-5}}
---
name: reverse
cuda: {file: reverse.ptx, entry: reverse, workgroup: 64}
lanes: 150
args:
  words: {type: i32, random: 39, range: [-999, 999], count: 150}
  n: {type: u32, value: 150}
model: models.py:reverse
