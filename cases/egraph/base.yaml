# A row is [e-class, operator, children...]. The signatures and the bucket are known answers for the planner.
template: equivalence.py.j2
inputs:
  python: planner.py:planned
  with:
    rows: [[0, 0], [9, 1, 0, 1], [3, 1, 1, 0], [4, 1, 0, 1], [5, 1, 709, 0], [6, 1, 390, 2048]]
args:
  output_pairs: {fill: 0xffffffff, count: 4}
  output_count: [0, 2]
  bucket_index: 0
  first_pair: 0
  pair_count: 1
lanes: 1
expect:
  row_signatures: [0x74cff7ad, 0x2b571a74, 0xe26ff451, 0x2b571a74, 0xde4fe40f, 0xde4fe40f]
  bucket_words: [0x2b571a74, 0, 2, 1, 0, 0xde4fe40f, 2, 2, 1, 0]
  bucket_rows: [1, 3, 4, 5]
  output_pairs: [4, 9, 0xffffffff, 0xffffffff]
  output_count: [1, 2]
