"""How the addresses of some lanes lie relative to the lowest of them.

A compiler reaches many places from one base register, at constant distances, and a loop or the next tile moves all the
addresses along together. The spread stays the same, and so does all that was worked out from it.
"""

from __future__ import annotations

import itertools
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from lanediff.reference.ptx.isa.forms import Value
from lanediff.reference.types import Array

from .memory import Owner, Region

_serial_numbers = itertools.count()


class Owners:
    """The lanes that give some addresses, and so the copy of a region that each address is in."""

    def __init__(self, lanes: Array, slots: int, groups: Array | None = None) -> None:
        self.lanes = lanes
        self.nbytes = 2 * lanes.nbytes  # once it is in use
        self._slots = slots  # of a workgroup
        self._groups = groups
        self._starts: dict[tuple[Owner, int], Array] = {}

    @property
    def groups(self) -> Array:
        if self._groups is None:
            self._groups = self.lanes // self._slots
        return self._groups

    def starts(self, owner: Owner, stride: int) -> Array:
        if (owner, stride) not in self._starts:
            self._starts[owner, stride] = (self.lanes if owner is Owner.LANE else self.groups) * stride
        return self._starts[owner, stride]


class Overlap(Enum):
    """Of two accesses."""

    NONE = auto()
    OWN = auto()  # only where it is the same lane in both
    ANY = auto()


class Spread:
    def __init__(self, offsets: Value, owners: Owners) -> None:
        self.offsets = offsets  # in bytes
        self.owners = owners
        self.lanes = owners.lanes  # a lane may be here several times
        self.bits = int(np.bitwise_or.reduce(offsets, axis=None))
        self.reach = offsets.item(offsets.argmax()) if self.bits else 0  # which NumPy finds sooner than `max`
        self.nbytes = offsets.nbytes + self.lanes.nbytes  # once it is in use
        self.uses = 0
        self._serial_number = next(_serial_numbers)
        self._indices: dict[tuple[Region, int], Array] = {}
        self._is_rising: dict[Region, bool] = {}
        self._overlaps: dict[tuple[int, Region, int, int], Overlap] = {}

    @property
    def whole(self) -> Spread:
        return self

    @property
    def groups(self) -> Array:
        """Whose shared memory each address is in."""
        return self.owners.groups

    def lowest_of(self, addresses: Value) -> int | None:
        """None unless they lie as these offsets do."""
        offsets = self.offsets
        if not addresses.ndim or not offsets.ndim:
            return int(addresses) if addresses.ndim == offsets.ndim else None
        lowest = addresses[0] - offsets[0]
        if addresses[-1] - lowest != offsets[-1] or np.count_nonzero(addresses - lowest != offsets):
            return None
        return int(lowest)

    def index(self, region: Region, size: int) -> Array:
        """In words of this size, from the lowest address in the region's first copy."""
        if (region, size) not in self._indices:
            self._indices[region, size] = self._index(region, size)
        return self._indices[region, size]

    def _index(self, region: Region, size: int) -> Array:
        index: Array = self.offsets >> size.bit_length() - 1
        index = index.view(np.int64) if index.itemsize == 8 else index.astype(np.int64)
        if region.owner is not Owner.LAUNCH:
            index += self.owners.starts(region.owner, region.stride // size)
        return index if index.ndim else np.full(len(self.lanes), index)

    def is_rising(self, region: Region, size: int) -> bool:
        """Whether each address is above the last, so that no two lanes meet."""
        if region not in self._is_rising:
            index = self.index(region, size)
            self._is_rising[region] = not np.count_nonzero(index[1:] <= index[:-1])
        return self._is_rising[region]

    def overlap(self, other: Spread, region: Region, size: int, distance: int) -> Overlap:
        """With another that starts so many words further on. This one is rising."""
        question = other._serial_number, region, size, distance
        if question not in self._overlaps:
            words = self.index(region, size)
            others = other.index(region, size) + distance
            nearest = np.minimum(words.searchsorted(others), len(words) - 1)
            meets = words.take(nearest) == others
            if not np.count_nonzero(meets):
                self._overlaps[question] = Overlap.NONE
            else:
                strangers = meets & (self.lanes.take(nearest) != other.lanes)
                self._overlaps[question] = Overlap.ANY if np.count_nonzero(strangers) else Overlap.OWN
        return self._overlaps[question]


class Part(Spread):
    """Some lanes of a spread that has every lane. The bounds of the whole do for it."""

    def __init__(self, whole: Spread, owners: Owners) -> None:
        self.offsets = whole.offsets
        self.owners = owners
        self.lanes = owners.lanes
        self.bits = whole.bits
        self.reach = whole.reach
        self._whole = whole
        self._indices = {}

    @property
    def whole(self) -> Spread:
        return self._whole

    def _index(self, region: Region, size: int) -> Array:
        return self._whole.index(region, size).take(self.lanes)

    def is_rising(self, region: Region, size: int) -> bool:
        return self._whole.is_rising(region, size)


class Placed(NamedTuple):
    lowest: int
    spread: Spread


def place(addresses: Value, owners: Owners, likely: Spread | None = None) -> Placed:
    if likely and likely.owners is owners and (known := likely.lowest_of(addresses)) is not None:
        return Placed(known, likely)
    lowest = addresses[addresses.argmin()] if addresses.ndim else addresses
    return Placed(int(lowest), Spread((addresses - lowest).view(f"u{addresses.itemsize}"), owners))
