"""Recognises what the wrong words of a buffer have in common."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lanediff.oracle.compare import rank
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
    atomic: bool

    @cached_property
    def bits(self) -> tuple[Array, Array, Array]:
        raw = self.type.raw
        return self.expected.view(raw), self.actual.view(raw), self.initial.view(raw)

    @cached_property
    def flipped(self) -> Array:
        return self.bits[0] ^ self.bits[1]

    @cached_property
    def right_lanes(self) -> Array:
        return np.setdiff1d(self.all_lanes, self.lanes)

    @property
    def varied(self) -> bool:
        """Whether there are enough right and wrong lanes for their places to mean anything."""
        return bool(len(self.right_lanes) > 1 and len(self.lanes) > 1 and self.lanes.min() >= 0)

    def one_place(self, lanes: Array) -> bool:
        places = lanes % self.group_size % WARP
        return bool(self.varied and len(np.unique(lanes)) > 1 and (places == places[0]).all())

    def subnormal_lost(self) -> Any:
        return self.type.is_float and ((self.actual == 0) & (abs(self.expected) < np.finfo(self.type.dtype).tiny)).all()

    def one_apart(self) -> Any:
        a, b = rank(self.type, self.expected), rank(self.type, self.actual)
        return (np.maximum(a, b) - np.minimum(a, b) == 1).all()

    def sign_lost(self) -> Any:
        if self.type.is_float:
            return (self.flipped == 1 << self.type.bits - 1).all()
        filled = (self.flipped | self.flipped - 1 == self.type.mask) & (self.flipped >> 1 != 0)
        return filled.all() and (self.flipped & 0xFF == 0).all()


# What is seen, where to look, and the test. The first that holds is reported.
PATTERNS: list[tuple[str, str, Callable[[Evidence], Any]]] = [
    (
        "no lane should write them",
        "a store that a guard or a `return` should skip is running",
        lambda e: (e.lanes < 0).all(),
    ),
    (
        "they were never written",
        "a store is skipped: look at the branch, loop or launch size that leads to it",
        lambda e: (e.bits[1] == e.bits[2]).all(),
    ),
    (
        "updates are missing or wrong",
        "look for an atomic that is split in two, or that compares with the wrong sign",
        lambda e: e.atomic,
    ),
    ("subnormals became zero", "look for flushing (`.ftz`, or a fast-math flag)", Evidence.subnormal_lost),
    (
        "a NaN is gained or lost in each",
        "look for a rule that holds only for ordinary numbers",
        lambda e: e.type.is_float and (np.isnan(e.expected) != np.isnan(e.actual)).all(),
    ),
    ("the sign is lost", "look for a signed value treated as unsigned, or the reverse", Evidence.sign_lost),
    (
        "only the high word differs",
        "look for a 64-bit value that passes through 32 bits",
        lambda e: e.type.bits == 64 and (e.flipped << 32 == 0).all(),
    ),
    (
        "each is one unit in the last place off",
        "look for a second rounding, a fused operation or another rounding mode",
        lambda e: e.type.is_float and e.one_apart(),
    ),
    (
        "each is off by one",
        "look for a wrong bound, count or tie",
        lambda e: e.type.is_integer and len(e.lanes) > 1 and e.one_apart(),
    ),
    ("one lane in each warp is wrong", "look at the ends of a shuffle", lambda e: e.one_place(e.lanes)),
    (
        "only one lane in each warp is right",
        "a warp's result is not reaching all its lanes",
        lambda e: e.one_place(e.right_lanes),
    ),
    (
        "only the first workgroup is right",
        "look for a local id used as a global one, or the reverse",
        lambda e: e.varied and e.right_lanes.max() < e.group_size <= e.lanes.min(),
    ),
    (
        "only the tail is wrong",
        "look at the last, partial workgroup and its guard",
        lambda e: e.varied and e.right_lanes.max() < e.lanes.min(),
    ),
]


def recognise(evidence: Evidence) -> tuple[str, str]:
    with np.errstate(all="ignore"):
        return next(((seen, advice) for seen, advice, holds in PATTERNS if holds(evidence)), ("", ""))
