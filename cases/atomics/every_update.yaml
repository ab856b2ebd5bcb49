# The base reductions hide nearly any lost update. Here the lanes that meet on a cell are neighbours, or in different
# workgroups, or the warps of one workgroup in shared memory, and the update that is lost always shows.
name: one_bit_each
matrix:
  op: [add, or, and, xor]
  type: [u32, i32, u64, i64]
  rivals: [neighbours, workgroups, shared]
template: scatter.py.j2
lanes: "{{ 64 * width(type) }}"
inputs: {python: "models.py:one_bit_each", with: {op: "{{ op }}", kind: "{{ type }}", rivals: "{{ rivals }}"}}
model: {python: "models.py:scattered", with: {op: "{{ op }}"}}
---
name: one_winner
matrix:
  op: [min, max]
  type: [u32, i32, u64, i64]
  rivals: [neighbours, workgroups, shared]
template: scatter.py.j2
lanes: 16384
inputs: {python: "models.py:one_winner", with: {op: "{{ op }}", kind: "{{ type }}", rivals: "{{ rivals }}"}}
model: {python: "models.py:scattered", with: {op: "{{ op }}"}}
