"""Which instructions of a program feed which, and the edit that keeps an assembler from seeing that."""

from __future__ import annotations

from collections.abc import Collection, Iterator

import numpy as np
from msgspec.structs import replace

from lanediff.generators.fuzz.specimen import BRANCH, CALL, ID, LITERAL, LOAD, LOOP, PARAMETER, STORE, Link
from lanediff.reference.ptx.syntax.nodes import width

from .forms import family_of, must_be_literal, shape_of, sort_of
from .program import (
    IDS,
    Block,
    Branch,
    Call,
    Input,
    Instruction,
    Keep,
    Loop,
    Operand,
    Origin,
    Program,
    Statement,
    fresh_registers,
    input_of,
    instructions,
    rewrite,
    walk,
    width_of,
    writes_of,
)

GUARD = "a guard"
SOURCES = {Origin.LANE: LOAD, Origin.UNIFORM: "a uniform load", Origin.PARAMETER: PARAMETER}
CONSTRUCTS = {Branch: BRANCH, Loop: LOOP, Call: CALL}
CONDITION = -1  # in place of a source's position


def is_negation(instruction: Instruction) -> bool:
    return instruction.form in ("sub.s32", "sub.u32", "sub.s64", "sub.u64") and instruction.sources[0] == 0


def label_of(instruction: Instruction) -> str:
    """A move has none."""
    if is_negation(instruction):
        return family_of(instruction.form.replace("sub", "neg"))
    return "" if instruction.form.startswith("mov.") else family_of(instruction.form)


def operations_of(program: Program) -> frozenset[str]:
    return frozenset(filter(None, map(label_of, instructions(program.body))))


def constructs_of(program: Program) -> frozenset[str]:
    found = {CONSTRUCTS[type(statement)] for statement in walk(program.body) if type(statement) in CONSTRUCTS}
    if any(instruction.guard for instruction in instructions(program.body)):
        found.add(GUARD)
    return frozenset(found)


class Flow:
    def __init__(self, program: Program) -> None:
        self._writers: dict[str, list[Statement]] = {}
        self._narrow: set[int] = set()  # statements in functions, which take no parameter under 32 bits
        for statement in walk(program.body):
            for register in writes_of(statement):
                self._writers.setdefault(register, []).append(statement)
            if isinstance(statement, Call):
                self._narrow.update(map(id, statement.body))

    def uses(self, statement: Statement) -> Iterator[tuple[int, set[Link]]]:
        """The position of each operand that could be hidden, and the links through it."""
        for place, operand, user in _operands(statement):
            if id(statement) not in self._narrow or _bits(statement, place, operand) >= 32:
                yield place, {Link(source, user) for source in self._sources(operand, frozenset())}

    def _sources(self, operand: Operand, followed: frozenset[str]) -> set[str]:
        if isinstance(operand, int):
            return {LITERAL}
        if operand in IDS:
            return {ID}
        found = set()
        for writer in () if operand in followed else self._writers[operand]:
            if isinstance(writer, Input):
                found.add(SOURCES[writer.origin])
            elif isinstance(writer, Instruction) and label_of(writer):
                found.add(label_of(writer))
            elif isinstance(writer, Instruction):
                found |= self._sources(writer.sources[0], followed | {operand})
        return found


def _operands(statement: Statement) -> Iterator[tuple[int, Operand, str]]:
    if isinstance(statement, Keep):
        yield 0, statement.source, STORE
    elif isinstance(statement, Branch):
        yield CONDITION, statement.condition, BRANCH
    elif isinstance(statement, Instruction):
        if statement.guard:
            yield CONDITION, statement.guard.lstrip("!"), GUARD
        label = label_of(statement)
        for place, operand in enumerate(statement.sources if label else ()):
            if not must_be_literal(statement.form, place) and not (place == 0 and is_negation(statement)):
                yield place, operand, label


def _bits(statement: Statement, place: int, operand: Operand) -> int:
    if isinstance(operand, str):
        return width_of(operand)
    assert isinstance(statement, Instruction)
    return width(sort_of(shape_of(statement.form).sources[place]))


def links_of(program: Program) -> frozenset[Link]:
    flow = Flow(program)
    return frozenset(link for statement in walk(program.body) for _, links in flow.uses(statement) for link in links)


def hiding(program: Program, links: Collection[Link]) -> Program:
    """A literal becomes a parameter, and a register goes through an exclusive or with one."""
    flow = Flow(program)
    fresh = fresh_registers(program.body)
    parameters: dict[tuple[int, int], Input] = {}

    def parameter(bits: int, value: int) -> str:
        if (bits, value) not in parameters:
            parameters[bits, value] = input_of(fresh(bits), Origin.PARAMETER, np.array([value], np.uint64))
        return parameters[bits, value].target

    def hidden(statement: Statement) -> Block | None:
        places = [place for place, own in flow.uses(statement) if own and own.issubset(links)]
        if not places:
            return None
        before = []
        for place, operand, _ in list(_operands(statement)):
            if place not in places:
                continue
            bits = _bits(statement, place, operand)
            if isinstance(operand, int):
                register = parameter(bits, operand)
            else:
                register = fresh(bits)
                form = "xor.pred" if bits == 1 else f"xor.b{bits}"
                before.append(Instruction(form, (register,), (operand, parameter(bits, 0))))
            statement = _reading(statement, place, register)
        if isinstance(statement, Branch):
            statement = Branch(
                statement.condition, rewrite(statement.then, hidden), rewrite(statement.otherwise, hidden)
            )
        return (*before, statement)

    body = rewrite(program.body, hidden)
    return program.with_body((*parameters.values(), *body))


def _reading(statement: Statement, place: int, register: str) -> Statement:
    if isinstance(statement, Keep):
        return Keep(register)
    if isinstance(statement, Branch):
        return replace(statement, condition=register)
    assert isinstance(statement, Instruction)
    if place == CONDITION:
        return replace(statement, guard=statement.guard.replace(statement.guard.lstrip("!"), register))
    return statement.with_source(place, register)
