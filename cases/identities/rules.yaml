# Every rule, with its known answer. `a` is a u32 and `p` is a bool.
matrix:
  rule:
    - {name: a-plus-0, given: "a + 0", becomes: "a"}
    - {name: 0-plus-a, given: "0 + a", becomes: "a"}
    - {name: a-xor-0, given: "a ^ 0", becomes: "a"}
    - {name: 0-xor-a, given: "0 ^ a", becomes: "a"}
    - {name: a-minus-0, given: "a - 0", becomes: "a"}
    - {name: a-over-1, given: "a / 1", becomes: "a"}
    - {name: a-mod-1, given: "a % 1", becomes: "0"}
    - {name: a-times-1, given: "a * 1", becomes: "a"}
    - {name: 1-times-a, given: "1 * a", becomes: "a"}
    - {name: a-times-0, given: "a * 0", becomes: "0"}
    - {name: 0-times-a, given: "0 * a", becomes: "0"}
    - {name: a-bitand-max, given: "a & max", becomes: "a"}
    - {name: max-bitand-a, given: "max & a", becomes: "a"}
    - {name: a-bitand-0, given: "a & 0", becomes: "0"}
    - {name: 0-bitand-a, given: "0 & a", becomes: "0"}
    - {name: a-bitor-0, given: "a | 0", becomes: "a"}
    - {name: 0-bitor-a, given: "0 | a", becomes: "a"}
    - {name: a-bitor-max, given: "a | max", becomes: "max"}
    - {name: max-bitor-a, given: "max | a", becomes: "max"}
    - {name: a-shl-0, given: "a << 0", becomes: "a"}
    - {name: a-shr-0, given: "a >> 0", becomes: "a"}
    - {name: 0-shl-a, given: "0 << a", becomes: "0"}
    - {name: 0-shr-a, given: "0 >> a", becomes: "0"}
    - {name: p-and-true, given: "p and true", becomes: "p"}
    - {name: true-and-p, given: "true and p", becomes: "p"}
    - {name: p-and-false, given: "p and false", becomes: "false"}
    - {name: false-and-p, given: "false and p", becomes: "false"}
    - {name: p-or-true, given: "p or true", becomes: "true"}
    - {name: true-or-p, given: "true or p", becomes: "true"}
    - {name: p-or-false, given: "p or false", becomes: "p"}
    - {name: false-or-p, given: "false or p", becomes: "p"}
template: match.py.j2
inputs: {python: trees.py:flattened, with: {expression: "{{ rule.given }}"}}
args:
  actions: {count: 3}
lanes: 3
model: trees.py:matched
compare:
  actions: {python: trees.py:rebuilds_to, with: {expression: "{{ rule.becomes }}"}}
