"""Compares a buffer with what is allowed in it, word by word."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from lanediff.generators.casefile.case import Rule
from lanediff.reference.launch.plan import Buffer
from lanediff.reference.types import Array, Type

EXACT = Rule()
POISON = 0xDEADBEEF_DEADBEEF

Bounds = tuple[Array, Array]  # the lowest and the highest


@dataclass(frozen=True)
class Check:
    buffer: str
    type: Type
    expected: Array
    start: int = 0  # of `expected`, within the buffer
    read: int | None = None  # which range read back; None for the final contents
    rule: Rule = EXACT
    bounds: Bounds | None = None  # whatever lies between them passes too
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
        expected = in_order(check.type, expected, check.rule.unordered)
        actual = in_order(check.type, actual, check.rule.unordered)
    wrong = np.flatnonzero(expected.view(check.type.raw) != actual.view(check.type.raw))
    if len(wrong) and check.skip is not None:
        wrong = wrong[~check.skip[wrong]]
    if len(wrong):
        with np.errstate(all="ignore"):
            wrong = wrong[~tolerated(check, expected[wrong], actual[wrong], wrong)]
    return Mismatch(check, expected, actual, wrong) if len(wrong) else None


def tolerated(check: Check, expected: Array, actual: Array, index: Array) -> Array:
    allowed: Array = np.isnan(expected) & np.isnan(actual)
    if check.bounds and not check.rule.unordered:
        low, high = (side[index] for side in check.bounds)
        allowed |= (low < high) & (low <= actual) & (actual <= high)
    if check.rule.is_tolerance:
        allowed |= _near(check.type, check.rule, expected, actual) & np.isfinite(expected) & np.isfinite(actual)
    return allowed


def _near(kind: Type, rule: Rule, expected: Array, actual: Array) -> Array:
    apart = steps_apart(kind, expected, actual)
    error = apart
    if kind.is_float:
        apart -= np.signbit(expected) != np.signbit(actual)  # the two zeros are one value
        error = abs(expected.astype(np.float64) - actual.astype(np.float64))
    near: Array = (apart <= rule.ulp) | (error <= rule.atol + rule.rtol * abs(expected.astype(np.float64)))
    return near


def steps_apart(kind: Type, first: Array, second: Array) -> Array:
    """1 for neighbouring values."""
    both = ranks(kind, first), ranks(kind, second)
    steps: Array = np.maximum(*both) - np.minimum(*both)
    return steps


def ranks(kind: Type, values: Array) -> Array:
    """Unsigned integers in the order of the values, one apart for neighbours."""
    bits = values.view(kind.raw)
    top = kind.raw.type(1 << kind.bits - 1)
    if kind.is_float:
        return np.where(bits >= top, ~bits, bits | top)
    return bits ^ top if kind.is_signed else bits


def in_order(kind: Type, values: Array, record: int) -> Array:
    comparable = values
    if kind.is_float:
        with np.errstate(invalid="ignore"):  # for a signalling NaN
            comparable = np.where(np.isnan(values), kind.dtype.type(np.nan), values)
    keys = ranks(kind, comparable).reshape(-1, record)
    return values.reshape(-1, record)[np.lexsort(keys.T[::-1])].ravel()


def poison(kind: Type, count: int) -> Array:
    return np.broadcast_to(kind.raw.type(POISON & kind.mask).view(kind.storage), count)


def poisoned(buffer: Buffer) -> Buffer:
    """A buffer that has data stays as it is."""
    if not buffer.blank:
        return buffer
    if buffer.sparse:
        return Buffer.large(buffer.type, replace(buffer.sparse, fill=poison(buffer.type, 1)), blank=True)
    return replace(buffer, data=poison(buffer.type, len(buffer.data)))
