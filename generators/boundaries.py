"""The values at which operations go wrong. Every type has the same number, so cross products line up across types."""

from __future__ import annotations

import math
from functools import cache

import numpy as np

from lanediff.reference.types import BOOL, F32, Array, Type

BOUNDARY_COUNT = 32


@cache
def boundary_bits(kind: Type) -> tuple[int, ...]:
    if kind is BOOL:
        return (0, 1) * (BOUNDARY_COUNT // 2)
    patterns = map(kind.to_bits, _floats(kind)) if kind.is_float else (x & kind.mask for x in _integers(kind.bits))
    return tuple(dict.fromkeys(patterns))[:BOUNDARY_COUNT]


def boundary_values(kind: str) -> Array:
    """As an array, for host functions."""
    return np.array(boundary_bits(Type(kind)), Type(kind).raw).view(Type(kind).dtype)


def _integers(bits: int) -> list[int]:
    top, half, ones = 1 << bits - 1, 1 << bits // 2, (1 << bits) - 1
    small = [0, 1, 2, 3, 7, -1, -2, -7, bits - 1, bits, bits + 1]
    edges = [top - 1, top, top + 1, top >> 1, half - 1, half, half + 1, -half, half >> 1]
    patterns = [ones // 3, ones // 3 * 2, 0x0123456789ABCDEF >> 64 - bits, 0x9E3779B97F4A7C15 >> 64 - bits]
    # Just past a tie when converted to f32, which a detour through f64 rounds the other way.
    ties = [(top >> 1) + (top >> 25) + 1, (1 << 24) + 1, (1 << 24) + 3]
    return [*small, *edges, *patterns, *ties, 255, 300, -129, 128, 32, 31, 100, -100, 5, 11, 13, 63, 65, -3, 200, 77]


def _floats(kind: Type) -> list[float]:
    info = np.finfo(kind.dtype)
    tiny, normal, largest, epsilon = map(float, (info.smallest_subnormal, info.smallest_normal, info.max, info.eps))
    special = [0.0, -0.0, math.inf, -math.inf, math.nan, tiny, -tiny, normal - tiny, normal, largest, -largest]
    rounding = [1.0, -1.0, 0.5, -0.5, 1.5, 2.5, -2.5, 1 + epsilon, 0.5 - epsilon / 4, 0.1, 3.0, 1 / epsilon - 0.5]
    # The square of the first is a tie, which the second breaks only if a fused sum is rounded once.
    fused = [4097.0, 2.0**-30] if kind is F32 else [2.0**27 + 1, 2.0**-60]
    return [*special, *rounding, *fused, 255.5, -129.0, 2.0**31, -(2.0**31), 2.0**32, 2.0**63, 2.0**64]
