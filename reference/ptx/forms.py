"""Reads an instruction's modifiers, and keeps the table of instructions that only compute."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from .syntax import width

_TYPE = re.compile(r"pred|[bsuf](8|16|32|64)|bf16|b?f16x2")


class Unknown(Exception):
    """An instruction, modifier or operand that the interpreter does not have."""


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
INTEGER: dict[str, Decoder] = {}
FLOAT: dict[str, Decoder] = {}


def instruction(opcodes: str, *tables: dict[str, Decoder]) -> Callable[[Decoder], Decoder]:
    def register(decoder: Decoder) -> Decoder:
        for table in tables:
            table.update(dict.fromkeys(opcodes.split(), decoder))
        return decoder

    return register


def uniform(kind: str, operands: int, compute: Callable[..., Any], **traits: Any) -> Semantics:
    """An instruction whose operands and result all have one type."""
    return Semantics(compute, [kind] * operands, [kind], **traits)
