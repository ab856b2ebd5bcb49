"""The approximate functions: the value in f64, and how far from it a backend may be."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from lanediff.reference.language.ops import Op
from lanediff.reference.types import F32, Type

from .values import Value


class Side(IntEnum):
    """Which of the allowed results to give. The number is the sign of its error."""

    LOWEST = -1
    NEAREST = 0
    HIGHEST = 1


@dataclass(frozen=True)
class Approximation:
    exact: Callable[[Value], Value]
    error: Callable[[Value, Value], Value]  # of the argument and the exact result
    stated: str  # the same bound, for the language's reference page


def _wave(exact: Callable[[Value], Value]) -> Approximation:
    # The hardware scales the argument by 1/2π in f32, so the error grows with it.
    return Approximation(
        exact=exact,
        error=lambda x, result: np.minimum(2**-20 + abs(x) * 2**-22, 2.001),
        stated="2^-20 + abs(x) * 2^-22, and at most 2.001",
    )


APPROXIMATIONS = {
    Op.EXP2: Approximation(
        exact=np.exp2,
        error=lambda x, result: result * 2**-21 + 2**-148,
        stated="result * 2^-21 + 2^-148",
    ),
    Op.LOG2: Approximation(
        exact=np.log2,
        error=lambda x, result: np.maximum(abs(result), 1) * 2**-21,
        stated="max(abs(result), 1) * 2^-21",
    ),
    Op.SIN: _wave(np.sin),
    Op.COS: _wave(np.cos),
    Op.RSQRT: Approximation(
        exact=lambda x: 1 / np.sqrt(x),
        error=lambda x, result: abs(result) * 2**-22,
        stated="result * 2^-22",
    ),
}
# Those bounds hold for f32 alone. Another type needs rows of its own.
APPROXIMATIONS_BY_TYPE = {F32: APPROXIMATIONS}


def approximate(op: Op, kind: Type, value: Value, side: Side) -> Value:
    approximation = APPROXIMATIONS_BY_TYPE[kind][op]
    argument = value.astype(np.float64)
    result = approximation.exact(argument)
    if side is not Side.NEAREST:
        has_slack = np.isfinite(result) & np.isfinite(argument)
        result = np.where(has_slack, result + side * approximation.error(argument, result), result)
    return result.astype(kind.dtype)
