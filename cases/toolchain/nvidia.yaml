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
---
# The complement of a workgroup id, in a branch on that id.
name: complement-in-branch
program: |
  @kernel(workgroup=1)
  def main(out: Out[u32]):
      b = 0
      if bool(group_id.x):
          pass
      else:
          b = 1 ^ ~group_id.x
      out[0] = b
lanes: 1
args:
  out: {count: 1}
expect:
  out: [0xfffffffe]
---
# A float `max` is dropped when its operand has the bits of a saturating sum.
name: saturating-sum-as-float
program: |
  @kernel(workgroup=1)
  def main(xs: In[i32], out: Out[f32]):
      out[0] = max(bitcast(f32, add_sat(0, xs[0])), 0.0)
lanes: 1
args:
  xs: [-1]
  out: {count: 1}
expect:
  out: [0x0]
---
# An unsigned `max` with 0 is taken to be positive as a signed number.
name: unsigned-max-under-signed-min
program: |
  @kernel(workgroup=1)
  def main(xs: In[u32], out: Out[u32]):
      b = xs[0]
      out[0] = u32(min(i32(max(0, b)), 0))
lanes: 1
args:
  xs: [0xffffffff]
  out: {count: 1}
expect:
  out: [0xffffffff]
---
# Like negation-shift-increment, through a rotation.
name: negation-rotation-increment
program: |
  @kernel(workgroup=1)
  def main(out: Out[u32], xs: In[u32]):
      out[0] = 1 + rotr(0 - xs[0], 1)
lanes: 1
args:
  out: {count: 1}
  xs: [1]
expect:
  out: [0]
---
# 64-bit shifts that come to 33 places, followed by a sum.
name: shifts-merged-past-32
program: |
  @kernel(workgroup=1)
  def main(xs: In[i64], out: Out[u64]):
      b = xs[0]
      for k0 in range(i32(u32(2))):
          b = b << 16
      out[0] = (u64(b) << 1) + 1
lanes: 1
args:
  xs: [1]
  out: {count: 1}
expect:
  out: [0x200000001]
