# These have many right answers. Each is judged by replaying the order that the device took; `expect` and `model`
# state what holds in every order.
name: old_values
matrix:
  op: [add, and, or, xor, min, max]
  type: [u32, i64]
program: |
  @kernel(workgroup=128)
  def main(acc: InOut[{{ type }}], old: Out[{{ type }}], values: In[{{ type }}]):
      i = global_id.x
      old[i] = atomic_{{ op }}(acc, i & 7, values[i])
lanes: 1024
args:
  acc: {random: 1, count: 8}
  old: {count: 1024}
  values: {random: 2, count: 1024}
model: {python: "models.py:bucketed", with: {op: "{{ op }}"}}
---
name: shared_old_values
matrix:
  op: [add, xor, min, exchange]
  type: [i32, u64]
program: |
  @kernel(workgroup=256)
  def main(last: Out[{{ type }}], old: Out[{{ type }}], values: In[{{ type }}]):
      tile = shared({{ type }}, 4)
      i = global_id.x
      if local_id.x < 4:
          tile[local_id.x] = ~values[i]
      barrier()
      old[i] = atomic_{{ op }}(tile, i & 3, values[i])
      barrier()
      if local_id.x < 4:
          last[group_id.x * 4 + local_id.x] = tile[local_id.x]
lanes: 768
args:
  last: {count: 12}
  old: {count: 768}
  values: {random: 3, count: 768}
---
name: tickets
matrix:
  type: [u32, u64]
  lanes: [33, 1000, 16384]
program: |
  @kernel(workgroup=128)
  def main(count: InOut[{{ type }}], queue: Out[u32]):
      if global_id.x < len(queue):
          queue[atomic_add(count, 0, 1)] = global_id.x
lanes: "{{ lanes }}"
args:
  count: [0]
  queue: {count: "{{ lanes }}"}
expect:
  count: ["{{ lanes }}"]
---
# Lanes take 0 to 3 tickets each, and a lane's later ticket must be the higher.
name: several_tickets
program: |
  @kernel(workgroup=128)
  def main(count: InOut[u32], queue: Out[u32]):
      for turn in range(global_id.x & 3):
          queue[atomic_add(count, 0, 1)] = global_id.x * 4 + turn
lanes: 1024
args:
  count: [0]
  queue: {count: 1536}
expect:
  count: [1536]
---
name: full_queue
program: |
  @kernel(workgroup=128)
  def main(count: InOut[u32], refused: InOut[u32], queue: Out[u32]):
      slot = atomic_add(count, 0, 1)
      if slot < len(queue):
          queue[slot] = global_id.x
      else:
          atomic_add(refused, 0, 1)
lanes: 1024
args:
  count: [0]
  refused: [0]
  queue: {count: 100}
expect: {count: [1024], refused: [924]}
---
name: exchange
matrix:
  type: [u32, i32, u64, i64]
  cells: [1, 37]
program: |
  @kernel(workgroup=128)
  def main(acc: InOut[{{ type }}], old: Out[{{ type }}], values: In[{{ type }}]):
      i = global_id.x
      old[i] = atomic_exchange(acc, i % len(acc), values[i])
lanes: 2048
args:
  acc: {random: 4, count: "{{ cells }}"}
  old: {count: 2048}
  values: {random: 5, count: 2048}
---
name: last_exchange
matrix:
  type: [u32, u64]
program: |
  @kernel(workgroup=128)
  def main(acc: InOut[{{ type }}], values: In[{{ type }}]):
      atomic_exchange(acc, global_id.x & 7, values[global_id.x])
lanes: 1024
args:
  acc: {fill: 0, count: 8}
  values: {random: 6, count: 1024}
---
name: cas_once
matrix:
  type: [u32, i32, u64, i64]
  cells: [1, 37]
program: |
  @kernel(workgroup=128)
  def main(owner: InOut[{{ type }}], winners: InOut[u32], seen: Out[{{ type }}]):
      i = global_id.x
      cell = i % len(owner)
      seen[i] = atomic_cas(owner, cell, 0, ~{{ type }}(i))
      if seen[i] == 0:
          atomic_add(winners, cell, 1)
lanes: 2048
args:
  owner: {fill: 0, count: "{{ cells }}"}
  winners: {fill: 0, count: "{{ cells }}"}
  seen: {count: 2048}
expect:
  winners: {fill: 1}
---
# A lane fails only when a rival succeeds, which bounds its attempts. So a broken CAS gives a wrong value, not a hang.
name: cas_loop
matrix:
  op: [add, max]
  type: [u32, i64]
  lanes: [64, 512]
