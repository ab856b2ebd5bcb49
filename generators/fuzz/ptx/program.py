"""A random PTX program, as a tree of statements over registers.

A register's name starts with a letter for its width. It may be written many times, as PTX allows.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping
from enum import StrEnum
from typing import TypeAlias

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from lanediff.reference.types import Array

LETTERS = {1: "p", 16: "h", 32: "r", 64: "l"}
WIDTHS = {letter: bits for bits, letter in LETTERS.items()}
IDS = ("%tid.x", "%ctaid.x", "%laneid")
CELL_BYTES = 16  # that each lane has to itself, in each space

Operand: TypeAlias = str | int  # a register, one of IDS, or a literal's bits


class Origin(StrEnum):
    """An optimiser treats a value differently once it knows that all the lanes share it."""

    LANE = "lane"  # loaded from the lane's own place
    UNIFORM = "uniform"  # loaded by all the lanes from one place
    PARAMETER = "parameter"


class Node(Struct, frozen=True, tag=True, omit_defaults=True):
    pass


class Input(Node, frozen=True):
    target: str
    origin: Origin
    words: bytes  # a u64 for each lane, or one for them all

    @property
    def bits(self) -> Array:
        return np.frombuffer(self.words, np.uint64)


class Instruction(Node, frozen=True):
    form: str
    targets: tuple[str, ...]
    sources: tuple[Operand, ...]
    guard: str = ""  # a predicate, perhaps after a `!`
    cell: str = ""  # for an access to memory, the space of the lane's cell
    offset: int = 0

    def with_source(self, place: int, source: Operand) -> Instruction:
        return replace(self, sources=(*self.sources[:place], source, *self.sources[place + 1 :]))


class Keep(Node, frozen=True):
    """Stores a register in a word of its own among the results."""

    source: str


class Branch(Node, frozen=True):
    condition: str
    then: Block
    otherwise: Block = ()


class Loop(Node, frozen=True):
    body: Block
    again: str  # a predicate that the body sets


class Call(Node, frozen=True):
    """A function, whose parameters are the registers that it reads. It returns what its last instruction gives."""

    body: Block


Statement: TypeAlias = Input | Instruction | Keep | Branch | Loop | Call
Block: TypeAlias = tuple[Statement, ...]
COMPOUND = frozenset({Branch, Loop, Call})  # the statements that hold blocks


class Program(Struct, frozen=True):
    body: Block
    workgroup: int
    groups: int

    @property
    def lanes(self) -> int:
        return self.workgroup * self.groups

    @property
    def statements(self) -> int:
        """Without the loads and stores around them."""
        return sum(not isinstance(statement, Input | Keep) for statement in walk(self.body))

    def with_body(self, body: Block) -> Program:
        return replace(self, body=body)


def width_of(register: str) -> int:
    return WIDTHS.get(register[0], 32)


def is_register(operand: Operand) -> bool:
    return isinstance(operand, str) and operand not in IDS


def input_of(target: str, origin: Origin, bits: Array) -> Input:
    return Input(target, origin, bits.astype(np.uint64).tobytes())


def move(target: str, source: Operand, guard: str = "") -> Instruction:
    bits = width_of(target)
    return Instruction("mov.pred" if bits == 1 else f"mov.b{bits}", (target,), (source,), guard)


def blocks_of(statement: Statement) -> tuple[Block, ...]:
    if isinstance(statement, Branch):
        return statement.then, statement.otherwise
    if isinstance(statement, Loop | Call):
        return (statement.body,)
    return ()


def walk(block: Block) -> Iterator[Statement]:
    """In the order of the text."""
    for statement in block:
        yield statement
        if type(statement) in COMPOUND:
            for inner in blocks_of(statement):
                yield from walk(inner)


def instructions(block: Block) -> list[Instruction]:
    return [statement for statement in walk(block) if isinstance(statement, Instruction)]


def reads_of(statement: Statement) -> list[str]:
    """Its own registers and ids, without those of the blocks inside it."""
    match statement:
        case Instruction():
            operands = (*statement.sources, statement.guard.lstrip("!"))
            return [operand for operand in operands if operand and isinstance(operand, str)]
        case Keep(register) | Branch(register) | Loop(_, register):
            return [register]
    return []


def writes_of(statement: Statement) -> tuple[str, ...]:
    if isinstance(statement, Instruction):
        return statement.targets
    if isinstance(statement, Input):
        return (statement.target,)
    return ()


def registers_of(block: Block) -> list[str]:
    """In the order in which they are first written."""
    return list(dict.fromkeys(register for statement in walk(block) for register in writes_of(statement)))


def parameters_of(call: Call) -> list[str]:
    own = registers_of(call.body)
    read = [register for statement in call.body for register in reads_of(statement)]
    return [register for register in dict.fromkeys(read) if is_register(register) and register not in own]


def result_of(call: Call) -> str:
    return writes_of(call.body[-1])[0]


def rewrite(block: Block, rule: Callable[[Statement], Block | None]) -> Block:
    """The rule gives what takes a statement's place, or None to keep it and look inside."""
    result: list[Statement] = []
    for statement in block:
        replacement = rule(statement)
        if replacement is not None:
            result += replacement
        elif isinstance(statement, Branch):
            result.append(
                Branch(statement.condition, rewrite(statement.then, rule), rewrite(statement.otherwise, rule))
            )
        elif isinstance(statement, Loop | Call):
            result.append(replace(statement, body=rewrite(statement.body, rule)))
        else:
            result.append(statement)
    return tuple(result)


def substituted(block: Block, old: Statement, *new: Statement) -> Block:
    return rewrite(block, lambda statement: new if statement is old else None)


def renamed(block: Block, names: Mapping[str, str]) -> Block:
    def name(old: str) -> str:
        if old.startswith("!"):
            return "!" + name(old[1:])
        return names.get(old, old)

    def rule(statement: Statement) -> Block | None:
        match statement:
            case Instruction():
                sources = tuple(name(x) if isinstance(x, str) else x for x in statement.sources)
                targets = tuple(map(name, statement.targets))
                return (replace(statement, targets=targets, sources=sources, guard=name(statement.guard)),)
            case Input():
                return (replace(statement, target=name(statement.target)),)
            case Keep():
                return (Keep(name(statement.source)),)
            case Branch(condition, then, otherwise):
                return (Branch(name(condition), renamed(then, names), renamed(otherwise, names)),)
            case Loop(body, again):
                return (Loop(renamed(body, names), name(again)),)
        return None

    return rewrite(block, rule)


def fresh_registers(block: Block) -> Callable[[int], str]:
    """Gives a function that names another unused register of a width each time."""
    numbers = itertools.count(1 + max((int(register[1:]) for register in registers_of(block)), default=0))
    return lambda bits: f"{LETTERS[bits]}{next(numbers)}"
