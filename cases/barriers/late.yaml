# Warps that run in step hide a missing barrier. Here one warp is held up by a long chain of dependent operations.
name: writer
matrix:
  memory: [shared, global]
  warp: [0, 2, 3]
  groups: [1, 4]
program: |
  @kernel(workgroup=128)
  def main(out: Out[u32], {{ "board: Out[u32], " if memory == "global" }}values: In[u32], delays: In[u32]):
  {% if memory == "shared" %}
      board = shared(u32, 512)
  {% endif %}
      x = values[global_id.x]
      for trip in range(delays[global_id.x]):
          x = (x ^ x >> 7) * 0x9E3779B9
      me = {{ "global_id.x" if memory == "global" else "local_id.x" }}
      board[me] = x
      barrier()
      out[global_id.x] = board[me ^ 127]
groups: "{{ groups }}"
let:
  count: "{{ 128 * groups }}"
  buffers:
    out: {count: "{{ count }}"}
    values: {random: "{{ 4 * groups + warp }}", count: "{{ count }}"}
    delays: {fill: "{{ [0] * 32 * warp + [200] * 32 + [0] * 32 * (3 - warp) }}", count: "{{ count }}"}
args: "{{ dict(buffers, board=buffers.out) if memory == 'global' else buffers }}"
model: {python: "models.py:written_late", with: {size: 128}}
---
# The second barrier keeps the quick warps from overwriting what the slow one has yet to read.
name: reader
matrix:
  warp: [0, 3]
program: |
  @kernel(workgroup=128)
  def main(out: Out[u32], kept: Out[u32], values: In[u32], delays: In[u32]):
      board = shared(u32, 128)
      me = local_id.x
      x = values[me]
      board[me] = x
      barrier()
      for trip in range(delays[me]):
          x = (x ^ x >> 7) * 0x9E3779B9
      out[me] = board[x & 127]
      barrier()
      board[me] = me
      barrier()
      kept[me] = board[me ^ 127]
groups: 1
args:
  out: {count: 128}
  kept: {count: 128}
  values: {random: 1, count: 128}
  delays: "{{ [0] * 32 * warp + [200] * 32 + [0] * 32 * (3 - warp) }}"
expect:
  kept: {iota: 127, step: -1}
model: {python: "models.py:read_late", with: {size: 128}}
