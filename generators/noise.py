"""Random data that is a pure function of a seed and an index, whatever the machine or the NumPy version."""

from __future__ import annotations

import numpy as np

from lanediff.reference.types import Array, Type

CHUNK = 1 << 18


def _mixed(x: Array) -> Array:
    """SplitMix64's finaliser."""
    x = (x ^ x >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ x >> 27) * np.uint64(0x94D049BB133111EB)
    mixed: Array = x ^ x >> 31
    return mixed


def random_words(seed: int, start: int, stop: int) -> Array:
    key = _mixed(np.array([seed % 2**64], np.uint64))
    return _mixed(np.arange(start + 1, stop + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15) + key)


def random_data(kind: Type, seed: int, count: int, bounds: tuple[float, float] | None, bits: str = "") -> Array:
    """Uniform within the bounds, both included. For floats, `bits` may instead ask for "finite" or "any" patterns."""
    data = np.empty(count, kind.storage)
    for start in range(0, count, CHUNK):
        words = random_words(seed, start, min(start + CHUNK, count))
        data[start : start + CHUNK] = _patterns(kind, words, bits) if bits else _uniform(kind, words, bounds)
    return data


def random_values(kind: str, seed: int, count: int, bounds: tuple[float, float] | None = None) -> Array:
    """What `{random: seed}` gives, for host functions."""
    return random_data(Type(kind), seed, count, bounds).view(Type(kind).dtype)


def _uniform(kind: Type, words: Array, bounds: tuple[float, float] | None) -> Array:
    if kind.is_float:
        low, high = bounds or (-1.0, 1.0)
        share = (words >> 11) * 2.0**-53
        return np.asarray(np.clip(low * (1 - share) + high * share, low, high))
    first, last = map(int, bounds or (kind.lowest, kind.highest))
    offsets = words if last - first + 1 == 2**64 else words % np.uint64(last - first + 1)
    return (offsets + np.uint64(first % 2**64)).astype(kind.storage)


def _patterns(kind: Type, words: Array, bits: str) -> Array:
    raw = words.astype(kind.raw)
    if bits == "finite":
        raw[~np.isfinite(raw.view(kind.dtype))] ^= kind.raw.type(1 << kind.bits - 2)
    return raw.view(kind.dtype)
