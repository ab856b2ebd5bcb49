"""Recognises what the wrong words of a buffer have in common."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lanediff.oracle.compare import steps_apart
from lanediff.reference.language.ops import WARP
from lanediff.reference.types import Array, Type


def _no_lanes() -> Array:
    return np.zeros(0, np.int32)


@dataclass
class Evidence:
    """The arrays have an element for each wrong word, except `all_lanes`."""

    type: Type
    expected: Array
    actual: Array
    initial: Array
    started_blank: bool  # so `initial` is poison, which no kernel computes
    stray: bool = False  # the program writes none of them
    atomic: bool = False
    # These are known only where an interpreter could tell.
    lanes: Array = field(default_factory=_no_lanes)  # that wrote each last; -1 where none did
    all_lanes: Array = field(default_factory=_no_lanes)  # those that wrote any word of the buffer last
    group_size: int = WARP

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

    def _warps(self, lanes: Array) -> int:
        group, local = np.divmod(lanes.astype(np.int64), self.group_size)
        return len(np.unique(group * self.group_size + local // WARP))

    def one_place_in_each_warp(self, lanes: Array) -> bool:
        if not self.varied:
            return False
        places = lanes % self.group_size % WARP
        return _all(places == places[0]) and 1 < self._warps(lanes) == self._warps(self.all_lanes)

    def only_the_tail(self) -> bool:
        if not self.varied:
            return False
        last_group = self.all_lanes.max() // self.group_size
        return bool(self.right_lanes.max() < self.lanes.min() and self.lanes.min() // self.group_size == last_group)

    def unchanged(self) -> bool:
        return _all(self.actual.view(self.type.raw) == self.initial.view(self.type.raw))

    def only_zeros_differ(self) -> bool:
        return self.type.is_float and _all((self.actual == 0) & (self.expected == 0))

    def subnormal_lost(self) -> bool:
        if not self.type.is_float:
            return False
        is_subnormal = (self.expected != 0) & (abs(self.expected) < self.type.float_format.smallest_normal)
        return _all((self.actual == 0) & is_subnormal)

    def nan_gained_or_lost(self) -> bool:
        return self.type.is_float and _all(np.isnan(self.expected) != np.isnan(self.actual))

    def one_apart(self) -> bool:
        return _all(steps_apart(self.type, self.expected, self.actual) == 1)

    def negated(self) -> bool:
        if self.type.is_float:
            return _all(self.flipped == 1 << self.type.bits - 1)
        # With one value, such as 1 for -1, it may well be chance.
        return self.type.is_signed and _all(self.actual == -self.expected) and len(np.unique(self.expected)) > 1

    def wrongly_extended(self) -> bool:
        """All the bits above some narrower type differ, and the highest of that type is set."""
        if not self.type.is_integer:
            return False
        actual = self.actual.view(self.type.raw)
        is_explained = np.zeros(len(actual), bool)
        for width in (8, 16, 32):
            if width < self.type.bits:
                bits_above = self.type.mask >> width << width
                sign_bit = 1 << (width - 1)
                is_explained |= (self.flipped == bits_above) & (actual & sign_bit != 0)
        return _all(is_explained)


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
        lambda found: found.stray,
    ),
    Pattern(
        "they were never written",
        "a store is skipped: look at the branch, loop or launch size that leads to it",
        lambda found: found.started_blank and found.unchanged(),
    ),
    Pattern(
        "only the sign of zero differs",
        "look for `0 - x` in place of `-x`, an added zero, or a `min` or `max` that takes -0.0 for 0.0",
        Evidence.only_zeros_differ,
    ),
    Pattern("subnormals became zero", "look for flushing (`.ftz`, or a fast-math flag)", Evidence.subnormal_lost),
    Pattern(
        "they still hold their first values",
        "a store is skipped, or it stores the value that was there",
        Evidence.unchanged,
    ),
    Pattern(
        "updates are missing or wrong",
        "look for an atomic that is split in two, or that compares with the wrong sign",
        lambda found: found.atomic,
    ),
    Pattern(
        "a NaN is gained or lost in each",
        "look for a rule that holds only for ordinary numbers",
        Evidence.nan_gained_or_lost,
    ),
    Pattern(
        "the sign is lost", "look for a signed value treated as unsigned, or the reverse", Evidence.wrongly_extended
    ),
    Pattern("each has the wrong sign", "look for a lost or extra negation, or swapped operands", Evidence.negated),
    Pattern(
        "only the high word differs",
        "look for a 64-bit value that passes through 32 bits",
        lambda found: found.type.is_integer and found.type.bits == 64 and _all(found.flipped << 32 == 0),
    ),
    Pattern(
        "each is one unit in the last place off",
        "look for a second rounding, a fused operation or another rounding mode",
        lambda found: found.type.is_float and found.one_apart(),
    ),
    Pattern(
        "each is off by one",
        "look for a wrong bound, count or tie",
        lambda found: found.type.is_integer and len(found.actual) > 1 and found.one_apart(),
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
        "look at the last workgroup, which may be partial, and at its guard",
        Evidence.only_the_tail,
    ),
]


def recognise(evidence: Evidence) -> tuple[str, str]:
    """What is seen, and where to look."""
    with np.errstate(all="ignore"):
        for pattern in PATTERNS:
            if pattern.holds(evidence):
                return pattern.seen, pattern.advice
    return "", ""
