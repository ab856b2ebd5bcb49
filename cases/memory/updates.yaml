# A lane sees its own stores, in the order of the program. Each element starts as 3.
name: sequence
matrix:
  shape:
    - name: updated
      body: |
        cells[i] += 5
        out[i] = 0
      after: {cell: 8, out: 0}
    - name: overwritten
      body: |
        cells[i] = 1
        cells[i] = 5
        out[i] = 0
      after: {cell: 5, out: 0}
    - name: stored_then_updated
      body: |
        cells[i] = 1
        cells[i] = cells[i] + 5
        out[i] = 0
      after: {cell: 6, out: 0}
    - name: updated_twice
      body: |
        cells[i] *= 2
        cells[i] -= 1
        out[i] = 0
      after: {cell: 5, out: 0}
    - name: stored_then_loaded
      body: |
        cells[i] = 7
        x = cells[i]
        out[i] = x
      after: {cell: 7, out: 7}
    - name: loaded_then_stored
      body: |
        x = cells[i]
        cells[i] = 7
        out[i] = x
      after: {cell: 7, out: 3}
    - name: loaded_twice
      body: |
        x = cells[i]
        y = cells[i]
        out[i] = x + y
      after: {cell: 3, out: 6}
    - name: loaded_around_a_store
      body: |
        x = cells[i]
        cells[i] = x + 5
        y = cells[i]
        out[i] = y
      after: {cell: 8, out: 8}
    - name: loaded_between_stores
      body: |
        cells[i] = 1
        x = cells[i]
        cells[i] = 5
        out[i] = x
      after: {cell: 5, out: 1}
    - name: updated_in_a_loop
      body: |
        for k in range(4):
            cells[i] += 2
        out[i] = 0
      after: {cell: 11, out: 0}
  type: [u8, i32, u64, f32]
program: |
  @kernel(workgroup=64)
  def main(cells: InOut[{{ type }}], out: Out[{{ type }}]):
      i = global_id.x
      {{ shape.body | indent }}
lanes: 64
args:
  cells: {fill: 3, count: 64}
  out: {count: 64}
expect:
  cells: {fill: "{{ shape.after.cell }}"}
  out: {fill: "{{ shape.after.out }}"}
---
# Only the data says whether the store hits the element that is loaded on either side of it.
name: aliased
matrix:
  type: [u8, u32, f64]
program: |
  @kernel(workgroup=64)
  def main(cells: InOut[{{ type }}], out: Out[{{ type }}], first: In[u32], second: In[u32]):
      i = global_id.x
      here = 2 * i + first[i]
      x = cells[here]
      cells[2 * i + second[i]] = x + 1
      y = cells[here]
      out[i] = y
lanes: 64
args:
  cells: {iota: 0, count: 128}
  out: {count: 64}
  first: {fill: [0, 1], count: 64}
  second: {fill: [0, 0, 1, 1], count: 64}
model: "models.py:aliased"
---
name: compound
matrix:
  op:
    - {name: add, symbol: "+", after: 31}
    - {name: sub, symbol: "-", after: 25}
    - {name: mul, symbol: "*", after: 84}
    - {name: div, symbol: "/", after: 9}
    - {name: rem, symbol: "%", after: 1}
    - {name: and, symbol: "&", after: 0}
    - {name: or, symbol: "|", after: 31}
    - {name: xor, symbol: "^", after: 31}
    - {name: shl, symbol: "<<", after: 224}
    - {name: shr, symbol: ">>", after: 3}
program: |
  @kernel(workgroup=32)
  def main(cells: InOut[u16]):
      cells[global_id.x] {{ op.symbol }}= 3
lanes: 32
args:
  cells: {fill: 28, count: 32}
expect:
  cells: {fill: "{{ op.after }}"}
---
# Lanes of different workgroups share a word, so a narrow store must leave the bytes beside it alone.
name: shared_word
matrix:
  type: [u8, i16]
program: |
  @kernel(workgroup=64)
  def main(cells: InOut[{{ type }}]):
      cells[local_id.x * 4 + group_id.x] += {{ type }}(group_id.x)
lanes: 256
args:
  cells: {fill: 10, count: 256}
expect:
  cells: {fill: [10, 11, 12, 13]}
