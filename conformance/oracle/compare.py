"""Compares a buffer with what is allowed in it, word by word."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from lanediff.generators.casefile.case import Rule
from lanediff.reference.types import Array, Type

EXACT = Rule()
POISON = 0xDEADBEEF_DEADBEEF


@dataclass(frozen=True)
class Check:
    buffer: str
    type: Type
    expected: Array
    start: int = 0  # of `expected`, within the buffer
    read: int | None = None  # which range read back; None for the final contents
    rule: Rule = EXACT
    bounds: tuple[Array, Array] | None = None  # whatever lies between them passes too
    skip: Array | None = None
    origin: str = ""  # who expects it, if not the reference

    @property
    def elements(self) -> slice:
        return slice(self.start, self.start + len(self.expected))


@dataclass(frozen=True)
class Mismatch:
    """For an `unordered` buffer, both sides are sorted."""

    check: Check
    expected: Array
    actual: Array
    wrong: Array  # indexes into them


def compare(check: Check, actual: Array) -> Mismatch | None:
    expected = check.expected
    if actual is expected:
        return None
    if check.rule.unordered:
        expected, actual = (_sorted(check.type, side, check.rule.unordered) for side in (expected, actual))
    wrong = np.flatnonzero(expected.view(check.type.raw) != actual.view(check.type.raw))
    if len(wrong) and check.skip is not None:
        wrong = wrong[~check.skip[wrong]]
    if len(wrong):
        with np.errstate(all="ignore"):
            wrong = wrong[~_tolerated(check, expected[wrong], actual[wrong], wrong)]
    return Mismatch(check, expected, actual, wrong) if len(wrong) else None


def _tolerated(check: Check, expected: Array, actual: Array, index: Array) -> Any:
    kind, rule = check.type, check.rule
    allowed = np.isnan(expected) & np.isnan(actual)
    if check.bounds and not rule.unordered:
        low, high = (side[index] for side in check.bounds)
        allowed |= (low < high) & (low <= actual) & (actual <= high)
    if rule.is_tolerance:
        a, b = rank(kind, expected), rank(kind, actual)
        apart = np.maximum(a, b) - np.minimum(a, b)
        if kind.is_float:
            apart -= np.signbit(expected) != np.signbit(actual)  # the two zeros are one value
        error = abs(expected.astype(np.float64) - actual) if kind.is_float else apart
        near = (apart <= rule.ulp) | (error <= rule.atol + rule.rtol * abs(expected.astype(np.float64)))
        allowed |= near & np.isfinite(expected) & np.isfinite(actual)
    return allowed


def rank(kind: Type, values: Array) -> Array:
    """Unsigned integers in the order of the values, one apart for neighbours."""
    bits, top = values.view(kind.raw), kind.raw.type(1 << kind.bits - 1)
    if kind.is_float:
        return np.where(bits >= top, ~bits, bits | top)
    return bits ^ top if kind.is_signed else bits


def _sorted(kind: Type, values: Array, record: int) -> Array:
    keys = rank(kind, np.where(np.isnan(values), kind.dtype.type(np.nan), values) if kind.is_float else values)
    return values.reshape(-1, record)[np.lexsort(keys.reshape(-1, record).T[::-1])].ravel()


def poison(kind: Type, count: int) -> Array:
    return np.broadcast_to(kind.raw.type(POISON & kind.mask).view(kind.storage), count)
