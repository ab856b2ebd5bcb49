# Updates that overlap in their bits, which alone tell `or` from `xor`, with literal and loaded values.
name: bits
matrix:
  op: [or, xor]
  type: [u32, u64]
  space: [global, shared]
  value: [{name: loaded, text: "values[i]"}, {name: literal, text: "0x12345678"}]
program: |
  @kernel(workgroup=64)
  def main(values: In[{{ type }}], cells: InOut[{{ type }}]):
      i = global_id.x
  {% if space == "shared" %}
      tile = shared({{ type }}, 64)
      tile[i] = cells[i]
      barrier()
      atomic_{{ op }}(tile, i / 3, {{ value.text }})
      barrier()
      cells[i] = tile[i]
  {% else %}
      atomic_{{ op }}(cells, i / 3, {{ value.text }})
  {% endif %}
lanes: 64
args:
  values: {random: 1, count: 64}
  cells: {random: 2, count: 64}
---
# Lanes contend for an extreme and keep the value that they displaced.
name: extremes
matrix:
  op: [min, max]
  type: [u32, i32, u64, i64]
program: |
  @kernel(workgroup=128)
  def main(values: In[{{ type }}], cells: InOut[{{ type }}], old: Out[{{ type }}]):
      old[global_id.x] = atomic_{{ op }}(cells, global_id.x & 7, values[global_id.x])
lanes: 256
args:
  values: {random: 3, count: 256}
  cells: {random: 4, count: 8}
  old: {count: 256}
---
name: whole_load
matrix:
  type: [u32, i32, u64, i64]
program: |
  @kernel(workgroup=32)
  def main(values: In[{{ type }}], out: Out[{{ type }}]):
      tile = shared({{ type }}, 32)
      tile[local_id.x] = values[local_id.x]
      barrier()
      out[local_id.x] = atomic_load(tile, 31 - local_id.x)
lanes: 32
args:
  values: {boundary: 0}
  out: {count: 32}
