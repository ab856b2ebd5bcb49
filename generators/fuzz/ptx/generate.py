"""Random PTX programs in which every lane has one right result.

A statement is an instruction whose operands are literals, registers, or the results of further instructions. Whatever
nothing reads is stored, so that no instruction is dead. A lane touches only memory of its own, every loop has a small
bound, and warp instructions stand only where every lane arrives. Whether an operand is one for which the ISA names no
result shows only when the program is evaluated, so that is mended afterwards.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache

import numpy as np
from msgspec.structs import replace

from lanediff.generators.fuzz.choices import Choices
from lanediff.reference.ptx.isa.meanings import WARP, Computation, MemoryOperation
from lanediff.reference.ptx.isa.table import meaning_of
from lanediff.reference.ptx.syntax.nodes import width
from lanediff.reference.types import Array

from .evaluate import Evaluation
from .forms import VECTOR_MOVES, family_of, needs_whole_warps, shape_of, sort_of, subtracts, takes_literal
from .operands import FULL_MASK, Literals, column, count_limit, is_count
from .palette import FILLER, Palette, Vocabulary, draw_palette
from .program import (
    CELL_BYTES,
    IDS,
    LETTERS,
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
    input_of,
    instructions,
    move,
    rewrite,
    width_of,
)

LANES = 128
MAX_NESTING = 2
MOST_REGISTERS = 160  # past which operands are no longer computed
SHUFFLE_CONTROLS = (0x1F, 0, 0x181F, 0x1000, 0x1C03)
CARRY_STEMS = {False: ("add{}", "add{}", "mad{}.lo", "mad{}.hi"), True: ("sub{}",)}  # by whether they subtract


def generate(choices: Choices, vocabulary: Vocabulary, turn: int = 0) -> tuple[Program, Evaluation]:
    builder = _Builder(choices, draw_palette(choices, vocabulary, turn))
    with builder.scope() as body:
        for _ in range(1 + choices.below(2 * vocabulary.statements - 1)):
            builder.statement()
        builder.unread[builder.operand("b32", depth=0)] = None  # so that something is kept, even after only stores
    workgroup = choices.pick([WARP, 2 * WARP])
    return mended(Program((*builder.inputs, *body), workgroup, LANES // workgroup))


def mended(program: Program) -> tuple[Program, Evaluation]:
    """Lanes without one right result take the inputs of others. Where that does not help, the instruction goes."""
    evaluation = Evaluation(program)
    if not evaluation.is_specified and not evaluation.open_lanes.all():
        good = np.flatnonzero(~evaluation.open_lanes)
        lanes = np.where(evaluation.open_lanes, np.resize(good, program.lanes), np.arange(program.lanes))
        program = _with_inputs_of(program, lanes)
        if _has_independent_lanes(program):
            evaluation.copy_lanes(lanes)
        else:
            evaluation = Evaluation(program)
    while evaluation.culprits:
        program = without(program, evaluation.culprits)
        evaluation = Evaluation(program)
    return program, evaluation


def _has_independent_lanes(program: Program) -> bool:
    """Whether a lane's results depend on its inputs alone."""
    return not any(needs_whole_warps(x.form) or not set(IDS).isdisjoint(x.sources) for x in instructions(program.body))


def _with_inputs_of(program: Program, lanes: Array) -> Program:
    def moved(statement: Statement) -> Statement:
        if isinstance(statement, Input) and statement.origin is Origin.LANE:
            return input_of(statement.target, Origin.LANE, statement.bits[lanes])
        return statement

    return program.with_body(tuple(map(moved, program.body)))


def without(program: Program, culprits: Sequence[Instruction]) -> Program:
    """Each target gets one of the operands instead, or a literal."""
    ids = set(map(id, culprits))

    def moves(statement: Statement) -> Block | None:
        if id(statement) not in ids or not isinstance(statement, Instruction):
            return None
        found = []
        for target in statement.targets:
            alike = [x for x in statement.sources if isinstance(x, str) and width_of(x) == width_of(target)]
            found.append(move(target, alike[0] if alike else 1, statement.guard))
        return tuple(found)

    return program.with_body(rewrite(program.body, moves))


@cache
def _likeness(form: str) -> Hashable:
    """The same for forms that can take each other's operands."""
    return family_of(form), *map(width, shape_of(form).sources)


