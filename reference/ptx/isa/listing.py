"""How a row lists its forms: much as the ISA writes them, with the types apart.

In a line of modifiers such as `rn|rz {ftz} <ca|cg>`, each word is a slot. A plain slot must be filled, and one in
braces may be. One in angle brackets may be filled too, but has so many choices, or matters so little, that the `isa`
suite deals them out in turn instead of trying every combination. A choice may be several modifiers: `xorsign.abs`.
"""

from __future__ import annotations

import itertools
import re
import zlib
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from .forms import TYPE_NAMES

MOST_TYPES = 3
LEAST_DEALS = 8
STRIDE = 2477  # a prime, so that it visits every choice of a slot, and far apart in a large one


class Slot(NamedTuple):
    choices: tuple[str, ...]  # with "" first, if it may be empty
    is_dealt: bool


@cache
def slots_of(line: str) -> list[Slot]:
    slots = []
    for word in line.split():
        choices = word.strip("{}<>").split("|")
        if word[0] in "{<":
            choices.insert(0, "")
        slots.append(Slot(tuple(choices), is_dealt=word[0] == "<"))
    return slots


def allows(line: str, modifiers: Sequence[str]) -> bool:
    """Whether these modifiers, in any order, fill the slots."""
    left = set(modifiers)
    if len(left) < len(modifiers):
        return False
    for slot in slots_of(line):
        index = _by_first_word(slot.choices)
        starting = [words for word in left for words in index.get(word, ())]
        fitting = [words for words in starting if left.issuperset(words)] or index.get("")
        if not fitting:
            return False
        left.difference_update(max(fitting, key=lambda words: (len(".".join(words)), words)))
    return not left


@cache
def _by_first_word(choices: tuple[str, ...]) -> dict[str, list[list[str]]]:
    """A slot of selectors has thousands of choices."""
    index: dict[str, list[list[str]]] = {}
    for choice in choices:
        words = choice.split(".")
        index.setdefault(words[0], []).append(words)
    return index


@cache
def types_of(pattern: str) -> list[str]:
    """The types, joined by dots, that a pattern matches."""
    matches = re.compile(pattern).fullmatch
    longest = min(pattern.count(r"\.") + 1, MOST_TYPES)
    return [types for count in range(longest + 1) for types in _sequences(count) if matches(types)]


@cache
def _sequences(count: int) -> list[str]:
    return [".".join(names) for names in itertools.product(TYPE_NAMES, repeat=count)]


def forms_of(opcode: str, line: str, types: str) -> Iterator[str]:
    """Every combination of the slots that are not dealt, and then each again with a hand of those that are."""
    slots = slots_of(line)
    plain = list(itertools.product(*(("",) if slot.is_dealt else slot.choices for slot in slots)))
    hands = list(plain)
    if any(slot.is_dealt for slot in slots):
        first = zlib.crc32(f"{opcode}.{types}".encode())
        hands += [_dealt(slots, plain[turn % len(plain)], first + turn) for turn in range(max(len(plain), LEAST_DEALS))]
    for hand in dict.fromkeys(hands):
        yield ".".join(word for word in (opcode, *hand, types) if word)


def _dealt(slots: list[Slot], plain: tuple[str, ...], turn: int) -> tuple[str, ...]:
    hand = list(plain)
    for place, slot in enumerate(slots):
        if slot.is_dealt:
            laps = turn // len(slot.choices)  # shifting by these keeps two slots of one size out of step
            hand[place] = slot.choices[(turn * STRIDE + laps * place) % len(slot.choices)]
    return tuple(hand)
