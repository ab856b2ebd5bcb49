"""The values and masks of a tile's lanes.

A value is an array with an element for each lane, or one NumPy scalar if all the lanes share it. Broadcasting lets the
two mix. Values are never changed in place, so variables can share them.

A mask says which lanes are active. It is EVERYONE, NOBODY, or an array of bools that has some of each. Every function
here keeps to that, so `mask is EVERYONE` is a complete test, and code whose lanes never part pays nothing for masks.
"""

from __future__ import annotations

from functools import cache
from typing import Any, TypeAlias

import numpy as np

from lanediff.reference.types import ALL_TYPES, Array, Scalar, Type

Value: TypeAlias = Array | Scalar
Mask: TypeAlias = Array | Scalar

EVERYONE: Mask = np.True_
NOBODY: Mask = np.False_

MIN_LANES_TO_BLEND_BITS = 2048


def type_of(value: Value) -> Type:
    return _type_with(value.dtype)


@cache
def _type_with(dtype: np.dtype[Any]) -> Type:
    """By its name, so that ml_dtypes is imported only where bf16 is used."""
    return {kind.dtype_name: kind for kind in ALL_TYPES}[dtype.name]


def saturated(kind: Type, value: Value, too_high: Value, too_low: Value) -> Value:
    """The value of an integer type, with the ends of its range in the lanes that went past them."""
    raised = np.where(too_low, kind.dtype.type(kind.lowest), value)
    return np.where(too_high, kind.dtype.type(kind.highest), raised)


def as_mask(condition: Value) -> Mask:
    count = np.count_nonzero(condition)
    if count == 0:
        return NOBODY
    if count == condition.size:
        return EVERYONE
    return condition


def narrowed(mask: Mask, condition: Value) -> Mask:
    """The lanes of the mask in which the condition holds."""
    if not condition.ndim:
        return mask if condition else NOBODY
    if mask is EVERYONE:
        return as_mask(condition)
    return as_mask(mask & condition)


def union(first: Mask, second: Mask) -> Mask:
    if first is NOBODY:
        return second
    if second is NOBODY:
        return first
    return as_mask(first | second)


def without(mask: Mask, part: Mask) -> Mask:
    """`part` must lie inside `mask`."""
    if part is NOBODY:
        return mask
    if part is mask or part is EVERYONE:
        return NOBODY
    return as_mask(mask ^ part)


def blend(mask: Mask, new: Value, old: Value) -> Value:
    """`new` in the lanes of the mask, and `old` in the others."""
    if mask.size >= MIN_LANES_TO_BLEND_BITS and new.dtype.kind in "biu":
        return old ^ ((old ^ new) * mask)  # `np.where` stalls on an unpredictable mask, and this has no branch
    return np.where(mask, new, old)
