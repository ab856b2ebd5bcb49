# What the kernel's PTX must be like. It stands apart, since only a backend that uses lanediff's emitter can meet it.
template: equivalence.py.j2
inputs: {python: planner.py:planned, with: {rows: [[0, 0], [9, 1, 0, 1], [4, 1, 0, 1]]}}
args:
  output_pairs: {fill: 0xffffffff, count: 2}
  output_count: [0, 1]
  bucket_index: 0
  first_pair: 0
  pair_count: 1
lanes: 1
expect:
  output_pairs: [4, 9]
  output_count: [1, 1]
contract:
  - target: sm_90
    version: "8.0"
    entry: main
    params: &params
      - row_eclass_ids_ptr
      - row_language_op_ids_ptr
      - row_children_offsets_ptr
      - row_children_lens_ptr
      - row_signatures_ptr
      - children_ptr
      - bucket_words_ptr
      - bucket_rows_ptr
      - output_pairs_ptr
      - output_count_ptr
      - bucket_index
      - first_pair
      - pair_count
    before_return: [ld.global]
    contains: &body [setp, selp, atom.global.add.u64, st.global]
  - {target: sm_120, version: "8.7", entry: main, params: *params, before_return: [ld.global], contains: *body}
  - {target: sm_0, refused: true}
