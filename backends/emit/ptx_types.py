"""What the PTX lowering knows about each type. A type that has no row here cannot be lowered.

A narrow integer lives in a 32-bit register, extended by its sign. The ISA lets 16-bit instructions keep extra high
bits, and a result that showed them would not be a bug.
"""

from __future__ import annotations

from dataclasses import dataclass

from lanediff.reference.types import BF16, BOOL, F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64, Type


@dataclass(frozen=True)
class PtxType:
    suffix: str  # for an instruction that needs to know what the bits mean
    untyped: str  # for one that does not
    register: str
    in_memory: str


PTX_TYPES = {
    BOOL: PtxType("pred", "pred", "pred", "u8"),
    U8: PtxType("u32", "b32", "b32", "u8"),
    I8: PtxType("s32", "b32", "b32", "s8"),
    U16: PtxType("u32", "b32", "b32", "u16"),
    I16: PtxType("s32", "b32", "b32", "s16"),
    U32: PtxType("u32", "b32", "b32", "u32"),
    I32: PtxType("s32", "b32", "b32", "s32"),
    U64: PtxType("u64", "b64", "b64", "u64"),
    I64: PtxType("s64", "b64", "b64", "s64"),
    F32: PtxType("f32", "b32", "f32", "f32"),
    F64: PtxType("f64", "b64", "f64", "f64"),
    F16: PtxType("f16", "b16", "b16", "b16"),
    BF16: PtxType("bf16", "b16", "b16", "b16"),
}
SUFFIX = {kind: row.suffix for kind, row in PTX_TYPES.items()}
UNTYPED = {kind: row.untyped for kind, row in PTX_TYPES.items()}
REGISTER = {kind: row.register for kind, row in PTX_TYPES.items()}
IN_MEMORY = {kind: row.in_memory for kind, row in PTX_TYPES.items()}

NARROW = frozenset({U8, I8, U16, I16})
REGISTER_PREFIXES = {"pred": "%p", "b16": "%h", "b32": "%r", "b64": "%rd", "f32": "%f", "f64": "%fd"}
FLOAT_LITERALS = {F32: "0f{:08X}", F64: "0d{:016X}", F16: "{:#x}", BF16: "{:#x}"}  # only moves take the last two
# The oldest architecture that has all the instructions for each.
HALF_CAPABILITIES = {F16: 80, BF16: 90}
# An atomic sum has no form for s64.
SUM_SUFFIX = {U32: "u32", I32: "u32", U64: "u64", I64: "u64", F32: "f32", F64: "f64"}
# By suffix: `neg` has no unsigned form.
AS_SIGNED = {suffix: suffix.replace("u", "s") for suffix in SUFFIX.values()}
# By the source's suffix, since its sign decides the new bits.
RESIZES = {"u32": "cvt.u64.u32", "s32": "cvt.s64.s32", "u64": "cvt.u32.u64", "s64": "cvt.s32.s64"}
SMALLEST_IN_HEXADECIMAL = 10_000


def immediate(kind: Type, bits: int) -> str:
    if kind.is_float:
        return FLOAT_LITERALS[kind].format(bits)
    value = bits
    if bits > kind.highest:
        value -= 1 << kind.bits
    if kind in NARROW or abs(value) < SMALLEST_IN_HEXADECIMAL:
        return str(value)
    return hex(bits)
