"""PTX for arithmetic and comparisons. A function that returns a `Lowering` serves several operations."""

from __future__ import annotations

from dataclasses import dataclass

from lanediff.reference.types import BOOL, F32, HALVES, I32, I64, Type

from .ptx_builder import Builder, Lowering
from .ptx_conversions import convert, select, wrapped
from .ptx_types import AS_SIGNED, IN_MEMORY, NARROW, SUFFIX, UNTYPED, immediate


def instruction(form: str, result: Type | None = None) -> Lowering:
    """One instruction, with `{T}` for the operands' suffix. The result has their type, unless another is given."""
    forms = {kind: form.format(T=suffix) for kind, suffix in SUFFIX.items()}

    def lower(code: Builder, kind: Type, *operands: str) -> str:
        return code.make(result or kind, forms[kind], *operands)

    return lower


def halves_in_f32(lowering: Lowering, is_test: bool = False) -> Lowering:
    """For what PTX lacks for halves. An f32 has so many more digits that to round it again does no harm."""

    def lower(code: Builder, kind: Type, *operands: str) -> str:
        if kind not in HALVES:
            return lowering(code, kind, *operands)
        result = lowering(code, F32, *(convert(code, F32, kind, operand) for operand in operands))
        return result if is_test else convert(code, kind, F32, result)

    return lower


def wrapping(for_integers: str, for_floats: str) -> Lowering:
    def lower(code: Builder, kind: Type, left: str, right: str) -> str:
        opcode = for_floats if kind.is_float else for_integers
        return wrapped(code, kind, code.make(kind, f"{opcode}.{SUFFIX[kind]}", left, right))

    return lower


def negate(code: Builder, kind: Type, value: str) -> str:
    return wrapped(code, kind, code.make(kind, f"neg.{AS_SIGNED[SUFFIX[kind]]}", value))


def magnitude(code: Builder, kind: Type, value: str) -> str:
    if kind.is_integer and not kind.is_signed:
        return value
    return wrapped(code, kind, code.make(kind, f"abs.{SUFFIX[kind]}", value))


def equal(code: Builder, kind: Type, left: str, right: str) -> str:
    if kind is BOOL:
        return code.make(BOOL, "not.pred", not_equal(code, BOOL, left, right))
    return code.make(BOOL, f"setp.eq.{SUFFIX[kind]}", left, right)


def not_equal(code: Builder, kind: Type, left: str, right: str) -> str:
    if kind is BOOL:
        return code.make(BOOL, "xor.pred", left, right)
    relation = "neu" if kind.is_float else "ne"
    return code.make(BOOL, f"setp.{relation}.{SUFFIX[kind]}", left, right)


def divide(code: Builder, kind: Type, dividend: str, divisor: str) -> str:
    if kind.is_float:
        return code.make(kind, f"div.rn.{SUFFIX[kind]}", dividend, divisor)
    divisor = _hidden_if_zero(code, kind, divisor)
    quotient = code.make(kind, f"div.{SUFFIX[kind]}", dividend, divisor)
    if kind.is_signed:
        quotient = wrapped(code, kind, quotient)
        by_zero = "0"
    else:
        by_zero = immediate(kind, kind.mask)
    return select(code, kind, equal(code, kind, divisor, "0"), by_zero, quotient)


def remainder(code: Builder, kind: Type, dividend: str, divisor: str) -> str:
    divisor = _hidden_if_zero(code, kind, divisor)
    result = code.make(kind, f"rem.{SUFFIX[kind]}", dividend, divisor)
    return select(code, kind, equal(code, kind, divisor, "0"), "0", result)


def _hidden_if_zero(code: Builder, kind: Type, divisor: str) -> str:
    """A divisor of 0 reaches the assembler in a register, and not as a literal."""
    if divisor == "0":
        return code.copy(kind, divisor)
    return divisor


def multiply_high(code: Builder, kind: Type, left: str, right: str) -> str:
    if kind not in NARROW:
        return code.make(kind, f"mul.hi.{SUFFIX[kind]}", left, right)
    product = code.make(kind, f"mul.lo.{SUFFIX[kind]}", left, right)
    return code.make(kind, f"shr.{SUFFIX[kind]}", product, str(kind.bits))


@dataclass(frozen=True)
class Saturating:
    """The lowering of `add_sat` or `sub_sat`."""

    opcode: str
    wrong_way: str  # how a result compares with the left operand, if the right one is negative or it overflowed

    def __call__(self, code: Builder, kind: Type, left: str, right: str) -> str:
        if kind in NARROW:
            exact = code.make(I32, f"{self.opcode}.s32", left, right)
            return code.make(kind, f"cvt.sat.{IN_MEMORY[kind]}.s32", exact)
        if kind is I32:
            return code.make(kind, f"{self.opcode}.sat.s32", left, right)
        if kind is I64:
            return self._signed_64(code, left, right)
        return self._unsigned(code, kind, left, right)

    def _unsigned(self, code: Builder, kind: Type, left: str, right: str) -> str:
        """Clamps the left operand first, so that the result fits."""
        if self.opcode == "add":
            room = code.make(kind, f"not.{UNTYPED[kind]}", right)
            clamped = code.make(kind, f"min.{SUFFIX[kind]}", left, room)
        else:
            clamped = code.make(kind, f"max.{SUFFIX[kind]}", left, right)
        return code.make(kind, f"{self.opcode}.{SUFFIX[kind]}", clamped, right)

    def _signed_64(self, code: Builder, left: str, right: str) -> str:
        result = code.make(I64, f"{self.opcode}.s64", left, right)
        went_wrong_way = code.make(BOOL, f"setp.{self.wrong_way}.s64", result, left)
        is_negative = code.make(BOOL, "setp.lt.s64", right, "0")
        overflowed = code.make(BOOL, "xor.pred", went_wrong_way, is_negative)
        sign = code.make(I64, "shr.s64", left, "63")
        limit = code.make(I64, "xor.b64", sign, hex(I64.highest))
        return select(code, I64, overflowed, limit, result)
