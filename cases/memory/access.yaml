name: copy
matrix:
  type: "{{ types }}"
program: |
  @kernel(workgroup=32)
  def main(out: Out[{{ type }}], values: In[{{ type }}]):
      out[global_id.x] = values[global_id.x]
lanes: 32
args:
  out: {count: 32}
  values: {boundary: 0}
expect:
  out: {boundary: 0}
---
# The indices reach the top bit of the narrow unsigned types, which must not be taken for a sign.
name: gather
matrix:
  index: [u8, i8, u16, i16, u32, i32, u64, i64]
  type: [u8, i16, f32, u64]
let:
  count: "{{ {'u8': 256, 'i8': 128, 'i16': 32768}.get(index, 65536) }}"
program: |
  @kernel(workgroup=128)
  def main(out: Out[{{ type }}], values: In[{{ type }}], places: In[{{ index }}]):
      out[global_id.x] = values[places[global_id.x]]
lanes: 256
args:
  out: {count: 256}
  values: {random: 1, count: "{{ count }}"}
  places: {random: 2, range: [0, "{{ count - 1 }}"], count: 256}
model: "models.py:gathered"
---
# Half of the elements are never stored to, and must keep their values.
name: scatter
matrix:
  type: "{{ types }}"
  index: [u8, i32, u64]
program: |
  @kernel(workgroup=64)
  def main(out: InOut[{{ type }}], values: In[{{ type }}], places: In[{{ index }}]):
      out[places[global_id.x]] = values[global_id.x]
lanes: 128
args:
  out: {random: 3, count: 256}
  values: {random: 4, count: 128}
  places: {python: "models.py:distinct", with: {count: 128, below: 256}}
model: "models.py:scattered"
---
# The sum wraps in the index's own type, so its constant cannot be moved into the address.
name: wrapped_index
matrix:
  index: [u8, i8, u16, i16, u32, i32, u64, i64]
program: |
  @kernel(workgroup=32)
  def main(out: Out[u32], values: In[u32], places: In[{{ index }}], offset: {{ index }}):
      out[global_id.x] = values[places[global_id.x] + offset + 5]
lanes: 32
args:
  out: {count: 32}
  values: {iota: 100, count: 64}
  places: {iota: "{{ -(2 ** (width(index) - 1)) if index[0] == 'i' else 2 ** (width(index) - 1) }}", count: 32}
  offset: "{{ 2 ** (width(index) - 1) - 1 }}"
expect:
  out: {iota: 104}
---
name: stride
matrix:
  type: [u8, i16, u32, f64]
  stride: [1, 2, 3, 33]
program: |
  @kernel(workgroup=64)
  def main(out: InOut[{{ type }}], values: In[{{ type }}], offset: u32):
      at = global_id.x * {{ stride }} + offset
      out[at] = values[at]
lanes: 128
args:
  out: {random: 5, count: "{{ 128 * stride + 2 }}"}
  values: {random: 6, count: "{{ 128 * stride + 2 }}"}
  offset: 1
model: {python: "models.py:strided", with: {stride: "{{ stride }}", lanes: 128}}
---
# A compiler may merge a lane's neighbouring accesses into a vector, but only where that is aligned.
name: rows
matrix:
  type: [u8, u16, f32, i64]
  width: [2, 3, 4]
program: |
  @kernel(workgroup=64)
  def main(out: Out[{{ type }}], values: In[{{ type }}]):
      row = global_id.x * {{ width }}
      for k in range({{ width }}):
          out[row + k] = values[row + ({{ width - 1 }} - k)]
lanes: 64
args:
  out: {count: "{{ 64 * width }}"}
  values: {random: 7, count: "{{ 64 * width }}"}
model: {python: "models.py:reversed_rows", with: {width: "{{ width }}"}}
---
name: broadcast
matrix:
  type: [bool, i8, u16, f32, i64]
program: |
  @kernel(workgroup=64)
  def main(out: Out[{{ type }}], values: In[{{ type }}]):
      out[global_id.x] = values[3]
lanes: 128
args:
  out: {count: 128}
  values: [0, 0, 0, 1, 0]
expect:
  out: {fill: 1}
---
name: chase
program: |
  @kernel(workgroup=64)
  def main(out: Out[u16], links: In[u16]):
      out[global_id.x] = links[links[links[global_id.x]]]
lanes: 512
args:
  out: {count: 512}
  links: {python: "models.py:distinct", with: {count: 512, below: 512}}
model: {python: "models.py:chased", with: {hops: 3}}
