"""Atomic updates. Lanes that meet on a cell take turns, in an order drawn from the run's seed.

The lanes are sorted by cell, which gives each its turn there. An associative update is then one prefix scan. Any other
runs turn by turn, for all cells at once.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lanediff.reference.ptx.isa.forms import Value, dtype
from lanediff.reference.ptx.isa.meanings import MemoryOperation, Update
from lanediff.reference.ptx.isa.rounding import canonical
from lanediff.reference.types import Array

from . import taint
from .memory_access import MemoryAccess, Part, gathered
from .operands import bind
from .program import Program, Statement
from .registers import pick
from .state import Frame, Machine, Step
from .taint import Taint, Tainted

FEW_CELLS = 8  # below this many at a time, a Python loop beats a NumPy call for each turn


def atomic_step(statement: Statement, operation: MemoryOperation, program: Program) -> Step:
    writers, readers, address = bind(statement, program.widths)
    memory = MemoryAccess(statement.code, operation, address, program)
    assert operation.update
    updates = {"global": replace(operation.update, change=operation.update.change_in_global)}

    def apply(machine: Machine, part: Part, operands: list[Array], stain: Taint) -> Tainted:
        update = updates.get(part.region.space, operation.update)
        assert update
        access = memory.element(part)
        words = part.region.words(operation.size).view(dtype(operation.type))
        old = None
        if update.associative and not writers:
            update.associative.at(words, access.index, operands[0])
        else:
            old = _in_order(update, words, access.index, operands, machine.random.permutation(len(part.lanes)))
        machine.accessed(access)
        found = memory.read_taint(machine, part, access.cells)
        left = taint.merge(taint.merge(found, stain), taint.where(access.cell_varies, taint.ORDERED))
        _leave_taint(machine, memory, part, access.cells, left)
        return old, taint.merge(found, taint.where(access.result_varies, taint.ORDERED))

    def step(frame: Frame) -> None:
        values, stains = zip(*(read(frame) for read in readers), strict=True)
        stain = taint.merge(stains[0], stains[-1])
        parts = []
        results = []
        for part in memory.parts(frame):
            operands = [pick(frame.spread(value), part.chosen) for value in values]
            parts.append(part)
            results.append(apply(frame.machine, part, operands, pick(stain, part.chosen)))
        for write in writers:
            olds, old_stains = zip(*results, strict=True)
            write(frame, gathered(frame, parts, olds), gathered(frame, parts, old_stains))

    return step


def _leave_taint(machine: Machine, memory: MemoryAccess, part: Part, cells: Array, stain: Taint) -> None:
    """One lane's taint stands for the cell, so the strongest goes last."""
    ranking = np.argsort(stain) if stain is not None and stain.ndim else None
    ranked = Part(part.region, None, pick(part.lanes, ranking), part.offset, None)
    memory.write_taint(machine, ranked, pick(cells, ranking), pick(stain, ranking))


def _in_order(update: Update, words: Array, index: Array, operands: list[Array], order: Array) -> Array:
    """Applies the update for each lane in this order, and gives the value that each found."""
    # NumPy sorts narrow keys by radix, which is several times faster.
    order = order[np.argsort(index[order].astype(np.min_scalar_type(len(words))), kind="stable")]
    index = index[order]
    operands = [operand[order] for operand in operands]
    position = np.arange(len(index))
    opens = np.append(True, index[1:] != index[:-1])
    turn = position - np.maximum.accumulate(position * opens)
    if update.associative:
        initial = words[index]
        after = update.associative(initial, _scan(update.associative, operands[0], turn))
        seen = np.where(opens, initial, np.roll(after, 1))
        closes = np.roll(opens, -1)
        words[index[closes]] = after[closes]
    else:
        seen = _in_turns(update, words, index, turn, operands)
    if words.dtype.kind == "f":
        words[index] = canonical(words[index])
    old = np.empty_like(seen)
    old[order] = seen
    return old


def _scan(combine: np.ufunc, values: Array, turn: Array) -> Array:
    """Each value combined with those of earlier turns on its cell, by doubling."""
    last_turn = int(turn.max())
    reach = 1
    while reach <= last_turn:
        values[reach:] = np.where(turn[reach:] >= reach, combine(values[:-reach], values[reach:]), values[reach:])
        reach *= 2
    return values


def _in_turns(update: Update, words: Array, index: Array, turn: Array, operands: list[Array]) -> Array:
    old = np.empty(len(index), words.dtype)
    by_turn = np.argsort(turn, kind="stable")
    done = 0
    for count in np.bincount(turn):
        if count < FEW_CELLS:
            break
        now = by_turn[done : done + count]
        old[now] = words[index[now]]
        words[index[now]] = update.change(old[now], *(operand[now] for operand in operands))
        done += count
    rest = by_turn[done:]
    old[rest] = _one_by_one(update, words, index[rest], [operand[rest] for operand in operands])
    return old


def _one_by_one(update: Update, words: Array, index: Array, operands: list[Array]) -> list[Value]:
    numbers: Callable[[Array], list[Value]] = np.ndarray.tolist if update.on_plain_numbers else list
    cells = dict(zip(index.tolist(), numbers(words[index]), strict=True))
    seen = []
    for cell, *values in zip(index.tolist(), *map(numbers, operands), strict=True):
        seen.append(cells[cell])
        cells[cell] = update.change(cells[cell], *values)
    words[list(cells)] = list(cells.values())
    return seen
