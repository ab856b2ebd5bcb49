"""Boundary and random operands for an instruction. Each is an array of bits in u64s, with an element for each lane."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache, lru_cache

import numpy as np

from lanediff.generators.noise import random_words
from lanediff.reference.ptx.isa.forms import Value, dtype, is_float
from lanediff.reference.ptx.isa.halves import FORMATS, Format, is_pair
from lanediff.reference.ptx.isa.meanings import Computation, Meaning
from lanediff.reference.ptx.syntax.nodes import width
from lanediff.reference.types import Array

MOST_CROSSED = 1024  # lanes for the cross product of the operands' boundaries
SPARES = 4  # times as many are drawn where the ISA gives some operands no result


def typed(bits: Array, kind: str) -> Value:
    """As an instruction's meaning takes them."""
    number = dtype(kind)
    return bits.astype(f"u{number.itemsize}").view(number)


def _open_tests(meaning: Meaning) -> list[Callable[..., Value]]:
    if not isinstance(meaning, Computation):
        return []
    return [test for test in (meaning.unspecified, meaning.machine_specific, meaning.disputed) if test]


def is_left_open(meaning: Meaning, operands: Sequence[Array]) -> Array:
    """The lanes for which the ISA names no one result, or for which NVIDIA is known not to give it."""
    lanes = np.zeros(len(operands[0]), bool)
    for test in _open_tests(meaning):
        with np.errstate(all="ignore"):
            lanes |= test(*map(typed, operands, meaning.sources))
    return lanes


def operands_for(meaning: Meaning, lanes: int) -> list[Array]:
    """One for each of its sources, in no order, such that the ISA says what every lane gets."""
    kinds = list(meaning.sources)
    if not isinstance(meaning, Computation):
        return draw(tuple(kinds), lanes)
    if meaning.reads_carry:
        kinds[-1] = "pred"
    # Lanes that are left open take the operands of spare ones.
    drawn = draw(tuple(kinds), lanes)
    is_open = is_left_open(meaning, drawn)
    if not is_open.any():
        return drawn
    spares = draw(tuple(kinds), SPARES * lanes)
    chosen = np.resize(np.flatnonzero(~is_left_open(meaning, spares)), lanes)
    return [np.where(is_open, spare[chosen], column) for spare, column in zip(spares, drawn, strict=True)]


@lru_cache(maxsize=64)
def draw(kinds: tuple[str, ...], lanes: int) -> list[Array]:
    """The halves of pairs are drawn apart, so that each half meets every boundary."""
    elements = tuple(kind.removesuffix("x2") for kind in kinds)
    lows, highs = (_shuffled(_boundaries_first(elements, lanes, seed), seed) for seed in (0, 1))
    return [
        high << width(kind) // 2 | low if is_pair(kind) else low
        for kind, low, high in zip(kinds, lows, highs, strict=True)
    ]


def _shuffle(lanes: int, seed: int) -> Array:
    return np.argsort(random_words(seed, 0, lanes))


def _shuffled(columns: list[Array], seed: int) -> list[Array]:
    order = _shuffle(len(columns[0]), seed)
    return [column[order] for column in columns]


