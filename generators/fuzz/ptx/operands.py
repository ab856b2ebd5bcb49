"""Random literals and inputs for PTX instructions, as bits."""

from __future__ import annotations

from functools import cache

import numpy as np

from lanediff.generators.fuzz.choices import Choices
from lanediff.generators.fuzz.values import constant_bits
from lanediff.generators.isa.operands import draw
from lanediff.generators.noise import random_words
from lanediff.reference.ptx.isa.forms import is_float
from lanediff.reference.ptx.isa.halves import is_pair
from lanediff.reference.ptx.syntax.nodes import width
from lanediff.reference.types import ARGUMENT_TYPES, TYPES, Array

FULL_MASK = 0xFFFFFFFF
TABLE_ROWS = 4096
# By opcode, the places of the sources that count bits, lanes or bytes.
COUNTS = {
    "shl": (1,),
    "shr": (1,),
    "shf": (2,),
    "bfe": (1, 2),
    "bfi": (2, 3),
    "bmsk": (0, 1),
    "szext": (1,),
    "fns": (1, 2),
    "shfl": (1,),
    "prmt": (2,),
}
SIMPLE_FLOATS = (0.0, 1.0, -0.0, -1.0, 2.0, 0.5, -2.0, 3.0, 256.0, float("inf"), -float("inf"))


@cache
def is_count(form: str, place: int) -> bool:
    return place in COUNTS.get(form.partition(".")[0], ())


def count_limit(form: str) -> int:
    """A power of two, below which a count is ordinary."""
    if form.startswith("prmt"):
        return 1 << 16
    return width(form.rpartition(".")[2])


@cache
def _table(sort: str) -> Array:
    if sort == "pred":
        return random_words(0, 0, TABLE_ROWS) >> np.uint64(63)
    return draw((sort,), TABLE_ROWS)[0]


@cache
def _simple_floats(kind: str) -> list[int]:
    return list(map(ARGUMENT_TYPES[kind].to_bits, SIMPLE_FLOATS))


def column(choices: Choices, sort: str, lanes: int) -> Array:
    """Boundary values among noise. It takes one choice, however long it is."""
    start = choices.below(TABLE_ROWS - lanes)
    return _table(sort)[start : start + lanes]


class Literals:
    """Many rules of an optimiser apply only if two literals are related, so earlier ones come again."""

    def __init__(self, choices: Choices) -> None:
        self._choices = choices
        self._earlier: list[int] = []

    def count(self, form: str) -> int:
        choices = self._choices
        limit = count_limit(form)
        if choices.chance(40) and limit <= 64:
            return choices.pick([1, 0, 8, 16, 24, limit // 2, limit - 1, limit, limit + 1])
        return choices.below(limit)

    def draw(self, kind: str) -> int:
        choices = self._choices
        if is_pair(kind) and not kind.startswith("e"):
            half = kind.removesuffix("x2")
            low = self.draw(half)
            return low | (self.draw(half) if choices.chance(50) else low) << 16
        if is_float(kind):
            if kind in ARGUMENT_TYPES and choices.chance(65):
                return choices.pick(_simple_floats(kind))
            return int(column(choices, kind, 1)[0])
        unsigned = TYPES[f"u{max(width(kind), 8)}"]
        if self._earlier and choices.chance(20):
            earlier = choices.pick(self._earlier)
            return choices.pick([earlier, earlier, -earlier, ~earlier, earlier + 1, earlier - 1]) & unsigned.mask
        self._earlier.append(constant_bits(choices, unsigned))
        return self._earlier[-1]
