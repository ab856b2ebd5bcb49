name: sum
program: |
  @kernel(workgroup=4)
  def main(xs: In[i32], out: Out[i32]):
      out[global_id.x] = xs[global_id.x] + 3
lanes: 4
args:
  xs: [-7, -1, 2, 9]
  out: {count: 4}
---
name: remainder
matrix:
  type: [i16, i32, i64]
program: |
  @kernel(workgroup=4)
  def main(xs: In[{{ type }}], out: Out[{{ type }}]):
      out[global_id.x] = xs[global_id.x] % 5
lanes: 4
args:
  xs: [-7, -1, 2, 9]
  out: {count: 4}
---
name: tickets
program: |
  @kernel(workgroup=4)
  def main(count: InOut[u32], queue: Out[u32]):
      queue[atomic_add(count, 0, 1)] = global_id.x
lanes: 4
args:
  count: [0]
  queue: {count: 4}
---
name: stray
program: |
  @kernel(workgroup=4)
  def main(xs: In[i32], out: Out[i32]):
      out[global_id.x] = xs[u32(xs[global_id.x] % 5 + 2)]
lanes: 4
args:
  xs: [-2, -1, 0, 1]
  out: {count: 4}
