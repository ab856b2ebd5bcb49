# One rewrite exposes the next. The columns stay on the device until a pass finds nothing to rewrite.
name: written
matrix:
  tree:
    - {name: chain, given: "((a + 0) * 1 - 0) / 1", becomes: "a", rows: 9}
    - {name: zero-climbs, given: "a + (b * (c & (d % 1)))", becomes: "a", rows: 9}
    - {name: max-climbs, given: "a & (b | (c | max))", becomes: "a", rows: 7}
    - {name: both-sides, given: "(a << (0 >> c)) - (b * (1 ^ 0))", becomes: "a - b", rows: 11}
    - {name: logic, given: "(p and (q or true)) or (false and r)", becomes: "p", rows: 9}
    - {name: exposes-a-near-miss, given: "(b * 0) - (a | 0)", becomes: "0 - a", rows: 7}
    - {name: floats, given: "(x * 0.0) + (y + 0.0)", becomes: "(x * 0.0) + (y + 0.0)", rows: 7}
template: rewrite.py.j2
inputs: {python: trees.py:flattened, with: {expression: "{{ tree.given }}"}}
args:
  actions: {count: "{{ tree.rows }}"}
  staged: {count: "{{ 3 * tree.rows }}"}
  changed: [0]
steps:
  - repeat: 5
    until_clear: changed
    steps:
      - {launch: match, lanes: "{{ tree.rows }}"}
      - {launch: rewrite, lanes: "{{ tree.rows }}"}
      - {launch: commit, lanes: "{{ tree.rows }}"}
  - read: [kinds, lefts, rights]
compare:
  kinds: {python: trees.py:at_fixed_point, with: {expression: "{{ tree.becomes }}"}}
budget: {sync_points: 1, upload_bytes: 0}
---
# 40 trees of 127 rows.
name: drawn
template: rewrite.py.j2
inputs: {python: trees.py:drawn, with: {count: 40, depth: 6}}
args:
  actions: {count: 5080}
  staged: {count: 15240}
  changed: [0]
steps:
  - repeat: 7
    until_clear: changed
    steps:
      - {launch: match, lanes: 5080}
      - {launch: rewrite, lanes: 5080}
      - {launch: commit, lanes: 5080}
  - read: [kinds, lefts, rights]
compare: {kinds: trees.py:at_fixed_point}
budget: {sync_points: 1, upload_bytes: 0}
