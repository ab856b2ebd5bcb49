"""The registers of a tile. One that all lanes share is held as a scalar."""

from __future__ import annotations

import numpy as np

from lanediff.reference.ptx.isa.forms import Value
from lanediff.reference.types import Array

from . import taint
from .taint import Taint, Tainted

RAW = {1: np.dtype(bool), **{bits: np.dtype(f"u{bits // 8}") for bits in (8, 16, 32, 64)}}


def pick(value: Value, chosen: Array | None) -> Value:
    """Some lanes of a value or a taint. None chooses all."""
    if value is None or chosen is None or not value.ndim:
        return value
    return value.take(chosen, axis=0)


def scatter(before: Value, size: int, chosen: Array, value: Value) -> Array:
    """A copy of a value, in which some lanes have another."""
    after: Array = before.copy() if before.ndim else np.full(size, before)
    after[chosen] = value
    return after


def scatter_taint(before: Taint, size: int, chosen: Array, new: Taint) -> Taint:
    if before is None and new is None:
        return None
    return scatter(taint.or_clean(before), size, chosen, taint.or_clean(new))


class RegisterFile:
    def __init__(self, size: int, widths: dict[str, int], unassigned: np.uint16) -> None:
        self._size = size
        self._widths = widths
        self._unassigned = unassigned  # the taint of a register that nothing has written
        self._held: dict[str, Tainted] = {}
        # `mov` lets registers share one array. These have one that nothing else refers to, which can change in place.
        self._private: set[str] = set()

    def whole(self, name: str) -> Tainted:
        """To be looked at, and not kept."""
        return self._held.get(name) or (RAW[self._widths[name]].type(0), self._unassigned)

    def lend(self, name: str) -> Tainted:
        self._private.discard(name)
        return self.whole(name)

    def save(self, name: str, lanes: Array | None, value: Value, stain: Taint) -> None:
        if lanes is None:
            self._held[name] = value, stain
            self._private.discard(name)
            return
        values, stains = self.whole(name)
        if name in self._private and (stain is None or stains is not None):
            values[lanes] = value
            if stains is not None:
                stains[lanes] = taint.or_clean(stain)
            return
        self._held[name] = scatter(values, self._size, lanes, value), scatter_taint(stains, self._size, lanes, stain)
        self._private.add(name)
