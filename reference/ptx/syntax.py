"""PTX as the parser reads it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple


class Name(NamedTuple):
    """A register, variable, label or function. An operand that the parser cannot read is a name that is not known."""

    name: str
    negated: bool = False
    offset: int = 0


class Immediate(NamedTuple):
    value: int  # for a float, its bits
    float_bits: int = 0


class Address(NamedTuple):
    base: str  # empty for an absolute address
    offset: int


class Group(NamedTuple):
    """A vector `{a, b}`, an argument list `(a, b)`, or two results `a|b`."""

    bracket: str
    items: tuple[Operand, ...]


Operand = Name | Immediate | Address | Group
Location = tuple[int, int]  # the number of a `.file`, and a line in it


class Instruction(NamedTuple):
    form: str  # the opcode with its modifiers
    operands: tuple[Operand, ...]
    guard: Name | None
    line: int
    text: str
    locations: tuple[Location, ...] = ()  # in the source, from the innermost inlined function outward

    @property
    def opcode(self) -> str:
        return self.form.partition(".")[0]


@dataclass(eq=False)
class Variable:
    name: str
    space: str
    type: str
    size: int  # in bytes; 0 for dynamic shared memory
    initial: list[Operand] | None = None


@dataclass
class Function:
    name: str
    is_entry: bool
    params: list[Variable]
    results: list[Variable]
    registers: dict[str, int] = field(default_factory=dict)  # widths, by name or by the prefix of a `%r<9>` range
    variables: dict[str, Variable] = field(default_factory=dict)
    body: list[Instruction] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)
    max_lanes: int = 0  # in a workgroup, if it declares a limit


@dataclass
class Module:
    version: str = ""
    target: str = ""
    functions: dict[str, Function] = field(default_factory=dict)  # those with a body
    variables: dict[str, Variable] = field(default_factory=dict)
    files: dict[int, str] = field(default_factory=dict)


def width(kind: str) -> int:
    """The bits of a PTX type such as `s32` or `f16x2`."""
    digits, _, copies = kind.lstrip("bfsu").partition("x")
    return 1 if kind == "pred" else int(digits) * int(copies or 1)


def _renamed(operand: Operand, names: dict[str, str]) -> Operand:
    match operand:
        case Name(name=name) if name in names:
            return operand._replace(name=names[name])
        case Address(base=base) if base in names:
            return operand._replace(base=names[base])
        case Group():
            return operand._replace(items=tuple(_renamed(item, names) for item in operand.items))
    return operand


def rename(instruction: Instruction, names: dict[str, str]) -> Instruction:
    guard = instruction.guard
    guard = guard and guard._replace(name=names.get(guard.name, guard.name))
    return instruction._replace(operands=tuple(_renamed(x, names) for x in instruction.operands), guard=guard)


def names_in(operand: Operand | None) -> list[str]:
    if isinstance(operand, Group):
        return [name for item in operand.items for name in names_in(item)]
    return [operand[0]] if isinstance(operand, Name | Address) and operand[0] else []
