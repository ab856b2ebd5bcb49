# Each shape of branch, under each way in which the lanes of a warp can split.
matrix:
  shape:
    - name: if
      body: |
        if x != 0:
            out[i] = 10
    - name: if_else
      body: |
        if x != 0:
            out[i] = 10
        else:
            out[i] = 20
    - name: empty_then
      body: |
        if x != 0:
            pass
        else:
            out[i] = 20
    - name: elif
      body: |
        if x == 0:
            y = 10
        elif x == 1:
            y = 20
        elif x == 2:
            y = 30
        else:
            y = 40
        out[i] = y
    - name: nested
      body: |
        if x < 2:
            y = 20
            if x == 0:
                y = 10
        else:
            if x == 2:
                y = 30
            else:
                y = 40
        out[i] = y
    - name: in_a_row
      body: |
        y = 1
        if x > 0:
            y += 10
        if x > 1:
            y += 100
        if x != 3:
            y += 1000
        out[i] = y
    - name: expression
      body: |
        out[i] = 10 if x == 0 else 20 if x == 1 else 30
    - name: return
      body: |
        if x != 0:
            return
        out[i] = 10
    - name: return_after_store
      body: |
        if x != 0:
            out[i] = 10
            return
        out[i] = 20
    - name: return_from_else
      body: |
        if x != 0:
            y = 20
        else:
            return
        out[i] = y
    - name: nested_return
      body: |
        if x > 1:
            if x == 3:
                return
            out[i] = 10
            return
        out[i] = 30
  split:
    - {name: none, choice: {fill: 0, count: 128}}
    - {name: all, choice: {fill: 3, count: 128}}
    - {name: one_lane, choice: {fill: "{{ [0] * 31 + [3] }}", count: 128}}
    - {name: by_warp, choice: {fill: "{{ [0] * 32 + [1] * 32 + [2] * 32 + [3] * 32 }}", count: 128}}
    - {name: random, choice: {random: 1, range: [0, 3], count: 128}}
program: |
  @kernel(workgroup=64)
  def main(out: InOut[u32], choice: In[u32]):
      i = global_id.x
      x = choice[i]
      {{ shape.body | indent }}
lanes: 128
args:
  out: {fill: 99, count: 128}
  choice: "{{ split.choice }}"
model: {python: "models.py:branched", with: {shape: "{{ shape.name }}"}}
