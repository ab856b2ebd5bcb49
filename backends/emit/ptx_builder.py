"""Collects the instructions of one PTX function and hands out its registers and labels."""

from __future__ import annotations

from lanediff.reference.types import ALL_TYPES, BOOL, Type

# The type that instructions name. A narrow value lives in a 32-bit register, extended by its sign, because
# the ISA lets 16-bit instructions keep extra high bits, and a result that showed them would not be a bug.
SUFFIX = {kind: f"{kind[0].replace('i', 's')}{max(kind.bits, 32)}" for kind in ALL_TYPES} | {BOOL: "pred"}
UNTYPED = {kind: f"b{max(kind.bits, 32)}" for kind in ALL_TYPES} | {BOOL: "pred"}
IN_MEMORY = {kind: f"{kind[0].replace('i', 's')}{kind.bits}" for kind in ALL_TYPES} | {BOOL: "u8"}
DECLARED = {kind: SUFFIX[kind] if kind.is_float else UNTYPED[kind] for kind in ALL_TYPES}
PREFIXES = {"pred": "%p", "b32": "%r", "b64": "%rd", "f32": "%f", "f64": "%fd"}


def immediate(kind: Type, bits: int) -> str:
    if kind.is_float:
        return f"0f{bits:08X}" if kind.bits == 32 else f"0d{bits:016X}"
    value = bits - (bits > kind.highest) * (kind.mask + 1)
    return str(value) if abs(value) < 10000 or kind.bits < 32 else hex(bits)


def is_register(operand: str) -> bool:
    return operand[0] == "%"


class Builder:
    def __init__(self, capability: int) -> None:
        self.capability = capability
        self.lines: list[str] = []
        self._counts = dict.fromkeys(PREFIXES, 0)
        self._labels = 0

    def register(self, kind: Type) -> str:
        declared = DECLARED[kind]
        self._counts[declared] += 1
        return f"{PREFIXES[declared]}{self._counts[declared]}"

    def do(self, form: str, *operands: str) -> None:
        self.lines.append(f"    {form} {', '.join(operands)};" if operands else f"    {form};")

    def make(self, kind: Type, form: str, *operands: str) -> str:
        """Emit an instruction into a new register."""
        result = self.register(kind)
        self.do(form, result, *operands)
        return result

    def move(self, kind: Type, target: str, value: str) -> None:
        self.do(f"mov.{DECLARED[kind]}", target, value)

    def copy(self, kind: Type, value: str) -> str:
        return self.make(kind, f"mov.{DECLARED[kind]}", value)

    def held(self, kind: Type, value: str) -> str:
        """In a register, where its bits no longer depend on how an instruction reads a literal."""
        return value if is_register(value) else self.copy(kind, value)

    def label(self, purpose: str) -> str:
        self._labels += 1
        return f"${purpose}{self._labels}"

    def place(self, label: str) -> None:
        self.lines.append(f"{label}:")

    def declarations(self) -> list[str]:
        return [f"    .reg .{kind} {PREFIXES[kind]}<{count + 1}>;" for kind, count in self._counts.items() if count]
