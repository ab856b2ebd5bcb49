# The lanes split, and must have joined again by the warp operation. Each shape leaves `x` as it found it.
name: after_divergence
matrix:
  shape:
    - name: branch
      body: |
        if x & 1 == 0:
            x = values[i] | x
        else:
            out[i] = 0
    - name: loop
      body: |
        for k in range(lane_id % 5):
            x += 3
        x -= lane_id % 5 * 3
    - name: break
      body: |
        for k in range(32):
            if k == lane_id:
                break
            x += 1
        x -= lane_id
    - name: helper
      body: |
        x = reload(values, x)
  op:
    - {name: shuffle_xor, form: "shuffle_xor(x, amounts[i])", model: "models.py:shuffled"}
    - {name: ballot, form: "ballot(x != 0)", model: "models.py:over_warps"}
    - {name: warp_sum, form: "warp_sum(x)", model: "models.py:over_warps"}
program: |
  def reload(values: In[u32], x: u32) -> u32:
      if x & 1 == 0:
          return values[global_id.x]
      return x

  @kernel(workgroup=64)
  def main(out: Out[u32], values: In[u32], amounts: In[u32]):
      i = global_id.x
      x = values[i]
      {{ shape.body | indent }}
      out[i] = {{ op.form }}
lanes: 128
args:
  out: {count: 128}
  values: {random: 1, range: [0, 3], count: 128}
  amounts: {fill: 17, count: 128}
model: {python: "{{ op.model }}", with: {op: "{{ op.name }}"}}
---
# Only some warps of the workgroup reach the operation.
name: in_some_warps
matrix:
  shape:
    - name: branch
      body: |
        if wanted != 0:
            x = RESULT
    - name: expression
      body: |
        x = RESULT if wanted != 0 else x
    - name: loop
      body: |
        for k in range(wanted):
            x = RESULT
    - name: return
      body: |
        if wanted == 0:
            out[i] = x
            return
        x = RESULT
  op:
    - {name: ballot, form: "ballot(values[i] != 0)"}
    - {name: warp_sum, form: "warp_sum(values[i])"}
    - {name: warp_max, form: "warp_max(values[i])"}
program: |
  @kernel(workgroup=128)
  def main(out: Out[u32], values: In[u32], chosen: In[u32]):
      i = global_id.x
      x = values[i]
      wanted = chosen[i / 32]
      {{ shape.body | replace("RESULT", op.form) | indent }}
      out[i] = x
lanes: 256
args:
  out: {count: 256}
  values: {random: 2, range: [0, 5], count: 256}
  chosen: [1, 0, 0, 2, 0, 3, 1, 0]
model: {python: "models.py:in_chosen_warps", with: {op: "{{ op.name }}"}}
---
name: until_all_done
program: |
  @kernel(workgroup=64)
  def main(out: Out[u32], values: In[u32]):
      left = values[global_id.x]
      trips = 0
      while any(left > 0):
          if left > 0:
              left -= 1
          trips += 1
      out[global_id.x] = trips
lanes: 128
args:
  out: {count: 128}
  values: "{{ [0] * 32 + [1, 7, 0, 3] * 8 + [0] * 31 + [12] + [2] * 32 }}"
model: {python: "models.py:over_warps", with: {op: warp_max}}
---
name: before_a_partial_warp
program: |
  @kernel(workgroup=70)
  def main(out: InOut[u32]):
      if local_id.x < 64:
          out[global_id.x] = warp_sum(out[global_id.x])
groups: 2
args:
  out: {fill: 1, count: 140}
expect:
  out: {fill: "{{ [32] * 64 + [1] * 6 }}"}
