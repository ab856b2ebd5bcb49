"""Works out a program's results from the instruction table, as the PTX interpreter would from its text.

It shares the interpreter's meanings but not its machine, so it has nothing to parse, link or check for races, and takes
a fraction of the time. It also finds the lanes that meet something for which the ISA names no one result.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, reduce
from typing import Any, NamedTuple

import numpy as np

from lanediff.reference.ptx.isa.forms import Value, dtype, is_float
from lanediff.reference.ptx.isa.fragments import Fragment
from lanediff.reference.ptx.isa.halves import elements
from lanediff.reference.ptx.isa.matrices import TILE, MatrixProduct
from lanediff.reference.ptx.isa.meanings import WARP, Collective, Computation, MemoryOperation
from lanediff.reference.ptx.isa.table import meaning_of
from lanediff.reference.ptx.syntax.nodes import width
from lanediff.reference.races import Kind
from lanediff.reference.types import Array

from .forms import VECTOR_MOVES, needs_whole_warps, shape_of
from .program import (
    CELL_BYTES,
    LETTERS,
    Block,
    Branch,
    Input,
    Instruction,
    Keep,
    Loop,
    Operand,
    Origin,
    Program,
    width_of,
)

MAX_TRIPS = 12
UNWRITTEN = np.uint64(0xA5A5A5A5_A5A5A5A5)
RAW = {1: np.dtype(bool), **{bits: np.dtype(f"u{bits // 8}") for bits in (8, 16, 32, 64)}}

STORAGE = {letter: RAW[bits] for bits, letter in LETTERS.items()}

DType = np.dtype[Any]
Mask = Array | None  # the lanes that run; None for all


class Evaluation:
    """Statements are told apart by their ids, since two may be equal. A value that all lanes share is a scalar."""

    def __init__(self, program: Program, remembers: bool = False) -> None:
        self.lanes = program.lanes
        self.kept: dict[int, Array] = {}  # a u64 for each lane, by Keep
        self.seen: dict[int, list[Value]] = {}  # by instruction, the results of its first run, if it remembers
        self._remembers = remembers
        self.open_lanes = np.zeros(self.lanes, bool)
        self.culprits: list[Instruction] = []  # those that had no one result in some lane
        self._has_whole_warps = program.workgroup % WARP == 0
        self._registers: dict[str, Array] = dict(_ids(program.workgroup, program.groups))
        self._carry: Value = None
        self._cells: dict[str, Array] = {}
        self._filled: dict[str, Array] = {}  # which bytes of each cell have been written
        with np.errstate(all="ignore"):
            self._run(program.body, None)

    @property
    def is_specified(self) -> bool:
        return not self.open_lanes.any()

    def copy_lanes(self, lanes: Array) -> None:
        """For a program whose lanes are independent, once each has got the inputs of one that is not open."""
        self.kept = {keep: words[lanes] for keep, words in self.kept.items()}
        self.open_lanes = self.open_lanes[lanes]
        self.culprits = []

    def _run(self, block: Block, active: Mask) -> None:
        for statement in block:
            if isinstance(statement, Instruction):
                self._instruction(statement, active)
            elif isinstance(statement, Input):
                bits = statement.bits
                self._write(statement.target, bits if statement.origin is Origin.LANE else bits[0], active)
            elif isinstance(statement, Keep):
                self._keep(statement, active)
            elif isinstance(statement, Branch):
                condition = self._registers[statement.condition]
                self._run(statement.then, _both(active, condition))
                self._run(statement.otherwise, _both(active, ~condition))
            elif isinstance(statement, Loop):
                self._loop(statement, active)
            else:
                self._run(statement.body, active)

    def _loop(self, loop: Loop, active: Mask) -> None:
        for _ in range(MAX_TRIPS):
            self._run(loop.body, active)
            active = _both(active, self._registers[loop.again])
            if not active.any():
                return
        self.open_lanes |= np.asarray(active)

    def _keep(self, keep: Keep, active: Mask) -> None:
        word = _above(width_of(keep.source), self.lanes) | self._registers[keep.source]
        if active is not None:
            word = np.where(active, word, self.kept.get(id(keep), UNWRITTEN))
        self.kept[id(keep)] = word

    def _read(self, operand: Operand, wanted: DType) -> Value:
        if isinstance(operand, int):
            return _literal(operand, wanted)
        value = self._registers[operand]
        if value.dtype is wanted:
            return value
        if value.itemsize != wanted.itemsize:
            value = value.astype(RAW[8 * wanted.itemsize])
        return value.view(wanted)

    def _write(self, register: str, value: Value, active: Mask) -> None:
        """A value of a narrower type is extended by its own sign."""
        raw = STORAGE[register[0]]
        if value.dtype is not raw:
            value = value.view(raw) if value.itemsize == raw.itemsize else value.astype(raw)
        if active is not None and register in self._registers:
            value = np.where(active, value, self._registers[register])
        self._registers[register] = value

    def _instruction(self, instruction: Instruction, active: Mask) -> None:
        if instruction.guard:
            guard = self._registers[instruction.guard.lstrip("!")]
            active = _both(active, ~guard if instruction.guard[0] == "!" else guard)
        run, sources = _step_of(instruction.form)
        results = run(self, instruction, list(map(self._read, instruction.sources, sources)), active)
        for target, result in zip(instruction.targets, results, strict=False):
            self._write(target, result, active)
        if self._remembers and id(instruction) not in self.seen:
            self.seen[id(instruction)] = [np.full(self.lanes, self._registers[x]) for x in instruction.targets]

    def _leave_open(self, instruction: Instruction, lanes: Value, active: Mask) -> None:
        lanes = _both(active, lanes)
        if np.count_nonzero(lanes):
            self.open_lanes |= lanes
            self.culprits.append(instruction)

    def _compute(self, instruction: Instruction, operands: list[Value], active: Mask) -> Sequence[Value]:
        meaning, open_tests, nans_of = _computation(instruction.form)
        if meaning.reads_carry:
            operands.append(self._carry)
        for test in open_tests:
            self._leave_open(instruction, test(*operands), active)
        computed = meaning.compute(*operands)
        results: Sequence[Value] = [computed] if len(meaning.results) == 1 else computed
        if meaning.writes_carry:
            self._carry = results[-1]
        if nans_of:  # the bits of a NaN would show in what follows
            self._leave_open(instruction, nans_of(results[0]), active)
        return results

    def _move_vector(self, instruction: Instruction, operands: list[Value], active: Mask) -> Sequence[Value]:
        bits = width(instruction.form.partition(".")[2])
        if len(operands) == 1:
            return [operands[0].astype(RAW[bits // 2]), (operands[0] >> bits // 2).astype(RAW[bits // 2])]
        low, high = (operand.astype(RAW[bits]) for operand in operands)
        return [high << bits // 2 | low]

    def _access(self, instruction: Instruction, operands: list[Value], active: Mask) -> Sequence[Value]:
        meaning = meaning_of(instruction.form)
        assert isinstance(meaning, MemoryOperation)
        if instruction.cell not in self._cells:
            self._cells[instruction.cell] = np.zeros((self.lanes, CELL_BYTES), np.uint8)
            self._filled[instruction.cell] = np.zeros((self.lanes, CELL_BYTES), bool)
        span = slice(instruction.offset, instruction.offset + meaning.size)
        words = self._cells[instruction.cell][:, span].view(dtype(meaning.type))
        filled = self._filled[instruction.cell][:, span]
        old = list(words.T.copy())
        if meaning.kind is not Kind.WRITE:
            self._leave_open(instruction, ~filled.all(axis=1), active)
        if meaning.update:
            operands = [meaning.update.change(old[0], *operands)]
        lanes = slice(None) if active is None else np.broadcast_to(active, self.lanes)
        for place, value in enumerate(operands):
            words[lanes, place] = np.broadcast_to(value, self.lanes)[lanes]
            filled[lanes] = True
        return old

    def _across_warps(self, instruction: Instruction, operands: list[Value], active: Mask) -> Sequence[Value]:
        """Every lane of a warp must come, if any does."""
        if not self._has_whole_warps:
            self._leave_open(instruction, True, None)
            return [_literal(0, dtype(kind)) for kind in shape_of(instruction.form).results]
        if active is not None:
            is_whole = np.broadcast_to(active, self.lanes).reshape(-1, WARP).all(axis=1)
            self._leave_open(instruction, np.repeat(~is_whole, WARP), active)
        rows = [np.full(self.lanes, operand).reshape(-1, WARP) for operand in operands]
        return [np.broadcast_to(result, rows[0].shape).ravel() for result in _collective(instruction.form, rows)]


class _Step(NamedTuple):
    run: Callable[[Evaluation, Instruction, list[Value], Mask], Sequence[Value]]
    sources: list[DType]


@cache
def _step_of(form: str) -> _Step:
    sources = list(map(dtype, shape_of(form).sources))
    if form in VECTOR_MOVES:
        return _Step(Evaluation._move_vector, sources)
    if needs_whole_warps(form):
        return _Step(Evaluation._across_warps, sources)
    if isinstance(meaning_of(form), MemoryOperation):
        return _Step(Evaluation._access, sources)
    return _Step(Evaluation._compute, sources)


def _both(active: Mask, lanes: Value) -> Value:
    return lanes if active is None else active & lanes


@cache
def _above(bits: int, lanes: int) -> Array:
    """What a narrow store leaves of each lane's word. A predicate is stored as 32 bits."""
    stored = 32 if bits == 1 else bits
    return np.full(lanes, int(UNWRITTEN) >> stored << stored, np.uint64)


