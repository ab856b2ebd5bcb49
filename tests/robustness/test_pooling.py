"""What the driver is asked to do for the own kernels of one file. The fake one stores each lane's number."""

from collections import Counter

import pytest

MODULE = ".version 8.0\n.target sm_75\n.address_size 64\n.global .u32 calls;\n"
ENTRY = """
.visible .entry NAME(.param .u64 out, .param .u32 action) {
    .reg .b64 at;
    ld.param.u64 at, [out];
    st.global.u32 [at], 0;
    MORE
    ret;
}
"""
CASES = """
    matrix:
      entry: [one, two, three]
    cuda: {file: own.ptx, entry: "{{ entry }}", workgroup: 1}
    lanes: 1
    args:
      out: {type: u32, count: 1}
      action: {type: u32, value: 0}
    expect: {out: [0]}
"""


@pytest.mark.parametrize(
    ("more", "loads", "uploads"),
    [("", 1, 1), ("red.global.add.u32 [calls], 1;", 3, 3)],
    ids=["they share a module and an upload", "variables make each load the module again"],
)
def test_own_kernels_are_pooled_unless_they_have_variables(fake, write, more, loads, uploads):
    entries = [ENTRY.replace("NAME", name).replace("MORE", more) for name in ("one", "two", "three")]
    write(MODULE + "".join(entries), "own.ptx")
    write(CASES)
    assert fake.run("--backend", "ptx-jit") == 0
    calls = Counter(call for *_, call in fake.log("calls.log"))
    assert (calls["cuLaunchKernel"], calls["cuModuleLoadDataEx"], calls["cuMemcpyHtoD"]) == (3, loads, uploads)
