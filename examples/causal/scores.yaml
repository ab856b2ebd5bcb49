# This one fails (exit 1): the kernel masks whole tiles, and forgets the corners of those on the diagonal.
# Run it with `--backend cpu --html report.html` to see them.
cuda: {file: scores.cu, entry: scores, workgroup: [16, 16]}
groups: [6, 6]
args:
  q: {random: 1, shape: [96, 8]}
  k: {random: 2, shape: [96, 8]}
  out: {shape: [96, 96]}
  n: 96
  depth: 8
model: scores.py:causal
compare: {out: {atol: 1e-5}}
