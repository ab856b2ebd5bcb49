"""A form is an opcode with its modifiers, such as `add.rn.ftz.f32`. A row of the table takes one apart."""

from __future__ import annotations

import re
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from lanediff.reference.ptx.syntax.nodes import width

# An array with an element for each lane, or a NumPy scalar that all the lanes share.
Value: TypeAlias = Any

# Patterns for the types of an instruction, in the order written and joined by dots.
BITS = "b(16|32|64)"
WHOLE = "[su](16|32|64)"
WHOLE32 = "[su]32"
WIDE = "[su](32|64)"
REAL = "f(32|64)"
HALF = "b?f16(x2)?"
QUARTER = "(e4m3|e5m2)(x2)?"
FLOAT = f"({REAL}|{HALF})"
WORD = f"({BITS}|{WHOLE}|{REAL})"
ANY_TYPES = ".*"
_TYPE = re.compile(f"pred|[bsu]8|[su][24]|[su]16x2|tf32|{WORD}|{HALF}|{QUARTER}")
# Those that a row can list.
TYPE_NAMES = (
    *(f"{letter}{bits}" for letter in "bsu" for bits in (8, 16, 32, 64)),
    *("pred", "s2", "u2", "s4", "u4", "s16x2", "u16x2"),
    *("f16", "bf16", "tf32", "f32", "f64", "f16x2", "bf16x2", "e4m3x2", "e5m2x2"),
)


class Unknown(Exception):
    """An instruction, modifier or operand that the interpreter does not have. Its text, if any, names an operand."""


@cache
def dtype(kind: str) -> np.dtype[Any]:
    """Pairs, and the floats that NumPy lacks, are handled as bits."""
    if kind == "pred":
        return np.dtype(bool)
    letter = "u" if "x" in kind else {"s": "i", "f": "f"}.get(kind[0], "u")
    return np.dtype(f"{letter}{width(kind) // 8}")


@cache
def is_float(kind: str) -> bool:
    return "f" in kind or kind.startswith("e")


class Form:
    """Every modifier must be taken by the row that decodes it, so that none is ever ignored by accident."""

    def __init__(self, text: str) -> None:
        self.opcode, *modifiers = text.split(".")
        if self.opcode in ("st", "red") and modifiers[:1] == ["async"]:  # these are instructions of their own
            self.opcode += f".{modifiers.pop(0)}"
        self.types = [modifier for modifier in modifiers if _TYPE.fullmatch(modifier)]
        self.modifiers = [modifier for modifier in modifiers if modifier not in self.types]
        self._left = list(self.modifiers)

    @property
    def type(self) -> str:
        if len(self.types) != 1:
            raise Unknown
        return self.types[0]

    def has_types(self, pattern: str) -> bool:
        return bool(re.fullmatch(pattern, ".".join(self.types)))

    def need_types(self, pattern: str) -> None:
        if not self.has_types(pattern):
            raise Unknown

    def take(self, *choices: str) -> str:
        """The one of these modifiers that the form has, or nothing."""
        found = next((modifier for modifier in self._left if modifier in choices), "")
        if found:
            self._left.remove(found)
        return found

    def need(self, *choices: str) -> str:
        if found := self.take(*choices):
            return found
        raise Unknown

    def skip(self, pattern: str) -> None:
        self._left = [modifier for modifier in self._left if not re.fullmatch(pattern, modifier)]

    def finish(self) -> None:
        if self._left:
            raise Unknown
