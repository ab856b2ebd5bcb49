# Each cell is added to, so a lane that runs twice shows as well as one that never runs.
name: workgroup
matrix:
  size: [1, 2, 3, 31, 32, 33, 63, 64, 65, 100, 255, 256, 257, 512, 1000, 1023, 1024]
program: |
  @kernel(workgroup={{ size }})
  def main(cells: InOut[u32]):
      cells[global_id.x] += group_id.x * {{ size }} + local_id.x
groups: 3
args:
  cells: {fill: 7, count: "{{ 3 * size }}"}
expect:
  cells: {iota: 7}
---
name: ragged
matrix:
  size: [32, 100, 1024]
  lanes: [1, 31, 33, 1023, 1025, 4097]
program: |
  @kernel(workgroup={{ size }})
  def main(cells: InOut[u32]):
      if global_id.x < len(cells):
          cells[global_id.x] += global_id.x
lanes: "{{ lanes }}"
args:
  cells: {fill: 7, count: "{{ lanes }}"}
expect:
  cells: {iota: 7}
---
name: ragged_box
matrix:
  box:
    - {name: 17x9, x: 17, y: 9, z: 1, groups: [3, 3, 1]}
    - {name: 1x1x5, x: 1, y: 1, z: 5, groups: [1, 1, 3]}
    - {name: 9x7x3, x: 9, y: 7, z: 3, groups: [2, 2, 2]}
program: |
  @kernel(workgroup=(8, 4, 2))
  def main(cells: InOut[u32], width: u32, height: u32, depth: u32):
      if global_id.x < width and global_id.y < height and global_id.z < depth:
          at = (global_id.z * height + global_id.y) * width + global_id.x
          cells[at] += at
groups: "{{ box.groups }}"
args:
  cells: {fill: 7, count: "{{ box.x * box.y * box.z }}"}
  width: "{{ box.x }}"
  height: "{{ box.y }}"
  depth: "{{ box.z }}"
expect:
  cells: {iota: 7}
---
# In y and z 65,535 is the limit, and in x it is where a 16-bit id would wrap.
name: many_groups
matrix:
  axis:
    - {name: x, groups: [65537, 1, 1]}
    - {name: y, groups: [1, 65535, 1]}
    - {name: z, groups: [1, 1, 65535]}
let:
  count: "{{ axis.groups | max }}"
program: |
  @kernel(workgroup=1)
  def main(cells: InOut[u32]):
      cells[global_id.{{ axis.name }}] += group_count.{{ axis.name }} + group_id.{{ axis.name }}
groups: "{{ axis.groups }}"
args:
  cells: {fill: 0, count: "{{ count }}"}
expect:
  cells: {iota: "{{ count }}"}
