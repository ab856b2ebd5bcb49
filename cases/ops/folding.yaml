# Shapes that tempt an optimiser to use algebra which does not hold at the edges.
name: with_itself
matrix:
  op: "{{ operations | selectattr('family', '==', 'exact') | selectattr('operands', 'in', ['TT', 'TN']) | list }}"
  type: "{{ op.types | select('in', ['u32', 'i64', 'f32', 'f64', 'f16', 'bf16']) }}"
program: |
  @kernel(workgroup=32)
  def main(out: Out[{{ op.result or type }}], a: In[{{ type }}]):
      x = a[global_id.x]
      out[global_id.x] = {{ spell(op.name, "x", "x") }}
lanes: 32
args:
  out: {count: 32}
  a: {boundary: 0}
---
name: floats
matrix:
  shape:
    - {name: product_plus, form: "a * b + c"}
    - {name: plus_product, form: "c + a * b"}
    - {name: product_minus, form: "a * b - c"}
    - {name: minus_product, form: "c - a * b"}
    - {name: two_products, form: "a * b + c * a"}
    - {name: sum_times, form: "(a + b) * c"}
    - {name: sum_plus, form: "a + b + c"}
    - {name: product_times, form: "a * b * c"}
    - {name: added_and_removed, form: "a + b - b"}
    - {name: times_reciprocal, form: "a * (1.0 / b)"}
    - {name: negated_difference, form: "-(a - b)"}
    - {name: negated_comparison, form: "select(not a < b, a, c)"}
    - {name: smaller_by_select, form: "select(a < b, a, b)"}
    - {name: clamp, form: "min(max(a, 0.0), 1.0)"}
  type: [f32, f64, f16, bf16]
program: |
  @kernel(workgroup=128)
  def main(out: Out[{{ type }}], first: In[{{ type }}], second: In[{{ type }}], third: In[{{ type }}]):
      i = global_id.x
      a = first[i]
      b = second[i]
      c = third[i]
      out[i] = {{ shape.form }}
lanes: 32768
args:
  out: {count: 32768}
  first: {boundary: 0, of: 3}
  second: {boundary: 1, of: 3}
  third: {boundary: 2, of: 3}
---
name: integers
matrix:
  shape:
    - {name: successor_is_greater, form: "select(a + 1 > a, a, b)"}
    - {name: difference_is_negative, form: "select(a - b < 0, a, b)"}
    - {name: magnitude_is_positive, form: "select(abs(a) >= 0, a, b)"}
    - {name: doubled_and_halved, form: "a * 2 / 2"}
    - {name: quotient_and_remainder, form: "a / b * b + a % b"}
    - {name: negated_quotient, form: "-a / -b"}
    - {name: product_plus, form: "a * b + a"}
  type: [i16, u32, i32, i64]
program: |
  @kernel(workgroup=128)
  def main(out: Out[{{ type }}], first: In[{{ type }}], second: In[{{ type }}]):
      i = global_id.x
      a = first[i]
      b = second[i]
      out[i] = {{ shape.form }}
lanes: 1024
args:
  out: {count: 1024}
  first: {boundary: 0, of: 2}
  second: {boundary: 1, of: 2}
