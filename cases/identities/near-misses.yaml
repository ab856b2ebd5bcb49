# None of these may change. The float `x` may be NaN or -0.0; the bits of 0.0 are 0, and those of 1e-45 are 1.
matrix:
  rule:
    - {name: 0-minus-a, given: "0 - a"}
    - {name: 1-over-a, given: "1 / a"}
    - {name: 0-over-a, given: "0 / a"}
    - {name: a-over-0, given: "a / 0"}
    - {name: 1-mod-a, given: "1 % a"}
    - {name: a-mod-0, given: "a % 0"}
    - {name: a-plus-1, given: "a + 1"}
    - {name: a-bitand-1, given: "a & 1"}
    - {name: a-bitor-1, given: "a | 1"}
    - {name: a-xor-max, given: "a ^ max"}
    - {name: a-times-max, given: "a * max"}
    - {name: a-shl-1, given: "a << 1"}
    - {name: max-shr-a, given: "max >> a"}
    - {name: x-times-0.0, given: "x * 0.0"}
    - {name: 0.0-times-x, given: "0.0 * x"}
    - {name: x-plus-0.0, given: "x + 0.0"}
    - {name: x-times-1e-45, given: "x * 1e-45"}
template: match.py.j2
inputs: {python: trees.py:flattened, with: {expression: "{{ rule.given }}"}}
args:
  actions: {count: 3}
lanes: 3
model: trees.py:matched
compare:
  actions: {python: trees.py:rebuilds_to, with: {expression: "{{ rule.given }}"}}
---
# Every operator over every pair of ten leaves, well typed or not: 12 * 100 trees of three rows.
name: every-pair
template: match.py.j2
inputs:
  python: trees.py:every_pair
  with: {leaves: [a, "0", "1", "2", "0x7fffffff", max, "false", "true", "0.0", "1e-45"]}
args:
  actions: {count: 3600}
lanes: 3600
model: trees.py:matched
