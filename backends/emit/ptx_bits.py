"""PTX for logic, shifts, rotations and counts of bits."""

from __future__ import annotations

from lanediff.reference.types import U32, Type

from .ptx_builder import Builder, Lowering, is_register
from .ptx_conversions import convert, wrapped
from .ptx_types import NARROW, SUFFIX, UNTYPED


def logic(opcode: str) -> Lowering:
    def lower(code: Builder, kind: Type, *operands: str) -> str:
        return code.make(kind, f"{opcode}.{UNTYPED[kind]}", *operands)

    return lower


def invert(code: Builder, kind: Type, value: str) -> str:
    return wrapped(code, kind, code.make(kind, f"not.{UNTYPED[kind]}", value))


def _reduced_count(code: Builder, kind: Type, count: str) -> str:
    """PTX clamps a shift count, where the language wraps it."""
    if is_register(count):
        return code.make(U32, "and.b32", count, str(kind.bits - 1))
    return str(int(count, 0) % kind.bits)


def shift_left(code: Builder, kind: Type, value: str, count: str) -> str:
    return wrapped(code, kind, code.make(kind, f"shl.{UNTYPED[kind]}", value, _reduced_count(code, kind, count)))


def shift_right(code: Builder, kind: Type, value: str, count: str) -> str:
    return code.make(kind, f"shr.{SUFFIX[kind]}", value, _reduced_count(code, kind, count))


def rotation(direction: str) -> Lowering:
    """`direction` is `l` or `r`."""

    def lower(code: Builder, kind: Type, value: str, count: str) -> str:
        if kind.bits == 32:
            return code.make(kind, f"shf.{direction}.wrap.b32", value, value, count)
        bits = convert(code, kind.unsigned, kind, value)
        near = _reduced_count(code, kind, count)
        far = code.make(U32, "sub.u32", str(kind.bits), near)
        if direction == "l":
            return _joined_shifts(code, kind, bits, left=near, right=far)
        return _joined_shifts(code, kind, bits, left=far, right=near)

    return lower


def _joined_shifts(code: Builder, kind: Type, bits: str, left: str, right: str) -> str:
    high = code.make(kind, f"shl.{UNTYPED[kind]}", bits, left)
    low = code.make(kind, f"shr.{SUFFIX[kind.unsigned]}", bits, right)
    return wrapped(code, kind, code.make(kind, f"or.{UNTYPED[kind]}", high, low))


def reverse_bits(code: Builder, kind: Type, value: str) -> str:
    if kind not in NARROW:
        return code.make(kind, f"brev.{UNTYPED[kind]}", value)
    return code.make(kind, f"shr.{SUFFIX[kind]}", reverse_bits(code, U32, value), str(U32.bits - kind.bits))


def bit_count(count: Lowering) -> Lowering:
    """`count` takes the value with zeros above it in its register, and gives a u32."""

    def lower(code: Builder, kind: Type, value: str) -> str:
        if kind in NARROW:
            return count(code, kind, convert(code, kind.unsigned, kind, value))
        return convert(code, kind, U32, count(code, kind, value))

    return lower


def leading_zeros(code: Builder, kind: Type, value: str) -> str:
    zeros = code.make(U32, f"clz.{UNTYPED[kind]}", value)
    if kind in NARROW:
        return code.make(U32, "sub.u32", zeros, str(U32.bits - kind.bits))
    return zeros


def trailing_zeros(code: Builder, kind: Type, value: str) -> str:
    if kind in NARROW:
        # A bit just above the value stops the count at its width.
        return trailing_zeros(code, U32, code.make(U32, "or.b32", value, str(1 << kind.bits)))
    return leading_zeros(code, kind, reverse_bits(code, kind, value))


def ones(code: Builder, kind: Type, value: str) -> str:
    return code.make(U32, f"popc.{UNTYPED[kind]}", value)
