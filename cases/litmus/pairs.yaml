# SB: can both threads miss the other's store?
name: store-buffering
matrix:
  placement: [workgroups, warps, warps-shared, lanes, lanes-shared]
  fence: [none, acq_rel, sc]
litmus:
  placement: "{{ placement }}"
  threads:
    - st.relaxed [x], 1; fence.{{ fence }}; ld.relaxed r0, [y]
    - st.relaxed [y], 1; fence.{{ fence }}; ld.relaxed r1, [x]
---
# The same between workgroups, where both fences must be `sc` and reach that far.
name: store-buffering-scopes
matrix:
  first: [cta, gpu]
  second: [cta, sys]
litmus:
  placement: workgroups
  threads:
    - st.relaxed [x], 1; fence.sc.{{ first }}; ld.relaxed r0, [y]
    - st.relaxed [y], 1; fence.sc.{{ second }}; ld.relaxed r1, [x]
---
# LB: can each thread read what the other stores later?
name: load-buffering
matrix:
  placement: [workgroups, warps, warps-shared, lanes, lanes-shared]
  fence: [none, acq_rel, sc]
litmus:
  placement: "{{ placement }}"
  threads:
    - ld.relaxed r0, [x]; fence.{{ fence }}; st.relaxed [y], 1
    - ld.relaxed r1, [y]; fence.{{ fence }}; st.relaxed [x], 1
---
# 2+2W: can both first stores be the ones that last?
name: two-plus-two-writes
matrix:
  placement: [workgroups, warps, warps-shared, lanes, lanes-shared]
  fence: [none, acq_rel, sc]
litmus:
  placement: "{{ placement }}"
  threads:
    - st.relaxed [x], 1; fence.{{ fence }}; st.relaxed [y], 2
    - st.relaxed [y], 1; fence.{{ fence }}; st.relaxed [x], 2
---
# S: can a store outlast one that was made after its flag was seen?
name: store
matrix:
  placement: [workgroups, warps, warps-shared, lanes, lanes-shared]
  fence: [none, acq_rel, sc]
litmus:
  placement: "{{ placement }}"
  threads:
    - st.relaxed [x], 2; fence.{{ fence }}; st.relaxed [y], 1
    - ld.relaxed r0, [y]; fence.{{ fence }}; st.relaxed [x], 1
---
# R: can a thread overwrite a flag, and still miss the data before it?
name: read
matrix:
  placement: [workgroups, warps, warps-shared, lanes, lanes-shared]
  fence: [none, acq_rel, sc]
litmus:
  placement: "{{ placement }}"
  threads:
    - st.relaxed [x], 1; fence.{{ fence }}; st.relaxed [y], 1
    - st.relaxed [y], 2; fence.{{ fence }}; ld.relaxed r0, [x]
