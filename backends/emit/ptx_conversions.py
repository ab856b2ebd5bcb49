"""PTX that moves a value: to another type, to or from memory, or out of a choice of two."""

from __future__ import annotations

from lanediff.reference.types import BOOL, F32, HALVES, U32, Type

from .ptx_builder import Builder
from .ptx_types import IN_MEMORY, NARROW, RESIZES, SUFFIX, UNTYPED, immediate


def wrapped(code: Builder, kind: Type, value: str) -> str:
    """Brings a narrow integer back into its range, after arithmetic on its whole register."""
    if kind not in NARROW:
        return value
    if kind.is_signed:
        return code.make(kind, f"cvt.s32.{IN_MEMORY[kind]}", value)
    return code.make(kind, "and.b32", value, str(kind.mask))


def select(code: Builder, kind: Type, condition: str, then: str, otherwise: str) -> str:
    if kind in HALVES:
        return code.make(kind, "selp.b16", then, otherwise, condition)
    if kind is not BOOL:
        return code.make(kind, f"selp.{SUFFIX[kind]}", then, otherwise, condition)
    opposite = code.make(BOOL, "not.pred", condition)
    second = code.make(BOOL, "and.pred", opposite, otherwise)
    first = code.make(BOOL, "and.pred", condition, then)
    return code.make(BOOL, "or.pred", first, second)


def convert(code: Builder, target: Type, source: Type, value: str) -> str:
    if target is source:
        return value
    if source is BOOL:
        one = immediate(target, target.to_bits(1))
        return select(code, target, value, one, immediate(target, 0))
    value = code.held(source, value)
    if source in HALVES and not target.is_float:
        return convert(code, target, F32, convert(code, F32, source, value))
    if target is BOOL:
        differs = "neu" if source.is_float else "ne"
        return code.make(BOOL, f"setp.{differs}.{SUFFIX[source]}", value, immediate(source, 0))
    if target.is_float:
        return _to_float(code, target, source, value)
    if source.is_float:
        return _float_to_integer(code, target, source, value)
    return _between_integers(code, target, source, value)


def _to_float(code: Builder, target: Type, source: Type, value: str) -> str:
    is_exact = source.is_float and target.bits > source.bits
    opcode = "cvt" if is_exact else "cvt.rn"
    return code.make(target, f"{opcode}.{SUFFIX[target]}.{SUFFIX[source]}", value)


def _float_to_integer(code: Builder, target: Type, source: Type, value: str) -> str:
    whole = code.make(target, f"cvt.rzi.{IN_MEMORY[target]}.{SUFFIX[source]}", value)
    if 64 not in (source.bits, target.bits):
        return whole
    # Where either side has 64 bits, the hardware turns NaN into the top bit, not 0.
    is_nan = code.make(BOOL, f"testp.notanumber.{SUFFIX[source]}", value)
    return select(code, target, is_nan, "0", whole)


def _between_integers(code: Builder, target: Type, source: Type, value: str) -> str:
    if UNTYPED[target] != UNTYPED[source]:
        value = code.make(target, RESIZES[SUFFIX[source]], value)
    if target.lowest <= source.lowest and source.highest <= target.highest:
        return value
    return wrapped(code, target, value)


def reinterpret(code: Builder, target: Type, source: Type, value: str) -> str:
    if target in HALVES and source.is_integer:
        return code.make(target, "cvt.u16.u32", code.held(source, value))
    if source in HALVES and target.is_integer:
        return code.make(target, f"cvt.{SUFFIX[target]}.{IN_MEMORY[target]}", value)
    if target.is_float or source.is_float:
        return code.make(target, f"mov.{UNTYPED[target]}", code.held(source, value))
    return convert(code, target, source, value)


def load(code: Builder, kind: Type, qualifiers: str, address: str) -> str:
    form = f"ld.{qualifiers}.{IN_MEMORY[kind]}"
    if kind is BOOL:
        return convert(code, BOOL, U32, code.make(U32, form, f"[{address}]"))
    return code.make(kind, form, f"[{address}]")


def store(code: Builder, kind: Type, space: str, address: str, value: str) -> None:
    if kind is BOOL:
        value = convert(code, U32, BOOL, value)
    code.do(f"st.{space}.{IN_MEMORY[kind]}", f"[{address}]", value)
