# Every operation, on every type, over the cross product of the boundary values. Each operand in turn also comes from
# a scalar argument and from a literal, since compilers lower those differently.
matrix:
  op: "{{ operations | selectattr('family', 'in', ['exact', 'approximate', 'warp']) | list }}"
  type: "{{ op.types }}"
  source: >-
    {{ ['memory', 'scalar_a', 'literal_a', 'scalar_b', 'literal_b', 'scalar_c', 'literal_c']
       [:1 + 2 * op.operands | length] }}
let:
  kinds: >-
    {{ op.operands | map('replace', 'B', 'bool') | map('replace', 'U', 'u32')
                   | map('replace', 'N', 'T') | map('replace', 'T', type) }}
  result: "{{ op.result or type }}"
  form: "{{ spell(op.name, *'ABC'[:kinds | length]) }}"
  rows: "{{ 1 if source == 'memory' else 2 if kinds['abc'.index(source[-1])] == 'bool' else 32 }}"
  lanes: "{{ [32 ** (kinds | length - (source != 'memory')), 32 if op.family == 'warp' else 1] | max }}"
template: operation.py.j2
lanes: "{{ lanes }}"
inputs: {python: "inputs.py:crossed", with: {kinds: "{{ kinds }}", source: "{{ source }}"}}
args:
  out: {count: "{{ rows * lanes }}"}
