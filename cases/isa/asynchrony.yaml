# Asynchronous copies, mbarriers and clusters, on a device against the PTX interpreter.
name: sequences
matrix:
  entry: [copies, bulk, mbarriers, named, clusters, rarer]
needs: sm_90
cuda: {file: asynchrony.cu, entry: "{{ entry }}", workgroup: 128}
lanes: 256
args:
  words: {random: 1, count: 2048}
  out: {random: 2, count: 4096}
compare: {out: exact}
---
# The corners put a box wholly inside its tensor, over its far edges, and before its start.
name: tensors
matrix:
  layout: [plain, swizzle32, swizzle64, swizzle128, narrow, ragged, filled, tf32, steps, line, cube, five]
  corner: [inside, beyond, before]
let:
  layouts:
    plain: {extents: [48, 20], box: [16, 8]}
    swizzle32: {extents: [48, 20], box: [8, 16], swizzle: 32}
    swizzle64: {extents: [48, 20], box: [16, 16], swizzle: 64}
    swizzle128: {extents: [48, 20], box: [32, 16], swizzle: 128}
    narrow: {extents: [48, 20], box: [8, 16], swizzle: 128}
    ragged: {extents: [45, 20], strides: [208], box: [16, 8]}
    filled: {extents: [48, 20], box: [16, 8], outside: nan}
    tf32: {extents: [48, 20], box: [16, 8], element: tf32}
    steps: {extents: [48, 20], box: [16, 9], steps: [1, 3], bytes: 192}
    line: {extents: [48], box: [16]}
    cube: {extents: [48, 20, 3], box: [16, 8, 3]}
    five: {extents: [48, 20, 2, 2, 1], box: [16, 4, 2, 2, 2]}
  corners: {inside: [4, 1], beyond: [40, 17], before: [-4, -2]}
  own: "{{ layouts[layout] }}"
  rank: "{{ own.extents | length }}"
  box: "{{ own.box + [1, 1, 1, 1] }}"
  map:
    extents: "{{ own.extents }}"
    box: "{{ own.box }}"
    strides: "{{ own.get('strides', [192, 3840, 7680, 15360][:rank - 1]) }}"
    steps: "{{ own.get('steps', [1, 1, 1, 1, 1][:rank]) }}"
    swizzle: "{{ own.get('swizzle', 0) }}"
needs: sm_90
cuda: {file: asynchrony.cu, entry: tensors, workgroup: 128, define: {RANK: "{{ rank }}"}}
lanes: 128
args:
  from: "{{ dict(map, tensor_map='source', outside=own.get('outside', 'zero'), element=own.get('element', 'f32')) }}"
  to: "{{ dict(map, tensor_map='stored') }}"
  sums: "{{ dict(map, tensor_map='added') }}"
  out: {count: 1024}
  bytes: {value: "{{ own.get('bytes', 4 * box[0] * box[1] * box[2] * box[3] * box[4]) }}"}
  x: {value: "{{ corners[corner][0] }}"}
  y: {value: "{{ corners[corner][1] }}"}
  source: {type: f32, random: 1, count: 3840}
  stored: {type: f32, fill: 0, count: 3840}
  added: {type: f32, random: 2, count: 3840}
