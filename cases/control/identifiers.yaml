# Any Python identifier is a legal name, whatever it means to C++, to PTX or to the code that lanediff writes.
matrix:
  names:
    - {name: cpp_keywords, list: [int, float, auto, register, template, this]}
    - {name: cpp_statements, list: [switch, goto, do, case, new, delete]}
    - {name: cpp_operators, list: [xor, bitand, compl, not_eq, sizeof, asm]}
    - {name: cuda, list: [threadIdx, blockIdx, __syncthreads, warpSize, atomicAdd, __global__]}
    - {name: macros, list: ["NULL", __CUDA_ARCH__, __LINE__, _Pragma, defined, INFINITY]}
    - {name: library, list: [printf, malloc, sinf, size_t, uint4, dim3]}
    - {name: ptx, list: [ret, bra, WARP_SZ, reg, tid, param]}
    - {name: generated, list: [r1, p0, L1, v0, t0, rd1]}
    - {name: suffixes, list: [x, x_ptr, x_len, x_, x_ptr_len, x_1]}
    - {name: underscores, list: [_, __, ___, _0, _A, a__b]}
    - {name: case_only, list: [name, Name, NAME, nAme, naMe, namE]}
    - {name: accents, list: [größe, größé, élan, èlan, año, ano]}
    - {name: scripts, list: [核, 出力, λ, значение, مجموع, 값]}
  turn: [0, 2, 4]
let:
  turned: "{{ names.list[turn:] + names.list[:turn] }}"
program: |
  {% set entry, buffer, scalar, helper, tile, variable = turned %}
  def {{ helper }}({{ variable }}: u32) -> u32:
      return {{ variable }} + 1

  @kernel(workgroup=2)
  def {{ entry }}({{ buffer }}: InOut[u32], {{ scalar }}: u32):
      {{ tile }} = shared(u32, 4)
      {{ variable }} = global_id.x
      {{ tile }}[local_id.x] = {{ buffer }}[{{ variable }}] + {{ scalar }}
      {{ buffer }}[{{ variable }}] = {{ helper }}({{ tile }}[local_id.x]) + len({{ buffer }})
lanes: 4
args: "{{ {turned[1]: [0, 10, 20, 30], turned[2]: 100} }}"
expect: "{{ {turned[1]: [105, 115, 125, 135]} }}"
