# Programs that some release of wgpu or of a Vulkan driver gets wrong. expectations.yaml says which.
---
# naga extends by the sign of the result, and not of the operand. Folding a constant, it does it right.
name: unsigned-widened-to-signed
program: |
  @kernel(workgroup=1)
  def main(xs: In[u32], out: Out[i64]):
      out[0] = i64(xs[0])
lanes: 1
args:
  xs: [0xffffffff]
  out: {count: 1}
expect:
  out: [0xffffffff]
---
# The same, the other way round.
name: signed-widened-to-unsigned
program: |
  @kernel(workgroup=1)
  def main(xs: In[i32], out: Out[u64]):
      out[0] = u64(xs[0])
lanes: 1
args:
  xs: [-1]
  out: {count: 1}
expect:
  out: [0xffffffffffffffff]
---
# A negative i32 that is widened is not less than a 64-bit constant.
name: widened-compared-with-constant
program: |
  @kernel(workgroup=2)
  def main(xs: In[i32], out: Out[u32]):
      out[global_id.x] = u32(i64(xs[global_id.x]) < 1)
lanes: 2
args:
  xs: [-1, 5]
  out: {count: 2}
expect:
  out: [1, 0]
---
# naga writes `OpSRem`, which Vulkan leaves undefined for a negative operand. NVIDIA's driver takes both as unsigned.
name: remainder-of-negative
program: |
  @kernel(workgroup=2)
  def main(xs: In[i32], ys: In[i32], out: Out[i32]):
      out[global_id.x] = xs[global_id.x] % ys[global_id.x]
lanes: 2
args:
  xs: [-7, 7]
  ys: [3, -3]
  out: {count: 2}
expect:
  out: [-1, 1]
---
# naga gives the array a stride of one byte, which Vulkan forbids. On NVIDIA's driver only its first element keeps a true.
name: shared-booleans
program: |
  @kernel(workgroup=32)
  def main(out: Out[bool]):
      tile = shared(bool, 32)
      tile[local_id.x] = True
      barrier()
      out[local_id.x] = tile[31 - local_id.x]
lanes: 32
args:
  out: {count: 32}
expect:
  out: {fill: true}
