"""`atom` and `red`. Lanes that meet on a cell take turns in an order drawn from the run's seed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from lanediff.reference.races import Kind
from lanediff.reference.types import Array

from . import marks
from .forms import FLOAT, Form, Unknown, dtype, is_float, semantics
from .link import Program
from .ports import Part, Port, gathered
from .registers import Frame, Step, pick, reader, writer
from .rounding import canonical, flush
from .syntax import Instruction

ASSOCIATIVE: dict[str, np.ufunc] = {
    "add": np.add,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "min": np.minimum,
    "max": np.maximum,
}
# These work on arrays and on plain numbers alike.
SEQUENTIAL: dict[str, Callable[..., Any]] = {
    "exch": lambda old, value: value,
    "cas": lambda old, expected, value: old ^ (old ^ value) * (old == expected),
    "inc": lambda old, limit: (old + 1) * (old < limit),
    "dec": lambda old, limit: limit + (old - 1 - limit) * ((old != 0) & (old <= limit)),
}
FEW_CELLS = 8  # below this many at a time, a Python loop beats a NumPy call for each turn


def _scan(combine: np.ufunc, values: Array, turn: Array) -> Array:
    """Each value combined with those of earlier turns on its cell, by doubling."""
    reach, last = 1, int(turn.max())
    while reach <= last:
        values[reach:] = np.where(turn[reach:] >= reach, combine(values[:-reach], values[reach:]), values[reach:])
        reach *= 2
    return values


def _in_turns(update: Callable[..., Any], words: Array, index: Array, turn: Array, operands: list[Array]) -> Array:
    """Applies the update for each lane, and gives the value that each found."""
    old = np.empty(len(index), words.dtype)
    by_turn = np.argsort(turn, kind="stable")
    done = 0
    for count in np.bincount(turn):
        if count < FEW_CELLS:
            break
        now = by_turn[done : done + count]
        old[now] = words[index[now]]
        words[index[now]] = update(old[now], *(operand[now] for operand in operands))
        done += count
    rest = by_turn[done:]
    plain: Callable[[Array], Any] = np.ndarray.tolist if update in SEQUENTIAL.values() else list
    cells = dict(zip(index[rest].tolist(), plain(words[index[rest]]), strict=True))
    seen = []
    for cell, *values in zip(index[rest].tolist(), *(plain(operand[rest]) for operand in operands), strict=True):
        seen.append(cells[cell])
        cells[cell] = update(cells[cell], *values)
    old[rest], words[list(cells)] = seen, list(cells.values())
    return old


def _float_add(kind: str, space: str) -> Callable[..., Any]:
    if kind == "f32" and space == "global":
        return _add_flushing
    return np.add if dtype(kind).kind == "f" else semantics(f"add.rn.{kind}").compute


def _add_flushing(old: Any, value: Any) -> Any:
    return flush(flush(old) + flush(value))


def _apply(update: Any, words: Array, index: Array, operands: list[Array], order: Array) -> Array:
    order = order[np.argsort(index[order].astype(np.min_scalar_type(len(words))), kind="stable")]
    index, operands = index[order], [operand[order] for operand in operands]
    position, opens = np.arange(len(index)), np.append(True, index[1:] != index[:-1])
    turn = position - np.maximum.accumulate(position * opens)
    if words.dtype.kind == "f" or update not in ASSOCIATIVE.values():
        seen = _in_turns(update, words, index, turn, operands)
        if words.dtype.kind == "f":
            words[index] = canonical(words[index])
    else:
        initial = words[index]
        after = update(initial, _scan(update, operands[0], turn))
        seen, closes = np.where(opens, initial, np.roll(after, 1)), np.roll(opens, -1)
        words[index[closes]] = after[closes]
    old = np.empty_like(seen)
    old[order] = seen
    return old


def _meetings(frame: Frame, part: Part, cells: Array, name: str) -> tuple[Array, Array]:
    """The lanes that meet another on their cell, and those that meet one doing something else."""
    region, clocks = part.region, frame.machine.clocks
    if name not in region.atomic_users:
        region.atomic_users[name] = np.zeros(region.storage.cells, np.uint64)
    stamps, met, mixed = clocks.now[part.lanes], np.zeros(len(cells), bool), np.zeros(len(cells), bool)
    for other, users in region.atomic_users.items():
        found = np.logical_or.reduce(clocks.concurrent(users[cells], stamps))
        met |= found
        mixed |= found & (other != name)
    region.atomic_users[name][cells] = stamps
    return met | (region.atomic_users[name][cells] != stamps), mixed


def _leave_marks(frame: Frame, port: Port, part: Part, cells: Array, mark: Any) -> None:
    """One lane's mark stands for the cell, so the strongest goes last."""
    ranking = np.argsort(mark) if mark is not None and mark.ndim else slice(None)
    ranked = Part(part.region, None, part.lanes[ranking], part.offset, None)
    port.write_marks(frame, ranked, cells[ranking], pick(mark, ranking))


def decode_atomic(code: Instruction, program: Program) -> Step:
    form, returns = Form(code.form), code.opcode == "atom"
    name, kind = form.need(*ASSOCIATIVE, *SEQUENTIAL), form.type
    real, size = is_float(kind), dtype(kind).itemsize
    form.need_types(f"{FLOAT}|[su](32|64)" if name == "add" else "b16|[bsu](32|64)")
    if len(code.operands) != returns + 2 + (name == "cas"):
        raise Unknown
    port = Port(code, form, code.operands[returns], size, program)
    form.take("noftz")
    form.finish()
    readers = [reader(operand, kind, program.widths) for operand in code.operands[returns + 1 :]]
    write = writer(code.operands[0], kind, program.widths) if returns else None
    commutes = not real and name not in ("exch", "cas")
    operation = f"{name}.{kind}" if name in ("min", "max") else name  # those of one name commute with each other

    def update(frame: Frame, part: Part, operands: list[Array], mark: Any) -> tuple[Any, Any]:
        cells, words = part.region.cells(part.offset, size), part.region.storage.words(size).view(dtype(kind))
        port.check_race(frame, part, cells, Kind.UPDATE)
        index, old = part.offset // size, None
        change: Any = _float_add(kind, part.region.space) if real else ASSOCIATIVE.get(name) or SEQUENTIAL[name]
        if commutes and name in ASSOCIATIVE and not returns:
            change.at(words, index, operands[0])
        else:
            old = _apply(change, words, index, operands, frame.machine.random.permutation(len(index)))
        met, mixed = _meetings(frame, part, cells[:, 0], operation)
        before = port.read_marks(frame, part, cells)
        after = marks.merge(marks.merge(before, mark), marks.where(mixed if commutes else met, marks.ORDERED))
        _leave_marks(frame, port, part, cells, after)
        return old, marks.merge(before, marks.where(met, marks.ORDERED))

    def step(frame: Frame) -> None:
        values, marked = zip(*(read(frame) for read in readers), strict=True)
        mark = marks.merge(marked[0], marked[-1])
        olds, old_marks = [], []
        for part in port.parts(frame, Kind.UPDATE):
            operands = [pick(frame.spread(value), part.chosen) for value in values]
            old, old_mark = update(frame, part, operands, pick(mark, part.chosen))
            olds.append((part, old))
            old_marks.append((part, old_mark))
        if write:
            write(frame, gathered(frame, olds), gathered(frame, old_marks))

    return step
