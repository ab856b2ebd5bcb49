"""Packed integers, video instructions and the narrowest floats, on values worked out from the ISA."""

import ml_dtypes
import numpy as np
import pytest

from lanediff.reference.ptx.isa.halves import to_f32, to_quarter
from lanediff.reference.ptx.isa.table import meaning_of

ONE = 0x3F800000
QUARTERS = {"e4m3": ml_dtypes.float8_e4m3fn, "e5m2": ml_dtypes.float8_e5m2}


@pytest.mark.parametrize(
    ("instruction", "operands", "result"),
    [
        ("add.u16x2 r32, a32, b32", (0x0001FFFF, 0x00020002), 0x00030001),
        ("min.s16x2.relu r32, a32, b32", (0x8000_0005, 0x0001_0007), 0x0000_0005),
        ("max.u16x2 r32, a32, b32", (0x8000_0005, 0x0001_0007), 0x8000_0007),
        ("cvt.pack.sat.s16.s32 r32, a32, b32", (70000, -70000), 0x7FFF_8000),
        ("cvt.pack.sat.u4.s32.b32 r32, a32, b32, c32", (99, -1, 0x12345678), 0x345678F0),
        ("prmt.b32.b4e r32, a32, b32, c32", (0x33221100, 0x77665544, 1), 0x66770011),
        ("lop3.and.b32 c32|p, a32, b32, b32, 0xc0, 1; selp.b32 r32, c32, 7, p", (6, 3), 2),
        ("mad.hi.sat.s32 r32, a32, a32, b32", (2**31 - 1, 2**31 - 1), 2**31 - 1),
        ("max.xorsign.abs.f32 r32, a32, b32", (ONE, 0xC0000000), 0xC0000000),
        ("vadd.s32.u32.s32.sat r32, a32.b3, b32.h0", (0xFF000000, 0x8000), -32513 % 2**32),
        ("vabsdiff.u32.u32.u32.add r32, a32.h1, b32.b0, c32", (0x0003_0000, 10, 100), 107),
        ("vmin.s32.s32.s32 r32.b2, a32, b32, c32", (-2, 5, 0x11223344), 0x11FE3344),
        ("vshl.u32.u32.u32.sat.clamp r32, a32, b32", (1, 99), 0xFFFFFFFF),
        ("vmad.s32.s32.s32.shr7 r32, -a32.h0, b32, c32", (0x7777_0100, 5, 128), -9 % 2**32),
        ("vmad.u32.u32.u32.po r32, a32, b32, c32", (3, 4, 5), 18),
        ("vadd4.u32.u32.u32.sat r32, a32, b32, c32", (0xF0_01_80_00, 0x20_02_80_00, 0), 0xFF_03_FF_00),
        ("vsub2.s32.s32.s32 r32.h1, a32.h01, b32.h22, c32", (0x0001_0009, 0x0002_0004, 0xAAAA), 0x0005_AAAA),
        ("vavrg4.s32.s32.s32.add r32.b10, a32, b32, c32", (0x7777_FF01, 0x7777_FE02, 10), 10),
        ("vset4.u32.u32.lt r32, a32, b32, c32", (0x01020304, 0x04030201, 0), 0x01010000),
        ("cvt.rn.satfinite.e4m3x2.f32 r16, a32, b32", (0x7F800000, ONE), 0x7E38),
        ("cvt.rn.satfinite.relu.e5m2x2.f16x2 r16, a32", (0xBC00_7E00,), 0x007F),
        ("cvt.rn.f16x2.e4m3x2 r32, a16", (0xB8_01,), 0xBC00_1800),
        ("cvt.rn.satfinite.f16.f32 r16, a32", (0xFF800000,), 0xFBFF),
        ("cvt.rna.tf32.f32 r32, a32", (ONE + 0x1000,), ONE + 0x2000),
        ("cvt.rn.tf32.f32 r32, a32", (ONE + 0x1000,), ONE),
    ],
)
def test_result(lanes, instruction, operands, result):
    assert lanes(f"{instruction};", *([x] for x in operands)) == [result]


@pytest.mark.parametrize("kind", QUARTERS)
def test_eight_bit_floats_agree_with_ml_dtypes(kind):
    every = np.arange(256, dtype=np.uint8)
    np.testing.assert_array_equal(to_f32(kind, every), every.view(QUARTERS[kind]).astype(np.float32))
    halves = to_f32("f16", np.arange(1 << 16, dtype=np.uint16))
    halves = halves[np.isfinite(halves)]
    largest = float(ml_dtypes.finfo(QUARTERS[kind]).max)
    nearest = halves.clip(-largest, largest).astype(QUARTERS[kind])
    np.testing.assert_array_equal(to_quarter(kind, halves), nearest.view(np.uint8))


def test_a_fused_sum_among_subnormals_is_rounded_once():
    # The product is a little under half of the smallest step, and an f64 sum would make it a tie.
    a, b, c = np.uint32([[0x1A000001], [0x19FFFFFE], [0x00400001]]).view(np.float32)
    assert meaning_of("fma.rn.f32").compute(a, b, c).view(np.uint32).tolist() == [0x00400001]
