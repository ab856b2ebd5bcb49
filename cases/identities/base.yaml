# The device writes an action for each row, and the host rebuilds the tree.
matrix:
  rule:
    - {name: 0-plus-a, given: "0 + a", becomes: "a"}
    - {name: 0-times-a, given: "0 * a", becomes: "0"}
    - {name: a-times-1, given: "a * 1", becomes: "a"}
    - {name: a-minus-1, given: "a - 1", becomes: "a - 1"}
template: match.py.j2
inputs: {python: trees.py:flattened, with: {expression: "{{ rule.given }}"}}
args:
  actions: {count: 3}
lanes: 3
model: trees.py:matched
compare:
  actions: {python: trees.py:rebuilds_to, with: {expression: "{{ rule.becomes }}"}}