@cache
def _ids(workgroup: int, groups: int) -> dict[str, Array]:
    group, thread = np.divmod(np.arange(workgroup * groups, dtype=np.uint32), np.uint32(workgroup))
    return {"%tid.x": thread, "%ctaid.x": group, "%laneid": thread % np.uint32(WARP)}


@lru_cache(maxsize=4096)
def _literal(bits: int, wanted: DType) -> Value:
    if wanted == RAW[1]:
        return np.bool_(bits)
    return np.uint64(bits).astype(RAW[8 * wanted.itemsize]).view(wanted)


class _Computation(NamedTuple):
    meaning: Computation
    open_tests: list[Callable[..., Value]]  # of its operands
    nans_of: Callable[[Value], Value] | None  # its result, if that may be any NaN


@cache
def _computation(form: str) -> _Computation:
    meaning = meaning_of(form)
    assert isinstance(meaning, Computation)
    tests = [test for test in (meaning.unspecified, meaning.machine_specific, meaning.disputed) if test]
    kind = meaning.results[0]
    return _Computation(meaning, tests, _nan_test(kind) if meaning.any_nan and is_float(kind) else None)


def _nan_test(kind: str) -> Callable[[Value], Value]:
    def has_nan(value: Value) -> Value:
        return reduce(operator.or_, map(np.isnan, elements(kind, value)))

    return np.isnan if dtype(kind).kind == "f" else has_nan


def _collective(form: str, rows: list[Array]) -> Sequence[Value]:
    """The operands and the results have a row for each warp."""
    meaning = meaning_of(form)
    if isinstance(meaning, Collective):
        results = meaning.compute(rows[-1], *rows[:-1])
        if meaning.shuffles:
            return [np.take_along_axis(rows[0], results[0], axis=1), results[1]]
        return results
    if not isinstance(meaning, MatrixProduct):
        return _registers(TILE, _matrix(TILE.transposed(), rows))
    factors = []
    for fragment in (meaning.a, meaning.b, meaning.c):
        factors.append(_matrix(fragment, rows[: len(fragment.registers)]))
        rows = rows[len(fragment.registers) :]
    return _registers(meaning.d, meaning.product(*factors))


def _matrix(fragment: Fragment, rows: list[Array]) -> Array:
    return fragment.matrix(np.stack(rows).view(RAW[width(fragment.kind)]).reshape(len(rows), -1, fragment.packing))


def _registers(fragment: Fragment, matrix: Array) -> list[Array]:
    words = np.ascontiguousarray(fragment.elements(matrix)).view(np.uint32)
    return list(words.reshape(len(words), -1, WARP))
