"""Float operations that NumPy lacks, each rounded once."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any

import numpy as np

from lanediff.reference.types import F32, F64, Type

# Between these magnitudes no step of the split product below overflows or underflows.
SAFE_LOW, SAFE_HIGH = 2.0**-400, 2.0**400


def fma(kind: Type, a: Any, b: Any, c: Any) -> Any:
    shape = np.broadcast(a, b, c).shape
    a, b, c = np.broadcast_arrays(*(np.atleast_1d(x).astype(np.float64) for x in (a, b, c)))
    result = _odd_sum(a * b, c).astype(np.float32) if kind is F32 else _fma64(a, b, c)
    return result.reshape(shape)


def _two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def _odd_sum(a: Any, b: Any) -> Any:
    """The sum rounded to odd, which a later rounding to fewer bits cannot round wrongly."""
    total, error = _two_sum(a, b)
    nudge = (error != 0) & np.isfinite(total) & (total.view(np.uint64) & 1 == 0)
    return np.where(nudge, np.nextafter(total, np.copysign(np.inf, error)), total)


def _halves(x: Any) -> tuple[Any, Any]:
    scaled = x * (2.0**27 + 1)
    high = scaled - (scaled - x)
    return high, x - high


def _fma64(a: Any, b: Any, c: Any) -> Any:
    (a_high, a_low), (b_high, b_low), product = _halves(a), _halves(b), a * b
    residue = a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low
    total, error = _two_sum(c, product)
    exact_product = (a == 0) | (b == 0) | ~np.isfinite(a) | ~np.isfinite(b)
    result = np.where(exact_product, product + c, np.where(np.isfinite(c), total + _odd_sum(error, residue), c))
    safe = np.logical_and.reduce([(abs(x) > SAFE_LOW) & (abs(x) < SAFE_HIGH) for x in (a, b, c)])
    for lane in np.flatnonzero(~safe & ~exact_product & np.isfinite(c)):
        exact = Fraction(a[lane]) * Fraction(b[lane]) + Fraction(c[lane])
        try:
            result[lane] = float(exact)
        except OverflowError:
            result[lane] = math.inf if exact > 0 else -math.inf
    return result


def minimum(kind: Type, a: Any, b: Any) -> Any:
    return np.where(np.isnan(b) | (a < b) | ((a == b) & np.signbit(a)), a, b)


def maximum(kind: Type, a: Any, b: Any) -> Any:
    return np.where(np.isnan(b) | (a > b) | ((a == b) & np.signbit(b)), a, b)


def to_integer(kind: Type, value: Any) -> Any:
    whole = np.trunc(value.astype(F64.dtype))
    above, below = whole >= float(kind.highest + 1), whole <= float(kind.lowest)
    inside = np.where(above | below | np.isnan(whole), 0.0, whole).astype(kind.dtype)
    return np.where(above, kind.dtype.type(kind.highest), np.where(below, kind.dtype.type(kind.lowest), inside))


def is_subnormal(value: Any) -> Any:
    return (value != 0) & (abs(value) < np.finfo(value.dtype).smallest_normal)


def flushed(value: Any) -> Any:
    return np.where(is_subnormal(value), np.copysign(value.dtype.type(0), value), value)
