# A row is [e-class, operator, children...]. Each set of rows makes one bucket, whose record is a known answer:
# so the collisions are real, and only the exact compare can tell those rows apart.
name: one-bucket
matrix:
  bucket:
    - {name: collision, rows: [[1, 1, 709, 0], [2, 1, 390, 2048]], size: 2, matches: 0}
    - {name: collision-and-match, rows: [[7, 1, 709, 0], [2, 1, 390, 2048], [3, 1, 709, 0]], size: 3, matches: 1}
    - {name: operator-collision, rows: [[1, 7924, 7, 8], [2, 15206, 7, 8]], size: 2, matches: 0}
    - {name: arity-collision, rows: [[1, 1, 7], [2, 1, 7, 4090853055]], size: 2, matches: 0}
    - {name: first-child-collision, rows: [[1, 1, 57584, 7, 8], [2, 1, 68596, 7, 8]], size: 2, matches: 0}
    - {name: later-child-collision, rows: [[1, 1, 7, 0, 0], [2, 1, 7, 1, 67635200]], size: 2, matches: 0}
    - {name: one-class, rows: [[4, 1, 0, 1], [4, 1, 0, 1], [4, 1, 0, 1]], size: 3, matches: 0}
    - {name: partly-one-class, rows: [[4, 1, 0, 1], [2, 1, 0, 1], [4, 1, 0, 1]], size: 3, matches: 2}
    - {name: leaves, rows: [[0xfffffffe, 0], [5, 1], [0x80000000, 0], [0, 0]], size: 3, matches: 3}
template: equivalence.py.j2
inputs: {python: planner.py:planned, with: {rows: "{{ bucket.rows }}"}}
args:
  output_pairs: {fill: 0xffffffff, count: 8}
  output_count: [0, 4]
  bucket_index: 0
  first_pair: 0
  pair_count: 128
lanes: 128
expect:
  bucket_words: {start: 2, value: ["{{ bucket.size }}"]}
  output_count: ["{{ bucket.matches }}", 4]
model: planner.py:counted
compare: {output_pairs: planner.py:any_matches}
---
# Bucket 0 has 40 rows of two colliding shapes, so 780 pairs, and is split across three launches. The last of them
# asks for more pairs than are left. Buckets 1 and 2 have 190 pairs each. There are over 100 matches, and under 800.
name: split
matrix:
  cut: [39, 500]
  room: [0, 100, 800]
template: equivalence.py.j2
inputs:
  python: planner.py:drawn
  with: {count: 80, eclasses: 30, shapes: [[1, 709, 0], [0], [1, 390, 2048], [2, 5, 4, 3, 2, 1]]}
args:
  output_pairs: {fill: 0xffffffff, count: "{{ 2 * room + 2 }}"}
  output_count: [0, "{{ room }}"]
steps:
  - {launch: main, lanes: "{{ cut }}", args: {bucket_index: 0, first_pair: 0, pair_count: "{{ cut }}"}}
  - {launch: main, lanes: 200, args: {bucket_index: 0, first_pair: "{{ cut }}", pair_count: 200}}
  - {launch: main, lanes: 780, args: {bucket_index: 0, first_pair: "{{ cut + 200 }}", pair_count: 780}}
  - {launch: main, lanes: 190, args: {bucket_index: 1, first_pair: 0, pair_count: 190}}
  - {launch: main, lanes: 190, args: {bucket_index: 2, first_pair: 0, pair_count: 190}}
  - read: [output_count]
model: planner.py:counted
compare: {output_pairs: planner.py:any_matches}
budget: {readback_bytes: 16, sync_points: 1, param_upload_bytes: "= 20 * kernel_launches"}
---
# Six matches, and a buffer that ends where its room does. The count still says six.
name: tight-output
matrix:
  room: [1, 5, 6]
template: equivalence.py.j2
inputs: {python: planner.py:identical, with: {count: 4}}
args:
  output_pairs: {fill: 0xffffffff, count: "{{ 2 * room }}"}
  output_count: [0, "{{ room }}"]
  bucket_index: 0
  first_pair: 0
  pair_count: 6
lanes: 6
expect: {output_count: [6, "{{ room }}"]}
compare: {output_pairs: planner.py:any_matches}
---
# 93,000 rows have 0x1_01c1ec7c pairs. The launches take the two on either side of 2^32, and the last three.
name: wide-ordinals
template: equivalence.py.j2
inputs: {python: planner.py:identical, with: {count: 93000}}
args:
  output_pairs: {fill: 0xffffffff, count: 10}
  output_count: [0, 5]
steps:
  - {launch: main, lanes: 2, args: {bucket_index: 0, first_pair: 0xffffffff, pair_count: 2}}
  - {launch: main, lanes: 128, args: {bucket_index: 0, first_pair: 0x1_01c1ec79, pair_count: 0x1_00000000}}
expect:
  bucket_words: [0x74cff7ad, 0, 93000, 0x01c1ec7c, 1]
  output_pairs: [85320, 86476, 85320, 86477, 92997, 92998, 92997, 92999, 92998, 92999]
  output_count: [5, 5]
compare: {output_pairs: {unordered: 2}}
