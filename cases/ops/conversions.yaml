name: cast
matrix:
  type: "{{ types }}"
  result: "{{ types | reject('==', type) }}"
  source: [memory, scalar_a, literal_a]
let:
  kinds: ["{{ type }}"]
  form: "{{ result }}(A)"
  lanes: "{{ 32 if source == 'memory' else 1 }}"
  rows: "{{ 1 if source == 'memory' else 2 if type == 'bool' else 32 }}"
template: operation.py.j2
lanes: "{{ lanes }}"
inputs: {python: "inputs.py:crossed", with: {kinds: "{{ kinds }}", source: "{{ source }}"}}
args:
  out: {count: "{{ rows * lanes }}"}
---
name: bitcast
matrix:
  type: "{{ types | reject('==', 'bool') }}"
  result: >-
    {{ types | select('in', ['u' ~ width(type), 'i' ~ width(type), 'f' ~ width(type), 'bf' ~ width(type)])
             | reject('==', type) }}
  source: [memory, scalar_a, literal_a]
let:
  kinds: ["{{ type }}"]
  form: "bitcast({{ result }}, A)"
  lanes: "{{ 32 if source == 'memory' else 1 }}"
  rows: "{{ 1 if source == 'memory' else 32 }}"
template: operation.py.j2
lanes: "{{ lanes }}"
inputs: {python: "inputs.py:crossed", with: {kinds: "{{ kinds }}", source: "{{ source }}"}}
args:
  out: {count: "{{ rows * lanes }}"}
---
# A narrow store drops the high bits anyway, so only a second cast shows whether the first cleared them.
name: through
matrix:
  type: [u16, i32, u64, f32]
  middle: "{{ ['bool', 'u8', 'i8', 'u16', 'i16', 'u32', 'i32'] | reject('==', type) }}"
  result: [i64, f64]
program: |
  @kernel(workgroup=32)
  def main(out: Out[{{ result }}], a: In[{{ type }}]):
      out[global_id.x] = {{ result }}({{ middle }}(a[global_id.x]))
lanes: 32
args:
  out: {count: 32}
  a: {boundary: 0}
---
name: sign_changed
matrix:
  type:
    - {name: u8, other: i8}
    - {name: i8, other: u8}
    - {name: u16, other: i16}
    - {name: i16, other: u16}
    - {name: u32, other: i32}
    - {name: i32, other: u32}
program: |
  @kernel(workgroup=32)
  def main(by_cast: Out[i64], by_bitcast: Out[i64], a: In[{{ type.name }}]):
      i = global_id.x
      by_cast[i] = i64({{ type.other }}(a[i]))
      by_bitcast[i] = i64(bitcast({{ type.other }}, a[i]))
lanes: 32
args:
  by_cast: {count: 32}
  by_bitcast: {count: 32}
  a: {boundary: 0}
---
# The bits of a half fill only part of an integer's register.
name: half_bits
matrix:
  type: [f16, bf16]
  middle: [u16, i16]
program: |
  @kernel(workgroup=32)
  def main(out: Out[i32], a: In[{{ type }}]):
      out[global_id.x] = i32(bitcast({{ middle }}, a[global_id.x]))
lanes: 32
args:
  out: {count: 32}
  a: {boundary: 0}
---
# Most of these values need rounding, which few of the boundary values do.
name: rounded
matrix:
  type: [u32, i32, u64, i64, f64]
  result: "{{ ['f32', 'f64', 'bf16'] | reject('==', type) }}"
program: |
  @kernel(workgroup=128)
  def main(out: Out[{{ result }}], a: In[{{ type }}]):
      out[global_id.x] = {{ result }}(a[global_id.x])
lanes: 4096
args:
  out: {count: 4096}
  a: {random: 1, count: 4096}
---
# Ordinary f64 values that become subnormal, or zero, as f32.
name: to_subnormal
program: |
  @kernel(workgroup=128)
  def main(a: In[f64], out: Out[f32]):
      out[global_id.x] = f32(a[global_id.x])
lanes: 128
args:
  a: {random: 1, range: [-2e-38, 2e-38], count: 128}
  out: {count: 128}
