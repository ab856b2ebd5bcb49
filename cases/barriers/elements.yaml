# A narrow element is extended by its own sign when it leaves shared memory.
name: widened
matrix:
  type: [u8, i8, u16, i16]
program: |
  @kernel(workgroup=32)
  def main(values: In[{{ type }}], out: Out[i32]):
      tile = shared({{ type }}, 32)
      tile[local_id.x] = values[local_id.x]
      barrier()
      out[local_id.x] = i32(tile[31 - local_id.x])
lanes: 32
args:
  values: {boundary: 0}
  out: {count: 32}
---
name: literal
matrix:
  type: "{{ types }}"
program: |
  @kernel(workgroup=32)
  def main(out: Out[{{ type }}]):
      tile = shared({{ type }}, 32)
      tile[local_id.x] = {{ boundaries(type)[11] }}
      barrier()
      out[local_id.x] = tile[31 - local_id.x]
lanes: 32
args:
  out: {count: 32}
