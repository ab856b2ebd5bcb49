# The largest graphs start from many nodes, which keeps their windows short enough for the interpreters.
matrix:
  shape: [random, power_law]
  size:
    - {name: 1000, one_in: 100, window: 24}
    - {name: 20011, one_in: 500, window: 24}
    - {name: 1000000, one_in: 2, window: 9}
let:
  nodes: "{{ size.name }}"
  words: "{{ (nodes + 31) // 32 }}"
template: closure.py.j2
inputs: {python: "graphs.py:{{ shape }}", with: {nodes: "{{ nodes }}"}}
args:
  seed: {count: "{{ words }}"}
  reached: {count: "{{ words }}"}
  frontier: {count: "{{ words }}"}
  found: {count: "{{ words }}"}
  changed: [0]
steps:
  - upload: {seed: {python: graphs.py:scattered_seed, with: {nodes: "{{ nodes }}", one_in: "{{ size.one_in }}"}}}
  - {launch: start, lanes: "{{ words }}"}
  - repeat: "{{ size.window }}"
    until_clear: changed
    steps:
      - {launch: expand, lanes: "{{ nodes }}"}
      - {launch: merge, lanes: "{{ words }}"}
  - read: [reached]
model: graphs.py:closure
budget:
  upload_bytes: "{{ 4 * words }}"
  readback_bytes: "{{ 4 * words + 4 }}"
  sync_points: 1
  param_upload_bytes: 0
