"""Random constants and inputs, leaning toward the values at which operations go wrong."""

from __future__ import annotations

from functools import cache

import numpy as np

from lanediff.generators.boundaries import BOUNDARY_COUNT, boundary_bits, boundary_values
from lanediff.generators.noise import GOLDEN_GAMMA, random_words
from lanediff.reference.language.support import EVERYTHING, Edge, Liberty, Support
from lanediff.reference.types import BOOL, Array, Type

from .choices import Choices


def _boundary(choices: Choices, kind: Type) -> int:
    return choices.pick(boundary_bits(kind))


def _digit(choices: Choices, kind: Type) -> int:
    return choices.below(9)


def _near_zero(choices: Choices, kind: Type) -> int:
    return choices.below(67) - 33


def _near_power_of_two(choices: Choices, kind: Type) -> int:
    power = 1 << choices.below(kind.bits)
    offset = choices.pick([0, -1, 1])
    sign = choices.pick([1, 1, -1])
    return sign * (power + offset)


def _run_of_ones(choices: Choices, kind: Type) -> int:
    length = 1 + choices.below(kind.bits)
    shift = choices.pick([0, 0, 8, 16, 24, 1, 4])
    return ((1 << length) - 1) << shift


def _byte(choices: Choices, kind: Type) -> int:
    return choices.below(256)


def _any_bits(choices: Choices, kind: Type) -> int:
    return choices.below(1 << kind.bits)


def _whole_float(choices: Choices, kind: Type) -> int:
    return kind.to_bits(choices.below(9))


def _fraction(choices: Choices, kind: Type) -> int:
    numerator = choices.below(4001) - 2000
    denominator = choices.pick([1, 8, 10])
    return kind.to_bits(numerator / denominator)


# The ways to draw a constant's bits. One that is listed twice is twice as likely.
INTEGER_STYLES = (_digit, _near_zero, _boundary, _boundary, _near_power_of_two, _run_of_ones, _byte, _any_bits)
FLOAT_STYLES = (_whole_float, _whole_float, _boundary, _boundary, _fraction, _fraction, _fraction, _fraction)


def constant_bits(choices: Choices, kind: Type, support: Support = EVERYTHING) -> int:
    if kind is BOOL:
        return choices.below(2)
    style = choices.pick(FLOAT_STYLES if kind.is_float else INTEGER_STYLES)
    bits = style(choices, kind) & kind.mask
    if kind.is_float and support.loosens_floats:
        return int(_promised(kind, np.array(kind.from_bits(bits)), support).view(kind.raw))
    return bits


def _promised(kind: Type, values: Array, support: Support) -> Array:
    """Without the floats that the target leaves open, which would only keep their lanes from being judged."""
    if Edge.SUBNORMALS not in support.edges:
        values = np.where(abs(values) <= kind.float_format.smallest_normal, kind.dtype.type(0), values)
    if Liberty.FINITE_ONLY in support.liberties:
        values = np.where(np.isfinite(values), values, kind.dtype.type(1))
    return values


def input_data(choices: Choices, kind: Type, count: int, support: Support = EVERYTHING) -> Array:
    """Noise, with notable values in about half of its elements. It takes one choice, however long it is."""
    words = random_words(choices.below(1 << 31), 0, count)
    if kind is BOOL:
        return np.asarray(words & 1, np.uint8)
    table = _notable_values(kind, support)
    notable = table[words & (len(table) - 1)]
    is_ordinary = words >> 63
    return np.asarray(np.where(is_ordinary, _ordinary_values(kind, words), notable))


def _ordinary_values(kind: Type, words: Array) -> Array:
    """Any integers, or floats of moderate size."""
    mixed = words * GOLDEN_GAMMA  # the top and bottom bits of `words` already choose among the notable values
    if not kind.is_float:
        return np.asarray(mixed >> (64 - kind.bits)).astype(kind.dtype)
    fractions = mixed.view(np.int64) * 2.0**-63
    exponents = ((words >> 8) & 15).astype(np.int32) - 4
    largest = kind.float_format.largest
    return np.asarray(np.ldexp(fractions, exponents).clip(-largest, largest)).astype(kind.dtype)


@cache
def _notable_values(kind: Type, support: Support) -> Array:
    """Half boundary values, half small ones."""
    boundaries = boundary_values(kind)
    if kind.is_float:
        boundaries = _promised(kind, boundaries, support)
    small = np.arange(BOUNDARY_COUNT) - BOUNDARY_COUNT // 2
    return np.concatenate([boundaries, small.astype(kind.dtype)]).view(kind.storage)
