# Wrong on ptx-O3 with nvJitLink 13.0.88 on sm_90, and right at -O0 and on `cpu`. No other compiler has been tried.
---
# An unsigned `max` of a difference from a shuffled constant.
name: max-of-difference
program: |
  @kernel(workgroup=32)
  def main(xs: In[u32], out: Out[u32]):
      c = xs[0]
      out[global_id.x] = max(shuffle(u32(1), 0) - c, 0)
lanes: 32
args:
  xs: {fill: 0, count: 32}
  out: {count: 32}
expect:
  out: {fill: 1, count: 32}
---
# A signed and an unsigned comparison of the same two values.
name: signed-and-unsigned-tests
program: |
  @kernel(workgroup=1)
  def main(out_b: Out[i32], out_d: Out[bool], xs: In[u32]):
      b = i32(0)
      d = False
      f = xs[0]
      if global_id.x >= f:
          d = True
      if bitcast(i32, global_id.x) >= bitcast(i32, f):
          b = i32(1)
      out_b[0] = b
      out_d[0] = d
lanes: 1
args:
  out_b: {count: 1}
  out_d: {count: 1}
  xs: [0xffffffff]
expect:
  out_b: [1]
  out_d: [0]
---
# A shift by a complemented lane id, in a branch on that id.
name: shift-by-complement
program: |
  @kernel(workgroup=1)
  def main(out: Out[u32]):
      a = u32(~i32(global_id.x))
      if bool(global_id.x):
          a = 0
      else:
          a = u32(i32(1) << i32(a))
      out[0] = a
lanes: 1
args:
  out: {count: 1}
expect:
  out: [0x80000000]
---
# A remainder by a constant that comes from a saturating cast.
name: remainder-by-saturated-cast
program: |
  @kernel(workgroup=1)
  def main(out: Out[f32], xs: In[bool], ys: In[i32]):
      a = 0.0
      b = f32(u32(0xffffffff))
      if xs[0]:
          pass
      else:
          a = f32(ys[0] % i32(b))
      if True:
          b = 0.0
      if bool(b):
          c = u32(sqrt(f32(0.0)))
      out[0] = a
lanes: 1
args:
  out: {count: 1}
  xs: [0]
  ys: [0x7fffffff]
expect:
  out: [0x0]
---
# A 64-bit `min` of `-abs(x)`.
name: min-of-negated-abs
program: |
  @kernel(workgroup=1)
  def main(out: Out[i64], xs: In[i64]):
      out[0] = min(-abs(xs[0]), -1)
lanes: 1
args:
  out: {count: 1}
  xs: [0]
expect:
  out: [-1]
