# Each lane has a cell of its own, so the old value and the new are both fixed. The atomics suite adds contention.
matrix:
  op: "{{ operations | selectattr('family', '==', 'atomic') | list }}"
  type: "{{ op.types }}"
  source: "{{ ['memory', 'scalar_b', 'literal_b', 'scalar_c', 'literal_c'][:1 + 2 * op.operands | length] }}"
let:
  names: "{{ 'bc'[:op.operands | length] | list }}"
  uniform: "{{ '' if source == 'memory' else source[-1] }}"
  rows: "{{ 32 if uniform else 1 }}"
  count: "{{ 32 ** (1 + names | length) }}"
  lanes: "{{ count // rows }}"
program: |
  @kernel(workgroup=32)
  def main(
      a: InOut[{{ type }}],
      old: Out[{{ type }}],
  {% for name in names if name != uniform %}
      {{ name }}: In[{{ type }}],
  {% endfor %}
  {% for row in range(rows) if source.startswith("scalar") %}
      {{ uniform }}{{ row }}: {{ type }},
  {% endfor %}
  ):
      i = global_id.x
  {% for name in names if name != uniform %}
      {{ name.upper() }} = {{ name }}[i]
  {% endfor %}
  {% set form = spell(op.name, "a", "cell", *names | map("upper")) %}
  {% for value in boundaries(type)[:rows] %}
    {% set operand = uniform ~ loop.index0 if source.startswith("scalar") else value %}
      cell = i + {{ loop.index0 * lanes }}
      old[cell] = {{ form | replace(uniform.upper(), operand) if uniform else form }}
  {% endfor %}
lanes: "{{ lanes }}"
inputs: {python: "inputs.py:crossed", with: {kinds: "{{ [type] * (1 + names | length) }}", source: "{{ source }}"}}
args:
  a: {boundary: 0, of: "{{ 1 + names | length }}"}
  old: {count: "{{ count }}"}
expect:
  old: {boundary: 0, of: "{{ 1 + names | length }}"}
