"""Random data that is a pure function of a seed and an index, whatever the machine or the NumPy version."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np

from lanediff.reference.types import Array, Type

Bounds: TypeAlias = tuple[float, float]  # the lowest and the highest, both included

CHUNK = 1 << 18  # elements made at a time, so that a large buffer needs no larger temporaries
GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)  # SplitMix64's increment


def _mixed(x: Array) -> Array:
    """SplitMix64's finaliser."""
    x = (x ^ (x >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> 27)) * np.uint64(0x94D049BB133111EB)
    mixed: Array = x ^ (x >> 31)
    return mixed


def random_words(seed: int, start: int, stop: int) -> Array:
    """A range of the seed's stream of u64."""
    key = _mixed(np.array([seed % 2**64], np.uint64))
    return _mixed(np.arange(start + 1, stop + 1, dtype=np.uint64) * GOLDEN_GAMMA + key)


def random_data(kind: Type, seed: int, count: int, bounds: Bounds | None, bits: str = "") -> Array:
    """Uniform within the bounds. For floats, `bits` may instead ask for "finite" or "any" patterns."""
    data = np.empty(count, kind.storage)
    for start in range(0, count, CHUNK):
        stop = min(start + CHUNK, count)
        words = random_words(seed, start, stop)
        if bits:
            data[start:stop] = _float_patterns(kind, words, finite=bits == "finite")
        elif kind.is_float:
            data[start:stop] = _uniform_floats(words, bounds or (-1.0, 1.0))
        else:
            data[start:stop] = _uniform_integers(kind, words, bounds or (kind.lowest, kind.highest))
    return data


def random_values(kind: str, seed: int, count: int, bounds: Bounds | None = None) -> Array:
    """What `{random: seed}` gives, for host functions."""
    element = Type(kind)
    return random_data(element, seed, count, bounds).view(element.dtype)


def _uniform_floats(words: Array, bounds: Bounds) -> Array:
    low, high = bounds
    share = (words >> 11) * 2.0**-53
    return np.asarray(np.clip(low * (1 - share) + high * share, low, high))


def _uniform_integers(kind: Type, words: Array, bounds: Bounds) -> Array:
    low, high = map(int, bounds)
    span = high - low + 1
    if span != 2**64:
        words = words % np.uint64(span)
    return (words + np.uint64(low % 2**64)).astype(kind.storage)


def _float_patterns(kind: Type, words: Array, finite: bool) -> Array:
    raw = words.astype(kind.raw)
    if finite:
        top_exponent_bit = kind.raw.type(1 << (kind.bits - 2))
        with np.errstate(invalid="ignore"):  # for a signalling NaN
            raw[~np.isfinite(raw.view(kind.dtype))] ^= top_exponent_bit
    return raw.view(kind.dtype)
