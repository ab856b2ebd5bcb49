# The approximate functions must keep their stated bounds between the boundary values too.
name: approximate
matrix:
  op: "{{ operations | selectattr('family', '==', 'approximate') | list }}"
  values:
    - {name: unit, data: {random: 1, count: 16384}}
    - {name: near_one, data: {random: 2, count: 16384, range: [0.5, 2]}}
    - {name: one_turn, data: {random: 3, count: 16384, range: [-3.1416, 3.1416]}}
    - {name: exponents, data: {random: 4, count: 16384, range: [-155, 130]}}
    - {name: subnormal, data: {random: 5, count: 16384, range: [0, 0x00ffffff]}}
    - {name: any_bits, data: {random: 6, count: 16384, bits: any}}
program: |
  @kernel(workgroup=128)
  def main(out: Out[f32], a: In[f32]):
      out[global_id.x] = {{ op.name }}(a[global_id.x])
lanes: 16384
args:
  out: {count: 16384}
  a: "{{ values.data }}"
---
# Operations that a GPU builds from several instructions, whose rare paths the boundary values can miss.
name: floats
matrix:
  op:
    - {name: div, form: "a[i] / b[i]"}
    - {name: sqrt, form: "sqrt(a[i])"}
    - {name: fma, form: "fma(a[i], b[i], a[i])"}
    - {name: round, form: "round(a[i])"}
  type: [f32, f64, f16, bf16]
program: |
  @kernel(workgroup=128)
  def main(out: Out[{{ type }}], a: In[{{ type }}], b: In[{{ type }}]):
      i = global_id.x
      out[i] = {{ op.form }}
lanes: 8192
args:
  out: {count: 8192}
  a: {random: 7, count: 8192, bits: finite}
  b: {random: 8, count: 8192, bits: finite}
---
name: integers
matrix:
  op: [mul, mulhi, div, rem]
  type: [u32, i32, u64, i64]
let:
  limit: "{{ 2 ** (width(type) // 2 + 4) }}"
program: |
  @kernel(workgroup=128)
  def main(out: Out[{{ type }}], a: In[{{ type }}], b: In[{{ type }}]):
      i = global_id.x
      out[i] = {{ spell(op, "a[i]", "b[i]") }}
lanes: 4096
args:
  out: {count: 4096}
  a: {random: 9, count: 4096}
  b: {random: 10, count: 4096, range: ["{{ -limit if type[0] == 'i' else 0 }}", "{{ limit }}"]}
