name: exact_sums
matrix:
  type: [f32, f64]
  rivals: [neighbours, workgroups, shared]
let: {op: add}
template: scatter.py.j2
lanes: 2048
inputs: {python: "models.py:whole_floats", with: {rivals: "{{ rivals }}"}}
model: {python: "models.py:scattered", with: {op: add}}
---
# One lane to a cell. A device may flush the subnormals, and may do nothing else with them.
name: subnormals
matrix:
  type:
    - {name: f32, tiny: 0x00000001, largest: 0x007fffff, normal: 0x00800000, below: 0x80800001}
    - {name: f64, tiny: 0x1, largest: 0x000fffffffffffff, normal: 0x0010000000000000, below: 0x8010000000000001}
  memory: [global, shared]
program: |
  @kernel(workgroup=32)
  def main(acc: InOut[{{ type.name }}], values: In[{{ type.name }}]):
      i = local_id.x
  {% if memory == "shared" %}
      tile = shared({{ type.name }}, 32)
      tile[i] = acc[i]
      atomic_add(tile, i, values[i])
      acc[i] = tile[i]
  {% else %}
      atomic_add(acc, i, values[i])
  {% endif %}
lanes: 32
args:
  acc: {fill: "{{ [type.tiny, type.largest, type.normal, type.below, 1] }}", count: 32}
  values: {fill: "{{ [type.tiny, type.largest, type.normal, type.below, 1, 0] }}", count: 32}
compare: {acc: "models.py:kept_or_flushed"}