program: |
  @kernel(workgroup=64)
  def main(acc: InOut[{{ type }}], values: In[{{ type }}]):
      i = global_id.x
      guess = atomic_load(acc, i & 7)
      for attempt in range(len(values) / 8):
          seen = atomic_cas(acc, i & 7, guess, {{ spell(op, "guess", "values[i]") }})
          if seen == guess:
              break
          guess = seen
lanes: "{{ lanes }}"
args:
  acc: {random: 7, count: 8}
  values: {random: 8, count: "{{ lanes }}"}
model: {python: "models.py:bucketed", with: {op: "{{ op }}"}}
---
name: cas_loop_on_one_cell
program: |
  @kernel(workgroup=64)
  def main(count: InOut[u32], ticket: Out[u32]):
      guess = 0
      seen = atomic_cas(count, 0, 0, 1)
      while seen != guess and seen < 256:
          guess = seen
          seen = atomic_cas(count, 0, guess, guess + 1)
      ticket[global_id.x] = seen
lanes: 256
args:
  count: [0]
  ticket: {count: 256}
expect:
  count: [256]
---
name: shared_cas_loop
matrix:
  type: [u32, u64]
program: |
  @kernel(workgroup=64)
  def main(total: Out[{{ type }}]):
      cell = shared({{ type }}, 1)
      if local_id.x == 0:
          cell[0] = 0
      barrier()
      for attempt in range(64):
          guess = atomic_load(cell, 0)
          if atomic_cas(cell, 0, guess, guess + {{ type }}(local_id.x + 1)) == guess:
              break
      barrier()
      if local_id.x == 0:
          total[group_id.x] = cell[0]
lanes: 192
args:
  total: {count: 3}
expect:
  total: {fill: 2080}
---
name: mixed
matrix:
  ops:
    - {name: add_xor, first: add, second: xor}
    - {name: min_max, first: min, second: max}
    - {name: and_or, first: and, second: or}
    - {name: add_exchange, first: add, second: exchange}
  type: [u32, i64]
program: |
  @kernel(workgroup=128)
  def main(acc: InOut[{{ type }}], values: In[{{ type }}]):
      i = global_id.x
      if i % 3 == 0:
          atomic_{{ ops.first }}(acc, i & 7, values[i])
      else:
          atomic_{{ ops.second }}(acc, i & 7, values[i])
lanes: 512
args:
  acc: {random: 9, count: 8}
  values: {random: 10, count: 512}
---
name: load
matrix:
  type: [u32, i32, u64, i64]
program: |
  @kernel(workgroup=128)
  def main(acc: InOut[{{ type }}], before: Out[{{ type }}], after: Out[{{ type }}], values: In[{{ type }}]):
      i = global_id.x
      before[i] = atomic_load(acc, i & 7)
      atomic_add(acc, i & 7, values[i])
      after[i] = atomic_load(acc, i & 7)
lanes: 512
args:
  acc: {random: 11, count: 8}
  before: {count: 512}
  after: {count: 512}
  values: {random: 12, count: 512}
model: {python: "models.py:bucketed", with: {op: add}}
---
name: float_add
matrix:
  type: [f32, f64]
  values:
    - {name: ordinary, limit: 1000}
    - {name: subnormal, limit: 0x00ffffff}
program: |
  @kernel(workgroup=128)
  def main(acc: InOut[{{ type }}], old: Out[{{ type }}], values: In[{{ type }}]):
      i = global_id.x
      old[i] = atomic_add(acc, i & 7, values[i])
lanes: 512
args:
  acc: {fill: 0, count: 8}
  old: {count: 512}
  values: {random: 13, range: [0, "{{ values.limit }}"], count: 512}
---
# A plain store between barriers starts the cell's chain of old values afresh.
name: restarted
matrix:
  memory: [global, shared]
  restart: [0, 1000]
let:
  cell: "{{ 'tile' if memory == 'shared' else 'count' }}"
program: |
  @kernel(workgroup=128)
  def main(count: InOut[u32], tickets: Out[u32], restart: u32):
  {% if memory == "shared" %}
      tile = shared(u32, 3)
  {% endif %}
      for turn in range(3):
          if local_id.x == 0:
              {{ cell }}[group_id.x] = turn * restart
          barrier()
          tickets[global_id.x * 3 + turn] = atomic_add({{ cell }}, group_id.x, 1)
          barrier()
      if local_id.x == 0:
          count[group_id.x] = {{ cell }}[group_id.x]
lanes: 384
args:
  count: [7, 7, 7]
  tickets: {count: 1152}
  restart: "{{ restart }}"
expect:
  count: {fill: "{{ 2 * restart + 128 }}"}
