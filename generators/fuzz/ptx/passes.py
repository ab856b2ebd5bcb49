"""The edits with which a PTX program is shrunk. An edit need not keep a program valid, nor keep its meaning."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias

import numpy as np
from msgspec.structs import replace

from lanediff.generators.fuzz.plainness import simpler_bits
from lanediff.reference.ptx.isa.forms import is_float
from lanediff.reference.ptx.isa.meanings import WARP
from lanediff.reference.ptx.syntax.nodes import width
from lanediff.reference.types import TYPES, Type

from .evaluate import Evaluation
from .forms import families, family_of, is_usable, must_be_literal, shape_of, sort_of, takes_literal
from .links import is_negation
from .operands import count_limit, is_count
from .program import (
    Block,
    Branch,
    Input,
    Instruction,
    Keep,
    Operand,
    Origin,
    Program,
    Statement,
    blocks_of,
    fresh_registers,
    input_of,
    instructions,
    is_register,
    move,
    renamed,
    rewrite,
    substituted,
    walk,
    width_of,
    writes_of,
)

Edits: TypeAlias = Iterator[Callable[[], Program]]

NUMBERS_TRIED = 5  # in place of each one


def _replacing(program: Program, old: Statement, *new: Statement) -> Callable[[], Program]:
    return lambda: program.with_body(substituted(program.body, old, *new))


def _keeping(program: Program, keeps: list[Keep]) -> Program:
    ids = set(map(id, keeps))
    return program.with_body(rewrite(program.body, lambda x: () if isinstance(x, Keep) and id(x) not in ids else None))


def keep_less(program: Program) -> Edits:
    keeps = [statement for statement in walk(program.body) if isinstance(statement, Keep)]
    middle = len(keeps) // 2
    for some in (keeps[:middle], keeps[middle:]):
        yield partial(_keeping, program, some)
    for keep in keeps:
        yield partial(_keeping, program, [keep])


def keep_sooner(program: Program) -> Edits:
    def keeping(instruction: Instruction, target: str) -> Program:
        bare = _keeping(program, [])
        return bare.with_body(substituted(bare.body, instruction, instruction, Keep(target)))

    for instruction in instructions(program.body):
        if not instruction.form.startswith("mov."):
            yield from (partial(keeping, instruction, target) for target in instruction.targets)


def unwrap(program: Program) -> Edits:
    for statement in walk(program.body):
        for block in blocks_of(statement):
            yield _replacing(program, statement, *block)
        if isinstance(statement, Branch) and statement.otherwise:
            yield _replacing(program, statement, replace(statement, otherwise=()))
        if isinstance(statement, Instruction) and statement.guard:
            yield _replacing(program, statement, replace(statement, guard=""))


def drop_statements(program: Program) -> Edits:
    for statement in walk(program.body):
        yield _replacing(program, statement)


def _with_moves(program: Program, old: Instruction, sources: list[Operand], inputs: Block = ()) -> Program:
    """The old instruction's targets get these instead. A target that nothing else writes is renamed."""
    written = [register for statement in walk(program.body) for register in writes_of(statement)]
    names = {}
    moves = []
    for target, source in zip(old.targets, sources, strict=True):
        if is_register(source) and written.count(target) == 1 and written.count(str(source)) <= 1:
            names[target] = str(source)
        else:
            moves.append(move(target, source, old.guard))
    return program.with_body(renamed((*inputs, *substituted(program.body, old, *moves)), names))


def use_inputs(program: Program) -> Edits:
    """An instruction gives way to the values that it computed. The last come first, since they cut most."""
    seen = Evaluation(program, remembers=True).seen

    def loading(instruction: Instruction, origin: Origin) -> Program:
        fresh = fresh_registers(program.body)
        inputs = []
        for target, values in zip(instruction.targets, seen[id(instruction)], strict=True):
            inputs.append(input_of(fresh(width_of(target)), origin, values if origin is Origin.LANE else values[:1]))
        return _with_moves(program, instruction, [given.target for given in inputs], tuple(inputs))

    for instruction in reversed(instructions(program.body)):
        if not instruction.targets or id(instruction) not in seen:
            continue
        yield partial(loading, instruction, Origin.LANE)
        results = seen[id(instruction)]
        if all((values == values[0]).all() for values in results):
            yield partial(loading, instruction, Origin.PARAMETER)
            yield partial(_with_moves, program, instruction, [int(values[0]) for values in results])


def bypass(program: Program) -> Edits:
    for instruction in instructions(program.body):
        if len(instruction.targets) != 1:
            continue
        for source in dict.fromkeys(filter(is_register, instruction.sources)):
            if width_of(str(source)) == width_of(instruction.targets[0]):
                yield partial(_with_moves, program, instruction, [source])


