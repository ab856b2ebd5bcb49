"""The toolchain that is asked for is the one that runs."""

import pytest
from numpy._core import _multiarray_umath

from lanediff.backends.cuda.assemblers import Assembler

pytestmark = pytest.mark.toolchain


def test_a_library_that_is_not_nvrtc_is_not_replaced_by_the_installed_one(cli, counter):
    done = cli("run", counter, "--backend", "nvrtc-cpu", "--nvrtc", _multiarray_umath.__file__)
    assert done.returncode == 2
    assert done.stdout.startswith(f"error: cuda-python will not use {_multiarray_umath.__file__}\nFix: ")


def test_a_flag_reaches_nvrtc_and_is_recorded(cli, write):
    write("""
        program: |
          @kernel(workgroup=1)
          def main(x: InOut[f32]):
              x[0] = x[0] * x[1]
        lanes: 1
        args: {x: [0x00800000, 0.5]}
    """)
    done = cli("run", "case.yaml", "--backend", "nvrtc-cpu", "--nvrtc-flag=--ftz=true")
    assert done.returncode == 1
    assert "--ftz=true, PTX interpreter\n" in done.stdout and "x[0]  0x00400000" in done.stdout


def test_a_level_among_the_flags_replaces_o3_but_never_o0(lanediff, counter):
    ptx = lanediff("show", counter, "--ptx").out
    plain, optimised = (Assembler("sm_90", level).assemble(ptx) for level in (0, 3))
    lowered = Assembler("sm_90", 3, flags=["-O1"])
    assert lowered.describe()["flags"] == "-O1"
    assert len({plain, lowered.assemble(ptx), optimised}) == 3
    assert Assembler("sm_90", 0, flags=["--opt-level=3"]).assemble(ptx) == plain
