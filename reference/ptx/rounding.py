"""Rounds exact results to a float type in any of PTX's four modes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

MODES = ("rn", "rz", "rm", "rp")
CANONICAL_NANS = {2: np.uint16(0x7FFF).view(np.float16), 4: np.uint32(0x7FFFFFFF).view(np.float32)}


def exact_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """The nearest f64, and what it leaves out."""
    swap = abs(a) < abs(b)
    large, small = np.where(swap, b, a), np.where(swap, a, b)
    value = large + small
    return value, small - (value - large)


def narrow(value: Any, residue: Any, dtype: np.dtype[Any], mode: str) -> Any:
    """Round `value + residue`, where `value` is the nearest f64 and only the sign of `residue` matters."""
    if mode == "rn" and (dtype.itemsize == 8 or not np.count_nonzero(residue)):
        return value.astype(dtype)
    finite = np.isfinite(value)
    # For finding neighbours, infinity stands at the first power of two that the type cannot hold.
    ceiling = math.inf if dtype.itemsize == 8 else 2.0 ** np.finfo(dtype).maxexp
    value = np.where(finite, np.clip(value, -ceiling * (1 - 2**-40), ceiling * (1 - 2**-40)), value)
    nearest = value.astype(dtype)
    gap = value - np.clip(nearest.astype(np.float64), -ceiling, ceiling)
    side = np.where(finite, np.sign(np.where(gap != 0, gap, residue)), 0)
    other = np.nextafter(nearest, np.copysign(np.inf, side).astype(dtype))
    if mode == "rn":
        tie = (gap != 0) & (np.clip(other.astype(np.float64), -ceiling, ceiling) - value == gap)
        return np.where(tie & (np.sign(residue) == side), other, nearest)
    wanted = {"rm": -1, "rp": 1, "rz": np.where(np.signbit(value), 1, -1)}[mode]
    return np.where(side == wanted, other, nearest)


def _fused64(a: float, b: float, c: float) -> tuple[float, float]:
    if not (math.isfinite(a) and math.isfinite(b) and math.isfinite(c)):
        return (c if math.isfinite(a) and math.isfinite(b) else a * b + c), 0.0
    (an, ad), (bn, bd), (cn, cd) = a.as_integer_ratio(), b.as_integer_ratio(), c.as_integer_ratio()
    top, bottom = an * bn * cd + cn * ad * bd, ad * bd * cd
    if top == 0:
        return (a * b + c if an * bn == 0 else 0.0), 0.0
    try:
        value = top / bottom
    except OverflowError:
        return (math.inf, -math.inf) if top > 0 else (-math.inf, math.inf)
    numerator, denominator = value.as_integer_ratio()
    rest = top * denominator - numerator * bottom
    return value, float((rest > 0) - (rest < 0))


def fused(a: Any, b: Any, c: Any, mode: str) -> Any:
    """a * b + c, rounded once."""
    dtype = a.dtype
    if dtype.itemsize == 8:
        value, residue = (np.asarray(x, np.float64) for x in np.frompyfunc(_fused64, 3, 2)(a, b, c))
        inward: Any = {"rn": False, "rz": True, "rm": value > 0, "rp": value < 0}[mode]
        result = np.where(np.isinf(residue) & inward, np.nextafter(value, 0), narrow(value, residue, dtype, mode))
    else:
        value, residue = exact_sum(np.multiply(a, b, dtype=np.float64), c.astype(np.float64))
        result = narrow(value, residue, dtype, mode)
    if mode != "rm":
        return result
    cancelled = (value == 0) & (residue == 0) & ((np.signbit(a) != np.signbit(b)) | np.signbit(c))
    return np.where(cancelled, dtype.type(-0.0), result)


def flush(value: Any) -> Any:
    return np.where(abs(value) < np.finfo(value.dtype).tiny, value * 0, value)


def canonical(value: Any) -> Any:
    nans = np.isnan(value)
    if value.itemsize == 8 or not np.count_nonzero(nans):
        return value
    return np.where(nans, CANONICAL_NANS[value.itemsize], value)
