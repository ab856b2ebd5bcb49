"""Float operations that NumPy lacks, each rounded once.

The hard one is `fma`. Computing `a * b + c` in a wider type and then narrowing it rounds twice, which goes wrong when
the first rounding lands exactly halfway between two narrow values. The cure is to round the first time *to odd*: of the
two neighbours of an inexact result, take the one whose last bit is 1. That is never a halfway point of a type with at
least two bits fewer, so the second rounding gives what a single one would have.

For f32 and narrower types that is all, because the product of two is exact in f64.

For f64 there is no wider type, so each step is kept exact as a pair: its rounded result, and the error of that
rounding. The product is one such pair, and its sum with `c` another. The two small errors are added with rounding to
odd, and one last addition rounds to nearest. Those pairs are exact only far from overflow and underflow. The few lanes
that are near either are computed with fractions.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np

from lanediff.reference.types import BF16, F16, F32, F64, Array, Type

from .values import Value, saturated

# Between these magnitudes no step of the f64 fma overflows or underflows.
SAFE_LOW = 2.0**-400
SAFE_HIGH = 2.0**400
SPLITTER = 2.0**27 + 1

# Hardware gives a computed NaN whatever bits it likes. Here it gets these, so that a bitcast can recognise it.
COMPUTED_NAN = {F32: 0x7FD3_A96B, F64: 0x7FFA_752D_63C1_94E7, F16: 0x7F6B, BF16: 0x7FD3}


class _Pair(NamedTuple):
    """A number that is exactly `high + low`."""

    high: Value
    low: Value


def _exact_sum(a: Value, b: Value) -> _Pair:
    total = a + b
    from_b = total - a
    from_a = total - from_b
    return _Pair(total, (a - from_a) + (b - from_b))


def _halves(value: Value) -> _Pair:
    """Each has at most 26 bits, so a product of two is exact."""
    scaled = value * SPLITTER
    high = scaled - (scaled - value)
    return _Pair(high, value - high)


def _exact_product(a: Value, b: Value) -> _Pair:
    a_high, a_low = _halves(a)
    b_high, b_low = _halves(b)
    product = a * b
    return _Pair(product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low)


def _sum_rounded_to_odd(a: Value, b: Value) -> Array:
    total, error = _exact_sum(a, b)
    is_even = (total.view(np.uint64) & 1) == 0
    other_neighbour = np.nextafter(total, np.copysign(np.inf, error))
    return np.where((error != 0) & np.isfinite(total) & is_even, other_neighbour, total)


def _fma32(a: Array, b: Array, c: Array) -> Array:
    return _sum_rounded_to_odd(a * b, c).astype(np.float32)


def _fma_of_halves(kind: Type, a: Array, b: Array, c: Array) -> Array:
    return np.asarray(to_half(kind, _sum_rounded_to_odd(a * b, c)))


def to_half(kind: Type, value: Value) -> Value:
    """Rounds any number once. ml_dtypes goes through f32, so each step on the way there is rounded to odd."""
    wide = _integer_rounded_to_odd(value) if value.dtype.kind in "iu" else value.astype(np.float64)
    single = wide.astype(np.float32)
    is_even = (single.view(np.uint32) & 1) == 0
    other_neighbour = np.nextafter(single, np.copysign(np.inf, wide - single).astype(np.float32))
    return np.where(is_even & ((wide < single) | (wide > single)), other_neighbour, single).astype(kind.dtype)


def _integer_rounded_to_odd(value: Value) -> Value:
    """As an f64. Each of its two words is exact as one."""
    wide = value.astype(np.int64 if value.dtype.kind == "i" else np.uint64)
    return _sum_rounded_to_odd((wide >> 32).astype(np.float64) * 2.0**32, (wide & 0xFFFF_FFFF).astype(np.float64))


def _fma64(a: Array, b: Array, c: Array) -> Array:
    product, product_error = _exact_product(a, b)
    total, sum_error = _exact_sum(c, product)
    result = total + _sum_rounded_to_odd(sum_error, product_error)

    # An infinite or NaN `c` outweighs any finite product. A product of 0, infinity or NaN was never rounded.
    result = np.where(np.isfinite(c), result, c)
    product_is_special = (a == 0) | (b == 0) | ~np.isfinite(a) | ~np.isfinite(b)
    result = np.where(product_is_special, product + c, result)

    safe = _is_safe(a) & _is_safe(b) & _is_safe(c)
    for lane in np.flatnonzero(~safe & ~product_is_special & np.isfinite(c)):
        result[lane] = _fma_by_fractions(a[lane], b[lane], c[lane])
    return result


def _is_safe(value: Array) -> Value:
    magnitude = abs(value)
    return (magnitude > SAFE_LOW) & (magnitude < SAFE_HIGH)


def _fma_by_fractions(a: float, b: float, c: float) -> float:
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


# Each takes its operands widened to f64, in arrays of one shape.
FMA: dict[Type, Callable[[Array, Array, Array], Array]] = {
    F32: _fma32,
    F64: _fma64,
    F16: partial(_fma_of_halves, F16),
    BF16: partial(_fma_of_halves, BF16),
}


def fma(kind: Type, a: Value, b: Value, c: Value) -> Value:
    shape = np.broadcast(a, b, c).shape
    widened = [np.atleast_1d(operand).astype(np.float64) for operand in (a, b, c)]
    return FMA[kind](*np.broadcast_arrays(*widened)).reshape(shape)


def minimum(a: Value, b: Value) -> Value:
    """Ignores one NaN, and puts -0 below +0."""
    return np.where(np.isnan(b) | (a < b) | ((a == b) & np.signbit(a)), a, b)


def maximum(a: Value, b: Value) -> Value:
    return np.where(np.isnan(b) | (a > b) | ((a == b) & np.signbit(b)), a, b)


def to_integer(target: Type, value: Value) -> Value:
    """Rounds toward zero and clamps. NaN gives 0."""
    whole = np.trunc(value.astype(np.float64))
    too_high = whole >= float(target.highest + 1)
    too_low = whole <= float(target.lowest)
    inside = np.where(too_high | too_low | np.isnan(whole), 0.0, whole)
    return saturated(target, inside.astype(target.dtype), too_high, too_low)


def is_subnormal(kind: Type, value: Value) -> Value:
    return (value != 0) & (abs(value) < kind.float_format.smallest_normal)


def sum_meets_subnormal(kind: Type, a: Value, b: Value) -> Value:
    return is_subnormal(kind, a) | is_subnormal(kind, b) | is_subnormal(kind, a + b)


def flushed_sum(kind: Type, a: Value, b: Value) -> Value:
    """The sum on a device that takes subnormal operands and results as zero."""
    return _flushed(kind, _flushed(kind, a) + _flushed(kind, b))


def _flushed(kind: Type, value: Value) -> Value:
    return np.where(is_subnormal(kind, value), np.copysign(kind.dtype.type(0), value), value)
