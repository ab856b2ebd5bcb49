"""What each exact operation means. Operands are arrays with an element a lane, or scalars that all lanes share."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from lanediff.reference.language.ops import Op
from lanediff.reference.types import BOOL, Type

from . import floats

Meaning = Callable[..., Any]  # takes the result's type, then the operands

_REVERSED_BYTES = np.array([int(f"{byte:08b}"[::-1], 2) for byte in range(256)], np.uint8)


def _plain(function: Callable[..., Any]) -> Meaning:
    return lambda kind, *operands: function(*operands)


def _divide(kind: Type, a: Any, b: Any) -> Any:
    if kind.is_float:
        return a / b
    if not kind.is_signed:
        return np.where(b == 0, kind.dtype.type(kind.mask), a // b)
    magnitude = (abs(a).view(kind.raw) // abs(b).view(kind.raw)).view(kind.dtype)  # NumPy gives 0 for a zero divisor
    return np.where((a < 0) != (b < 0), -magnitude, magnitude)


def _remainder(kind: Type, a: Any, b: Any) -> Any:
    magnitude = (abs(a).view(kind.raw) % abs(b).view(kind.raw)).view(kind.dtype)
    return np.where(a < 0, -magnitude, magnitude) if kind.is_signed else magnitude


def _count(kind: Type, count: Any) -> Any:
    return (count if count.dtype is kind.dtype else count.astype(kind.dtype)) & (kind.bits - 1)


def _rotate_left(kind: Type, value: Any, count: Any) -> Any:
    bits, left = value.view(kind.raw), _count(kind.unsigned, count)
    return (bits << left | bits >> (-left & (kind.bits - 1))).view(kind.dtype)


def _mulhi(kind: Type, a: Any, b: Any) -> Any:
    if kind.bits < 64:
        wide = np.int64 if kind.is_signed else np.uint64
        return (a.astype(wide) * b.astype(wide) >> kind.bits).astype(kind.dtype)
    low = 0xFFFFFFFF
    carry = ((a & low).astype(np.uint64) * (b & low).astype(np.uint64) >> 32).astype(kind.dtype)
    first = (a >> 32) * (b & low) + carry
    second = (a & low) * (b >> 32) + (first & low)
    return (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32)


def _popcount(kind: Type, value: Any) -> Any:
    return np.bitwise_count(value.view(kind.raw)).astype(kind.dtype)


def _clz(kind: Type, value: Any) -> Any:
    smeared = value.view(kind.raw)
    for power in range(kind.bits.bit_length() - 1):
        smeared = smeared | smeared >> (1 << power)
    return _popcount(kind, ~smeared)


def _reverse_bits(kind: Type, value: Any) -> Any:
    mirrored = _REVERSED_BYTES[np.ascontiguousarray(value).view(np.uint8)]
    return mirrored.view(kind.dtype).byteswap().reshape(np.shape(value))


def _saturated(kind: Type, wrapped: Any, too_high: Any, too_low: Any) -> Any:
    return np.where(too_high, kind.dtype.type(kind.highest), np.where(too_low, kind.dtype.type(kind.lowest), wrapped))


def _add_sat(kind: Type, a: Any, b: Any) -> Any:
    total = a + b
    return _saturated(kind, total, (b > 0) & (total < a), (b < 0) & (total > a))


def _sub_sat(kind: Type, a: Any, b: Any) -> Any:
    rest = a - b
    return _saturated(kind, rest, (b < 0) & (rest < a), (b > 0) & (rest > a))


def _cast(kind: Type, value: Any) -> Any:
    if kind is BOOL:
        return value != 0
    return floats.to_integer(kind, value) if kind.is_integer and value.dtype.kind == "f" else value.astype(kind.dtype)


MEANINGS: dict[Op, Meaning] = {
    Op.ADD: lambda kind, a, b: a + b,
    Op.SUB: lambda kind, a, b: a - b,
    Op.MUL: lambda kind, a, b: a * b,
    Op.DIV: _divide,
    Op.REM: _remainder,
    Op.AND: lambda kind, a, b: a & b,
    Op.OR: lambda kind, a, b: a | b,
    Op.XOR: lambda kind, a, b: a ^ b,
    Op.SHL: lambda kind, value, count: value << _count(kind, count),
    Op.SHR: lambda kind, value, count: value >> _count(kind, count),
    Op.NEG: _plain(operator.neg),
    Op.INVERT: _plain(operator.invert),
    Op.NOT: _plain(operator.invert),
    Op.EQ: _plain(operator.eq),
    Op.NE: _plain(operator.ne),
    Op.LT: _plain(operator.lt),
    Op.LE: _plain(operator.le),
    Op.GT: _plain(operator.gt),
    Op.GE: _plain(operator.ge),
    Op.SELECT: _plain(np.where),
    Op.MIN: lambda kind, a, b: floats.minimum(kind, a, b) if kind.is_float else np.minimum(a, b),
    Op.MAX: lambda kind, a, b: floats.maximum(kind, a, b) if kind.is_float else np.maximum(a, b),
    Op.ABS: _plain(abs),
    Op.MULHI: _mulhi,
    Op.CLZ: _clz,
    Op.CTZ: lambda kind, value: _popcount(kind, ~value & (value - kind.dtype.type(1))),
    Op.POPCOUNT: _popcount,
    Op.REVERSE_BITS: _reverse_bits,
    Op.ROTL: _rotate_left,
    Op.ROTR: lambda kind, value, count: _rotate_left(kind, value, -count),
    Op.ADD_SAT: _add_sat,
    Op.SUB_SAT: _sub_sat,
    Op.FMA: floats.fma,
    Op.SQRT: _plain(np.sqrt),
    Op.FLOOR: _plain(np.floor),
    Op.CEIL: _plain(np.ceil),
    Op.TRUNC: _plain(np.trunc),
    Op.ROUND: _plain(np.rint),
    Op.ISNAN: _plain(np.isnan),
    Op.ISINF: _plain(np.isinf),
    Op.CAST: _cast,
    Op.BITCAST: lambda kind, value: value.view(kind.dtype),
}
