# Each lane has its own amount, and some of them point outside the warp.
name: shuffle
matrix:
  op: [shuffle, shuffle_up, shuffle_down, shuffle_xor]
  type: [bool, i8, u16, u32, f32, i64, f64]
program: |
  @kernel(workgroup=128)
  def main(out: Out[{{ type }}], values: In[{{ type }}], amounts: In[u32]):
      i = global_id.x
      out[i] = {{ op }}(values[i], amounts[i])
lanes: 1024
args:
  out: {count: 1024}
  values: {random: 1, count: 1024}
  amounts: {random: 2, range: [0, 35], count: 1024}
model: {python: "models.py:shuffled", with: {op: "{{ op }}"}}
---
name: vote
matrix:
  op: "{{ operations | selectattr('family', '==', 'warp') | selectattr('types', '==', ['bool']) | list }}"
  workgroup: [32, 352]
program: |
  @kernel(workgroup={{ workgroup }})
  def main(out: Out[{{ op.result or "bool" }}], values: In[bool]):
      out[global_id.x] = {{ op.name }}(values[global_id.x])
lanes: 2112
args:
  out: {count: 2112}
  values: {python: "models.py:votes"}
model: {python: "models.py:over_warps", with: {op: "{{ op.name }}"}}
---
# Every lane gets the result. The widening shows a narrow sum that was not wrapped.
name: reduce
matrix:
  op: [warp_sum, warp_min, warp_max]
  type: [u8, i8, u16, i16, u32, i32, u64, i64]
program: |
  {% set wide = type[0] ~ 64 %}
  @kernel(workgroup=128)
  def main(out: Out[{{ wide }}], values: In[{{ type }}]):
      out[global_id.x] = {{ wide }}({{ op }}(values[global_id.x]))
lanes: 1024
args:
  out: {count: 1024}
  values: {random: 3, count: 1024}
model: {python: "models.py:over_warps", with: {op: "{{ op }}"}}
---
# The order of a float sum is part of its meaning, so it is compared by bits.
name: reduce_floats
matrix:
  op: [warp_sum, warp_min, warp_max]
  type: [f32, f64]
  values:
    - {name: random, count: 1024, data: {random: 4, count: 1024}}
    - {name: boundary_pairs, count: 32768, data: {python: "models.py:odd_one_out", with: {kind: "{{ type }}"}}}
program: |
  @kernel(workgroup=128)
  def main(out: Out[{{ type }}], values: In[{{ type }}]):
      out[global_id.x] = {{ op }}(values[global_id.x])
lanes: "{{ values.count }}"
args:
  out: {count: "{{ values.count }}"}
  values: "{{ values.data }}"
---
name: one_to_32
program: |
  @kernel(workgroup=32)
  def main(out: Out[u32]):
      out[lane_id] = warp_sum(lane_id + 1)
lanes: 32
args:
  out: {count: 32}
expect:
  out: {fill: 528}
---
# A warp is 32 lanes in a row, counting x first, whatever the workgroup's shape.
name: shaped_workgroup
matrix:
  shape:
    - {name: 8x8, x: 8, y: 8, z: 1}
    - {name: 3x32, x: 3, y: 32, z: 1}
    - {name: 2x3x16, x: 2, y: 3, z: 16}
program: |
  @kernel(workgroup=({{ shape.x }}, {{ shape.y }}, {{ shape.z }}))
  def main(out: Out[u32], values: In[u32]):
      i = (local_id.z * {{ shape.y }} + local_id.y) * {{ shape.x }} + local_id.x
      out[i] = warp_sum(values[i])
groups: 1
args:
  out: {count: "{{ shape.x * shape.y * shape.z }}"}
  values: {random: 5, count: "{{ shape.x * shape.y * shape.z }}"}
model: {python: "models.py:over_warps", with: {op: warp_sum}}
