"""What an H200 was measured to do where the ISA is silent or surprising."""

import numpy as np
import pytest

from lanediff.reference.errors import Hazard
from lanediff.reference.ptx.isa.table import meaning_of

NAN32, NAN64, PAYLOAD, ONE, TOP = 0x7FC00000, 0x7FF8 << 48, 0x7FC12345, 0x3F800000, 0x80000000


@pytest.mark.parametrize(
    ("instruction", "a", "b", "result"),
    [
        ("div.s32 r32, a32, b32", TOP, -1, TOP),
        ("rem.s32 r32, a32, b32", TOP, -1, 0),
        ("abs.s32 r32, a32", TOP, 0, TOP),
        ("shl.b32 r32, a32, b32", 1, 32, 0),
        ("shr.u32 r32, a32, b32", TOP, 33, 0),
        ("shr.s32 r32, a32, b32", TOP, 33, 0xFFFFFFFF),
        ("cvt.rzi.s32.f32 r32, a32", NAN32, 0, 0),
        ("cvt.rzi.s64.f32 r64, a32", NAN32, 0, 1 << 63),
        ("cvt.rzi.s32.f64 r32, a64", NAN64, 0, TOP),
        ("min.f32 r32, a32, b32", NAN32, ONE, ONE),
        ("min.f32 r32, a32, b32", 0, TOP, TOP),
        ("max.f32 r32, a32, b32", TOP, 0, 0),
        ("add.f32 r32, a32, b32", PAYLOAD, ONE, 0x7FFFFFFF),
        ("neg.f32 r32, a32", PAYLOAD, 0, 0x7FFFFFFF),
        ("cvt.f32.bf16 r32, a16", 0x7F81, 0, 0x7F810000),
        ("mul.ftz.f32 r32, a32, b32", 0x00800000, 0x3F7FFFFF, 0),
        ("mul.ftz.f32 r32, a32, b32", 0x00800001, 0x3F7FFFFE, 0x00800000),
        ("mul.ftz.f16 r16, a16, b16", 0x8400, 0x3BFF, 0x8000),
        ("div.rp.ftz.f32 r32, a32, b32", 0x00800000, 0x3F800001, 0),
        ("rcp.rp.ftz.f32 r32, a32", 0x7E800001, 0, 0),
        ("rcp.rn.ftz.f64 r64, a64", 0x7FE << 52, 0, 1 << 51),
        ("fma.rn.oob.f16 r16, a16, b16, b16", 0x7FF7, 0x3C00, 0),
    ],
)
def test_edge(lanes, instruction, a, b, result):
    assert lanes(f"{instruction};", [a], [b]) == [result]


@pytest.mark.parametrize(("form", "number"), [("div.u32", np.uint32), ("rem.u32", np.uint32), ("div.s32", np.int32)])
def test_division_by_zero_gives_all_ones_and_is_reported(lanes, form, number):
    with np.errstate(all="ignore"):
        assert meaning_of(form).compute(number(7), number(0)) == ~number(0)
    with pytest.raises(Hazard, match="division by zero"):
        lanes(f"{form} r32, a32, b32;", [7], [0])


def test_float_atomic_add_flushes_subnormals_only_in_global_memory(lanes):
    assert lanes("red.global.add.f32 [mine], b32; ld.global.b32 r32, [mine];", [1], [2]) == [0]
    in_shared = "st.shared.b32 [s], a32; red.shared.add.f32 [s], b32; ld.shared.b32 r32, [s];"
    assert lanes(f".shared .b32 s; {in_shared}", [1], [2]) == [3]


def test_tickets_are_distinct_but_not_in_lane_order(lanes):
    tickets = lanes("bar.sync 0; atom.global.add.u32 r32, [base+8], 1;", [0] * 512)
    assert sorted(tickets) == list(range(512)) != tickets
