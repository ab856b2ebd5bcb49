"""Collects the instructions of one PTX function and hands out its registers and labels."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from lanediff.reference.types import Type

from .ptx_types import REGISTER, REGISTER_PREFIXES

# Takes the builder, the T of the operation's signature and then the operands, and gives the result. A count is a u32.
Lowering: TypeAlias = Callable[..., str]


def is_register(operand: str) -> bool:
    return operand[0] == "%"


class Builder:
    def __init__(self, capability: int) -> None:
        self.capability = capability
        self.lines: list[str] = []
        self._counts = dict.fromkeys(REGISTER_PREFIXES, 0)
        self._labels = 0

    def register(self, kind: Type) -> str:
        declared = REGISTER[kind]
        self._counts[declared] += 1
        return f"{REGISTER_PREFIXES[declared]}{self._counts[declared]}"

    def do(self, form: str, *operands: str) -> None:
        if operands:
            self.lines.append(f"    {form} {', '.join(operands)};")
        else:
            self.lines.append(f"    {form};")

    def make(self, kind: Type, form: str, *operands: str) -> str:
        """Emit an instruction into a new register."""
        result = self.register(kind)
        self.do(form, result, *operands)
        return result

    def move(self, kind: Type, target: str, value: str) -> None:
        self.do(f"mov.{REGISTER[kind]}", target, value)

    def copy(self, kind: Type, value: str) -> str:
        return self.make(kind, f"mov.{REGISTER[kind]}", value)

    def held(self, kind: Type, value: str) -> str:
        """In a register, where its bits no longer depend on how an instruction reads a literal."""
        if is_register(value):
            return value
        return self.copy(kind, value)

    def label(self, purpose: str) -> str:
        self._labels += 1
        return f"${purpose}{self._labels}"

    def place(self, label: str) -> None:
        self.lines.append(f"{label}:")

    def comment(self, text: str) -> None:
        self.lines.append(f"    // {text}")

    def declarations(self) -> list[str]:
        used = {declared: count for declared, count in self._counts.items() if count}
        return [f"    .reg .{declared} {REGISTER_PREFIXES[declared]}<{count + 1}>;" for declared, count in used.items()]
