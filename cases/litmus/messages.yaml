# Message passing: one thread writes data and then a flag, and another reads the flag and then the data.
# The weak outcome is raised=1 got=0, which is stale data.
name: fences
matrix:
  placement: [workgroups, warps, warps-shared, lanes, lanes-shared]
  writer: &fences "{{ ['none', 'acq_rel.cta'] + (['acq_rel.gpu'] if placement == 'workgroups' else []) }}"
  reader: *fences
litmus:
  placement: "{{ placement }}"
  runs: "{{ 134217728 if placement == 'workgroups' else 4194304 }}"  # half a cure fails once in many millions
  threads:
    - st.relaxed [data], 1; fence.{{ writer }}; st.relaxed [flag], 1
    - ld.relaxed raised, [flag]; fence.{{ reader }}; ld.relaxed got, [data]
---
name: orders
matrix:
  placement: [workgroups, warps, warps-shared, lanes, lanes-shared]
  scope: "{{ ['gpu', 'sys'] if placement == 'workgroups' else ['cta'] }}"
  store: [relaxed, release]
  load: [relaxed, acquire]
litmus:
  placement: "{{ placement }}"
  threads:
    - st.relaxed.{{ scope }} [data], 1; st.{{ store }}.{{ scope }} [flag], 1
    - ld.{{ load }}.{{ scope }} raised, [flag]; ld.relaxed.{{ scope }} got, [data]
---
# Plain data, as programs have it, behind each of the ISA's release and acquire patterns. A cache may hold it.
name: plain
matrix:
  placement: [workgroups, warps, warps-shared, lanes, lanes-shared]
  pattern:
    - name: accesses
      send: st.release [flag], 1
      receive: ld.acquire raised, [flag]
    - name: fences
      send: fence.acq_rel; st.relaxed [flag], 1
      receive: ld.relaxed raised, [flag]; fence.acq_rel
    - name: atomics
      send: red.release.add [flag], 1
      receive: atom.acquire.add raised, [flag], 0
    - name: sequences
      send: st.release [flag], 0; st.relaxed [flag], 1
      receive: ld.relaxed raised, [flag]; ld.acquire again, [flag]
litmus:
  placement: "{{ placement }}"
  threads:
    - st [data], 1; {{ pattern.send }}
    - "{{ pattern.receive }}; @raised ld got, [data]"
---
# A fence that faces the wrong way orders nothing.
name: one-way-fences
matrix:
  writer: [release, acquire]
  reader: [acquire, release]
needs: sm_90
litmus:
  placement: workgroups
  threads:
    - st.relaxed [data], 1; fence.{{ writer }}; st.relaxed [flag], 1
    - ld.relaxed raised, [flag]; fence.{{ reader }}; ld.relaxed got, [data]
---
# `atom` can start an acquire pattern, and `red` cannot.
name: reductions
matrix:
  update:
    - {name: atom, text: "atom.add old, [flag], 2"}
    - {name: red, text: "red.add [flag], 2"}
litmus:
  placement: workgroups
  threads:
    - st.relaxed [data], 1; st.release [flag], 1
    - "{{ update.text }}; fence.acq_rel; ld.relaxed got, [data]"
