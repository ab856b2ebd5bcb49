"""The approximate functions: the value in f64, and how far from it a backend may be."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from lanediff.reference.language.ops import Op


@dataclass(frozen=True)
class Approximation:
    exact: Callable[[Any], Any]
    error: Callable[[Any, Any], Any]  # of the argument and the exact value
    stated: str


def _wave(exact: Callable[[Any], Any]) -> Approximation:
    # The hardware scales the argument by 1/2π in f32, so the error grows with it.
    return Approximation(
        exact, lambda x, y: np.minimum(2**-20 + abs(x) * 2**-22, 2.001), "2^-20 + abs(x) * 2^-22, and at most 2.001"
    )


APPROXIMATIONS = {
    Op.EXP2: Approximation(np.exp2, lambda x, y: y * 2**-21 + 2**-148, "result * 2^-21 + 2^-148"),
    Op.LOG2: Approximation(np.log2, lambda x, y: np.maximum(abs(y), 1) * 2**-21, "max(abs(result), 1) * 2^-21"),
    Op.SIN: _wave(np.sin),
    Op.COS: _wave(np.cos),
    Op.RSQRT: Approximation(lambda x: 1 / np.sqrt(x), lambda x, y: abs(y) * 2**-22, "result * 2^-22"),
}


def approximate(op: Op, value: Any, side: int) -> Any:
    """The nearest f32 for side 0, and the lowest and highest allowed for -1 and 1."""
    x = value.astype(np.float64)
    y = APPROXIMATIONS[op].exact(x)
    if side:
        y = np.where(np.isfinite(y) & np.isfinite(x), y + side * APPROXIMATIONS[op].error(x, y), y)
    return y.astype(np.float32)
