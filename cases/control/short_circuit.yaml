# `tried` records which operands each lane evaluated. The lanes take all eight combinations of a, b and c.
name: effects
matrix:
  shape:
    - {name: and, form: A and B, out: [0, 0, 0, 1], tried: [1, 3, 1, 3]}
    - {name: or, form: A or B, out: [0, 1, 1, 1], tried: [3, 1, 3, 1]}
    - {name: not_and, form: not A and B, out: [0, 0, 1, 0], tried: [3, 1, 3, 1]}
    - {name: and_and, form: A and B and C, out: [0, 0, 0, 0, 0, 0, 0, 1], tried: [1, 3, 1, 7]}
    - {name: and_or, form: A and B or C, out: [0, 0, 0, 1, 1, 1, 1, 1], tried: [5, 7, 5, 3]}
    - {name: or_and, form: (A or B) and C, out: [0, 0, 0, 0, 0, 1, 1, 1], tried: [3, 5, 7, 5]}
    - {name: if_else, form: B if A else C, out: [0, 0, 0, 1, 1, 0, 1, 1], tried: [5, 3]}
    - {name: select, form: "select(A, B, C)", out: [0, 0, 0, 1, 1, 0, 1, 1], tried: [7]}
    - {name: bitwise_and, form: A & B, out: [0, 0, 0, 1], tried: [3]}
    - {name: bitwise_or, form: A | B, out: [0, 1, 1, 1], tried: [3]}
  use: [value, condition]
let:
  form: >-
    {{ shape.form | replace("A", "test(tried, 1)") | replace("B", "test(tried, 2)") | replace("C", "test(tried, 4)") }}
program: |
  def test(tried: InOut[u32], bit: u32) -> bool:
      tried[global_id.x] |= bit
      return global_id.x & bit != 0

  @kernel(workgroup=64)
  def main(out: InOut[bool], tried: InOut[u32]):
  {% if use == "value" %}
      out[global_id.x] = {{ form }}
  {% else %}
      if {{ form }}:
          out[global_id.x] = True
  {% endif %}
lanes: 64
args:
  out: {fill: 0, count: 64}
  tried: {fill: 0, count: 64}
expect:
  out: {fill: "{{ shape.out }}"}
  tried: {fill: "{{ shape.tried }}"}
---
name: atomic
matrix:
  op: [and, or]
program: |
  @kernel(workgroup=64)
  def main(count: InOut[u32], out: Out[bool]):
      i = global_id.x
      out[i] = i < 40 {{ op }} atomic_add(count, i, 1) == 0
lanes: 128
args:
  count: {fill: 0, count: 128}
  out: {count: 128}
expect:
  count: "{{ [1] * 40 + [0] * 88 if op == 'and' else [0] * 40 + [1] * 88 }}"
  out: "{{ [1] * 40 + [0 if op == 'and' else 1] * 88 }}"
---
# The load that is skipped would be gigabytes out of bounds.
name: guarded_load
matrix:
  shape:
    - {name: and, form: "at < len(table) and table[at] == 7", out: [1, 0, 0]}
    - {name: or, form: "at >= len(table) or table[at] == 7", out: [1, 1, 0]}
    - {name: if_else, form: "table[at] == 7 if at < len(table) else True", out: [1, 1, 0]}
    - {name: chain, form: "at < 2 < table[at]", out: [1, 0, 0]}
program: |
  @kernel(workgroup=33)
  def main(out: Out[bool], table: In[u32], places: In[u32]):
      at = places[global_id.x]
      out[global_id.x] = {{ shape.form }}
lanes: 33
args:
  out: {count: 33}
  table: [7, 1]
  places: {fill: [0, 0xfffffff0, 1], count: 33}
expect:
  out: {fill: "{{ shape.out }}"}
---
# Operands are evaluated from left to right, and a stored value before its index.
name: order
program: |
  def next(state: InOut[u32]) -> u32:
      state[0] += 1
      return state[0]

  @kernel(workgroup=1)
  def main(state: InOut[u32], out: InOut[u32]):
      out[0] = next(state) * 10 + next(state)
      out[1] = state[0] * 100 + next(state) * 10 + state[0]
      out[next(state)] = next(state)
      out[next(state)] += 7
lanes: 1
args:
  state: [0]
  out: {fill: 1, count: 8}
expect:
  state: [6]
  out: [12, 233, 1, 1, 1, 4, 8, 1]
