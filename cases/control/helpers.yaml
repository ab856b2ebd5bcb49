name: early_returns
matrix:
  type: [i8, i32, i64, f32, f64]
program: |
  def sign(x: {{ type }}) -> {{ type }}:
      if x < 0:
          return -1
      if x > 0:
          return 1
      return 0

  @kernel(workgroup=64)
  def main(out: Out[{{ type }}], values: In[{{ type }}]):
      out[global_id.x] = sign(values[global_id.x])
lanes: 64
args:
  out: {count: 64}
  values: {fill: [-100, 0, 7], count: 64}
expect:
  out: {fill: [-1, 0, 1]}
---
# A helper's `return` leaves its own loops, and not the caller's.
name: return_from_loops
program: |
  def find(table: In[u32], key: u32) -> u32:
      for row in range(5):
          for column in range(4):
              if table[row * 4 + column] == key:
                  return row * 4 + column
      return 99

  @kernel(workgroup=32)
  def main(out: Out[u32], table: In[u32], keys: In[u32]):
      for half in range(2):
          at = half * 32 + global_id.x
          out[at] = find(table, keys[at])
lanes: 32
args:
  out: {count: 64}
  table: {random: 3, range: [0, 15], count: 20}
  keys: {random: 4, range: [0, 19], count: 64}
model: "models.py:positions"
---
name: no_result
program: |
  def store_unless_zero(target: InOut[u32], value: u32):
      if value == 0:
          return
      target[global_id.x] = value

  @kernel(workgroup=64)
  def main(left: InOut[u32], right: InOut[u32]):
      store_unless_zero(left, global_id.x & 1)
      store_unless_zero(right, global_id.x & 2)
lanes: 64
args:
  left: {fill: 99, count: 64}
  right: {fill: 98, count: 64}
expect:
  left: {fill: [99, 1]}
  right: {fill: [98, 98, 2, 2]}
---
# Arguments are passed by value, and a helper's variables are its own.
name: scopes
program: |
  def double(x: u32) -> u32:
      x += x
      return x

  def difference(y: u32, x: u32) -> u32:
      i = double(y)
      return i - x

  @kernel(workgroup=64)
  def main(out: Out[u32]):
      i = global_id.x
      x = i + 1
      y = difference(double(x), difference(x, 2))
      out[i] = y + x
lanes: 64
args:
  out: {count: 64}
expect:
  out: {iota: 5, step: 3}
---
name: any_type
program: |
  def last(buffer):
      return buffer[len(buffer) - 1]

  def twice(x):
      return x + x

  @kernel(workgroup=1)
  def main(small: InOut[u8], real: InOut[f64]):
      small[0] = twice(last(small))
      real[0] = twice(last(real))
lanes: 1
args:
  small: [0, 1, 200]
  real: [0, 0.75]
expect:
  small: [144, 1, 200]
  real: [1.5, 0.75]
---
name: in_conditions
program: |
  def take(fuel: InOut[u32]) -> bool:
      left = fuel[global_id.x]
      fuel[global_id.x] = sub_sat(left, 1)
      return left > 0

  @kernel(workgroup=64)
  def main(fuel: InOut[u32], trips: Out[u32]):
      count = 0
      while take(fuel):
          count += 1
          if count == 12:
              continue
          count += 10
      trips[global_id.x] = count
lanes: 64
args:
  fuel: {fill: [0, 1, 5], count: 64}
  trips: {count: 64}
expect:
  fuel: {fill: 0}
  trips: {fill: [0, 11, 45]}
