# From one cell for all lanes to one cell each, and from one lane to 512 workgroups, most of them ragged.
name: cells
matrix:
  type: [u32, i64]
  cells: [1, 2, 31, 32, 33, 1000, 4099]
let: {op: add, rivals: any}
template: scatter.py.j2
lanes: 4099
inputs: {python: "models.py:spread", with: {kind: "{{ type }}", lanes: 4099, cells: "{{ cells }}"}}
model: {python: "models.py:scattered", with: {op: add}}
---
name: lanes
matrix:
  op: [add, xor]
  lanes: [1, 31, 33, 127, 129, 1000, 65535]
let: {type: u32, rivals: any}
template: scatter.py.j2
lanes: "{{ lanes }}"
inputs: {python: "models.py:spread", with: {kind: u32, lanes: "{{ lanes }}", cells: 3}}
model: {python: "models.py:scattered", with: {op: "{{ op }}"}}
---
# Compilers merge a warp's atomics on one address into one, and must count only the lanes that take part.
name: one_address
matrix:
  type: [u32, i64]
  lanes:
    - {name: all, test: "i < 1000", count: 1000}
    - {name: every_third, test: "i % 3 == 1", count: 341}
    - {name: last_of_warp, test: "lane_id == 31", count: 32}
program: |
  @kernel(workgroup=128)
  def main(acc: InOut[{{ type }}], amount: {{ type }}):
      i = global_id.x
      if {{ lanes.test }}:
          atomic_add(acc, 0, 1)
          atomic_add(acc, 1, amount)
lanes: 1024
args: {acc: [0, 0], amount: 7}
expect:
  acc: ["{{ lanes.count }}", "{{ 7 * lanes.count }}"]
