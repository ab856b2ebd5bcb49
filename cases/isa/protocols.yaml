# The instructions that mean something only in a sequence, on a device against the PTX interpreter.
matrix:
  entry: [branches, calls, barriers, fences, addresses, packing]
needs: sm_90
cuda: {file: protocols.ptx, entry: "{{ entry }}", workgroup: 128}
lanes: 256
args:
  words: {type: u32, random: 1, count: 4096}
compare:
  words: exact
