# A counter never wraps, even where the next step would pass its type's limit. The `break` ends one that does.
name: near_limits
matrix:
  type: [u8, i8, u16, i16, u32, i32, u64, i64]
  step: [1, 2, 3, -1, -3]
program: |
  @kernel(workgroup=54)
  def main(trips: Out[u32], last: InOut[{{ type }}], starts: In[{{ type }}], stops: In[{{ type }}]):
      i = global_id.x
      count = 0
      for k in range(starts[i], stops[i], {{ step }}):
          last[i] = k
          count += 1
          if count == 20:
              break
      trips[i] = count
lanes: 108
inputs: {python: "models.py:near_limits", with: {kind: "{{ type }}"}}
args:
  trips: {count: 108}
  last: {fill: 99, count: 108}
model: {python: "models.py:ranged", with: {step: "{{ step }}"}}
---
name: long_steps
matrix:
  type: [u8, i8, u16, i16, u32, i32, u64, i64]
program: |
  @kernel(workgroup=75)
  def main(
      trips: Out[u32], last: InOut[{{ type }}], starts: In[{{ type }}], stops: In[{{ type }}], steps: In[{{ type }}]
  ):
      i = global_id.x
      count = 0
      for k in range(starts[i], stops[i], steps[i]):
          last[i] = k
          count += 1
      trips[i] = count
lanes: 75
inputs: {python: "models.py:far_apart", with: {kind: "{{ type }}"}}
args:
  trips: {count: 75}
  last: {fill: 99, count: 75}
model: "models.py:ranged"
---
# Literal bounds let a compiler unroll the loop or work out its result; scalar ones make it count the trips.
name: uniform
matrix:
  range:
    - {name: empty, type: u32, bounds: [0]}
    - {name: once, type: u32, bounds: [1]}
    - {name: nine, type: u32, bounds: [9]}
    - {name: past_unrolling, type: u32, bounds: [67]}
    - {name: reversed, type: u32, bounds: [7, 3]}
    - {name: stepped, type: u32, bounds: [2, 17, 5]}
    - {name: overshoot, type: u32, bounds: [2, 18, 5]}
    - {name: to_the_top, type: u32, bounds: [4294967290, 4294967295, 2]}
    - {name: down_to_zero, type: u32, bounds: [7, 0, -2]}
    - {name: across_zero, type: i32, bounds: [-3, 4]}
    - {name: down_across_zero, type: i32, bounds: [3, -4, -1]}
    - {name: to_the_bottom, type: i32, bounds: [-2147483640, -2147483648, -3]}
    - {name: whole_byte, type: u8, bounds: [0, 255, 16]}
    - {name: across_words, type: u64, bounds: [4294967293, 4294967299]}
  source: [literal, scalar]
let:
  ends: "{{ range.bounds[:2] if range.bounds | length > 1 else [0] + range.bounds }}"
program: |
  @kernel(workgroup=1)
  def main(out: Out[u32], start: {{ range.type }}, stop: {{ range.type }}):
      h = 1
  {% if source == "literal" %}
      for k in range({{ range.type }}({{ range.bounds[0] }}), {{ range.bounds[1:] | join(", ") }}):
  {% else %}
      for k in range(start, stop, {{ range.bounds[2:] | join }}):
  {% endif %}
          h = h * 31 + u32(k)
      out[0] = h
lanes: 1
args:
  out: {count: 1}
  start: "{{ ends[0] }}"
  stop: "{{ ends[1] }}"
model: {python: "models.py:counted", with: {bounds: "{{ range.bounds }}"}}
