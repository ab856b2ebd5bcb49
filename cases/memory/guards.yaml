# More lanes than elements. No lane stores to element 0, so a stray store there shows in any order.
name: store
matrix:
  guard:
    - name: below_length
      body: |
        if i < len(values):
            out[i + 1] = values[i]
    - name: length_above
      body: |
        if len(values) > i:
            out[i + 1] = values[i]
    - name: below_scalar
      body: |
        if i < count:
            out[i + 1] = values[i]
    - name: early_return
      body: |
        if i >= len(values):
            return
        out[i + 1] = values[i]
  type: [u8, u32, f64]
  count: [1, 33, 127]
program: |
  @kernel(workgroup=64)
  def main(out: InOut[{{ type }}], values: In[{{ type }}], count: u32):
      i = global_id.x
      {{ guard.body | indent }}
lanes: "{{ count }}"
args:
  out: {fill: 255, count: "{{ count + 1 }}"}
  values: {iota: 1, count: "{{ count }}"}
  count: "{{ count }}"
expect:
  out: "{{ [255] + range(1, count + 1) | list }}"
---
name: stencil
program: |
  @kernel(workgroup=64)
  def main(out: InOut[i32], values: In[i32]):
      i = global_id.x
      if 0 < i < len(values) - 1:
          out[i] = values[i + 1] - values[i - 1]
lanes: 100
args:
  out: {fill: -1, count: 100}
  values: {iota: 500, step: -7, count: 100}
expect:
  out: "{{ [-1] + [-14] * 98 + [-1] }}"
---
name: grid_stride
matrix:
  count: [1, 128, 129, 1000]
program: |
  @kernel(workgroup=64)
  def main(cells: InOut[u32]):
      for at in range(global_id.x, len(cells), group_count.x * 64):
          cells[at] += at
groups: 2
args:
  cells: {fill: 5, count: "{{ count }}"}
expect:
  cells: {iota: 5}
---
name: empty_buffer
program: |
  @kernel(workgroup=32)
  def main(out: Out[u32], values: In[u32]):
      i = global_id.x
      out[i] = values[i] if i < len(values) else 7
lanes: 32
args:
  out: {count: 32}
  values: []
expect:
  out: {fill: 7}
