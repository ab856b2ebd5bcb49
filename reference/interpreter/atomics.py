"""What each atomic means, and one legal order for a batch of them: lane order.

The lanes of a batch are sorted by cell, which leaves one *run* of steps for each cell. A step sees the value that the
step before it in its run left, so the work is a running total within each run.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from lanediff.reference.language.ops import Op
from lanediff.reference.types import Array, Scalar, Type

from .state import Access
from .values import Value

# Applies a batch of atomics, given its operands and whether its result is used. If so, gives what each lane saw.
ApplyAtomics: TypeAlias = Callable[[Access, Op, list[Array], bool], Array | None]

# On integers these give a cell the same final value in any order.
COMMUTING: dict[Op, np.ufunc] = {
    Op.ATOMIC_ADD: np.add,
    Op.ATOMIC_AND: np.bitwise_and,
    Op.ATOMIC_OR: np.bitwise_or,
    Op.ATOMIC_XOR: np.bitwise_xor,
    Op.ATOMIC_MIN: np.minimum,
    Op.ATOMIC_MAX: np.maximum,
}
NEW_VALUE: dict[Op, Callable[..., Value]] = {
    **COMMUTING,
    Op.ATOMIC_EXCHANGE: lambda old, value: value,
    Op.ATOMIC_CAS: lambda old, expected, new: np.where(old == expected, new, old),
    Op.ATOMIC_LOAD: lambda old: old,
}
RADIX_SORT_LIMIT = 1 << 16  # NumPy sorts keys this narrow by radix, which is several times faster


class _Runs(NamedTuple):
    """Each has an element for each cell that the batch touches."""

    starts: Array  # among the sorted steps
    lengths: Array
    initial: Array  # the cell's value before the batch


def in_lane_order(access: Access, op: Op, operands: list[Array], used: bool) -> Array | None:
    """Apply the atomics, and return the value that each lane saw if it is `used`."""
    data = access.memory.data
    if op is Op.ATOMIC_LOAD:
        return data[access.index]
    if op in COMMUTING and not used:
        COMMUTING[op].at(data, access.index, operands[0])
        return None

    order = _order_by_cell(access.index, len(data))
    cells = access.index[order]
    bounds = _run_bounds(cells)
    starts = bounds[:-1]
    runs = _Runs(starts, lengths=bounds[1:] - starts, initial=data[cells[starts]])
    after = _values_after(op, access.memory.type, runs, [operand[order] for operand in operands])
    last = bounds[1:] - 1
    data[cells[last]] = after[last]

    before = np.empty_like(after)
    before[1:] = after[:-1]
    before[starts] = runs.initial
    by_lane = np.empty_like(before)
    by_lane[order] = before
    return by_lane


def _order_by_cell(index: Array, cell_count: int) -> Array:
    if cell_count < RADIX_SORT_LIMIT:
        index = index.astype(np.min_scalar_type(cell_count))
    return index.argsort(kind="stable")


def _run_bounds(cells: Array) -> Array:
    """Where each run of equal cells starts, and then where the last one ends."""
    is_bound = np.ones(len(cells) + 1, bool)
    np.not_equal(cells[1:], cells[:-1], out=is_bound[1:-1])
    return is_bound.nonzero()[0]


def _values_after(op: Op, kind: Type, runs: _Runs, operands: list[Array]) -> Array:
    """The cell's value after each of the sorted steps."""
    if op is Op.ATOMIC_EXCHANGE:
        return operands[0]
    if op is Op.ATOMIC_ADD and kind.is_integer:
        return _running_sums(runs, operands[0])
    # Python loops over whichever there are fewer of.
    longest = int(runs.lengths.max())
    if longest <= len(runs.starts):
        return _turn_by_turn(op, runs, operands, longest)
    return _run_by_run(op, runs, operands)


def _running_sums(runs: _Runs, addends: Array) -> Array:
    """One sum over all the steps, shifted to start afresh in each run. Integers wrap, so that is exact."""
    totals: Array = addends.cumsum(dtype=runs.initial.dtype)
    from_earlier_runs = totals[runs.starts] - addends[runs.starts]
    totals += (runs.initial - from_earlier_runs).repeat(runs.lengths)
    return totals


def _turn_by_turn(op: Op, runs: _Runs, operands: list[Array], turns: int) -> Array:
    """The first step of every run, then the second of those that have one, and so on."""
    after = np.empty_like(operands[0])
    for turn in range(turns):
        steps = runs.starts[runs.lengths > turn] + turn
        old = runs.initial if turn == 0 else after[steps - 1]
        after[steps] = NEW_VALUE[op](old, *(operand[steps] for operand in operands))
    return after


def _run_by_run(op: Op, runs: _Runs, operands: list[Array]) -> Array:
    after = np.empty_like(operands[0])
    for start, length, initial in zip(runs.starts, runs.lengths, runs.initial, strict=True):
        run = slice(start, start + length)
        if op is Op.ATOMIC_CAS:
            after[run] = _compare_and_swaps(initial, operands[0][run], operands[1][run])
        else:
            after[run] = COMMUTING[op].accumulate(np.append(initial, operands[0][run]), dtype=initial.dtype)[1:]
    return after


def _compare_and_swaps(initial: Scalar, expected: Array, new: Array) -> list[int]:
    after = []
    current = int(initial)
    for wanted, replacement in zip(expected.tolist(), new.tolist(), strict=True):
        if current == wanted:
            current = replacement
        after.append(current)
    return after
