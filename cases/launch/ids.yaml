matrix:
  id: [global_id, local_id, group_id, group_count, lane_id]
  shape:
    - {name: one_lane, workgroup: [1, 1, 1], groups: [1, 1, 1]}
    - {name: line, workgroup: [48, 1, 1], groups: [5, 1, 1]}
    - {name: plane, workgroup: [16, 4, 1], groups: [3, 5, 1]}
    - {name: box, workgroup: [4, 3, 5], groups: [2, 7, 3]}
    - {name: lines_in_a_box, workgroup: [33, 1, 1], groups: [2, 3, 4]}
    - {name: boxes_in_a_line, workgroup: [8, 8, 16], groups: [2, 1, 1]}
    - {name: tallest, workgroup: [1, 1024, 1], groups: [1, 2, 1]}
    - {name: deepest, workgroup: [1, 1, 64], groups: [1, 1, 3]}
let:
  extents: ["{{ shape.workgroup[0] * shape.groups[0] }}", "{{ shape.workgroup[1] * shape.groups[1] }}"]
program: |
  @kernel(workgroup=({{ shape.workgroup | join(", ") }}))
  def main(out: Out[u32], width: u32, height: u32):
      at = ((global_id.z * height + global_id.y) * width + global_id.x) * 3
  {% for axis in "xyz" %}
      out[at + {{ loop.index0 }}] = {{ id if id == "lane_id" else id ~ "." ~ axis }}
  {% endfor %}
groups: "{{ shape.groups }}"
args:
  out: {count: "{{ 3 * extents[0] * extents[1] * shape.workgroup[2] * shape.groups[2] }}"}
  width: "{{ extents[0] }}"
  height: "{{ extents[1] }}"
model:
  python: "models.py:ids"
  with: {name: "{{ id }}", workgroup: "{{ shape.workgroup }}", groups: "{{ shape.groups }}"}
