"""One access by many lanes to one region.

A compiler reaches many places from one base register, at constant distances. So an access is a spread, which says how
the lanes' addresses lie relative to the lowest and is worked out once for the register, and a start. Bounds and
alignment then take a few scalar sums, and reading the data takes one pass.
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

from .memory import Owner, Region
from .taint import Taint


class Spread:
    __slots__ = ("_indices", "bits", "groups", "lanes", "lowest", "offsets", "reach")

    def __init__(self, addresses: Value, lanes: Array, groups: Array) -> None:
        self.lanes = lanes  # a lane may be here several times
        self.groups = groups  # whose shared memory each address is in
        self.lowest = int(addresses.min())
        self.offsets = np.subtract(addresses, addresses.dtype.type(self.lowest)).astype(np.int64, copy=False)
        self.bits = int(np.bitwise_or.reduce(self.offsets, axis=None)) % 2**64
        self.reach = int(self.offsets.view(np.uint64).max()) if self.bits else 0
        self._indices: dict[tuple[Region, int], Array] = {}

    def index(self, region: Region, size: int) -> Array:
        """In words of this size, from the lowest address in the region's first copy."""
        if (region, size) not in self._indices:
            index = self.offsets >> size.bit_length() - 1
            if region.owner is not Owner.LAUNCH:
                index = index + (self.lanes if region.owner is Owner.LANE else self.groups) * (region.stride // size)
            self._indices[region, size] = index if index.ndim else np.full(len(self.lanes), index)
        return self._indices[region, size]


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
        return self.spread.index(self.region, size) + self.start // size

    def _rows(self, array: Array, length: int) -> Array:
        """The region's data or taint from the start on, with an item for each place that could be accessed."""
        first = self.start // self.size * length
        return array[first : len(array) // length * length].view(_unit(length * array.itemsize))

    def take(self, array: Array, length: int) -> Array:
        """A row for each lane, from an array with `length` items for each access."""
        rows = self._rows(array, length).take(self.spread.index(self.region, self.size))
        return rows.view(array.dtype).reshape(-1, length)

    def put(self, array: Array, length: int, values: Value) -> None:
        rows = self._rows(array, length)
        if values.shape[-1:] != (length,) or not values.flags.c_contiguous:
            values = np.broadcast_to(values, (*values.shape[:-1], length)).copy()
        rows[self.spread.index(self.region, self.size)] = values.view(rows.dtype)[..., 0]

    def read(self, element: int) -> Array:
        """The bits of each lane's elements."""
        return self.take(self.region.data, self.size).view(f"u{element}")
