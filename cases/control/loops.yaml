# Neighbouring lanes leave each loop after different numbers of trips, some after none.
name: single
matrix:
  shape:
    - name: for
      body: |
        for k in range(a):
            h = h * 31 + k
    - name: while
      body: |
        k = 0
        while k < a:
            h = h * 31 + k
            k += 1
    - name: for_break
      body: |
        for k in range(a):
            if k == b:
                break
            h = h * 31 + k
    - name: while_break
      body: |
        k = 0
        while k < a:
            if k == b:
                break
            h = h * 31 + k
            k += 1
    - name: while_true
      body: |
        k = 0
        while True:
            h = h * 31 + k
            if k == a:
                break
            k += 1
    - name: for_continue
      body: |
        for k in range(a):
            if k == b:
                continue
            h = h * 31 + k
    - name: while_continue
      body: |
        k = 0
        while k < a:
            now = k
            k += 1
            if now == b:
                continue
            h = h * 31 + now
    - name: break_and_continue
      body: |
        for k in range(a):
            if k == b:
                break
            elif k % 3 == 0:
                continue
            h = h * 31 + k
    - name: break_at_once
      body: |
        for k in range(a):
            h = h * 31 + k
            break
    - name: bound_changes
      body: |
        for k in range(a):
            a = b
            h = h * 31 + k
    - name: counter_changes
      body: |
        for k in range(a):
            k += b
            h = h * 31 + k
    - name: in_a_row
      body: |
        for k in range(a):
            h = h * 31 + k
        for k in range(b):
            h = h * 31 + k
    - name: in_branches
      body: |
        if a < b:
            for k in range(a):
                h = h * 31 + k
        else:
            for k in range(b, 0, -1):
                h = h * 31 + k
    - name: swap
      body: |
        for k in range(a):
            kept = a
            a = b
            b = kept
            h = h * 31 + a
template: loop.py.j2
lanes: 100
inputs: "models.py:digits"
args:
  out: {count: 100}
model: {python: "models.py:looped", with: {shape: "{{ shape.name }}"}}
---
name: nested
matrix:
  shape:
    - name: nested
      body: |
        for j in range(a):
            for k in range(b):
                h = h * 31 + k
    - name: nested_literal
      body: |
        for j in range(3):
            for k in range(4):
                h = h * 31 + j * a + k
    - name: nested_two_trips
      body: |
        for j in range(a):
            for k in range(2):
                h = h * 31 + k + b
    - name: triangle
      body: |
        for j in range(a):
            for k in range(j):
                h = h * 31 + k
    - name: nested_downward
      body: |
        for j in range(a):
            for k in range(b, 0, -1):
                h = h * 31 + k
    - name: three_deep
      body: |
        for j in range(a):
            for k in range(3):
                for m in range(k, b):
                    h = h * 31 + m
    - name: inner_break
      body: |
        for j in range(a):
            for k in range(b):
                if k == j:
                    break
                h = h * 31 + k
            h = h * 31 + 50
    - name: inner_continue
      body: |
        for j in range(a):
            for k in range(b):
                if k == j:
                    continue
                h = h * 31 + k
            h = h * 31 + 50
    - name: while_in_for
      body: |
        for j in range(a):
            k = j
            while k < b:
                h = h * 31 + k
                k += 1
    - name: for_in_while
      body: |
        j = 0
        while j < a:
            for k in range(j, b):
                h = h * 31 + k
            j += 1
template: loop.py.j2
lanes: 100
inputs: "models.py:digits"
args:
  out: {count: 100}
model: {python: "models.py:looped", with: {shape: "{{ shape.name }}"}}
---
name: euclid
matrix:
  type: [u8, u32, u64]
program: |
  @kernel(workgroup=64)
  def main(out: Out[{{ type }}], first: In[{{ type }}], second: In[{{ type }}]):
      a = first[global_id.x]
      b = second[global_id.x]
      while b != 0:
          rest = a % b
          a = b
          b = rest
      out[global_id.x] = a
lanes: 128
args:
  out: {count: 128}
  first: {random: 1, count: 128}
  second: {random: 2, count: 128}
model: "models.py:divisors"
---
# A key is in the table once, several times or not at all.
name: search
matrix:
  exit: [break, return]
program: |
  @kernel(workgroup=64)
  def main(out: InOut[u32], table: In[u32], keys: In[u32]):
      for at in range(len(table)):
          if table[at] == keys[global_id.x]:
              out[global_id.x] = at
              {{ exit }}
lanes: 64
args:
  out: {fill: 99, count: 64}
  table: {random: 3, range: [0, 15], count: 20}
  keys: {random: 4, range: [0, 19], count: 64}
model: "models.py:positions"
