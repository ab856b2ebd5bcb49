# boundaries.yaml shifts by a count of the value's own type. These take every other.
name: count_types
matrix:
  op: "{{ operations | selectattr('operands', '==', 'TN') | list }}"
  type: "{{ op.types }}"
  count: "{{ op.types | reject('==', type) }}"
program: |
  @kernel(workgroup=128)
  def main(out: Out[{{ type }}], a: In[{{ type }}], count: In[{{ count }}]):
      i = global_id.x
      out[i] = {{ spell(op.name, "a[i]", "count[i]") }}
lanes: 1024
args:
  out: {count: 1024}
  a: {boundary: 0, of: 2}
  count: {boundary: 1, of: 2}
---
# A constant count picks the instruction: a byte permutation, a move between halves, or a funnel shift.
name: whole_bytes
matrix:
  op: "{{ operations | selectattr('operands', '==', 'TN') | list }}"
  type: [u16, i16, u32, i32, u64, i64]
program: |
  @kernel(workgroup=32)
  def main(out: Out[{{ type }}], a: In[{{ type }}]):
      i = global_id.x
      x = a[i]
  {% for count in range(8, 64, 8) %}
      out[i + {{ 32 * loop.index0 }}] = {{ spell(op.name, "x", count) }}
  {% endfor %}
lanes: 32
args:
  out: {count: 224}
  a: {boundary: 0}
---
# Two shifts are one only while their counts add up to less than the width.
name: twice
matrix:
  first: [shl, shr]
  second: [shl, shr]
  type: [u8, u32, i32, u64]
  total: [below_width, width, above_width]
let:
  half: "{{ width(type) // 2 }}"
  rest: "{{ half + {'below_width': -1, 'width': 0, 'above_width': 3}[total] }}"
program: |
  @kernel(workgroup=32)
  def main(out: Out[{{ type }}], a: In[{{ type }}]):
      out[global_id.x] = {{ spell(second, spell(first, "a[global_id.x]", half), rest) }}
lanes: 32
args:
  out: {count: 32}
  a: {boundary: 0}
