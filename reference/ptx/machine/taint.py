"""Taint travels with values through registers and memory, to say why a value is not certain.

A value may be uncertain and still legal: it came from an approximate instruction, from a product and sum that ptxas may
fuse, or from a read whose result depends on timing. Those are three flags, and a buffer that gets one needs a rule for
comparing it. A value may also be undefined, as one is that was read from unwritten memory. That is no fault until it
decides something, so it carries the number of its origin, and the report can name both the cause and the use.

A lane's taint is 16 bits: the flags, and the origin above them. Like a value, it is an array or one scalar for all
lanes. None stands for no taint in any lane, which is the usual case and costs nothing.
"""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

import numpy as np

from lanediff.reference.ptx.isa.forms import Value
from lanediff.reference.ptx.syntax.nodes import Instruction
from lanediff.reference.types import Array

Taint: TypeAlias = Value  # or None
Tainted: TypeAlias = tuple[Value, Taint]

CLEAN = np.uint16(0)
APPROXIMATE = np.uint16(1)
FUSABLE = np.uint16(2)
ORDERED = np.uint16(4)
FLAGS = np.uint16(7)
ORIGIN_SHIFT = 3
MAX_ORIGIN = 0xFFFF >> ORIGIN_SHIFT
UNWRITTEN = np.uint16(1 << ORIGIN_SHIFT)  # in memory; a load replaces it with an origin that names the load


class Origin(NamedTuple):
    """Why a value is undefined."""

    reason: str
    instruction: Instruction | None = None


class Origins:
    """Numbers the origins that one launch meets."""

    def __init__(self) -> None:
        self._numbers = {Origin("unwritten"): 1}

    def taint(self, reason: str, instruction: Instruction | None = None) -> np.uint16:
        number = self._numbers.setdefault(Origin(reason, instruction), len(self._numbers) + 1)
        return np.uint16(min(number, MAX_ORIGIN) << ORIGIN_SHIFT)

    def of(self, taint: int) -> Origin:
        return list(self._numbers)[(taint >> ORIGIN_SHIFT) - 1]


def merge(first: Taint, second: Taint) -> Taint:
    """The flags of both, and one of their origins."""
    if first is None:
        return second
    if second is None:
        return first
    return np.maximum(first, second) | ((first | second) & FLAGS)


def merge_rows(rows: Array) -> Taint:
    return rows.max(axis=1) | (np.bitwise_or.reduce(rows, axis=1) & FLAGS)


def where(condition: Value, taint: np.uint16) -> Taint:
    return np.where(condition, taint, CLEAN) if np.count_nonzero(condition) else None


def present(taint: Taint) -> Taint:
    """None if no lane has any."""
    return taint if taint is not None and np.count_nonzero(taint) else None


def or_clean(taint: Taint) -> Taint:
    return CLEAN if taint is None else taint
