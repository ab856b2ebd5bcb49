"""The source of a generator's decisions: a seeded PRNG for campaigns, or Hypothesis. 0 is always the simplest."""

from __future__ import annotations

import random
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")


class Choices(ABC):
    @abstractmethod
    def below(self, limit: int) -> int:
        """A number from 0 up to, but not including, the limit."""

    def chance(self, percent: int) -> bool:
        return self.below(100) >= 100 - percent

    def pick(self, options: Sequence[T]) -> T:
        return options[self.below(len(options))]

    def subset(self, options: Sequence[T], percent: int) -> list[T]:
        return [option for option in options if self.chance(percent)]


class Seeded(Choices):
    """Uses only `random()` and `getrandbits`, whose sequences do not change between Python releases."""

    def __init__(self, seed: int, number: int) -> None:
        self._random = random.Random(f"{seed}/{number}")
        self._fraction = self._random.random

    def below(self, limit: int) -> int:
        if limit < 1 << 32:
            return int(self._fraction() * limit)
        return self._random.getrandbits(96) % limit  # a float has too few bits to reach every value

    # These two give what `below` would, without the call. A program makes hundreds of choices.

    def chance(self, percent: int) -> bool:
        return self._fraction() * 100 >= 100 - percent

    def pick(self, options: Sequence[T]) -> T:
        return options[int(self._fraction() * len(options))]