@lru_cache(maxsize=16)
def _boundaries_first(kinds: tuple[str, ...], lanes: int, seed: int) -> list[Array]:
    columns: list[Array] = []
    for place, kind in enumerate(kinds):
        previous = columns[-1] if place and kinds[place - 1] == kind else None
        columns.append(_mixture(kind, lanes, 16 * (seed + 1) + place, previous))

    # A third operand takes its boundaries at random, since the whole product would be too large.
    pools = [_edges(kind) for kind in kinds]
    if len(kinds) == 1:
        pools = [np.concatenate([pools[0], _rarer_edges(kinds[0])])]
    crossed = min(math.prod(map(len, pools[:2])), MOST_CROSSED, lanes * 7 // 8)
    picks = np.arange(crossed)
    for place, (column, pool) in enumerate(zip(columns, pools, strict=True)):
        if place >= 2:
            picks = (random_words(place, 0, crossed) >> 32).astype(np.int64)
        column[:crossed] = pool[picks % len(pool)]
        picks = picks // len(pool)
    return columns


def _mixture(kind: str, lanes: int, seed: int, previous: Array | None) -> Array:
    """Uniform bits alone would seldom be a shift count, or close to the other operand."""
    bits = width(kind)
    noise = random_words(seed, 0, lanes)
    dice = random_words(seed, lanes, 2 * lanes) >> 8
    sign = noise >> 63 << bits - 1
    styles = [noise, *(pool[noise % len(pool)] for pool in (_edges(kind), _rarer_edges(kind)))]
    if is_float(kind):
        layout = FORMATS[kind]
        binades = min(8, layout.bias)
        moderate = _power(layout, -binades) + noise % (2 * binades << layout.fraction_bits) | sign
        short = moderate >> layout.fraction_bits // 2 << layout.fraction_bits // 2  # their products and sums tie
        styles += [moderate, short]
    else:
        shortened = (noise >> 64 - bits) >> (dice >> 8) % bits
        styles += [noise % 72, shortened, ~shortened]
    if previous is not None:
        styles.append((previous ^ sign) + noise % 5 - 2)
    mixed: Array = np.choose((dice % len(styles)).astype(np.int64), styles) & (1 << bits) - 1
    return mixed


def _power(layout: Format, exponent: int) -> int:
    """The bits of a power of two. One that the format cannot hold gives its zero or its infinity."""
    biased = min(exponent + layout.bias, 2 * layout.bias + 1)
    if biased > 0:
        return biased << layout.fraction_bits
    return 1 << layout.fraction_bits >> 1 - biased


def _distinct(values: Sequence[int], kind: str) -> Array:
    return np.array(list(dict.fromkeys(value % (1 << width(kind)) for value in values)), np.uint64)


@cache
def _edges(kind: str) -> Array:
    """At most 32."""
    bits = width(kind)
    top = 1 << bits - 1
    if not is_float(kind):
        half = 1 << bits // 2
        counts = [0, 1, 2, 3, 7, 8, bits - 1, bits, bits + 1, 255, 256, -1, -2, -7]
        limits = [top - 1, top, top + 1, top >> 1, half - 1, half, half >> 1, (half >> 1) - 1, -half, -half >> 1]
        patterns = [2**bits // 3, 2**bits // 3 * 2, 0x7F807F80_807F807F, 0x8000_7FFF, 0x7FFF_8000, 0x80_0000]
        return _distinct([*counts, *limits, *patterns, 0x80FF_017F, 0x9E3779B9_7F4A7C15], kind)
    layout = FORMATS[kind]
    unit = 1 << layout.fraction_bits
    one = _power(layout, 0)
    infinity = _power(layout, layout.bias + 1)
    either_sign = [0, 1, unit - 1, unit, one, one + 1, one + unit // 2, infinity - 1, infinity, infinity + unit // 2]
    positive = [unit + 1, 2 * unit, one - 1, one - 2, one - unit, one + unit, one + unit + unit // 4, infinity - unit]
    halves_of_an_ulp = [_power(layout, -layout.fraction_bits - 1), _power(layout, -layout.fraction_bits - 1) + 1]
    nans = [infinity + 1, top - 9]  # a signalling one, and the one that `.oob` looks for
    return _distinct([*either_sign, *(x + top for x in either_sign), *positive, *halves_of_an_ulp, *nans], kind)


@cache
def _rarer_edges(kind: str) -> Array:
    """Where a conversion ties, overflows or underflows."""
    bits = width(kind)
    if bits <= 8:
        return np.arange(1 << bits, dtype=np.uint64)
    if not is_float(kind):
        points = [1 << power for power in range(bits)] + [65504, 65520]
        # Ties in each float format, which round down and which round up.
        places = [layout.fraction_bits + 1 for layout in FORMATS.values() if 7 < layout.fraction_bits + 1 < bits - 2]
        points += [(1 << place) + odd << bits - 2 - place for place in places for odd in (1, 3)]
        return _distinct([sign * (x + step) for x in points for step in (-1, 0, 1) for sign in (1, -1)], kind)
    layout = FORMATS[kind]
    unit = 1 << layout.fraction_bits
    points = [_power(layout, exponent) for exponent in (-1, 1, 7, 8, 15, 16, 31, 32, 63, 64, 126, layout.fraction_bits)]
    points += [_power(layout, exponent) - (unit >> exponent + 1) for exponent in (7, 8, 15, 16, 31, 32)]
    for narrower in FORMATS.values():
        if narrower.fraction_bits >= layout.fraction_bits:
            continue
        tie = unit >> narrower.fraction_bits + 1
        least = 1 - narrower.bias - narrower.fraction_bits
        beyond = _power(layout, math.frexp(narrower.largest)[1])
        points += [_power(layout, 0) + tie, _power(layout, 0) + 3 * tie, beyond - tie, beyond - 3 * tie]
        points += [_power(layout, least - 1), _power(layout, least) + unit // 2]
        points += [_power(layout, 1 - narrower.bias) - ties * tie for ties in (1, 2)]
    return _distinct([x + step + sign for x in points for step in (-1, 0, 1) for sign in (0, 1 << bits - 1)], kind)
