"""Reads an instruction's modifiers, and keeps the table of instructions that only compute."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from .syntax import width

# Patterns for the types of an instruction, in the order written and joined by dots.
BITS, WHOLE, WHOLE32, REAL, HALF = "b(16|32|64)", "[su](16|32|64)", "[su]32", "f(32|64)", "b?f16(x2)?"
WIDE, FLOAT = "[su](32|64)", f"({REAL}|{HALF})"
WORD = f"({BITS}|{WHOLE}|{REAL})"
_TYPE = re.compile(f"pred|[bsu]8|{WORD}|{HALF}")


class Unknown(Exception):
    """An instruction, modifier or operand that the interpreter does not have. Its text, if any, names an operand."""


@cache
def dtype(kind: str) -> np.dtype[Any]:
    """Packed and brain floats have no NumPy type, so they are handled as bits."""
    if kind == "pred":
        return np.dtype(bool)
    letter = {"s": "i", "f": "f"}.get(kind[0], "u") if "x" not in kind else "u"
    return np.dtype(f"{letter}{width(kind) // 8}")


def is_float(kind: str) -> bool:
    return "f" in kind


class Form:
    """Every modifier must be taken by whoever decodes it, so that none is ever ignored by accident."""

    def __init__(self, text: str) -> None:
        self.opcode, *modifiers = text.split(".")
        self.types = [modifier for modifier in modifiers if _TYPE.fullmatch(modifier)]
        self._left = [modifier for modifier in modifiers if modifier not in self.types]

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


@dataclass(frozen=True)
class Semantics:
    compute: Callable[..., Any]  # gives a tuple if there are several results
    sources: Sequence[str]
    results: Sequence[str]
    approximate: bool = False
    unspecified: Callable[..., Any] | None = None  # of the operands: the lanes for which the ISA names no result
    # Of the operands: for each, the lanes in which it cannot affect the result.
    ignores: Callable[..., Sequence[Any]] | None = None
    reads_carry: bool = False
    writes_carry: bool = False


Decoder = Callable[[Form], Semantics]
_DECODERS: dict[str, dict[str, Decoder]] = {}  # by opcode, then by the pattern of types


def instruction(opcodes: str, types: str) -> Callable[[Decoder], Decoder]:
    def register(decoder: Decoder) -> Decoder:
        for opcode in opcodes.split():
            _DECODERS.setdefault(opcode, {})[types] = decoder
        return decoder

    return register


@cache
def semantics(text: str) -> Semantics:
    form = Form(text)
    for types, decoder in _DECODERS.get(form.opcode, {}).items():
        if form.has_types(types):
            decoded = decoder(form)
            form.finish()
            return decoded
    raise Unknown


def uniform(kind: str, operands: int, compute: Callable[..., Any], **traits: Any) -> Semantics:
    """An instruction whose operands and result all have one type."""
    return Semantics(compute, [kind] * operands, [kind], **traits)
