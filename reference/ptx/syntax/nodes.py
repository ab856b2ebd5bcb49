"""PTX as the parser reads it."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cache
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
    """A vector `{a, b}`, an argument list `(a, b)`, two results `a|b`, or a place in a tensor `[map, {x, y}]`."""

    bracket: str
    items: tuple[Operand, ...]


Operand = Name | Immediate | Address | Group


class Location(NamedTuple):
    file: int  # the number of a `.file`
    line: int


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
    initial: list[Operand] | None = None  # a generic address is a name in a `(` group
    alignment: int = 1
    elements: int = 1  # of a vector register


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
    directives: dict[str, tuple[int, ...]] = field(default_factory=dict)  # such as `reqntid`, with their numbers

    def extents(self, directive: str) -> tuple[int, int, int] | None:
        """Its numbers, padded with 1, if the function has that directive."""
        if directive not in self.directives:
            return None
        x, y, z, *_ = (*self.directives[directive], 1, 1, 1)
        return x, y, z


@dataclass(eq=False)
class Module:
    version: str = ""
    target: str = ""
    functions: dict[str, Function] = field(default_factory=dict)  # those with a body
    variables: dict[str, Variable] = field(default_factory=dict)
    files: dict[int, str] = field(default_factory=dict)
    constant_writes: list[Location] = field(default_factory=list)  # that its compiler has made into traps

    @property
    def entries(self) -> list[str]:
        return [name for name, function in self.functions.items() if function.is_entry]

    @property
    def uses_global_variables(self) -> bool:
        """Whether one launch could leave something in the module for the next."""
        names = {name for name, variable in self.variables.items() if variable.space == "global"}
        for function in self.functions.values():
            if any(variable.space == "global" for variable in function.variables.values()):
                return True
            if names and any(not names.isdisjoint(names_in(*code.operands)) for code in function.body):
                return True
        return False


_NAMED_WIDTHS = {"pred": 1, "tf32": 32, "e4m3": 8, "e5m2": 8}


@cache
def width(kind: str) -> int:
    """The bits of a PTX type such as `s32` or `f16x2`."""
    element, _, copies = kind.partition("x")
    bits = _NAMED_WIDTHS.get(element) or int(element.lstrip("bfsu"))
    return bits * int(copies or 1)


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
    if guard and guard.name in names:
        guard = guard._replace(name=names[guard.name])
    operands = tuple(_renamed(operand, names) for operand in instruction.operands)
    return instruction._replace(operands=operands, guard=guard)


def names_in(*operands: Operand | None) -> list[str]:
    names = []
    for operand in operands:
        if type(operand) is Name:
            names.append(operand.name)
        elif type(operand) is Address and operand.base:
            names.append(operand.base)
        elif type(operand) is Group:
            names += names_in(*operand.items)
    return names


def declared_name(name: str) -> str:
    """Without the suffixes that keep apart the names of inner blocks and of inlined calls."""
    return name.partition("@")[0].partition("#")[0]


def source_name(symbol: str) -> str:
    """The last name in a mangled C++ symbol, such as `partial` in `_ZZ9block_sumE7partial`."""
    symbol = declared_name(symbol)
    if not symbol.startswith("_Z"):
        return symbol
    for start in range(len(symbol) - 1, 0, -1):
        for digits in (2, 1):
            length = symbol[start - digits : start]
            if length.isdecimal() and len(symbol.removesuffix("E")) <= start + int(length) <= len(symbol):
                return symbol[start : start + int(length)]
    return symbol
