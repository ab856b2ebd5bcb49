# WRC: does a thread pass on a store that it has only seen?
name: write-to-read
matrix:
  placement: [workgroups, warps, warps-shared, lanes, lanes-shared]
  fence: [none, acq_rel, sc]
litmus:
  placement: "{{ placement }}"
  threads:
    - st.relaxed [x], 1
    - ld.relaxed r0, [x]; fence.{{ fence }}; st.relaxed [y], 1
    - ld.relaxed r1, [y]; fence.{{ fence }}; ld.relaxed r2, [x]
---
# ISA2: does a message survive being handed on through a second flag?
name: chain
matrix:
  placement: [workgroups, warps, warps-shared, lanes, lanes-shared]
  fence: [none, acq_rel, sc]
litmus:
  placement: "{{ placement }}"
  threads:
    - st.relaxed [x], 1; fence.{{ fence }}; st.relaxed [y], 1
    - ld.relaxed r0, [y]; fence.{{ fence }}; st.relaxed [z], 1
    - ld.relaxed r1, [z]; fence.{{ fence }}; ld.relaxed r2, [x]
---
# RWC: store buffering, with one store made by a third thread.
name: read-to-write
matrix:
  placement: [workgroups, warps, warps-shared, lanes, lanes-shared]
  fence: [none, acq_rel, sc]
litmus:
  placement: "{{ placement }}"
  threads:
    - st.relaxed [x], 1
    - ld.relaxed r0, [x]; fence.{{ fence }}; ld.relaxed r1, [y]
    - st.relaxed [y], 1; fence.{{ fence }}; ld.relaxed r2, [x]
---
# IRIW: can two readers disagree on which of two stores came first?
name: independent-reads
matrix:
  placement: [workgroups, warps, warps-shared, lanes, lanes-shared]
  fence: [none, acq_rel, sc]
litmus:
  placement: "{{ placement }}"
  threads:
    - st.relaxed [x], 1
    - st.relaxed [y], 1
    - ld.relaxed r0, [x]; fence.{{ fence }}; ld.relaxed r1, [y]
    - ld.relaxed r2, [y]; fence.{{ fence }}; ld.relaxed r3, [x]
