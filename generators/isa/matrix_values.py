"""Operands for tensor cores. Each warp gets one temper, so that the terms of a sum are near enough to interact."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from lanediff.reference.ptx.syntax.nodes import width
from lanediff.reference.types import Array

EXPONENT_BITS = {"f64": 11, "f32": 8, "tf32": 8, "bf16": 8, "f16": 5, "e5m2": 5, "e4m3": 4}


class Temper(NamedTuple):
    level: float = 0.0  # of the factors' exponents, from -1 for the least to 1 for the greatest
    spread: int = 1  # of exponents about that level
    addend_lead: int = 0  # how far the addend's exponent is above the products'
    zeros: float = 0.0  # their share
    specials: float = 0.0  # the share of infinities and NaN
    fraction_bits: int = 64  # with few, terms cancel and sums are ties


TEMPERS = (
    Temper(),
    Temper(spread=4),
    Temper(spread=12, zeros=0.2),
    Temper(addend_lead=9),
    Temper(addend_lead=22, spread=3),
    Temper(addend_lead=-20),
    Temper(fraction_bits=1, spread=0),
    Temper(fraction_bits=2, spread=6, zeros=0.5),
    Temper(zeros=0.95),
    Temper(specials=0.02, zeros=0.1),
    Temper(level=-0.5, spread=3),
    Temper(level=-0.53, spread=6, zeros=0.6),
    Temper(level=-0.8, spread=3, zeros=0.3),
    Temper(level=-1, spread=2),
    Temper(level=0.48, spread=2),
    Temper(level=0.9, spread=2, zeros=0.7),
)


def _bias(kind: str) -> int:
    return (1 << EXPONENT_BITS[kind] - 1) - 1


def draw(random: np.random.Generator, kind: str, teams: int, count: int, addend_for: str = "") -> Array:
    """A row of bits for each team, which has the tempers in turn. An addend is told the type of its factors."""
    bits = random.integers(0, 2 ** width(kind), (teams, count), np.uint64)
    if kind in EXPONENT_BITS:
        for number, temper in enumerate(TEMPERS):
            level = round(temper.level * _bias(addend_for or kind))
            if addend_for:
                level = 2 * level + temper.addend_lead
            bits[number :: len(TEMPERS)] = _floats(random, kind, bits[number :: len(TEMPERS)], temper, level)
    elif addend_for:  # some are near the ends, where they may saturate
        bits[::2] = (bits[::2] >> np.uint64(15)) + np.uint64(2**31 - 2**16)
    return bits.astype(f"u{width(kind) // 8}")


def _floats(random: np.random.Generator, kind: str, noise: Array, temper: Temper, level: int) -> Array:
    fraction_width = width(kind) - 1 - EXPONENT_BITS[kind]
    highest = 2 * _bias(kind) + 1
    sign = noise & 1 << width(kind) - 1
    dropped = max(fraction_width - temper.fraction_bits, 0)
    fraction = noise % (1 << fraction_width) >> dropped << dropped
    exponent = _bias(kind) + level + random.integers(-temper.spread, temper.spread + 1, noise.shape)
    fraction >>= np.clip(-exponent, 0, fraction_width).astype(np.uint64)
    finite = np.clip(exponent, 0, highest - 1).astype(np.uint64) << fraction_width | fraction
    infinity = np.uint64(highest << fraction_width)
    special = np.where(random.random(noise.shape) < 0.7, infinity, infinity | (1 << fraction_width) - 1)
    chance = random.random(noise.shape)
    size = np.where(chance < temper.specials, special, np.where(chance > 1 - temper.zeros, np.uint64(0), finite))
    floats: Array = sign | size
    return floats
