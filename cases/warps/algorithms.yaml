name: scan
matrix:
  type: [u8, i32, u64]
program: |
  @kernel(workgroup=64)
  def main(out: Out[{{ type }}], values: In[{{ type }}]):
      total = values[global_id.x]
      for level in range(5):
          below = shuffle_up(total, 1 << level)
          if lane_id >= 1 << level:
              total += below
      out[global_id.x] = total
lanes: 128
args:
  out: {count: 128}
  values: {random: 1, count: 128}
model: "models.py:scanned"
---
name: butterfly
matrix:
  type: [i16, u32, i64]
program: |
  @kernel(workgroup=64)
  def main(out: Out[{{ type }}], values: In[{{ type }}]):
      total = values[global_id.x]
      for level in range(5):
          total += shuffle_xor(total, 1 << level)
      out[global_id.x] = total
lanes: 128
args:
  out: {count: 128}
  values: {random: 2, count: 128}
model: {python: "models.py:over_warps", with: {op: warp_sum}}
---
name: compact
program: |
  @kernel(workgroup=64)
  def main(out: InOut[i32], values: In[i32]):
      x = values[global_id.x]
      before = ballot(x > 0) & (1 << lane_id) - 1
      if x > 0:
          out[global_id.x - lane_id + popcount(before)] = x
lanes: 256
args:
  out: {fill: -1, count: 256}
  values: {random: 3, count: 256}
model: "models.py:compacted"
---
name: workgroup_sum
matrix:
  size: [64, 1024]
program: |
  @kernel(workgroup={{ size }})
  def main(out: Out[u32], values: In[u32]):
      partial = shared(u32, {{ size // 32 }})
      total = warp_sum(values[global_id.x])
      if lane_id == 31:
          partial[local_id.x / 32] = total
      barrier()
      if local_id.x < 32:
          total = warp_sum(partial[lane_id] if lane_id < len(partial) else 0)
          if lane_id == 0:
              out[group_id.x] = total
groups: 3
args:
  out: {count: 3}
  values: {random: 4, count: "{{ 3 * size }}"}
model: {python: "models.py:group_sums", with: {size: "{{ size }}"}}
