"""Inputs for the atomics suite, and what a loop over Python numbers makes of them."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt

from lanediff import Type, random_values

Array = npt.NDArray[Any]

LANES, BUCKETS, WORD = 512, 8, 0xFFFFFFFF
EDGES = (0, 1, 0xFFFFFFFF, 0x80000000, 0x7FFFFFFF, 0x55555555, 0xAAAAAAAA, 0x01234567)
GROUP, TILE = 128, 4  # the lanes of a workgroup in scatter.py.j2, and its cells in shared memory
UPDATES: dict[str, Callable[[Any, Any], Any]] = {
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
    return (word << count % 32 | word >> -count % 32) & WORD


def salted(salt: int) -> list[int]:
    mixed = [_rotl(lane * 0x9E3779B9 & WORD, lane % 32 + 1) ^ _rotl(salt, -lane) for lane in range(LANES)]
    return [EDGES[lane % 16] if lane % 16 < len(EDGES) else mixed[lane] for lane in range(LANES)]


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


def _seats(rivals: str, per_cell: int, count: int) -> tuple[Array, Array]:
    """Each lane's cell, and its number among the lanes of that cell."""
    lanes = np.arange(count * per_cell)
    if rivals == "neighbours":
        return lanes // per_cell, lanes % per_cell
    if rivals == "workgroups":
        return lanes % count, lanes // count
    share = GROUP // per_cell  # rivals are spread over the warps of a workgroup
    return lanes // GROUP * TILE + lanes % share, lanes % GROUP // share


def _cell_count(rivals: str, cells: Array) -> int:
    return len(cells) // GROUP * TILE if rivals == "shared" else int(cells.max()) + 1


def one_bit_each(op: str, kind: str, rivals: str) -> dict[str, Array]:
    """Every bit of a cell comes from one lane, so no update can be lost unseen."""
    form = Type(kind)
    cells, seats = _seats(rivals, form.bits, 64)
    acc, bits = np.zeros(_cell_count(rivals, cells), form.dtype), (1 << seats.astype(np.uint64)).astype(form.dtype)
    return {"acc": ~acc if op == "and" else acc, "cells": cells, "values": ~bits if op == "and" else bits}


def one_winner(op: str, kind: str, rivals: str) -> dict[str, Array]:
    """Each seat wins one cell. The values straddle the point where signed and unsigned order part."""
    form = Type(kind)
    cells, seats = _seats(rivals, GROUP, GROUP)
    quarter = 1 << form.bits - 2
    values = random_values(kind, 1, len(cells), (form.lowest + quarter, form.highest - quarter))
    best = (form.lowest + 1, form.lowest + quarter - 1) if op == "min" else (form.highest - quarter + 1, form.highest)
    values[seats == (cells // TILE if rivals == "shared" else cells)] = random_values(kind, 2, GROUP, best)
    identity = form.highest if op == "min" else form.lowest
    return {"acc": np.full(_cell_count(rivals, cells), identity, form.dtype), "cells": cells, "values": values}


def spread(kind: str, lanes: int, cells: int) -> dict[str, Array]:
    """Lanes take the cells in turn. No value is zero, so each changes a sum."""
    values = random_values(kind, 4, lanes) | 1
    return {"acc": random_values(kind, 3, cells), "cells": np.arange(lanes) % cells, "values": values}


def whole_floats(rivals: str) -> dict[str, Array]:
    """Small whole numbers, whose sums are exact in any order."""
    cells, _ = _seats(rivals, GROUP, 16)
    values = random_values("i32", 5, len(cells), (-1000, 1000)) | 1
    return {"acc": np.ones(_cell_count(rivals, cells)), "cells": cells, "values": values}


def kept_or_flushed(actual: Array, acc: Array, values: Array) -> bool:
    """A float atomic add may take subnormal operands and results as zero."""

    def flushed(numbers: Array) -> Array:
        return np.where(abs(numbers) < np.finfo(numbers.dtype).smallest_normal, 0, numbers)

    sums = [first + second for first in (acc, flushed(acc)) for second in (values, flushed(values))]
    return bool(np.any([actual == allowed for total in sums for allowed in (total, flushed(total))], axis=0).all())
