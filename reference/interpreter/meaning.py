"""What each exact operation means. Operands are arrays with an element a lane, or scalars that all lanes share."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from lanediff.reference.language.ops import Op
from lanediff.reference.types import BOOL, HALVES, Type

from . import floats
from .values import Value, saturated, type_of

Meaning: TypeAlias = Callable[..., Value]  # takes the result's type, then the operands

LOW_WORD = 0xFFFF_FFFF
_REVERSED_BYTES = np.array([int(f"{byte:08b}"[::-1], 2) for byte in range(256)], np.uint8)


def _magnitude(kind: Type, value: Value) -> Value:
    """Unsigned, so that the lowest signed integer has one too."""
    return abs(value).view(kind.raw)


def _divide(kind: Type, a: Value, b: Value) -> Value:
    if kind.is_float:
        return a / b
    if not kind.is_signed:
        return np.where(b == 0, kind.dtype.type(kind.mask), a // b)
    quotient = (_magnitude(kind, a) // _magnitude(kind, b)).view(kind.dtype)  # NumPy gives 0 for a zero divisor
    return np.where((a < 0) != (b < 0), -quotient, quotient)


def _remainder(kind: Type, a: Value, b: Value) -> Value:
    remainder = (_magnitude(kind, a) % _magnitude(kind, b)).view(kind.dtype)
    if kind.is_signed:
        return np.where(a < 0, -remainder, remainder)
    return remainder


def _modulo_width(kind: Type, count: Value) -> Value:
    if count.dtype is not kind.dtype:
        count = count.astype(kind.dtype)
    return count & (kind.bits - 1)


def _rotate_left(kind: Type, value: Value, count: Value) -> Value:
    bits = value.view(kind.raw)
    left = _modulo_width(kind.unsigned, count)
    right = -left & (kind.bits - 1)
    return ((bits << left) | (bits >> right)).view(kind.dtype)


def _mulhi(kind: Type, a: Value, b: Value) -> Value:
    if kind.bits == 64:
        return _mulhi_by_words(kind, a, b)
    wide = np.int64 if kind.is_signed else np.uint64
    return ((a.astype(wide) * b.astype(wide)) >> kind.bits).astype(kind.dtype)


def _mulhi_by_words(kind: Type, a: Value, b: Value) -> Value:
    """Long multiplication, with digits of 32 bits. Only the high digits have a sign."""
    a_high = a >> 32
    a_low = a & LOW_WORD
    b_high = b >> 32
    b_low = b & LOW_WORD
    carry = ((a_low.astype(np.uint64) * b_low.astype(np.uint64)) >> 32).astype(kind.dtype)
    first_cross = a_high * b_low + carry
    second_cross = a_low * b_high + (first_cross & LOW_WORD)
    return a_high * b_high + (first_cross >> 32) + (second_cross >> 32)


def _popcount(kind: Type, value: Value) -> Value:
    return np.bitwise_count(value.view(kind.raw)).astype(kind.dtype)


def _leading_zeros(kind: Type, value: Value) -> Value:
    """Copies the highest 1 into every bit below it, and counts the zeros that are left."""
    smeared = value.view(kind.raw)
    distance = 1
    while distance < kind.bits:
        smeared = smeared | (smeared >> distance)
        distance *= 2
    return _popcount(kind, ~smeared)


def _trailing_zeros(kind: Type, value: Value) -> Value:
    below_lowest_one = ~value & (value - kind.dtype.type(1))
    return _popcount(kind, below_lowest_one)


def _reverse_bits(kind: Type, value: Value) -> Value:
    each_byte_reversed = _REVERSED_BYTES[np.ascontiguousarray(value).view(np.uint8)]
    return each_byte_reversed.view(kind.dtype).byteswap().reshape(np.shape(value))


def _add_sat(kind: Type, a: Value, b: Value) -> Value:
    wrapped = a + b
    return saturated(kind, wrapped, too_high=(b > 0) & (wrapped < a), too_low=(b < 0) & (wrapped > a))


def _sub_sat(kind: Type, a: Value, b: Value) -> Value:
    wrapped = a - b
    return saturated(kind, wrapped, too_high=(b < 0) & (wrapped < a), too_low=(b > 0) & (wrapped > a))


def _minimum(kind: Type, a: Value, b: Value) -> Value:
    if kind.is_float:
        return floats.minimum(a, b)
    return np.minimum(a, b)


def _maximum(kind: Type, a: Value, b: Value) -> Value:
    if kind.is_float:
        return floats.maximum(a, b)
    return np.maximum(a, b)


def _cast(kind: Type, value: Value) -> Value:
    if kind is BOOL:
        return value != 0
    if kind.is_integer and type_of(value).is_float:
        return floats.to_integer(kind, value)
    if kind in HALVES:
        return floats.to_half(kind, value)
    return value.astype(kind.dtype)


MEANINGS: dict[Op, Meaning] = {
    Op.ADD: lambda kind, a, b: a + b,
    Op.SUB: lambda kind, a, b: a - b,
    Op.MUL: lambda kind, a, b: a * b,
    Op.DIV: _divide,
    Op.REM: _remainder,
    Op.AND: lambda kind, a, b: a & b,
    Op.OR: lambda kind, a, b: a | b,
    Op.XOR: lambda kind, a, b: a ^ b,
    Op.SHL: lambda kind, a, count: a << _modulo_width(kind, count),
    Op.SHR: lambda kind, a, count: a >> _modulo_width(kind, count),
    Op.NEG: lambda kind, a: -a,
    Op.INVERT: lambda kind, a: ~a,
    Op.NOT: lambda kind, a: ~a,
    Op.EQ: lambda kind, a, b: a == b,
    Op.NE: lambda kind, a, b: a != b,
    Op.LT: lambda kind, a, b: a < b,
    Op.LE: lambda kind, a, b: a <= b,
    Op.GT: lambda kind, a, b: a > b,
    Op.GE: lambda kind, a, b: a >= b,
    Op.SELECT: lambda kind, condition, a, b: np.where(condition, a, b),
    Op.MIN: _minimum,
    Op.MAX: _maximum,
    Op.ABS: lambda kind, a: abs(a),
    Op.MULHI: _mulhi,
    Op.CLZ: _leading_zeros,
    Op.CTZ: _trailing_zeros,
    Op.POPCOUNT: _popcount,
    Op.REVERSE_BITS: _reverse_bits,
    Op.ROTL: _rotate_left,
    Op.ROTR: lambda kind, a, count: _rotate_left(kind, a, -count),
    Op.ADD_SAT: _add_sat,
    Op.SUB_SAT: _sub_sat,
    Op.FMA: floats.fma,
    Op.SQRT: lambda kind, a: np.sqrt(a),
    Op.FLOOR: lambda kind, a: np.floor(a),
    Op.CEIL: lambda kind, a: np.ceil(a),
    Op.TRUNC: lambda kind, a: np.trunc(a),
    Op.ROUND: lambda kind, a: np.rint(a),
    Op.ISNAN: lambda kind, a: np.isnan(a),
    Op.ISINF: lambda kind, a: np.isinf(a),
    Op.CAST: _cast,
    Op.BITCAST: lambda kind, a: a.view(kind.dtype),
}
