# A barrier may stand wherever the whole workgroup goes the same way, though other workgroups go another.
# Each turn moves the tile's values along by 33 places.
matrix:
  shape:
    - name: for
      body: |
        for k in range(count):
            turn(tile)
    - name: while
      body: |
        while count > 0:
            turn(tile)
            count -= 1
    - name: break
      body: |
        for k in range(8):
            if k == count:
                break
            turn(tile)
    - name: continue
      body: |
        for k in range(8):
            if k >= count:
                continue
            turn(tile)
    - name: branches
      body: |
        if count == 1:
            turn(tile)
        elif count > 1:
            turn(tile)
            turn(tile)
            if count == 3:
                turn(tile)
    - name: nested
      body: |
        for j in range(2):
            for k in range((count + j) / 2):
                turn(tile)
    - name: return
      body: |
        if count == 0:
            out[global_id.x] = tile[local_id.x]
            return
        for k in range(count):
            turn(tile)
    - name: after_divergence
      body: |
        for k in range(count):
            for spin in range(local_id.x % 4):
                tile[local_id.x] += 1
            if local_id.x % 4 != 0:
                tile[local_id.x] -= local_id.x % 4
            turn(tile)
  size: [48, 256]
program: |
  def turn(tile: InOut[u32]):
      barrier()
      moved = tile[(local_id.x + 33) % len(tile)]
      barrier()
      tile[local_id.x] = moved

  @kernel(workgroup={{ size }})
  def main(out: Out[u32], values: In[u32], turns: In[u32]):
      tile = shared(u32, {{ size }})
      tile[local_id.x] = values[global_id.x]
      count = turns[group_id.x]
      {{ shape.body | indent }}
      out[global_id.x] = tile[local_id.x]
groups: 4
args:
  out: {count: "{{ 4 * size }}"}
  values: {random: 1, count: "{{ 4 * size }}"}
  turns: [2, 0, 3, 1]
model: {python: "models.py:rotated", with: {by: 33}}
