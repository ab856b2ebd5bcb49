"""Marks travel with values through registers and memory, to say why a value is not certain.

A mark is 16 bits: three flags, and above them the number of the event that left the value undefined, if one did.
None stands for no mark in any lane.
"""

from __future__ import annotations

from typing import Any

import numpy as np

APPROXIMATE, FUSABLE, ORDERED = 1, 2, 4
FLAGS = 7
ORIGIN_SHIFT = 3
MAX_ORIGIN = 0xFFFF >> ORIGIN_SHIFT
ORIGIN = MAX_ORIGIN << ORIGIN_SHIFT
UNWRITTEN = 1 << ORIGIN_SHIFT  # in memory; a load replaces it with an origin that names the load


def merge(first: Any, second: Any) -> Any:
    if first is None or second is None:
        return second if first is None else first
    return np.maximum(first, second) | ((first | second) & FLAGS)


def merge_rows(rows: Any) -> Any:
    return rows.max(axis=1) | (np.bitwise_or.reduce(rows, axis=1) & FLAGS)


def where(condition: Any, mark: int) -> Any:
    return np.where(condition, np.uint16(mark), np.uint16(0)) if np.count_nonzero(condition) else None


def present(mark: Any) -> Any:
    return mark if mark is not None and np.count_nonzero(mark) else None


def or_zero(mark: Any) -> Any:
    return np.uint16(0) if mark is None else mark
