"""Taint travels with values through registers and memory, to say why a value is not certain.

A value may be uncertain and still legal: it came from an approximate instruction, from a product and sum that ptxas may
fuse, or from a read whose result depends on timing. Those are three flags, and a buffer that gets one needs a rule for
comparing it. A value may also be undefined, as one is that was read from unwritten memory. That is no fault until it
decides something, so it carries the number of its origin, and the report can name both the cause and the use. An origin
also says which bits are undefined, so that masking them off leaves a defined value.

A lane's taint is 16 bits: the flags, and the origin above them. Like a value, it is an array or one scalar for all
lanes. None stands for no taint in any lane, which is the usual case and costs nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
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
MAX_PARTIAL_ORIGIN = MAX_ORIGIN // 2  # past this, a value with any undefined bit counts as wholly undefined
UNWRITTEN = np.uint16(1 << ORIGIN_SHIFT)  # in memory; a load replaces it with an origin that names the load
ALL_BITS = 2**64 - 1


class Origin(NamedTuple):
    """Why a value is undefined."""

    reason: str
    instruction: Instruction | None = None
    variable: str = ""  # whose unwritten bytes were read
    bits: int = ALL_BITS


class Origins:
    """Numbers the origins that a device meets."""

    def __init__(self) -> None:
        self._origins = [Origin("", bits=0), Origin("unwritten")]
        self._numbers: dict[Origin, int] = {}
        self._bits = np.zeros(MAX_ORIGIN + 1, np.uint64)  # by number
        self._bits[1] = ALL_BITS
        self._wholes = np.arange(MAX_ORIGIN + 1, dtype=np.uint16)  # the same origin, with every bit undefined
        self.has_partial = False

    def _number(self, origin: Origin) -> int:
        if origin not in self._numbers and len(self._origins) <= MAX_ORIGIN:
            self._numbers[origin] = len(self._origins)
            self._bits[len(self._origins)] = origin.bits
            self._origins.append(origin)
        return self._numbers.get(origin, MAX_ORIGIN)

    def _partial_number(self, number: int, bits: int) -> int:
        whole = int(self._wholes[number])
        origin = self._origins[whole]._replace(bits=bits)
        if origin not in self._numbers and len(self._origins) > MAX_PARTIAL_ORIGIN:
            return whole
        self.has_partial = True
        self._wholes[self._number(origin)] = whole
        return self._number(origin)

    def taint(self, reason: str, instruction: Instruction | None = None, variable: str = "") -> np.uint16:
        return np.uint16(self._number(Origin(reason, instruction, variable)) << ORIGIN_SHIFT)

    def of(self, taint: int) -> Origin:
        return self._origins[taint >> ORIGIN_SHIFT]

    def undefined_bits(self, taint: Taint, width: int) -> Value:
        return self._bits[or_clean(taint) >> ORIGIN_SHIFT] & np.uint64(2**width - 1)

    def whole(self, taint: Taint) -> Taint:
        """For a result of which every bit depends on every bit of this value."""
        if taint is None or not self.has_partial:
            return taint
        return self._wholes[taint >> ORIGIN_SHIFT] << ORIGIN_SHIFT | taint & FLAGS

    def with_bits(self, taint: Taint, bits: Value, width: int) -> Taint:
        """The same flags and origins, for values of this width in which these bits are undefined."""
        every_bit = np.uint64(2**width - 1)
        taint, bits = np.broadcast_arrays(taint, bits & every_bit)
        result = np.where(bits == 0, taint & FLAGS, self.whole(taint))
        is_partial = (bits != 0) & (bits != every_bit)
        if is_partial.any():
            pairs = list(zip((taint[is_partial] >> ORIGIN_SHIFT).tolist(), bits[is_partial].tolist(), strict=True))
            numbers = {pair: self._partial_number(*pair) for pair in dict.fromkeys(pairs)}
            origins = np.array([numbers[pair] for pair in pairs], np.uint16) << ORIGIN_SHIFT
            result[is_partial] = origins | taint[is_partial] & FLAGS
        return present(result[()])

    def part(self, taint: Taint, shift: int, width: int) -> Taint:
        """The taint of some bits of a value."""
        if not self.has_partial or not has_origin(taint):
            return taint
        return self.with_bits(taint, self.undefined_bits(taint, 64) >> np.uint64(shift), width)

    def joined(self, taints: Sequence[Taint], width: int) -> Taint:
        """The taint of values of this width that are packed into one, the first lowest."""
        merged = reduce(merge, taints)
        if len(taints) == 1 or not has_origin(merged):
            return merged
        shifted = (self.undefined_bits(x, width) << np.uint64(place * width) for place, x in enumerate(taints))
        return self.with_bits(merged, reduce(np.bitwise_or, shifted), width * len(taints))

    def split(self, taint: Array, parts: int, width: int) -> Array:
        """The reverse, with the parts on a new last axis."""
        pieces = [self.part(taint, place * width, width) for place in range(parts)]
        return np.stack([np.broadcast_to(or_clean(piece), taint.shape) for piece in pieces], axis=-1)


def merge(first: Taint, second: Taint) -> Taint:
    """The flags of both, and one of their origins."""
    if first is None or first is second:
        return second
    if second is None:
        return first
    if not first.ndim and not second.ndim:
        return first if first == second else max(first, second) | ((first | second) & FLAGS)
    return np.maximum(first, second) | ((first | second) & FLAGS)


def merge_along(taints: Array, axis: int) -> Array:
    merged: Array = taints.max(axis=axis) | (np.bitwise_or.reduce(taints, axis=axis) & FLAGS)
    return merged


def has_origin(taint: Taint) -> bool:
    if taint is None:
        return False
    return bool((taint.max() if taint.ndim else taint) > FLAGS)


def where(condition: Value, taint: np.uint16) -> Taint:
    return present(np.where(condition, taint, CLEAN)) if np.count_nonzero(condition) else None


def present(taint: Taint) -> Taint:
    """None if no lane has any, and a scalar if all have the same."""
    if taint is None or not taint.ndim:
        return taint[()] if taint else None
    highest = taint.max()
    if not highest:
        return None
    return highest if taint.min() == highest else taint


def or_clean(taint: Taint) -> Taint:
    return CLEAN if taint is None else taint
