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
from .access import Access
from .addressing import Addressing
from .operands import bind
from .program import Program
from .registers import pick
from .spreads import Owners, Spread
from .state import Frame, Machine, Step
from .statement import Statement
from .taint import Taint, Tainted
from .transfers import as_column, columns, gathered, read_taint, write_taint

FEW_CELLS = 8  # below this many at a time, a Python loop beats a NumPy call for each turn
INVERSES: dict[np.ufunc, np.ufunc] = {np.add: np.subtract, np.bitwise_xor: np.bitwise_xor}  # of integers, which wrap


def atomic_step(statement: Statement, operation: MemoryOperation, program: Program) -> Step:
    """Each element of a vector is an atomic of its own."""
    writers, readers, [address] = bind(statement, program.widths)
    memory = Addressing(statement.code, operation, address, program)
    size = operation.element_size
    each = len(readers) // operation.count  # operands for an element

    def step(frame: Frame) -> None:
        machine = frame.machine
        operands = [read(frame) for read in readers]
        accesses = memory.accesses(frame, operation.size)
        for place in range(operation.count):
            values, stains = zip(*operands[place * each : (place + 1) * each], strict=True)
            stain = taint.merge(stains[0], stains[-1])
            found = []
            for access in accesses:
                element = replace(access, start=access.start + place * size, size=size)
                own = [pick(frame.spread(value), access.chosen) for value in values]
                found.append(apply_update(machine, element, own, as_column(pick(stain, access.chosen)), bool(writers)))
            if writers:
                old, old_taint = gathered(accesses, found, (len(frame.lanes), 1), size)
                writers[place](frame, old[:, 0].view(dtype(operation.type)), columns(old_taint, 1)[0])

    return step


def apply_update(machine: Machine, access: Access, operands: list[Array], stain: Taint, needs_old: bool) -> Tainted:
    """Gives the bits that each lane found, as a column."""
    operation = access.operation
    update = operation.update
    assert update
    if access.region.space == "global":
        update = replace(update, change=update.change_in_global)
    words = access.region.words(access.size).view(dtype(operation.type))
    index = access.index(access.size)
    old = None
    if update.associative and not needs_old:
        update.associative.at(words, index, operands[0])
    else:
        access.turns = machine.random.permutation(len(index))
        seen = _in_order(update, words, index, operands, access.turns)
        old = seen.view(f"u{access.size}")[:, None]
        if operation.waits:
            access.changed = update.change(seen, *operands) != seen
    machine.accessed(access)

    found = machine.origins.whole(read_taint(machine, access, access.size))
    kept = taint.present(found & taint.FLAGS) if update.replaces and found is not None else found
    left = taint.merge(kept, machine.origins.whole(stain))
    _leave_taint(machine, access, taint.merge(left, as_column(taint.where(access.cell_varies, taint.ORDERED))))
    return old, taint.merge(found, as_column(taint.where(access.result_varies, taint.ORDERED)))


def _leave_taint(machine: Machine, access: Access, stain: Taint) -> None:
    """One lane's taint stands for the cell, so the strongest goes last."""
    if stain is not None and stain.ndim:
        ranking = np.argsort(stain[:, 0], kind="stable")
        spread = access.spread
        owners = Owners(spread.lanes[ranking], machine.tile.slots, spread.groups[ranking])
        ranked = Spread(pick(spread.offsets, ranking), owners)
        access = replace(access, spread=ranked, address_flags=None)
        stain = stain[ranking]
    write_taint(machine, access, access.size, stain)


def _in_order(update: Update, words: Array, index: Array, operands: list[Array], order: Array) -> Array:
    """Applies the update for each lane in this order, and gives the value that each found."""
    # NumPy sorts narrow keys by radix, which is several times faster.
    order = order[np.argsort(index[order].astype(np.min_scalar_type(len(words))), kind="stable")]
    index = index[order]
    operands = [operand[order] for operand in operands]
    position = np.arange(len(index))
    edges = np.ones(len(index) + 1, bool)  # of the runs of lanes on one cell
    edges[1:-1] = index[1:] != index[:-1]
    opens = edges[:-1]
    turn = position - np.maximum.accumulate(position * opens)
    if update.associative:
        initial = words[index]
        after = update.associative(initial, _scan(update.associative, operands[0], turn))
        seen = np.where(opens, initial, after[position - 1])
        closes = edges[1:]
        words[index[closes]] = after[closes]
    else:
        seen = _in_turns(update, words, index, turn, operands)
    if words.dtype.kind == "f":
        words[index] = canonical(words[index])
    old = np.empty_like(seen)
    old[order] = seen
    return old


def _scan(combine: np.ufunc, values: Array, turn: Array) -> Array:
    """Each value combined with those of earlier turns on its cell, by doubling unless the update can be undone."""
    if undo := INVERSES.get(combine):
        totals = combine.accumulate(values, dtype=values.dtype)
        return np.asarray(undo(totals, undo(totals, values)[np.arange(len(turn)) - turn]))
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
