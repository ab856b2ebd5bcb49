"""Rounds exact results to a float type in any of PTX's four modes.

An exact result is the nearest f64 and a residue, of which only the sign matters. An overflow of f64 is an infinity
with the opposite infinity for its residue.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .forms import Value

Exact = tuple[Value, Value]  # the nearest f64, and the residue

MODES = ("rn", "rz", "rm", "rp")
TO_ODD = "odd"  # toward zero, with the last bit set if anything was lost: safe to round again to fewer bits
KEPT_BITS = np.int64(35)  # of an f64, by an f32
TIE = -(2**63)  # the other 29 when it lies halfway, at the top of a word
BEYOND_F32 = np.uint64(2**29 - 1)  # the bits of an f64 that an f32 lacks
ORDINARY = 2.0**900  # within this and its reciprocal, no error of a product or a sum overflows or underflows
CANONICAL_NANS: dict[int, Value] = {2: np.uint16(0x7FFF).view(np.float16), 4: np.uint32(0x7FFFFFFF).view(np.float32)}
SMALLEST_NORMALS = {size: np.finfo(f"f{size}").tiny for size in (2, 4, 8)}


def exact_sum(a: Value, b: Value) -> Exact:
    swap = abs(a) < abs(b)
    large: Value = np.where(swap, b, a)
    small: Value = np.where(swap, a, b)
    value = large + small
    return value, small - (value - large)


def narrow(value: Value, residue: Value, dtype: np.dtype[Any], mode: str) -> Value:
    is_exact = not np.count_nonzero(residue)
    if (is_exact and value.itemsize <= dtype.itemsize) or (mode == "rn" and (is_exact or dtype.itemsize == 8)):
        return value.astype(dtype, copy=False)
    value = value.astype(np.float64, copy=False)
    is_number = np.isfinite(value) | (residue == -value)
    # For finding neighbours, infinity stands at the first power of two that the type cannot hold.
    ceiling = math.inf if dtype.itemsize == 8 else 2.0 ** np.finfo(dtype).maxexp
    just_below = ceiling * (1 - 2**-40)
    value = np.where(is_number, np.clip(value, -just_below, just_below), value)

    def placed(rounded: Value) -> Value:
        return np.clip(rounded.astype(np.float64), -ceiling, ceiling)

    nearest = value.astype(dtype)
    gap = value - placed(nearest)
    # The side of `nearest` on which the exact result lies, and the neighbour on that side.
    side = np.where(is_number, np.sign(np.where(abs(gap) > 0, gap, residue)), 0)
    other = np.nextafter(nearest, np.copysign(np.inf, side).astype(dtype))
    if mode == "rn":
        false_tie = (gap != 0) & (placed(other) - value == gap) & (np.sign(residue) == side)
        return np.where(false_tie, other, nearest)
    if mode == TO_ODD:
        return np.where((side != 0) & (nearest.view(f"u{dtype.itemsize}") & 1 == 0), other, nearest)
    wanted = {"rm": -1, "rp": 1, "rz": np.where(np.signbit(value), 1, -1)}[mode]
    return np.where(side == wanted, other, nearest)


def _ratio(top: int, bottom: int) -> tuple[float, float]:
    """Python divides integers with one correct rounding. `bottom` is positive."""
    try:
        value = top / bottom
    except OverflowError:
        return (math.inf, -math.inf) if top > 0 else (-math.inf, math.inf)
    numerator, denominator = value.as_integer_ratio()
    rest = top * denominator - numerator * bottom
    return value, float(min(max(rest, -1), 1))


def _fused64(a: float, b: float, c: float) -> tuple[float, float]:
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c, 0.0
    if not math.isfinite(c):
        return c, 0.0
    a_top, a_bottom = a.as_integer_ratio()
    b_top, b_bottom = b.as_integer_ratio()
    c_top, c_bottom = c.as_integer_ratio()
    if top := a_top * b_top * c_bottom + c_top * a_bottom * b_bottom:
        return _ratio(top, a_bottom * b_bottom * c_bottom)
    if a_top * b_top == 0:
        return a * b + c, 0.0  # a sum of zeros, which has a sign
    return 0.0, 0.0


def _quotient64(a: float, b: float) -> tuple[float, float]:
    if not (a and b and math.isfinite(a) and math.isfinite(b)):
        return float(np.divide(a, b)), 0.0
    a_top, a_bottom = (a if b > 0 else -a).as_integer_ratio()
    b_top, b_bottom = abs(b).as_integer_ratio()
    return _ratio(a_top * b_bottom, a_bottom * b_top)


def _root64(a: float) -> tuple[float, float]:
    if not 0 < a < math.inf:
        return float(np.sqrt(a)), 0.0
    root = math.sqrt(a)
    error, residue = _fused64(-root, root, a)
    return root, error or residue or 0.0


def _each(exact: Callable[..., tuple[float, float]], *operands: Value) -> list[Value]:
    return [np.asarray(part, np.float64) for part in np.frompyfunc(exact, len(operands), 2)(*operands)]


def fused(a: Value, b: Value, c: Value, mode: str) -> Value:
    """a * b + c, rounded once."""
    if a.itemsize == 4 and mode == "rn":
        return _fused32(a, b, c)
    if a.itemsize == 4 and mode in MODES and (a.ndim or b.ndim or c.ndim):
        return _directed32(a, b, c, mode)
    if a.itemsize == 8 and mode == "rn":
        return _fused_doubles(*np.broadcast_arrays(a, b, c))
    return _fused(a, b, c, mode)


def _fused32(a: Value, b: Value, c: Value) -> Value:
    """Rounding to f64 first matters only if that lands on a tie between two f32s, so only those lanes are redone."""
    wide = a.astype(np.float64) * b.astype(np.float64)
    wide += c.astype(np.float64)
    if not wide.ndim:
        return _fused(a, b, c, "rn")
    result = wide.astype(np.float32)
    lost = wide.view(np.int64)
    lost <<= KEPT_BITS
    size = abs(result)
    if _least(lost) != TIE and _least(size) > SMALLEST_NORMALS[4]:
        return result
    in_doubt = (lost == TIE) | ((size <= SMALLEST_NORMALS[4]) & (size != 0))  # down there, ties lie elsewhere
    if not np.count_nonzero(in_doubt):
        return result
    lanes = np.nonzero(in_doubt)
    a, b, c = (operand[lanes] if operand.ndim else operand for operand in (a, b, c))
    result[lanes] = _fused(a, b, c, "rn")
    return result


def _least(values: Value) -> Value:
    """NumPy finds its place sooner than its value."""
    return values.item(values.argmin())


def _directed32(a: Value, b: Value, c: Value, mode: str) -> Value:
    """Rounding to f64 first matters only if that lands on an f32, so those lanes and the extreme ones are redone."""
    wide = a.astype(np.float64) * b + c
    bits = wide.view(np.uint64)
    result = (bits & ~BEYOND_F32).view(np.float64).astype(np.float32)
    size = abs(result)
    lanes = np.nonzero((bits & BEYOND_F32 == 0) | ~((size > 2.0**-126) & (size < np.inf)))
    if mode != "rz":
        result.view(np.uint32)[...] += np.signbit(result) == (mode == "rm")
    if len(lanes[0]):
        a, b, c = (operand[lanes] if operand.ndim else operand for operand in (a, b, c))
        result[lanes] = _fused(a, b, c, mode)
    return result


def _split(value: Value) -> tuple[Value, Value]:
    """Into halves of 26 bits, whose products are exact."""
    scaled = value * (2.0**27 + 1)
    high = scaled - (scaled - value)
    return high, value - high


def _fused_doubles(a: Value, b: Value, c: Value) -> Value:
    """As Boldo and Melquiond emulate it: the two errors are added with rounding to odd, which may be rounded again."""
    product = a * b
    a_high, a_low = _split(a)
    b_high, b_low = _split(b)
    product_error = a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low
    total, total_error = exact_sum(product, c)
    errors, lost = exact_sum(total_error, product_error)
    is_even = np.asarray(errors).view(np.uint64) & 1 == 0
    errors = np.where(is_even & (lost != 0), np.nextafter(errors, np.copysign(np.inf, lost)), errors)
    has_zero = (a == 0) | (b == 0)
    result = np.where(has_zero, product + c, total + errors)
    is_ordinary = (abs(product) > 1 / ORDINARY) & (abs(a) + abs(b) + abs(c) + abs(product) < ORDINARY)
    if (is_extreme := ~(is_ordinary | has_zero)).any():
        result[is_extreme] = _fused(a[is_extreme], b[is_extreme], c[is_extreme], "rn")
    return result[()]


def _fused(a: Value, b: Value, c: Value, mode: str) -> Value:
    if a.itemsize == 8:
        value, residue = _each(_fused64, a, b, c)
    else:
        value, residue = exact_sum(np.multiply(a, b, dtype=np.float64), c.astype(np.float64))
    result = narrow(value, residue, a.dtype, mode)
    if mode != "rm":
        return result
    cancelled = (value == 0) & (residue == 0) & ((np.signbit(a) != np.signbit(b)) | np.signbit(c))
    return np.where(cancelled, a.dtype.type(-0.0), result)


def quotient(a: Value, b: Value, mode: str) -> Value:
    if mode == "rn":
        return a / b
    # An inexact quotient or root of f32 values is too far from any f32 for f64 to round it onto one.
    if a.itemsize < 8:
        return narrow(np.divide(a, b, dtype=np.float64), 0.0, a.dtype, mode)
    value, residue = _each(_quotient64, a, b)
    return narrow(value, residue, a.dtype, mode)


def root(a: Value, mode: str) -> Value:
    if mode == "rn":
        return np.sqrt(a)
    if a.itemsize < 8:
        return narrow(np.sqrt(a, dtype=np.float64), 0.0, a.dtype, mode)
    value, residue = _each(_root64, a)
    return narrow(value, residue, a.dtype, mode)


def flush(value: Value) -> Value:
    is_tiny = abs(value) < SMALLEST_NORMALS[value.itemsize]
    return value * ~is_tiny if np.count_nonzero(is_tiny) else value


def is_subnormal(value: Value) -> Value:
    return (abs(value) < SMALLEST_NORMALS[value.itemsize]) & (value != 0)


def flush_result(result: Value, doubled: Callable[[], Value]) -> Value:
    """The hardware looks for underflow before it rounds to a subnormal's fewer bits.

    So what only that rounding brings up to the smallest normal number is flushed too. `doubled` computes twice the
    result, which has all its bits.
    """
    smallest = SMALLEST_NORMALS[result.itemsize]
    size = abs(result)
    if not np.count_nonzero(size <= smallest):
        return result
    is_tiny = size < smallest
    if np.count_nonzero(at_the_edge := size == smallest):
        is_tiny |= at_the_edge & (abs(doubled()) < 2 * smallest)
    return result * ~is_tiny


def saturate(value: Value) -> Value:
    return np.where(value > 0, np.minimum(value, 1), value.dtype.type(0))


def rectify(value: Value) -> Value:
    return np.where(value <= 0, value.dtype.type(0), canonical(value))


def canonical(value: Value) -> Value:
    nans = value.view(np.uint16) & 0x7FFF > 0x7C00 if value.itemsize == 2 else np.isnan(value)  # NumPy's f16 is slow
    if value.itemsize == 8 or not np.count_nonzero(nans):
        return value
    return np.where(nans, CANONICAL_NANS[value.itemsize], value)


LIMITERS = {"": canonical, "sat": saturate, "relu": rectify}  # the last step of a float instruction, by modifier
