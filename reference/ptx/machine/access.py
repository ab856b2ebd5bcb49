"""One access by many lanes to one region.

It is a spread and a start, so bounds and alignment take a few scalar sums, and reading the data takes one pass.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from lanediff.reference.ptx.isa.forms import Value
from lanediff.reference.ptx.isa.meanings import MemoryOperation
from lanediff.reference.ptx.syntax.nodes import Instruction
from lanediff.reference.types import Array

from .memory import Region
from .spreads import Overlap, Spread
from .taint import Taint

USES_OF_A_LASTING_SPREAD = 2
FEW_LANES = 2048


@cache
def _unit(size: int) -> np.dtype[Any]:
    """A type that NumPy moves quickly and leaves as it is."""
    if size == 16:
        return np.dtype(np.complex128)
    return np.dtype(f"u{size}" if size < 16 else f"V{size}")


@dataclass(slots=True, eq=False)
class Access:
    code: Instruction
    operation: MemoryOperation
    region: Region
    spread: Spread
    start: int  # of the lowest address, in bytes into a copy of the region's data
    size: int  # of each lane's access
    chosen: Array | None = None  # these among the addresses that the instruction gave; None for all
    address_flags: Taint = None
    agent: int | None = None  # the mbarrier that a copy is made in the name of
    is_for_a_copy: bool = False  # it is to the mbarrier that a copy tells
    stored: Array | None = None  # for a write, a row of elements for each lane
    turns: Array | None = None  # for an update, the order in which the lanes made it
    changed: Value = True  # for an update, whether each lane left another value than it found
    # An observer's answers, for each lane. The machine turns them into taint.
    result_varies: Value = False  # whether another schedule could make it read something else
    cell_varies: Value = False  # whether another could leave something else in memory

    @property
    def lanes(self) -> Array:
        return self.spread.lanes

    @property
    def stop(self) -> int:
        return self.start + self.spread.reach + self.size

    def index(self, size: int) -> Array:
        """Where each lane's access starts, among the words of this size in the region's data."""
        index = self.spread.index(self.region, size)
        return index + self.start // size if self.start else index

    @property
    def is_rising(self) -> bool:
        return self.spread.is_rising(self.region, self.size)

    def overlap(self, other: Access) -> Overlap:
        """In one region. It is ANY unless a closer answer is cheap, or is likely to be wanted again."""
        own = self.spread.whole
        others = other.spread.whole
        if self.size != other.size:
            return Overlap.ANY
        if own is others and self.start == other.start:
            return Overlap.OWN if self.is_rising else Overlap.ANY
        if min(own.uses, others.uses) < USES_OF_A_LASTING_SPREAD and len(own.lanes) + len(others.lanes) > FEW_LANES:
            return Overlap.ANY
        distance = (other.start - self.start) // self.size
        if self.is_rising:
            return own.overlap(others, self.region, self.size, distance)
        if other.is_rising:
            return others.overlap(own, self.region, self.size, -distance)
        return Overlap.ANY

    def _stretch(self, index: Array) -> slice | None:
        """The same words, if they follow each other."""
        if len(index) <= FEW_LANES:  # it would take longer to ask
            return None
        first = int(index[0])
        if int(index[-1]) - first == len(index) - 1 and self.is_rising:
            return slice(first, first + len(index))
        return None

    def _rows(self, array: Array, length: int) -> Array:
        """The region's data or taint from the start on, with an item for each place that could be accessed."""
        first = self.start // self.size * length
        return array[first : len(array) // length * length].view(_unit(length * array.itemsize))

    def take(self, array: Array, length: int) -> Array:
        """A row for each lane, from an array with `length` items for each access."""
        rows = self._rows(array, length)
        index = self.spread.index(self.region, self.size)
        stretch = self._stretch(index)
        rows = rows[stretch].copy() if stretch else rows.take(index)
        return rows.view(array.dtype).reshape(-1, length)

    def put(self, array: Array, length: int, values: Value) -> None:
        rows = self._rows(array, length)
        if values.shape[-1:] != (length,) or not values.flags.c_contiguous:
            values = np.broadcast_to(values, (*values.shape[:-1], length)).copy()
        index = self.spread.index(self.region, self.size)
        rows[self._stretch(index) or index] = values.view(rows.dtype)[..., 0]

    def read(self, element: int) -> Array:
        """The bits of each lane's elements."""
        return self.take(self.region.data, self.size).view(f"u{element}")
