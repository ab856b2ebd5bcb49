# Six base cases: 512 lanes reduce into 8 buckets, and the other 504 words must stay as they were.
name: buckets
matrix:
  op:
    - {name: add, identity: 0, salt: 0x10203040,
       buckets: [0xce2fc120, 0x37291cfd, 0x12201e17, 0xe4377443, 0xa04be050, 0xdb343773, 0xf5dcb37e, 0xa47dedec]}
    - {name: or, identity: 0, salt: 0x31415926,
       buckets: [0xffffffff, 0xffffffff, 0xffffffff, 0xffffffff, 0xffffffff, 0xffffffff, 0xffffffff, 0xffffffff]}
    - {name: and, identity: 0xffffffff, salt: 0x27182818,
       buckets: [0, 0, 0, 0, 0, 0, 0, 0]}
    - {name: xor, identity: 0, salt: 0x9e3779b9,
       buckets: [0x1e19a438, 0x4c1f931d, 0x3b4634cb, 0xe13d34a5, 0x011ce80a, 0xf3715a59, 0x68793da6, 0xfda14e70]}
    - {name: min, identity: 0xffffffff, salt: 0xa5a55a5a,
       buckets: [0x00000000, 0x00000001, 0x0655bc85, 0x2c0983ed, 0x185bd806, 0x222c7a2b, 0x0ec5a0a5, 0x01234567]}
    - {name: max, identity: 0, salt: 0x5a5aa5a5,
       buckets: [0xf3538bd4, 0xff162807, 0xffffffff, 0xd3f67c12, 0xe7a427f9, 0xddd385d4, 0xf13a5f5a, 0xfc1d2cc3]}
program: |
  @kernel(workgroup=128)
  def main(acc: InOut[u32], values: In[u32]):
      atomic_{{ op.name }}(acc, global_id.x & 7, values[global_id.x])
lanes: 512
args:
  acc: {fill: "{{ op.identity }}", count: 512}
  values: {python: "models.py:salted", with: {salt: "{{ op.salt }}"}}
expect:
  acc: {start: 0, value: "{{ op.buckets }}"}
model: {python: "models.py:bucketed", with: {op: "{{ op.name }}"}}
budget: {words_compared: 512}
