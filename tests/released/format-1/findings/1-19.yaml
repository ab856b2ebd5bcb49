# Diverged on cpu: PTX interpreter.
# out[0] was 0x00000001 (1), not 0xffffffff (-1).
program: |
  @kernel(workgroup=1)
  def main(xs: In[i32], out: Out[i32], ys: In[i32]):
      c = xs[0]
      out[0] = ys[0] % c
lanes: 1
args:
  xs: [2]
  out: {count: 1}
  ys: [-1]
expect:
  out: [-1]
