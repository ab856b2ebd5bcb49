# The floats here are small whole numbers, so their sums are exact in any order.
name: reduce
matrix:
  op: [add, min, max]
  type: [u8, i32, u64, f32]
  size: [100, 256]
program: |
  @kernel(workgroup={{ size }})
  def main(out: Out[{{ type }}], values: In[{{ type }}]):
      tile = shared({{ type }}, {{ size }})
      me = local_id.x
      tile[me] = values[global_id.x]
      half = 128
      while half > 0:
          barrier()
          if me < half and me + half < len(tile):
              tile[me] = {{ spell(op, "tile[me]", "tile[me + half]") }}
          half >>= 1
      if me == 0:
          out[group_id.x] = tile[0]
groups: 3
args:
  out: {count: 3}
  values: "{{ {'iota': -300, 'count': 3 * size} if type == 'f32' else {'random': 1, 'count': 3 * size} }}"
model: {python: "models.py:reduced", with: {op: "{{ op }}", size: "{{ size }}"}}
---
name: inclusive_scan
matrix:
  type: [u8, i32, u64]
  size: [33, 1024]
program: |
  @kernel(workgroup={{ size }})
  def main(out: Out[{{ type }}], values: In[{{ type }}]):
      tile = shared({{ type }}, {{ size }})
      me = local_id.x
      total = values[global_id.x]
      reach = 1
      while reach < len(tile):
          tile[me] = total
          barrier()
          if me >= reach:
              total += tile[me - reach]
          barrier()
          reach *= 2
      out[global_id.x] = total
groups: 2
args:
  out: {count: "{{ 2 * size }}"}
  values: {random: 2, count: "{{ 2 * size }}"}
model: {python: "models.py:scanned", with: {size: "{{ size }}"}}
---
name: exclusive_scan
matrix:
  type: [u32, i64]
program: |
  @kernel(workgroup=128)
  def main(out: Out[{{ type }}], values: In[{{ type }}]):
      tile = shared({{ type }}, 128)
      me = local_id.x
      tile[me] = values[global_id.x]
      for level in range(7):
          barrier()
          if (me + 1) % (2 << level) == 0:
              tile[me] += tile[me - (1 << level)]
      if me == 127:
          tile[me] = 0
      for level in range(7, 0, -1):
          barrier()
          if (me + 1) % (1 << level) == 0:
              left = me - (1 << level - 1)
              below = tile[left]
              tile[left] = tile[me]
              tile[me] += below
      barrier()
      out[global_id.x] = tile[me]
groups: 3
args:
  out: {count: 384}
  values: {random: 3, count: 384}
model: {python: "models.py:scanned", with: {size: 128, exclusive: true}}
---
name: transpose
matrix:
  type: [u8, f32, i64]
  pitch: [16, 17]
program: |
  @kernel(workgroup=(16, 16))
  def main(out: Out[{{ type }}], values: In[{{ type }}], rows: u32, columns: u32):
      tile = shared({{ type }}, 16 * {{ pitch }})
      if global_id.y < rows and global_id.x < columns:
          tile[local_id.y * {{ pitch }} + local_id.x] = values[global_id.y * columns + global_id.x]
      barrier()
      row = group_id.y * 16 + local_id.x
      column = group_id.x * 16 + local_id.y
      if row < rows and column < columns:
          out[column * rows + row] = tile[local_id.x * {{ pitch }} + local_id.y]
groups: [3, 2]
args:
  out: {count: 900}
  values: {random: 4, count: 900}
  rows: 20
  columns: 45
model: "models.py:transposed"
---
name: matrix_product
matrix:
  type: [i32, u64]
program: |
  @kernel(workgroup=(8, 8))
  def main(out: Out[{{ type }}], left: In[{{ type }}], right: In[{{ type }}], side: u32):
      rows = shared({{ type }}, 64)
      columns = shared({{ type }}, 64)
      total = {{ type }}(0)
      for first in range(0, side, 8):
          rows[local_id.y * 8 + local_id.x] = left[global_id.y * side + first + local_id.x]
          columns[local_id.y * 8 + local_id.x] = right[(first + local_id.y) * side + global_id.x]
          barrier()
          for k in range(8):
              total += rows[local_id.y * 8 + k] * columns[k * 8 + local_id.x]
          barrier()
      out[global_id.y * side + global_id.x] = total
groups: [3, 3]
args:
  out: {count: 576}
  left: {random: 5, count: 576}
  right: {random: 6, count: 576}
  side: 24
model: "models.py:multiplied"
---
name: bitonic_sort
matrix:
  type: [i16, u32, f64]
program: |
  @kernel(workgroup=128)
  def main(out: Out[{{ type }}], values: In[{{ type }}]):
      tile = shared({{ type }}, 128)
      me = local_id.x
      mine = values[global_id.x]
      for stage in range(1, 8):
          for level in range(stage, 0, -1):
              tile[me] = mine
              barrier()
              partner = me ^ 1 << level - 1
              rising = me >> stage & 1 == 0
              mine = min(mine, tile[partner]) if (me < partner) == rising else max(mine, tile[partner])
              barrier()
      out[global_id.x] = mine
groups: 2
args:
  out: {count: 256}
  values: {random: 7, count: 256}
model: {python: "models.py:ordered", with: {size: 128}}
---
name: histogram
program: |
  @kernel(workgroup=256)
  def main(out: InOut[u32], values: In[u8]):
      bins = shared(u32, 256)
      bins[local_id.x] = 0
      barrier()
      for at in range(global_id.x, len(values), group_count.x * 256):
          atomic_add(bins, values[at], 1)
      barrier()
      atomic_add(out, local_id.x, bins[local_id.x])
groups: 4
args:
  out: {fill: 0, count: 256}
  values: {random: 8, count: 5000}
model: {python: "models.py:histogram", with: {bins: 256}}
