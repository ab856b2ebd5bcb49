# Every form that the instruction table lists, on a device against the PTX interpreter.
matrix:
  opcode: "{{ opcodes() }}"
  types: "{{ types_of(opcode) }}"
  operands: "{{ ['registers'] if opcode in ('ld', 'ldu') else ['registers', 'literals'] }}"
forms: {opcode: "{{ opcode }}", types: "{{ types }}", operands: "{{ operands }}"}
