"""A predicated instruction runs under a mask. It is no branch, and the lanes that it skips are untouched."""

import pytest

from lanediff.reference.errors import Hazard
from lanediff.reference.ptx.interpreter import load
from lanediff.reference.ptx.syntax.parser import parse_ptx

ODD = "and.b32 c32, lane, 1; setp.eq.u32 p, c32, 1;"


@pytest.mark.parametrize(
    "instruction", ["add.u32 r32, a32, 1;", "ld.global.u32 r32, [mine];", "st.global.u32 [mine], a32;"]
)
def test_a_guard_does_not_end_a_block(framed, instruction):
    def blocks(body):
        return len(load(parse_ptx(framed(body)), "k").program.blocks)

    assert blocks(f"{ODD} @p {instruction} @!p {instruction}") == blocks(f"{ODD} {instruction} {instruction}")
    assert blocks(f"{ODD} @!p bra skip; {instruction} skip:") > blocks(f"{ODD} {instruction}")


@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        ("mov.b32 r32, 9; @p add.u32 r32, a32, 100;", [9, 102, 9, 104]),
        ("mov.b32 r32, 9; @!p ld.global.u32 r32, [mine];", [1, 9, 3, 9]),
        ("@p st.global.u32 [mine], 9; ld.global.u32 r32, [mine];", [1, 9, 3, 9]),
        ("@p red.global.add.u32 [mine], 10; ld.global.u32 r32, [mine];", [1, 12, 3, 14]),
        ("@p setp.eq.u32 p, a32, 2; selp.u32 r32, 1, 0, p;", [0, 1, 0, 0]),  # it writes its own guard
        ("setp.eq.u32 q, a32, 0; @q mov.b32 r32, 9; @!q add.u32 r32, r32, a32;", [1, 2, 3, 4]),  # no lane, and all
    ],
)
def test_only_the_chosen_lanes_run_it(lanes, body, wanted):
    assert lanes(f"{ODD} {body}", [1, 2, 3, 4]) == wanted


@pytest.mark.parametrize(
    ("instruction", "hazard"),
    [
        ("{ .reg .b64 at; selp.b64 at, 4096, 0, p; add.u64 at, at, mine; GUARD ld.global.u32 r32, [at]; }", "bounds"),
        ("{ .reg .b32 half; @!p mov.b32 half, 1; GUARD add.u32 r32, half, 1; }", "undefined"),
    ],
)
def test_checks_see_only_the_chosen_lanes(lanes, instruction, hazard):
    assert lanes(ODD + instruction.replace("GUARD", "@!p"), [2, 2]) == [2, 0]
    with pytest.raises(Hazard, match=hazard):
        lanes(ODD + instruction.replace("GUARD", "@p"), [2, 2])
