# Each argument must be aligned for its own type, whatever came before it.
name: alignment
matrix:
  first: [bool, i8, u16, f32]
  second: [i8, i16, u32, i64, f64]
program: |
  @kernel(workgroup=1)
  def main(
      a: {{ first }}, b: {{ second }}, c: u8, firsts: Out[{{ first }}], d: {{ first }}, seconds: Out[{{ second }}]
  ):
      firsts[c] = a
      firsts[1] = d
      seconds[0] = b
lanes: 1
args:
  a: 1
  b: 0x75
  c: 2
  d: 0
  firsts: {count: 3}
  seconds: {count: 1}
expect:
  firsts: {start: 1, value: [0, 1]}
  seconds: [0x75]
---
name: lengths
program: |
  @kernel(workgroup=1)
  def main(out: Out[u32], a: In[u8], unused: In[f32], flag: bool, b: In[u64], c: In[i16]):
      out[0] = len(c)
      out[1] = len(a)
      out[2] = len(out)
      out[3] = len(b)
lanes: 1
args:
  out: {count: 4}
  a: {fill: 0, count: 70001}
  unused: [1]
  flag: true
  b: {fill: 0, count: 3}
  c: []
expect:
  out: [0, 70001, 4, 3]
