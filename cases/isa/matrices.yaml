# Each matrix instruction, on a device against the PTX interpreter, by bits. A team is a warp or a warpgroup.
matrix:
  trial: "{{ matrix_trials() }}"
forms: {matrix: "{{ trial }}", teams: 32}
