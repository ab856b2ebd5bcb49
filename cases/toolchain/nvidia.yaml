# Programs that some release of NVIDIA's toolchain gets wrong. expectations.yaml says which.
---
# A wrapping sum is merged into the saturating one that follows it.
name: saturating-sum-reassociated
program: |
  @kernel(workgroup=2)
  def main(out: Out[i32], xs: In[i32]):
      out[global_id.x] = sub_sat(xs[1] - -1, 1)
lanes: 2
args:
  out: {count: 2}
  xs: [0, 0x7fffffff]
expect:
  out: [0x80000000, 0x80000000]
---
# Two products under a saturating sum.
name: saturating-sum-of-products
program: |
  @kernel(workgroup=2)
  def main(xs: In[i32], out: Out[i32]):
      a = xs[1]
      out[global_id.x] = add_sat(bitcast(i32, bitcast(u32, a) * global_id.x), a * a)
lanes: 2
args:
  xs: [0, 0x2e6479fa]
  out: {count: 2}
expect:
  out: [0x5d6e4824, 0x7fffffff]
---
# A saturating sum with a trailing-zero count does not saturate.
name: saturating-sum-of-ctz
program: |
  @kernel(workgroup=1)
  def main(out: Out[i32], xs: In[i32]):
      out[0] = add_sat(0x7ffffff0, ctz(xs[0]))
lanes: 1
args:
  out: {count: 1}
  xs: [0]
expect:
  out: [0x7fffffff]
---
# Saturating sums in an unrolled loop.
name: saturating-sum-in-loop
program: |
  @kernel(workgroup=1)
  def main(xs: In[u32], out: Out[u32]):
      c = xs[0]
      e = 0
      for k1 in range(3, 0, -1):
          c = c ^ bitcast(u32, add_sat(1, bitcast(i32, e)))
          e = add_sat(c, 0x2000000)
      out[0] = c
lanes: 1
args:
  xs: [0xbe0d77f6]
  out: {count: 1}
expect:
  out: [0xfe00001f]
---
# A negation is lost when two `min` become one three-way instruction.
name: negation-lost-in-min
program: |
  @kernel(workgroup=1)
  def main(out: Out[i32], xs: In[i32], ys: In[i32]):
      out[0] = min(0, min(xs[0], -ys[0]))
lanes: 1
args:
  out: {count: 1}
  xs: [0]
  ys: [1]
expect:
  out: [-1]
---
# An unrolled loop adds a loop-invariant `mulhi` too few times.
name: mulhi-loop-loses-trips
program: |
  @kernel(workgroup=1)
  def main(n: u32, out: Out[u32]):
      a = 0
      for k0 in range(4):
          a = a + mulhi(0xffffffff, n)
      out[0] = a
lanes: 1
args:
  n: 0xffffffff
  out: {count: 1}
expect:
  out: [0xfffffff8]
---
# Subtracting a 64-bit value from a widened `mulhi` gives a wrong high word.
name: mulhi-minus-64-bit
program: |
  @kernel(workgroup=1)
  def main(out: Out[u64], xs: In[u64]):
      out[0] = u64(mulhi(global_id.x, global_id.x)) - xs[0]
lanes: 1
args:
  out: {count: 1}
  xs: [0]
expect:
  out: [0]
---
# A comparison of `-abs(x)` takes the wrong side.
name: negated-abs-in-branch
program: |
  @kernel(workgroup=1)
  def main(out: Out[i32], xs: In[i32]):
      a = -abs(xs[0])
      if a <= -7:
          pass
      else:
          a = i32(0)
      out[0] = a
lanes: 1
args:
  out: {count: 1}
  xs: [1]
expect:
  out: [0]
---
# An unsigned comparison that always holds is false under a signed test of the same value.
name: unsigned-test-under-signed
program: |
  @kernel(workgroup=1)
  def main(xs: In[u32], out: Out[u32]):
      a = xs[0]
      out[0] = 0 if 0 <= i32(a) else (u32(1) if 0 <= a else 0)
lanes: 1
args:
  xs: [0xffffffff]
  out: {count: 1}
expect:
  out: [1]
---
# A cast to u16 that both sides of a branch make keeps stale high bits.
name: float-cast-in-both-branches
program: |
  @kernel(workgroup=1)
  def main(xs: In[f32], ys: In[bool], zs: InOut[f32], out: Out[f32], ws: In[f32], vs: In[u32]):
      a = xs[0]
      c = ys[0]
      b = f32(c) * ws[0]
      c = bool(u16(b) if bool(a) else u16(b))
      out[0] = f32(u16(b)) - zs[vs[global_id.x] + u32(c)]
