# With CUDA 13.0.88 on sm_90, every optimising backend drops the negation in some lanes. `cpu` and `ptx-O0` pass.
program: |
  @kernel(workgroup=128)
  def main(xs: In[i32], ys: In[i32], out: Out[i32]):
      x = xs[global_id.x]
      y = ys[global_id.x]
      out[global_id.x] = max(x, max(y, -x))
lanes: 256
args:
  xs: {random: 1, range: [-20, 99], count: 256}
  ys: {random: 2, range: [-99, 20], count: 256}
  out: {count: 256}
