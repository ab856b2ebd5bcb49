"""Shrinks a PTX program while it has one right result and keeps failing."""

from __future__ import annotations

from typing import NamedTuple

from lanediff.generators.fuzz.plainness import plainness
from lanediff.generators.fuzz.search import FirstFailing, Search

from . import passes
from .evaluate import Evaluation
from .program import (
    Input,
    Instruction,
    Origin,
    Program,
    Statement,
    blocks_of,
    instructions,
    is_register,
    registers_of,
    renamed,
    walk,
)
from .validity import is_well_formed, without_dead_code

CODE_PASSES = [
    passes.keep_less,
    passes.unwrap,
    passes.use_inputs,
    passes.keep_sooner,
    passes.bypass,
    passes.drop_statements,
    passes.part_operands,
    passes.plainer_forms,
    passes.plainer_inputs,
]
# These come last. While there are many lanes, some lane will show the bug whatever an edit does to the values.
DATA_PASSES = [passes.drop_lanes, passes.simpler_numbers, passes.bypass]
CODE_SHARE = 0.8  # of the time


class Size(NamedTuple):
    """Sizes compare field by field."""

    code: int
    computed_operands: int
    spelling: int
    uniformity: int
    lanes: int
    numbers: int


def size_of(program: Program) -> Size:
    every = instructions(program.body)
    inputs = [statement for statement in program.body if isinstance(statement, Input)]
    given = {each.target for each in inputs}
    sources = [source for instruction in every for source in instruction.sources]
    numbers = [_plainness(source) for source in sources if isinstance(source, int)]
    numbers += [_plainness(int(each.bits[0])) for each in inputs if len(each.bits) == 1]
    return Size(
        code=sum(map(_weight, walk(program.body))),
        computed_operands=sum(is_register(source) and source not in given for source in sources),
        spelling=sum(len(x.form) + len(x.targets) for x in every if not x.form.startswith("add.s")),
        uniformity=sum([Origin.LANE, Origin.PARAMETER, Origin.UNIFORM].index(each.origin) for each in inputs),
        lanes=program.lanes,
        numbers=sum(numbers),
    )


def _plainness(bits: int) -> int:
    return min(plainness(passes.number_type(width), bits) for width in (16, 32, 64) if not bits >> width)


def _weight(statement: Statement) -> int:
    if isinstance(statement, Instruction):
        return (2 if statement.form.startswith("mov.") else 4) + 2 * bool(statement.guard)
    if isinstance(statement, Input):
        return 1
    return 4 + sum(map(bool, blocks_of(statement)))


def candidate(edited: Program, best: Program) -> Program | None:
    program = without_dead_code(edited)
    if size_of(program) < size_of(best) and is_well_formed(program) and Evaluation(program).is_specified:
        return program
    return None


def reduce(program: Program, first_failing: FirstFailing[Program], seconds: float) -> Program:
    search = Search(program, candidate, hash, first_failing)
    search.run(CODE_PASSES, CODE_SHARE * seconds)
    best = search.run(DATA_PASSES, (1 - CODE_SHARE) * seconds)
    names = {register: f"{register[0]}{number}" for number, register in enumerate(registers_of(best.body))}
    plain = best.with_body(renamed(best.body, names))
    return best if first_failing([plain]) is None else plain
