"""What each atomic means, and one legal order for a batch of them: lane order."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from lanediff.reference.language.ops import Op
from lanediff.reference.types import Array

from .state import Access

# On integers these give a cell the same final value in any order.
COMMUTING: dict[Op, np.ufunc] = {
    Op.ATOMIC_ADD: np.add,
    Op.ATOMIC_AND: np.bitwise_and,
    Op.ATOMIC_OR: np.bitwise_or,
    Op.ATOMIC_XOR: np.bitwise_xor,
    Op.ATOMIC_MIN: np.minimum,
    Op.ATOMIC_MAX: np.maximum,
}
NEW_VALUE: dict[Op, Callable[..., Any]] = {
    **COMMUTING,
    Op.ATOMIC_EXCHANGE: lambda old, value: value,
    Op.ATOMIC_CAS: lambda old, expected, new: np.where(old == expected, new, old),
    Op.ATOMIC_LOAD: lambda old: old,
}


def in_lane_order(access: Access, op: Op, operands: list[Array], used: bool) -> Array | None:
    """Apply the atomics, and return the value that each lane saw if it is `used`."""
    data, index = access.memory.data, access.index
    if op is Op.ATOMIC_LOAD:
        return data[index]
    if op in COMMUTING and not used:
        COMMUTING[op].at(data, index, operands[0])
        return None
    # NumPy sorts narrow keys by radix, which is several times faster.
    order = (index.astype(np.min_scalar_type(len(data))) if len(data) < 1 << 16 else index).argsort(kind="stable")
    cells, edges = index[order], np.ones(len(index) + 1, bool)
    np.not_equal(cells[1:], cells[:-1], out=edges[1:-1])
    bounds = edges.nonzero()[0]
    first, last = bounds[:-1], bounds[1:] - 1
    initial = data[cells[first]]
    after = _running(op, initial, first, last + 1 - first, [operand[order] for operand in operands])
    data[cells[last]] = after[last]
    before = np.empty_like(after)
    before[1:] = after[:-1]
    before[first] = initial
    old = np.empty_like(before)
    old[order] = before
    return old


def _running(op: Op, initial: Array, first: Array, lengths: Array, operands: list[Array]) -> Array:
    """The cell's value after each step, for steps sorted into one run for each cell."""
    if op is Op.ATOMIC_EXCHANGE:
        return operands[0]
    if op is Op.ATOMIC_ADD and initial.dtype.kind != "f":
        totals: Array = operands[0].cumsum(dtype=initial.dtype)
        totals += (initial - totals[first] + operands[0][first]).repeat(lengths)
        return totals
    after, longest = np.empty_like(operands[0]), int(lengths.max())
    if longest <= len(first):
        for turn in range(longest):
            going = lengths > turn
            at = first[going] + turn
            old = after[at - 1] if turn else initial
            after[at] = NEW_VALUE[op](old, *(operand[at] for operand in operands))
    else:
        for value, start, length in zip(initial, first, lengths, strict=True):
            run = slice(start, start + length)
            after[run] = _one_cell(op, value, [operand[run] for operand in operands])
    return after


def _one_cell(op: Op, value: Any, operands: list[Array]) -> Any:
    if op in COMMUTING:
        return COMMUTING[op].accumulate(np.append(value, operands[0]), dtype=value.dtype)[1:]
    after, current = [], int(value)
    for expected, new in zip(operands[0].tolist(), operands[1].tolist(), strict=True):
        current = new if current == expected else current
        after.append(current)
    return after
