# A narrow value lives in a wider register, and a narrow store would hide bits that an operation failed to wrap.
matrix:
  op: >-
    {{ operations | selectattr('family', '==', 'exact') | selectattr('operands', 'in', ['T', 'TT', 'TN'])
                  | rejectattr('result') | rejectattr('types', 'in', [['bool'], ['f32', 'f64', 'f16', 'bf16']]) | list }}
  type: [u8, i8, u16, i16, u32, i32]
let:
  kinds: "{{ [type] * op.operands | length }}"
  result: i64
  form: "i64({{ spell(op.name, *'AB'[:kinds | length]) }})"
  source: memory
  lanes: "{{ 32 ** kinds | length }}"
template: operation.py.j2
lanes: "{{ lanes }}"
inputs: {python: "inputs.py:crossed", with: {kinds: "{{ kinds }}"}}
args:
  out: {count: "{{ lanes }}"}
