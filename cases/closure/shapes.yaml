name: small
matrix:
  graph:
    - {name: cycle, edges: [[0, 1], [1, 2], [2, 0], [3, 0]], seed: 0b0010, reached: 0b0111}
    - {name: two-cycles, edges: [[0, 1], [1, 0], [1, 2], [2, 3], [3, 2]], seed: 0b0100, reached: 0b1100}
    - {name: self-loops, edges: [[0, 0], [0, 1], [1, 1], [2, 2]], seed: 0b0001, reached: 0b0011}
    - {name: diamond, edges: [[0, 1], [0, 2], [0, 2], [1, 3], [2, 3], [3, 7]], seed: 0b0001, reached: 0b10001111}
    - name: other-kinds
      edges: [[0, 1, 0x100], [0, 2, 0x201], [1, 3], [2, 4, 0xfffffdff], [2, 5, 0xffffffff], [5, 6, 0], [5, 7, 0x400]]
      seed: 0b00000001
      reached: 0b00100101
    - {name: empty-seed, edges: [[0, 1], [1, 2]], seed: 0, reached: 0}
    - {name: full-seed, edges: [[0, 1], [1, 2]], seed: 0xff, reached: 0xff}
    - {name: no-edges, edges: [], seed: 0b1001, reached: 0b1001}
template: closure.py.j2
inputs: {python: graphs.py:listed, with: {nodes: 8, edges: "{{ graph.edges }}"}}
args:
  seed: {count: 1}
  reached: {count: 1}
  frontier: {count: 1}
  found: {count: 1}
  changed: [0]
steps:
  - upload: {seed: ["{{ graph.seed }}"]}
  - {launch: start, lanes: 1}
  - repeat: 4
    until_clear: changed
    steps:
      - {launch: expand, lanes: 8}
      - {launch: merge, lanes: 1}
  - read: {reached: {expect: ["{{ graph.reached }}"]}}
model: graphs.py:closure
budget: {upload_bytes: 4, readback_bytes: 8, sync_points: 1, param_upload_bytes: 0}
---
# Around the end of a word. The window is the shortest that can converge.
name: ring
matrix:
  size:
    - {name: 1, reached: [0x00000001]}
    - {name: 31, reached: [0x7fffffff]}
    - {name: 32, reached: [0xffffffff]}
    - {name: 33, reached: [0xffffffff, 0x00000001]}
let:
  words: "{{ size.reached | length }}"
template: closure.py.j2
inputs: {python: graphs.py:ring, with: {nodes: "{{ size.name }}"}}
args:
  seed: {count: "{{ words }}"}
  reached: {count: "{{ words }}"}
  frontier: {count: "{{ words }}"}
  found: {count: "{{ words }}"}
  changed: [0]
steps:
  - upload: {seed: {fill: [1, 0]}}
  - {launch: start, lanes: "{{ words }}"}
  - repeat: "{{ size.name }}"
    until_clear: changed
    steps:
      - {launch: expand, lanes: "{{ size.name }}"}
      - {launch: merge, lanes: "{{ words }}"}
  - read: {reached: {expect: "{{ size.reached }}"}}
model: graphs.py:closure
budget: {readback_bytes: "{{ 4 * words + 4 }}", sync_points: 1, param_upload_bytes: 0}
---
# The graph stays on the device. Each result is smaller than the last, so anything left over would show.
name: three-solves
template: closure.py.j2
inputs: {python: graphs.py:chain, with: {nodes: 5}}
args:
  seed: {count: 1}
  reached: {count: 1}
  frontier: {count: 1}
  found: {count: 1}
  changed: [0]
steps:
  - upload: {seed: [0b00001]}
  - &start {launch: start, lanes: 1}
  - &window
    repeat: 5
    until_clear: changed
    steps:
      - {launch: expand, lanes: 5}
      - {launch: merge, lanes: 1}
  - read: {reached: {expect: [0b11111]}}
  - upload: {seed: [0b01000]}
  - *start
  - *window
  - read: {reached: {expect: [0b11000]}}
  - upload: {seed: [0]}
  - *start
  - *window
  - read: {reached: {expect: [0]}}
model: graphs.py:closure
budget: {upload_bytes: 12, readback_bytes: 24, sync_points: 3, kernel_launches: 33, param_upload_bytes: 0}
