"""The values at which operations go wrong. Every type has the same number, so cross products line up across types."""

from __future__ import annotations

import math
from functools import cache

import numpy as np

from lanediff.reference.types import BF16, BOOL, E4M3, E5M2, F16, F32, F64, Array, Type

BOUNDARY_COUNT = 32
# The square of the first is a tie, which the second breaks only if a fused sum is rounded once.
FUSED_OPERANDS = {
    F32: [4097.0, 2.0**-30],
    F64: [2.0**27 + 1, 2.0**-60],
    F16: [47.0, 2.0**-15],
    BF16: [17.0, 2.0**-20],
    E4M3: [],  # nothing computes in 8 bits
    E5M2: [],
}


@cache
def boundary_bits(kind: Type) -> tuple[int, ...]:
    if kind is BOOL:
        return (0, 1) * (BOUNDARY_COUNT // 2)
    if kind.is_float:
        patterns = [kind.to_bits(number) for number in _floats(kind)]
    else:
        patterns = [number & kind.mask for number in _integers(kind.bits)]
    distinct = tuple(dict.fromkeys(patterns))
    return distinct[:BOUNDARY_COUNT]


def boundary_values(kind: str) -> Array:
    """As an array, for host functions."""
    element = Type(kind)
    return np.array(boundary_bits(element), element.raw).view(element.dtype)


def _integers(bits: int) -> list[int]:
    top = 1 << (bits - 1)
    half = 1 << (bits // 2)
    ones = (1 << bits) - 1
    small = [0, 1, 2, 3, 7, -1, -2, -7, bits - 1, bits, bits + 1]
    edges = [top - 1, top, top + 1, top >> 1, half - 1, half, half + 1, -half, half >> 1]
    patterns = [ones // 3, ones // 3 * 2, 0x0123456789ABCDEF >> (64 - bits), 0x9E3779B97F4A7C15 >> (64 - bits)]
    # Just past a tie when converted to f32, which a detour through f64 rounds the other way.
    ties = [(top >> 1) + (top >> 25) + 1, (1 << 24) + 1, (1 << 24) + 3]
    # In a narrow type many of those above are equal, and these make up the count.
    spares = [255, 300, -129, 128, 32, 31, 100, -100, 5, 11, 13, 63, 65, -3, 200, 77]
    return [*small, *edges, *patterns, *ties, *spares]


def _floats(kind: Type) -> list[float]:
    layout = kind.float_format
    epsilon = 2.0**-layout.mantissa_bits
    normal = layout.smallest_normal
    tiny = normal * epsilon
    infinities = [math.inf, -math.inf] if layout.has_infinity else []
    special = [0.0, -0.0, *infinities, math.nan]
    extremes = [tiny, -tiny, normal - tiny, normal, layout.largest, -layout.largest]
    rounding = [1.0, -1.0, 0.5, -0.5, 1.5, 2.5, -2.5, 1 + epsilon, 0.5 - epsilon / 4, 0.1, 3.0, 1 / epsilon - 0.5]
    integer_limits = [255.5, -129.0, 2.0**31, -(2.0**31), 2.0**32, 2.0**63, 2.0**64]
    # A narrow type lacks some of those above, and these make up the count.
    spares = [2.0, -2.0, 0.25, -0.25, 4.0, -3.0, 10.0, -10.0, 16.0, 32.0, -32.0, 64.0, 0.75]
    ordinary = [*rounding, *FUSED_OPERANDS[kind], *integer_limits, *spares]
    return [*special, *extremes, *(number for number in ordinary if abs(number) <= layout.largest)]
