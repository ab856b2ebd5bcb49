# CoRR: a second load never goes back in time. With one location, no outcome is weak.
name: read-read
matrix:
  placement: [workgroups, warps, warps-shared, lanes, lanes-shared]
litmus:
  placement: "{{ placement }}"
  threads:
    - st.relaxed [x], 1
    - ld.relaxed r0, [x]; ld.relaxed r1, [x]
---
# CoWW: a thread's stores arrive in order.
name: write-write
matrix:
  placement: [workgroups, warps, warps-shared, lanes, lanes-shared]
litmus:
  placement: "{{ placement }}"
  threads:
    - st.relaxed [x], 1; st.relaxed [x], 2
    - ld.relaxed r0, [x]; ld.relaxed r1, [x]
---
# CoRW: a store outlasts one that its thread has seen.
name: read-write
matrix:
  placement: [workgroups, warps, warps-shared, lanes, lanes-shared]
litmus:
  placement: "{{ placement }}"
  threads:
    - st.relaxed [x], 1
    - ld.relaxed r0, [x]; st.relaxed [x], 2
---
# CoWR: a thread sees its own store, or one that outlasts it.
name: write-read
matrix:
  placement: [workgroups, warps, warps-shared, lanes, lanes-shared]
litmus:
  placement: "{{ placement }}"
  threads:
    - st.relaxed [x], 1; ld.relaxed r0, [x]
    - st.relaxed [x], 2; ld.relaxed r1, [x]
---
# CoRR2: readers agree on the order of two stores.
name: two-readers
matrix:
  placement: [workgroups, warps, warps-shared, lanes, lanes-shared]
litmus:
  placement: "{{ placement }}"
  threads:
    - st.relaxed [x], 1
    - st.relaxed [x], 2
    - ld.relaxed r0, [x]; ld.relaxed r1, [x]
    - ld.relaxed r2, [x]; ld.relaxed r3, [x]
---
# Nothing comes between an atomic's read and its write.
name: atomicity
matrix:
  placement: [workgroups, warps, warps-shared, lanes, lanes-shared]
litmus:
  placement: "{{ placement }}"
  threads:
    - atom.add r0, [x], 1; red.add [x], 1
    - atom.exch r1, [x], 3
    - st.relaxed [x], 6
