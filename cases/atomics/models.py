"""Inputs for the atomics suite, and what a loop over Python numbers makes of them."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from lanediff import Type, random_values

Array = npt.NDArray[Any]

LANES = 512
BUCKETS = 8
WORD = 0xFFFFFFFF
EDGES = (0, 1, 0xFFFFFFFF, 0x80000000, 0x7FFFFFFF, 0x55555555, 0xAAAAAAAA, 0x01234567)
GROUP = 128  # the lanes of a workgroup in scatter.py.j2
TILE = 4  # its cells in shared memory
UPDATES: dict[str, Callable[[float, float], float]] = {
    "add": operator.add,
    "or": operator.or_,
    "and": operator.and_,
    "xor": operator.xor,
    "min": min,
    "max": max,
    "exchange": lambda old, value: value,
    "cas_hit": lambda old, value: value,
    "cas_miss": lambda old, value: old,
}


def _rotl(word: int, count: int) -> int:
    count %= 32
    return ((word << count) | (word >> (32 - count))) & WORD


def salted(salt: int) -> list[int]:
    """Runs of edge values, and of words that depend on the salt, in turn."""
    words = []
    for lane in range(LANES):
        place = lane % (2 * len(EDGES))
        if place < len(EDGES):
            words.append(EDGES[place])
        else:
            words.append(_rotl((lane * 0x9E3779B9) & WORD, lane + 1) ^ _rotl(salt, -lane))
    return words


def stale_words() -> list[int]:
    return [_rotl(0xF00DCAFE, lane) ^ lane for lane in range(LANES)]


def scattered(op: str, acc: Array, cells: Array, values: Array) -> dict[str, Array]:
    totals = acc.tolist()
    for cell, value in zip(cells.tolist(), values.tolist(), strict=True):
        totals[cell] = UPDATES[op](totals[cell], value)
    if acc.dtype.kind == "f":
        return {"acc": np.array(totals, acc.dtype)}
    return {"acc": np.array([total % 2**64 for total in totals], np.uint64).astype(acc.dtype)}


def bucketed(op: str, acc: Array, values: Array) -> dict[str, Array]:
    return scattered(op, acc, np.arange(len(values)) % BUCKETS, values)


def owned(op: str, acc: Array, values: Array) -> dict[str, Array]:
    return scattered(op, acc, np.arange(BUCKETS), values[:BUCKETS])


def owned_with_old(op: str, acc: Array, values: Array, old: Array) -> dict[str, Array]:
    return {**owned(op, acc, values), "old": np.concatenate([acc[:BUCKETS], old[BUCKETS:]])}


class _Seating(NamedTuple):
    cells: Array  # for each lane, the cell that it updates
    seats: Array  # for each lane, its number among the lanes of that cell
    cell_count: int  # in `acc`


def _seating(rivals: str, per_cell: int, count: int) -> _Seating:
    """Deals `count * per_cell` lanes to cells. `rivals` says which lanes share one."""
    lanes = np.arange(count * per_cell)
    if rivals == "neighbours":
        return _Seating(cells=lanes // per_cell, seats=lanes % per_cell, cell_count=count)
    if rivals == "workgroups":
        return _Seating(cells=lanes % count, seats=lanes // count, cell_count=count)
    # Each workgroup has a tile of cells, and the rivals for one are spread over its warps.
    cells_used = GROUP // per_cell
    cells = (lanes // GROUP) * TILE + lanes % cells_used
    cell_count = (len(lanes) // GROUP) * TILE if rivals == "shared" else int(cells.max()) + 1
    return _Seating(cells=cells, seats=(lanes % GROUP) // cells_used, cell_count=cell_count)


def one_bit_each(op: str, kind: str, rivals: str) -> dict[str, Array]:
    """Every bit of a cell comes from one lane, so no update can be lost unseen."""
    element = Type(kind)
    seating = _seating(rivals, per_cell=element.bits, count=64)
    acc = np.zeros(seating.cell_count, element.dtype)
    bits = (1 << seating.seats.astype(np.uint64)).astype(element.dtype)
    if op == "and":
        return {"acc": ~acc, "cells": seating.cells, "values": ~bits}
    return {"acc": acc, "cells": seating.cells, "values": bits}


def one_winner(op: str, kind: str, rivals: str) -> dict[str, Array]:
    """Each seat wins one cell. The values straddle the point where signed and unsigned order part."""
    element = Type(kind)
    quarter = 1 << (element.bits - 2)
    losing = (element.lowest + quarter, element.highest - quarter)
    if op == "min":
        identity = element.highest
        winning = (element.lowest + 1, element.lowest + quarter - 1)
    else:
        identity = element.lowest
        winning = (element.highest - quarter + 1, element.highest)

    seating = _seating(rivals, per_cell=GROUP, count=GROUP)
    winning_seats = seating.cells // TILE if rivals == "shared" else seating.cells
    values = random_values(kind, 1, len(seating.cells), losing)
    values[seating.seats == winning_seats] = random_values(kind, 2, GROUP, winning)
    return {"acc": np.full(seating.cell_count, identity, element.dtype), "cells": seating.cells, "values": values}


def spread(kind: str, lanes: int, cells: int) -> dict[str, Array]:
    """Lanes take the cells in turn. No value is zero, so each changes a sum."""
    values = random_values(kind, 4, lanes) | 1
    return {"acc": random_values(kind, 3, cells), "cells": np.arange(lanes) % cells, "values": values}


def whole_floats(rivals: str) -> dict[str, Array]:
    """Small whole numbers, whose sums are exact in any order."""
    seating = _seating(rivals, per_cell=GROUP, count=16)
    values = random_values("i32", 5, len(seating.cells), (-1000, 1000)) | 1
    return {"acc": np.ones(seating.cell_count), "cells": seating.cells, "values": values}


def _flushed(numbers: Array) -> Array:
    return np.where(abs(numbers) < np.finfo(numbers.dtype).smallest_normal, 0, numbers)


def kept_or_flushed(actual: Array, acc: Array, values: Array) -> bool:
    """A float atomic add may take subnormal operands and results as zero."""
    allowed = np.zeros(len(actual), bool)
    for first in (acc, _flushed(acc)):
        for second in (values, _flushed(values)):
            total = first + second
            allowed |= (actual == total) | (actual == _flushed(total))
    return bool(allowed.all())
