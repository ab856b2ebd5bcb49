"""Recognises what the wrong words of a buffer have in common."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lanediff.oracle.compare import steps_apart
from lanediff.reference.language.ops import WARP
from lanediff.reference.types import Array, Type


@dataclass
class Evidence:
    """The arrays have an element for each wrong word, except `all_lanes`."""

    type: Type
    expected: Array
    actual: Array
    initial: Array
    lanes: Array  # that wrote each last; -1 where none should have
    all_lanes: Array  # those that wrote any word of the buffer last
    group_size: int
    atomic: bool = False

    @cached_property
    def flipped(self) -> Array:
        bits: Array = self.expected.view(self.type.raw) ^ self.actual.view(self.type.raw)
        return bits

    @cached_property
    def right_lanes(self) -> Array:
        return np.setdiff1d(self.all_lanes, self.lanes)

    @property
    def varied(self) -> bool:
        """Whether there are enough right and wrong lanes for their places to mean anything."""
        return bool(len(self.right_lanes) > 1 and len(self.lanes) > 1 and self.lanes.min() >= 0)

    def one_place_in_each_warp(self, lanes: Array) -> bool:
        places = lanes % self.group_size % WARP
        return self.varied and len(np.unique(lanes)) > 1 and _all(places == places[0])

    def unwritten(self) -> bool:
        return _all(self.actual.view(self.type.raw) == self.initial.view(self.type.raw))

    def subnormal_lost(self) -> bool:
        if not self.type.is_float:
            return False
        return _all((self.actual == 0) & (abs(self.expected) < self.type.float_format.smallest_normal))

    def nan_gained_or_lost(self) -> bool:
        return self.type.is_float and _all(np.isnan(self.expected) != np.isnan(self.actual))

    def one_apart(self) -> bool:
        return _all(steps_apart(self.type, self.expected, self.actual) == 1)

    def sign_lost(self) -> bool:
        if self.type.is_float:
            return _all(self.flipped == 1 << self.type.bits - 1)
        # All the bits from some byte boundary upward differ, as when a value is extended in the wrong way.
        filled = (self.flipped | self.flipped - 1 == self.type.mask) & (self.flipped >> 1 != 0)
        return _all(filled) and _all(self.flipped & 0xFF == 0)


def _all(conditions: Array) -> bool:
    return bool(conditions.all())


class Pattern(NamedTuple):
    seen: str
    advice: str
    holds: Callable[[Evidence], bool]


# The first that holds is reported.
PATTERNS = [
    Pattern(
        "no lane should write them",
        "a store that a guard or a `return` should skip is running",
        lambda found: _all(found.lanes < 0),
    ),
    Pattern(
        "they were never written",
        "a store is skipped: look at the branch, loop or launch size that leads to it",
        Evidence.unwritten,
    ),
    Pattern(
        "updates are missing or wrong",
        "look for an atomic that is split in two, or that compares with the wrong sign",
        lambda found: found.atomic,
    ),
    Pattern("subnormals became zero", "look for flushing (`.ftz`, or a fast-math flag)", Evidence.subnormal_lost),
    Pattern(
        "a NaN is gained or lost in each",
        "look for a rule that holds only for ordinary numbers",
        Evidence.nan_gained_or_lost,
    ),
    Pattern("the sign is lost", "look for a signed value treated as unsigned, or the reverse", Evidence.sign_lost),
    Pattern(
        "only the high word differs",
        "look for a 64-bit value that passes through 32 bits",
        lambda found: found.type.bits == 64 and _all(found.flipped << 32 == 0),
    ),
    Pattern(
        "each is one unit in the last place off",
        "look for a second rounding, a fused operation or another rounding mode",
        lambda found: found.type.is_float and found.one_apart(),
    ),
    Pattern(
        "each is off by one",
        "look for a wrong bound, count or tie",
        lambda found: found.type.is_integer and len(found.lanes) > 1 and found.one_apart(),
    ),
    Pattern(
        "one lane in each warp is wrong",
        "look at the ends of a shuffle",
        lambda found: found.one_place_in_each_warp(found.lanes),
    ),
    Pattern(
        "only one lane in each warp is right",
        "a warp's result is not reaching all its lanes",
        lambda found: found.one_place_in_each_warp(found.right_lanes),
    ),
    Pattern(
        "only the first workgroup is right",
        "look for a local id used as a global one, or the reverse",
        lambda found: found.varied and found.right_lanes.max() < found.group_size <= found.lanes.min(),
    ),
    Pattern(
        "only the tail is wrong",
        "look at the last, partial workgroup and its guard",
        lambda found: found.varied and found.right_lanes.max() < found.lanes.min(),
    ),
]


def recognise(evidence: Evidence) -> tuple[str, str]:
    """What is seen, and where to look."""
    with np.errstate(all="ignore"):
        for pattern in PATTERNS:
            if pattern.holds(evidence):
                return pattern.seen, pattern.advice
    return "", ""
