name: mirror
matrix:
  type: "{{ types }}"
  groups: [1, 5]
program: |
  @kernel(workgroup=96)
  def main(out: Out[{{ type }}], values: In[{{ type }}]):
      tile = shared({{ type }}, 96)
      tile[local_id.x] = values[global_id.x]
      barrier()
      out[global_id.x] = tile[95 - local_id.x]
groups: "{{ groups }}"
args:
  out: {count: "{{ 96 * groups }}"}
  values: {random: 1, count: "{{ 96 * groups }}"}
model: {python: "models.py:mirrored", with: {size: 96}}
---
# Each lane keeps to its own two slots, so it needs no barrier. The tile has room for an index that is off by whole
# workgroups, which then gives a wrong value and not a crash.
name: own_slots
matrix:
  type: [u8, i16, u32, f64]
  index: [u8, i32, u64]
program: |
  @kernel(workgroup=32)
  def main(out: Out[{{ type }}], values: In[{{ type }}], places: In[{{ index }}]):
      tile = shared({{ type }}, 512)
      i = global_id.x
      tile[128 + local_id.x] = 0
      tile[160 + local_id.x] = values[i]
      out[i] = tile[places[local_id.x]]
groups: 4
args:
  out: {count: 128}
  values: {iota: 1, count: 128}
  places: {iota: 160, count: 32}
expect:
  out: {iota: 1}
---
# Arrays of odd sizes must each be aligned, and must not overlap.
name: several_arrays
program: |
  @kernel(workgroup=33)
  def main(out: Out[u64]):
      small = shared(u8, 33)
      wide = shared(u64, 33)
      medium = shared(u16, 33)
      word = shared(u32, 33)
      me = local_id.x
      small[me] = u8(me)
      wide[me] = u64(me) << 32
      medium[me] = u16(me) << 8
      word[me] = me << 16
      barrier()
      other = 32 - me
      out[me] = u64(small[other]) | wide[other] | u64(medium[other]) | u64(word[other])
groups: 1
args:
  out: {count: 33}
expect:
  out: {iota: 0x2000202020, step: -4295033089}
---
name: all_48_kib
program: |
  @kernel(workgroup=1024)
  def main(out: Out[u64], values: In[u64]):
      tile = shared(u64, 6144)
      first = group_id.x * len(tile)
      for at in range(local_id.x, len(tile), 1024):
          tile[at] = values[first + at]
      barrier()
      for at in range(local_id.x, len(tile), 1024):
          out[first + at] = tile[len(tile) - 1 - at]
groups: 2
args:
  out: {count: 12288}
  values: {random: 2, count: 12288}
model: {python: "models.py:mirrored", with: {size: 6144}}
---
name: broadcast
matrix:
  size: [1, 2, 33, 1024]
program: |
  @kernel(workgroup={{ size }})
  def main(out: Out[u32]):
      cell = shared(u32, 1)
      if local_id.x == {{ size - 1 }}:
          cell[0] = global_id.x
      barrier()
      out[global_id.x] = cell[0] + local_id.x
groups: 3
args:
  out: {count: "{{ 3 * size }}"}
expect:
  out: {iota: "{{ size - 1 }}"}
