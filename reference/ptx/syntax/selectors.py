"""A video instruction can name parts of its registers, as in `%r1.b0`, and can negate them.

These say what it computes and not where its operands are, so they are moved into its form, each under the ISA's letter
for its operand: `vmad.s32.s32.s32 d, -a.h0, b, c` becomes `vmad.s32.s32.s32.a::neg.a::h0 d, a, b, c`.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from .operands import NAME

LETTERS = "dabc"
NEGATED = "neg"
_VIDEO = re.compile(r"v(add|sub|absdiff|avrg|min|max|set|shl|shr|mad)[24]?\.")
_OPERAND = re.compile(rf"\s*(?P<minus>-?)\s*(?P<name>{NAME})\s*(?:\.(?P<part>[bh]\d+))?\s*")


def without_selectors(form: str, operands: str) -> tuple[str, str]:
    """The form with the selectors, and the operands without."""
    if not _VIDEO.match(form):
        return form, operands
    plain = operands.split(",")
    for position, letter in enumerate(LETTERS[: len(plain)]):
        found = _OPERAND.fullmatch(plain[position])
        if not found:
            continue
        plain[position] = found["name"]
        if found["minus"]:
            form += f".{letter}::{NEGATED}"
        if found["part"]:
            form += f".{letter}::{found['part']}"
    return form, ",".join(plain)


def as_written(form: str, operands: Sequence[str]) -> str:
    """The text of an instruction, with any selectors back on its operands."""
    words = []
    marked = list(operands)
    for word in form.split("."):
        letter, _, selector = word.partition("::")
        if not selector or letter not in list(LETTERS):
            words.append(word)
        elif selector == NEGATED:
            marked[LETTERS.index(letter)] = f"-{marked[LETTERS.index(letter)]}"
        else:
            marked[LETTERS.index(letter)] += f".{selector}"
    return f"{'.'.join(words)} {', '.join(marked)}".rstrip()
