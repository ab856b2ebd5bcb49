"""Keeps most programs away from what a campaign has met often."""

from __future__ import annotations

from collections.abc import Sequence, Set
from typing import NamedTuple

from .choices import Choices

HALF_WORN = 6  # failures, after which half of the programs avoid a cause
MOST_PERCENT = 92  # some never do, since another bug may need the same operations


class Worn(NamedTuple):
    """Operations that fail when they meet, by their labels."""

    operations: frozenset[str]
    failures: int

    @property
    def percent(self) -> int:
        return min(100 * self.failures // (self.failures + HALF_WORN), MOST_PERCENT)


def to_avoid(choices: Choices, worn: Sequence[Worn], drawn: Set[str]) -> set[str]:
    """One operation of each cause that a program could meet. So each of them still meets all the others."""
    left = set(drawn)
    for cause in worn:
        if cause.operations and cause.operations <= left and choices.chance(cause.percent):
            left.remove(choices.pick(sorted(cause.operations)))
    return set(drawn) - left
