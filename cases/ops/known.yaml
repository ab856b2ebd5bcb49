# Answers that follow from the language's definition. They hold the reference to it as well as the backends.
matrix:
  edge:
    - {name: narrowing, form: i32(u8(a)), type: i32, a: [300, -1], out: [44, 255]}
    - {name: widening, form: i64(a), type: i32, result: i64, a: [-1, 1], out: [-1, 1]}
    - {name: high_word, form: f32(a), type: u64, result: f32, a: [0x100000000], out: [4294967296]}
    - {name: one_rounding, form: f32(a), type: u64, result: f32, a: [0x4000004000000001], out: [0x5e800001]}
    - {name: saturation, form: i32(a), type: f32, result: i32, a: [inf, -inf, nan, -1.5],
       out: [0x7fffffff, 0x80000000, 0, -1]}
    - {name: wide_saturation, form: u64(a), type: f64, result: u64, a: [inf, -1, nan], out: [0xffffffffffffffff, 0, 0]}
    - {name: remainder, form: a % b, type: i32, a: [-7, 7, 7, 0x80000000], b: [3, -3, 0, -1], out: [-1, 1, 0, 0]}
    - {name: signed_quotient, form: a / b, type: i32, a: [-7, 7, 0x80000000], b: [2, 0, -1], out: [-3, 0, 0x80000000]}
    - {name: unsigned_quotient, form: a / b, type: u32, a: [7, 0], b: [0, 0], out: [0xffffffff, 0xffffffff]}
    - {name: self_quotient, form: a / a, type: i32, a: [0, -5], out: [0, 1]}
    - {name: lowest_magnitude, form: abs(a), type: i32, a: [0x80000000, -1], out: [0x80000000, 1]}
    - {name: left_shift, form: a << b, type: u32, a: [1, 1], b: [32, 33], out: [1, 2]}
    - {name: right_shift, form: a >> b, type: i32, a: [-8, -8], b: [33, -1], out: [-4, -1]}
    - {name: two_shifts, form: a << 16 << 16, type: u32, a: [1], out: [0]}
    - {name: leading_zeros, form: clz(a), type: u8, a: [0, 1, 128], out: [8, 7, 0]}
    - {name: trailing_zeros, form: ctz(a), type: i64, a: [0, 1, 0x100000000], out: [64, 0, 32]}
    - {name: nan_test, form: a != a, type: f32, result: bool, a: [nan, inf], out: [true, false]}
    - {name: fused_nan, form: "fma(a, b, 1.0)", type: f32, a: [0], b: [inf], out: [nan]}
    - {name: fused_tie, form: "fma(a, a, b)", type: f32, a: [4097], b: [0x30800000], out: [16785410]}
    - {name: unfused_tie, form: a * a + b, type: f32, a: [4097], b: [0x30800000], out: [16785408]}
    - {name: subnormal, form: a / b, type: f32, a: [0x00800000], b: [2], out: [0x00400000]}
    - {name: ties, form: round(a), type: f32, a: [2.5, 3.5, -0.5], out: [2, 4, -0.0]}
    - {name: minimum, form: "min(a, b)", type: f32, a: [nan, 1, 0], b: [1, nan, -0.0], out: [1, 1, -0.0]}
    - {name: maximum, form: "max(a, b)", type: f64, a: [nan, 1, -0.0], b: [1, nan, 0], out: [1, 1, 0]}
program: |
  @kernel(workgroup={{ edge.a | length }})
  def main(out: Out[{{ edge.get("result", edge.type) }}], first: In[{{ edge.type }}], second: In[{{ edge.type }}]):
      a = first[global_id.x]
      b = second[global_id.x]
      out[global_id.x] = {{ edge.form }}
groups: 1
args:
  out: {count: "{{ edge.a | length }}"}
  first: "{{ edge.a }}"
  second: "{{ edge.get('b', edge.a) }}"
expect:
  out: "{{ edge.out }}"
