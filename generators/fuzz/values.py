"""Random constants and inputs, leaning toward the values at which operations go wrong."""

from __future__ import annotations

from functools import cache

import numpy as np

from lanediff.generators.boundaries import BOUNDARY_COUNT, boundary_bits, boundary_values
from lanediff.generators.noise import random_words
from lanediff.reference.types import BOOL, Array, Type

from .choices import Choices


def constant_bits(choices: Choices, kind: Type) -> int:
    if kind is BOOL:
        return choices.below(2)
    style = choices.below(8)
    if style in (2, 3):
        return choices.pick(boundary_bits(kind))
    if kind.is_float:
        return kind.to_bits(choices.below(9) if style < 2 else (choices.below(4001) - 2000) / choices.pick([1, 8, 10]))
    if style < 2:
        return (choices.below(9) if style == 0 else choices.below(67) - 33) & kind.mask
    if style == 4:
        return ((1 << choices.below(kind.bits)) + choices.pick([0, -1, 1])) * choices.pick([1, 1, -1]) & kind.mask
    if style == 5:
        return (1 << 1 + choices.below(kind.bits)) - 1 << choices.pick([0, 0, 8, 16, 24, 1, 4]) & kind.mask
    return choices.below(256) if style == 6 else choices.below(1 << kind.bits)


@cache
def _notable(kind: Type, subnormals: bool) -> Array:
    """Half boundary values, half small ones."""
    small = np.arange(BOUNDARY_COUNT) - BOUNDARY_COUNT // 2
    boundaries = boundary_values(kind)
    if kind.is_float and not subnormals:
        boundaries = np.where(abs(boundaries) <= np.finfo(kind.dtype).smallest_normal, kind.dtype.type(0), boundaries)
    return np.concatenate([boundaries, small.astype(kind.dtype)]).view(kind.storage)


def input_data(choices: Choices, kind: Type, count: int, subnormals: bool = True) -> Array:
    words = random_words(choices.below(1 << 31), 0, count)
    if kind is BOOL:
        return np.asarray(words & 1, np.uint8)
    mixed = words * np.uint64(0x9E3779B97F4A7C15)
    if kind.is_float:
        ordinary = np.ldexp(mixed.view(np.int64) * 2.0**-63, (words >> 8 & 15).astype(np.int32) - 4).astype(kind.dtype)
    else:
        ordinary = (mixed >> 64 - kind.bits).astype(kind.dtype)
    notable: Array = _notable(kind, subnormals)[words & 2 * BOUNDARY_COUNT - 1]
    return np.asarray(np.where(words >> 63, ordinary, notable))