@cache
def _allowed_literals(form: str, place: int) -> Sequence[int]:
    """If the operand must be one of a few."""
    meaning = meaning_of(form)
    if isinstance(meaning, Computation):
        return meaning.immediates.get(place, ())
    if needs_whole_warps(form) and not meaning.takes_vectors:
        return {2: SHUFFLE_CONTROLS, len(meaning.sources) - 1: (FULL_MASK,)}.get(place, ())
    return ()


class _Builder:
    def __init__(self, choices: Choices, palette: Palette) -> None:
        self.choices = choices
        self.palette = palette
        self.literals = Literals(choices)
        self.inputs: list[Statement] = []  # which go before everything else
        self.block: list[Statement] = []
        self.visible: dict[str, list[str]] = {"b32": []}  # registers, by sort
        self.outer: dict[str, list[str]] = {}  # those from before the innermost block, which it may change
        self.unread: dict[str, None] = {}
        self.earlier_sources: dict[Hashable, tuple[Operand, ...]] = {}  # by likeness
        self.counters: set[str] = set()
        self.cells: set[str] = set()  # the spaces that have been filled
        self.registers = 0
        self.nesting = 0
        self.may_diverge = False
        self.is_in_function = False

    @contextmanager
    def scope(self) -> Iterator[list[Statement]]:
        """At its end, whatever it has made and nothing has read is kept."""
        before = self.block, self.outer, self.registers
        self.block = []
        self.outer = {sort: list(registers) for sort, registers in self.visible.items()}
        self.nesting += 1
        yield self.block
        inputs = {statement.target for statement in self.inputs if isinstance(statement, Input)}
        own = {x for registers in self.visible.values() for x in registers if int(x[1:]) >= before[2]}
        if self.nesting > 1:
            own -= inputs
        for register in [register for register in self.unread if register in own]:
            del self.unread[register]
            if not self.is_in_function:
                self.block.append(Keep(register))
        self.visible = {sort: [x for x in registers if x not in own] for sort, registers in self.visible.items()}
        self.nesting -= 1
        self.block, self.outer, _ = before

    def statement(self) -> None:
        constructs = self.palette.constructs
        may_nest = self.nesting <= MAX_NESTING
        if may_nest and "if" in constructs and self.choices.chance(22):
            self._branch()
        elif may_nest and "for" in constructs and self.choices.chance(18):
            self._loop()
        elif "helpers" in constructs and self.choices.chance(20):
            self._call()
        else:
            form = self.choices.pick(self.palette.featured)
            self._instruction(form if self._can_stand(form) else FILLER, self.palette.depth, is_statement=True)

    def _statements(self) -> None:
        for _ in range(1 + self.choices.below(3)):
            self.statement()

    def _can_stand(self, form: str) -> bool:
        if needs_whole_warps(form):
            return not self.may_diverge and not self.is_in_function
        return not (self.is_in_function and isinstance(meaning_of(form), MemoryOperation))

    def _fresh(self, sort: str, bits: int = 0) -> str:
        register = f"{LETTERS[bits or width(sort)]}{self.registers}"
        self.registers += 1
        self.visible.setdefault(sort, []).append(register)
        return register

    def _emit(self, form: str, *sources: Operand) -> str:
        """An instruction with one result, in a new register."""
        target = self._fresh(sort_of(shape_of(form).results[0]))
        self.block.append(Instruction(form, (target,), sources))
        return target

    def _input(self, sort: str) -> str:
        origin = self.choices.pick(self.palette.origins)
        target = self._fresh(sort)
        self.inputs.append(input_of(target, origin, column(self.choices, sort, LANES if origin is Origin.LANE else 1)))
        return target

    def operand(self, sort: str, depth: int) -> str:
        """A register of that sort."""
        choices = self.choices
        makers = self.palette.makers.get(sort)
        if (
            makers
            and depth >= 0
            and self.registers < MOST_REGISTERS
            and choices.chance(90 if sort == "pred" else 20 + 15 * depth)
        ):
            form = choices.pick(makers)
            if self._can_stand(form):
                return self._taken(self._instruction(form, depth - 1))
        if sort != "pred" and choices.chance(6):  # the same bits, read as something else
            sort = choices.pick([other for other in (sort, *self.visible) if width(other) == width(sort)])
        known = self.visible.get(sort)
        if self.is_in_function and width(sort) < 32:  # too narrow for a parameter
            word = self.operand("b32", -1)
            return self._emit("setp.lt.s32", word, 0) if sort == "pred" else self._emit("cvt.u16.u32", word)
        if known and choices.chance(min(45 + 8 * len(known), 88)):
            recent = known[-4:] if choices.chance(60) else known
            return self._taken(choices.pick(recent))
        if sort == "b32" and "ids" in self.palette.constructs and choices.chance(35):
            return self._emit("mov.u32", choices.pick(IDS))
        return self._input(sort)

    def _taken(self, register: str) -> str:
        self.unread.pop(register, None)
        return register

    def _sources(self, form: str, depth: int) -> tuple[Operand, ...]:
        key = _likeness(form)
        earlier = self.earlier_sources.get(key)
        if earlier and self.choices.chance(15) and self._can_take(form, earlier):
            return earlier
        sources = tuple([self._source(form, place, kind, depth) for place, kind in enumerate(shape_of(form).sources)])
        self.earlier_sources[key] = sources
        return sources

    def _can_take(self, form: str, sources: Sequence[Operand]) -> bool:
        """Two instructions that differ in a modifier alone may be taken for one, so operands come again."""
        if self.is_in_function or needs_whole_warps(form):
            return False
        visible = {register for registers in self.visible.values() for register in registers}
        return all(takes_literal(form, at) if isinstance(x, int) else x in visible for at, x in enumerate(sources))

    def _source(self, form: str, place: int, kind: str, depth: int) -> Operand:
        choices = self.choices
        if allowed := _allowed_literals(form, place):
            return choices.pick(allowed)
        if is_count(form, place):
            return self._count(form, depth)
        if kind == "pred" or not choices.chance(self.palette.literals):
            return self.operand(sort_of(kind), depth)
        bits = self.literals.draw(kind)
        if takes_literal(form, place) and choices.chance(85):
            return bits
        target = self._fresh(sort_of(kind))
        self.block.append(move(target, bits))
        return target

    def _count(self, form: str, depth: int) -> Operand:
        """Any bits would seldom be in range."""
        if self.choices.chance(70):
            return self.literals.count(form)
        count = self.operand("b32", depth)
        if self.choices.chance(35):
            return count
        return self._emit("and.b32", count, count_limit(form) - 1)

    def _instruction(self, form: str, depth: int, is_statement: bool = False) -> str:
        """Gives its first target, if it has one."""
        shape = shape_of(form)
        if shape.reads_carry or shape.writes_carry:
            return self._carry_chain(form, depth)
        choices = self.choices
        sources = self._sources(form, depth)
        is_guarded = is_statement and "guards" in self.palette.constructs and not needs_whole_warps(form)
        guard = choices.pick(["", "!"]) + self.operand("pred", 1) if is_guarded and choices.chance(40) else ""
        count = self.registers
        if is_statement and (guard or (self.nesting > 1 and choices.chance(70))):
            targets = self._old_targets(form)
        else:
            targets = self._new_targets(form, may_widen=is_statement)
        if self.registers > count:  # a new register must not depend on the guard
            guard = ""
        instruction = Instruction(form, targets, sources, guard)
        if form not in VECTOR_MOVES and isinstance(meaning := meaning_of(form), MemoryOperation):
            instruction = self._placed(instruction, meaning)
        self.block.append(instruction)
        self.unread.update(dict.fromkeys(targets))
        return targets[0] if targets else ""

    def _result_sorts(self, form: str) -> list[str]:
        sorts = list(map(sort_of, shape_of(form).results))
        if form.startswith(("setp", "shfl", "match")) and "x2" not in form and self.choices.chance(85):
            return sorts[:1]  # the second may be left out
        return sorts

    def _new_targets(self, form: str, may_widen: bool) -> tuple[str, ...]:
        """A load or a conversion of an integer can extend it into a wider register."""
        sorts = self._result_sorts(form)
        extends = form.startswith(("ld", "cvt")) and "f" not in form and "pack" not in form
        if may_widen and extends and sorts[0] in ("b16", "b32") and self.choices.chance(30):
            sorts = [self.choices.pick(["b32", "b64"])] * len(sorts)
        return tuple(map(self._fresh, sorts))

    def _old_targets(self, form: str) -> tuple[str, ...]:
        """Values meet at the end of a branch or a trip only if it changes registers from before it."""
        pool = self.outer if self.nesting > 1 else self.visible
        targets: list[str] = []
        for sort in self._result_sorts(form):
            old = [x for x in pool.get(sort, [])[-6:] if x not in self.counters and x not in targets]
            targets.append(self.choices.pick(old) if old else self._fresh(sort))
        return tuple(targets)

    def _placed(self, instruction: Instruction, meaning: MemoryOperation) -> Instruction:
        """In a cell that is filled at the start of the program. Orders and cache hints are not for every space."""
        spaces = [meaning.space or "global"]
        if not meaning.space and "::" not in instruction.form:
            spaces.append("shared")
            if not meaning.scope:
                spaces.append("local")
        cell = self.choices.pick(spaces)
        if cell not in self.cells:
            self.cells.add(cell)
            words = [self._input("b32") for _ in range(2)]
            self.inputs.append(Instruction(f"st.{cell}.v4.b32", (), (*words, *words), cell=cell))
        offset = self.choices.below(CELL_BYTES // meaning.size) * meaning.size
        if not meaning.results:
            self.block.append(replace(instruction, cell=cell, offset=offset))
            form = self.choices.pick([f"ld.{cell}.b32", f"ld.{cell}.s8", f"ld.{cell}.u8", "ld.b32"])
            target = self._fresh("b32")
            self.unread[target] = None
            return Instruction(form, (target,), (), cell=cell, offset=offset & -4)
        return replace(instruction, cell=cell, offset=offset)

    def _carry_chain(self, form: str, depth: int) -> str:
        """All the operands come first, so that nothing else touches the flag."""
        choices = self.choices
        shape = shape_of(form)

        def link(carries_in: bool, carries_out: bool) -> str:
            stem = choices.pick(CARRY_STEMS[subtracts(form)]).format("c" * carries_in)
            return f"{stem}{'.cc' * carries_out}.{shape.results[0]}"

        forms = [form]
        if shape.reads_carry:
            forms[:0] = [link(False, True), *(link(True, True) for _ in range(choices.chance(25)))]
        if shape.writes_carry:
            forms.append(link(True, False))
        operands = [self._sources(each, depth if each is form else min(depth - 1, 0)) for each in forms]
        targets = [self._fresh(sort_of(shape.results[0])) for _ in forms]
        self.block += [Instruction(each, (x,), given) for each, x, given in zip(forms, targets, operands, strict=True)]
        self.unread.update(dict.fromkeys(targets))
        return targets[-1]

    @contextmanager
    def _diverging(self, may_diverge: bool = True) -> Iterator[None]:
        before = self.may_diverge
        self.may_diverge |= may_diverge
        yield
        self.may_diverge = before

    def _branch(self) -> None:
        condition = self.operand("pred", 1)
        sides: list[Block] = []
        with self._diverging():
            for _ in range(1 + self.choices.chance(45)):
                with self.scope() as side:
                    self._statements()
                sides.append(tuple(side))
        self.block.append(Branch(condition, *sides))

    def _loop(self) -> None:
        """It counts up or down, to a literal or to a bound that lanes may differ on."""
        choices = self.choices
        trips = 1 + choices.below(5)
        start: Operand = 0
        stop: Operand = trips
        step = 1
        test = choices.pick(["lt.u32", "lt.s32", "ne.s32"])
        if choices.chance(35):
            stop = self._emit("and.b32", self.operand("b32", 0), 3)
            test = "le.u32"
            self.counters.add(stop)
        elif choices.chance(30):
            start = trips
            stop = 0
            step = FULL_MASK
            test = choices.pick(["gt.s32", "ne.s32"])
        counter = self._emit("mov.u32", start)
        self.counters.add(counter)
        with self._diverging(isinstance(stop, str)), self.scope() as body:
            self._statements()
            body.append(Instruction("add.s32", (counter,), (counter, step)))
            again = self._emit(f"setp.{test}", counter, stop)
        self.block.append(Loop(tuple(body), again))

    def _call(self) -> None:
        form = self.choices.pick(self.palette.featured)
        kinds = shape_of(form).results
        self.is_in_function = True
        if len(kinds) != 1 or width(sort_of(kinds[0])) < 32 or not self._can_stand(form):
            form = "xor.b32"
        with self.scope() as body:
            result = self._instruction(form, self.palette.depth)
        self.is_in_function = False
        self.block.append(Call(tuple(body)))
        self.visible.setdefault(sort_of(shape_of(form).results[0]), []).append(result)
        self.unread[result] = None
