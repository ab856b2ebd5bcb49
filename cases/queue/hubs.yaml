# No two edges share a target in these graphs, so an edge that is dropped is a bit that is missing.
name: threshold
matrix:
  threshold: [2, 33, 64]
  degree:
    - {name: below, by: -1, hubs: 0}
    - {name: equal, by: 0, hubs: 1}
    - {name: above, by: 1, hubs: 1}
template: split.py.j2
inputs: {python: rows.py:disjoint, with: {degrees: [1, "{{ threshold + degree.by }}", 1]}}
args:
  queue: {count: 3}
  queue_len: [3]
  high_queue: {fill: 0xffffffff, count: 2}
  high_len: [0]
  threshold: "{{ threshold }}"
  allow_mask: 0b0111
steps:
  - upload: {queue: [0, 1, 2]}
  - {launch: low_rows, lanes: 3}
  - {launch: high_rows, lanes: 64}
  - read: {frontier: {}, high_len: {expect: ["{{ degree.hubs }}"]}}
model: rows.py:expanded
compare: {high_queue: rows.py:any_hubs}
budget: {sync_points: 1, kernel_launches: 2}
---
# Nodes 1, 3, 4 and 6 are hubs. The graph has 225 nodes.
name: slots
matrix:
  load:
    - {name: no-hubs, queue: [0, 2, 5, 7], length: 4, hubs: 0}
    - {name: part-full, queue: [0, 4, 5], length: 3, hubs: 1}
    - {name: exactly-full, queue: [6, 0, 3, 1, 2], length: 5, hubs: 3}
    - {name: one-over, queue: [0, 1, 2, 3, 4, 5, 6], length: 7, hubs: 4}
    - {name: duplicates, queue: [3, 3, 3, 3, 1, 2, 2], length: 7, hubs: 5}
    - {name: out-of-range, queue: [224, 225, 1, 0xffffffff, 2], length: 5, hubs: 1}
    - {name: empty-queue, queue: [1, 2, 3], length: 0, hubs: 0}
    - {name: short-length, queue: [1, 2, 3, 4, 5], length: 2, hubs: 1}
    - {name: length-past-capacity, queue: [1, 2, 3], length: 1000, hubs: 2}
    - {name: all-masked, queue: [0, 1, 2, 3, 4, 5, 6], length: 7, hubs: 4, mask: 0b1000}
template: split.py.j2
inputs: {python: rows.py:disjoint, with: {degrees: [3, 32, 15, 33, 100, 2, 40]}}
args:
  queue: {count: "{{ load.queue | length }}"}
  queue_len: ["{{ load.length }}"]
  high_queue: {fill: 0xffffffff, count: 3}
  high_len: [0]
  threshold: 16
  allow_mask: "{{ load.mask | default(0b0101) }}"
steps:
  - upload: {queue: "{{ load.queue }}"}
  - {launch: low_rows, lanes: "{{ load.queue | length }}"}
  - {launch: high_rows, lanes: 96}
  - read: {frontier: {}, high_len: {expect: ["{{ load.hubs }}"]}}
model: rows.py:expanded
compare: {high_queue: rows.py:any_hubs}
budget: {sync_points: 1, kernel_launches: 2}
---
# Eleven workgroups hold 300 hubs between them, and all draw slots from one counter.
name: workgroups
matrix:
  slots: [1, 150, 300, 333]
template: split.py.j2
inputs: {python: rows.py:disjoint, with: {degrees: "{{ [2, 16, 0, 15, 17, 5, 70] * 100 }}"}}
args:
  queue: {count: 700}
  queue_len: [700]
  high_queue: {fill: 0xffffffff, count: "{{ slots }}"}
  high_len: [0]
  threshold: 16
  allow_mask: 0b0110
steps:
  - upload: {queue: {iota: 0}}
  - {launch: low_rows, lanes: 700}
  - {launch: high_rows, lanes: "{{ 32 * slots }}"}
  - read: {frontier: {}, high_len: {expect: [300]}}
model: rows.py:expanded
compare: {high_queue: rows.py:any_hubs}
budget: {sync_points: 1, kernel_launches: 2}