def part_operands(program: Program) -> Edits:
    """One use of a result gets an input instead, so that a chain can lose its middle."""
    inputs = [statement.target for statement in program.body if isinstance(statement, Input)]
    literals = {x.targets[0]: x.sources[0] for x in instructions(program.body) if x.form.startswith("mov.b")}
    for instruction in instructions(program.body):
        for place, source in enumerate(instruction.sources):
            if not is_register(source) or source in inputs:
                continue
            alike = [other for other in inputs if width_of(other) == width_of(str(source))]
            options: list[Operand] = [*alike[:2]]
            literal = literals.get(str(source))
            if (
                isinstance(literal, int)
                and takes_literal(instruction.form, place)
                and _fits(instruction, place, literal)
            ):
                options.insert(0, literal)
            yield from (_replacing(program, instruction, instruction.with_source(place, x)) for x in options)


def _fits(instruction: Instruction, place: int, literal: int) -> bool:
    """ptxas refuses some counts over 255, even in code that never runs."""
    return not is_count(instruction.form, place) or literal <= max(255, count_limit(instruction.form))


def plainer_forms(program: Program) -> Edits:
    """Where any instruction would do, a sum stands, so that programs with one cause come out alike."""
    for instruction in instructions(program.body):
        yield from (_replacing(program, instruction, plainer) for plainer in _plainer(instruction))


def _plainer(instruction: Instruction) -> Iterator[Instruction]:
    form = instruction.form
    targets = instruction.targets
    if len(targets) == 2 and form.startswith(("setp", "shfl", "match")) and "x2" not in form:
        yield replace(instruction, targets=targets[:1])
    if is_negation(instruction):
        yield Instruction(f"neg.s{width_of(targets[0])}", targets, instruction.sources[1:], instruction.guard)
    elif len(targets) == 1 and (bits := width_of(targets[0])) >= 32:
        alike = [x for x in instruction.sources if is_register(x) and width_of(str(x)) == bits]
        if alike:
            yield Instruction(f"add.s{bits}", targets, (*alike, 1)[:2], instruction.guard)
    words = form.split(".")
    for place in range(1, len(words) - 1):
        shorter = ".".join(words[:place] + words[place + 1 :])
        is_listed = shorter in families().get(family_of(shorter), ())
        if is_listed and not instruction.cell and is_usable(shorter) and shape_of(shorter)[:3] == shape_of(form)[:3]:
            yield replace(instruction, form=shorter)


def plainer_inputs(program: Program) -> Edits:
    """An input stays uniform only if the failure needs that."""
    for given in program.body:
        if isinstance(given, Input) and given.origin is not Origin.LANE:
            yield _replacing(program, given, input_of(given.target, Origin.LANE, np.resize(given.bits, program.lanes)))
            yield _replacing(program, given, replace(given, origin=Origin.PARAMETER))


def drop_lanes(program: Program) -> Edits:
    def only(lanes: slice) -> Program:
        body = [
            input_of(x.target, x.origin, x.bits[lanes]) if isinstance(x, Input) and x.origin is Origin.LANE else x
            for x in program.body
        ]
        count = lanes.stop - lanes.start
        workgroup = min(program.workgroup, count)
        return Program(tuple(body), workgroup, count // workgroup)

    for parts in (WARP // 8, 2):
        size = program.lanes // parts
        if size:
            yield from (partial(only, slice(start, start + size)) for start in range(0, program.lanes, size))


def number_type(bits: int) -> Type:
    return TYPES[f"u{max(bits, 8)}"]


def simpler_numbers(program: Program) -> Edits:
    for statement in walk(program.body):
        if isinstance(statement, Input) and len(statement.bits) == 1 and width_of(statement.target) > 1:
            for bits in simpler_bits(number_type(width_of(statement.target)), int(statement.bits[0]))[:NUMBERS_TRIED]:
                simpler = input_of(statement.target, statement.origin, np.array([bits], np.uint64))
                yield _replacing(program, statement, simpler)
        elif isinstance(statement, Instruction):
            yield from (_replacing(program, statement, simpler) for simpler in _with_simpler_literals(statement))


def _with_simpler_literals(instruction: Instruction) -> Iterator[Instruction]:
    for place, kind in enumerate(shape_of(instruction.form).sources):
        source = instruction.sources[place]
        if isinstance(source, str) or must_be_literal(instruction.form, place) or kind == "pred" or is_float(kind):
            continue
        for bits in simpler_bits(number_type(width(sort_of(kind))), source)[:NUMBERS_TRIED]:
            if not bits >> width(kind) and _fits(instruction, place, bits):
                yield instruction.with_source(place, bits)
