# Twelve base cases: lanes 0 to 7 each own one cell, so every result has one right answer.
name: update
matrix:
  op:
    - {name: exchange, salt: 0xabcdef01, call: "atomic_exchange(acc, i, values[i])",
       after: [0x00000000, 0x00000001, 0xffffffff, 0x80000000, 0x7fffffff, 0x55555555, 0xaaaaaaaa, 0x01234567]}
    - {name: cas_hit, salt: 0x0badf00d, call: "atomic_cas(acc, i, 0xf0000000 | i, values[i])",
       after: [0x00000000, 0x00000001, 0xffffffff, 0x80000000, 0x7fffffff, 0x55555555, 0xaaaaaaaa, 0x01234567]}
    - {name: cas_miss, salt: 0x0badf00d, call: "atomic_cas(acc, i, ~(0xf0000000 | i), values[i])",
       after: [0xf0000000, 0xf0000001, 0xf0000002, 0xf0000003, 0xf0000004, 0xf0000005, 0xf0000006, 0xf0000007]}
program: |
  @kernel(workgroup=128)
  def main(acc: InOut[u32], values: In[u32]):
      i = global_id.x
      if i < 8:
          {{ op.call }}
lanes: 512
args:
  acc: {iota: 0xf0000000, count: 512}
  values: {python: "models.py:salted", with: {salt: "{{ op.salt }}"}}
expect:
  acc: {start: 0, value: "{{ op.after }}"}
model: {python: "models.py:owned", with: {op: "{{ op.name }}"}}
budget: {words_compared: 512}
---
name: old_value
matrix:
  op:
    - {name: add, salt: 0x11112222, call: "atomic_add(acc, i, values[i])",
       after: [0xf0000000, 0xf0000002, 0xf0000001, 0x70000003, 0x70000003, 0x4555555a, 0x9aaaaab0, 0xf123456e]}
    - {name: or, salt: 0x33334444, call: "atomic_or(acc, i, values[i])",
       after: [0xf0000000, 0xf0000001, 0xffffffff, 0xf0000003, 0xffffffff, 0xf5555555, 0xfaaaaaae, 0xf1234567]}
    - {name: and, salt: 0x55556666, call: "atomic_and(acc, i, values[i])",
       after: [0x00000000, 0x00000001, 0xf0000002, 0x80000000, 0x70000004, 0x50000005, 0xa0000002, 0x00000007]}
    - {name: xor, salt: 0x77778888, call: "atomic_xor(acc, i, values[i])",
       after: [0xf0000000, 0xf0000000, 0x0ffffffd, 0x70000003, 0x8ffffffb, 0xa5555550, 0x5aaaaaac, 0xf1234560]}
    - {name: min, salt: 0x9999aaaa, call: "atomic_min(acc, i, values[i])",
       after: [0x00000000, 0x00000001, 0xf0000002, 0x80000000, 0x7fffffff, 0x55555555, 0xaaaaaaaa, 0x01234567]}
    - {name: max, salt: 0xbbbbcccc, call: "atomic_max(acc, i, values[i])",
       after: [0xf0000000, 0xf0000001, 0xffffffff, 0xf0000003, 0xf0000004, 0xf0000005, 0xf0000006, 0xf0000007]}
    - {name: exchange, salt: 0xddddeeee, call: "atomic_exchange(acc, i, values[i])",
       after: [0x00000000, 0x00000001, 0xffffffff, 0x80000000, 0x7fffffff, 0x55555555, 0xaaaaaaaa, 0x01234567]}
    - {name: cas_hit, salt: 0xcafebabe, call: "atomic_cas(acc, i, 0xf0000000 | i, values[i])",
       after: [0x00000000, 0x00000001, 0xffffffff, 0x80000000, 0x7fffffff, 0x55555555, 0xaaaaaaaa, 0x01234567]}
    - {name: cas_miss, salt: 0xcafebabe, call: "atomic_cas(acc, i, ~(0xf0000000 | i), values[i])",
       after: [0xf0000000, 0xf0000001, 0xf0000002, 0xf0000003, 0xf0000004, 0xf0000005, 0xf0000006, 0xf0000007]}
program: |
  @kernel(workgroup=128)
  def main(acc: InOut[u32], old: InOut[u32], values: In[u32]):
      i = global_id.x
      if i < 8:
          old[i] = {{ op.call }}
lanes: 512
args:
  acc: {iota: 0xf0000000, count: 512}
  old: {python: "models.py:stale_words"}
  values: {python: "models.py:salted", with: {salt: "{{ op.salt }}"}}
expect:
  acc: {start: 0, value: "{{ op.after }}"}
  old: {start: 0, iota: 0xf0000000, count: 8}
model: {python: "models.py:owned_with_old", with: {op: "{{ op.name }}"}}
budget: {words_compared: 1024}