lanes: 1
args:
  xs: [0x0]
  ys: [0]
  zs: [0x0, 0x0, 0x0, 0x0]
  out: {count: 1}
  ws: [0x0]
  vs: [0]
expect:
  zs: [0x0, 0x0, 0x0, 0x0]
  out: [0x0]
---
# The shift of a negated value is rounded the wrong way.
name: negation-shift-increment
program: |
  @kernel(workgroup=1)
  def main(xs: In[u64], out: Out[u32]):
      e = xs[0]
      out[0] = u32(i32(-u32(e)) >> 1) + 1
lanes: 1
args:
  xs: [1]
  out: {count: 1}
expect:
  out: [0]
---
# `ceil` is lost in a chain of casts.
name: ceil-lost-in-casts
program: |
  def helper0(x: u32, y: f32):
      return u32(ceil(y))

  @kernel(workgroup=1)
  def main(out: Out[u32], xs: In[f32]):
      out[0] = u32(f32(helper0(0, xs[0])))
lanes: 1
args:
  out: {count: 1}
  xs: [0x44a1684a]
expect:
  out: [0x50c]
---
# `abs` of a NaN is taken to be above a negative literal.
name: abs-compared-with-negative
program: |
  @kernel(workgroup=2)
  def main(out: Out[bool], xs: In[f32]):
      out[global_id.x] = -1.0 < abs(xs[1])
lanes: 2
args:
  out: {count: 2}
  xs: [0x0, 0x7fc00000]
expect:
  out: [0, 0]
---
# Subtracting a value's low half, shifted up, from its high half.
name: halves-subtracted
program: |
  @kernel(workgroup=1)
  def main(xs: In[u64], out: Out[u64]):
      a = xs[0]
      out[0] = (a >> 32) - (a << 32)
lanes: 1
args:
  xs: [1]
  out: {count: 1}
expect:
  out: [0xffffffff00000000]
---
# Like abs-of-lowest, through a remainder.
name: remainder-of-abs
program: |
  @kernel(workgroup=2)
  def main(xs: In[i32], out: Out[u32], ys: In[i32]):
      c = xs[1]
      out[global_id.x] = bitcast(u32, abs(c) % ys[0])
lanes: 2
args:
  xs: [0, 0x80000000]
  out: {count: 2}
  ys: [513, 0]
expect:
  out: [0xfffffe0f, 0xfffffe0f]
---
# A negation is lost after a loop of no trips.
name: negated-or-after-empty-loop
program: |
  @kernel(workgroup=1)
  def main(out: Out[i32]):
      a = i32(0)
      for k0 in range(u8(0)):
          a = i32(1)
      out[0] = 0 - (a | 0x7fffffff)
lanes: 1
args:
  out: {count: 1}
expect:
  out: [0x80000001]
---
# Two empty uniform branches in dead code.
name: crash-on-empty-branches
program: |
  @kernel(workgroup=1)
  def main(out: Out[i64]):
      if False:
          if bool(group_id.x):
              pass
          if bool(group_id.x):
              pass
      out[0] = 0
lanes: 1
args:
  out: {count: 1}
expect:
  out: [0]
---
# NVRTC writes `neg.s16`, whose extra high bits the assembler then keeps.
name: short-negation-widened
program: |
  @kernel(workgroup=1)
  def main(xs: In[i16], out: Out[u32]):
      out[0] = u32(0 - xs[0])
lanes: 1
args:
  xs: [0x8000]
  out: {count: 1}
expect:
  out: [0xffff8000]
---
# A 16-bit product keeps high bits that C++ discards.
name: short-product-high-bits
program: |
  @kernel(workgroup=2)
  def main(xs: In[i16], out: Out[i16]):
      out[global_id.x] = i16(mulhi(i32(xs[1] * -256), 1))
lanes: 2
args:
  xs: [0, 128]
  out: {count: 2}
expect:
  out: [-1, -1]
---
# The ISA does not say what `abs` gives for the lowest integer, but NVRTC writes it for C++ that is well defined.
name: abs-of-lowest
program: |
  @kernel(workgroup=1)
  def main(xs: In[i32], out: Out[bool]):
      out[0] = abs(xs[0]) >= 0
lanes: 1
args:
  xs: [0x80000000]
  out: {count: 1}
expect:
  out: [false]
---
# A constant folded through a 32-bit square.
name: square-of-shifted
program: |
  @kernel(workgroup=2)
  def main(xs: In[u32], out: Out[u32]):
      x = xs[global_id.x]
      v = (x << 22) | 166
      r = (v * v) << 24
      out[global_id.x] = r
lanes: 2
args:
  xs: [0xffffffff, 0x1]
  out: {count: 2}
expect:
  out: [0xa4000000, 0xa4000000]
