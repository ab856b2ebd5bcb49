"""The bytes that a launch or a copy really touches."""

from __future__ import annotations

from collections.abc import Collection
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from lanediff.reference.ptx.isa.meanings import Order
from lanediff.reference.ptx.machine import taint
from lanediff.reference.ptx.machine.access import Access
from lanediff.reference.ptx.machine.events import Observer, Stray, StrayAccess
from lanediff.reference.ptx.machine.memory import Region
from lanediff.reference.races import Kind
from lanediff.reference.types import Array


class Deed(StrEnum):
    READ = "reads"
    WRITE = "writes"
    REWRITE = "writes again"  # what is there already
    WATCH = "atomically reads"
    UPDATE = "atomically writes"

    @property
    def changes(self) -> bool:
        return self in (Deed.WRITE, Deed.UPDATE)


class Spans(NamedTuple):
    """Ranges of bytes, in order and apart."""

    starts: Array
    stops: Array

    @staticmethod
    def of_mask(mask: Array, unit: int = 1, first: int = 0) -> Spans:
        edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)) * unit + first
        return Spans(edges[::2], edges[1::2])

    @staticmethod
    def of_rows(starts: Array | list[int], width: int) -> Spans:
        return Spans(np.asarray(starts), np.asarray(starts) + width)

    def first_shared(self, other: Spans) -> int | None:
        """The lowest byte that both have."""
        next_to_end = np.searchsorted(other.stops, self.starts, "right")
        others = other.starts.take(next_to_end, mode="clip")
        meeting = np.flatnonzero((next_to_end < len(other.stops)) & (others < self.stops))
        if not len(meeting):
            return None
        return int(max(self.starts[meeting[0]], others[meeting[0]]))


class Touch(NamedTuple):
    region: Region
    deed: Deed
    spans: Spans


class _Marks:
    """The cells of one region that accesses of one size have reached."""

    def __init__(self, region: Region, size: int) -> None:
        self.cells = np.zeros(region.size // size, bool)
        self.start = region.size
        self.stop = 0


def is_already_there(access: Access) -> bool:
    region = access.region
    if access.stored is None or (access.take(region.data, access.size) != access.stored.view(np.uint8)).any():
        return False
    return region.taint is None or not (region.taint[access.index(region.cell)] == taint.UNWRITTEN).any()


class Footprint(Observer):
    """`contested` are the regions that unordered work has touched. Only there does a rewrite need telling apart."""

    def __init__(self, contested: Collection[Region]) -> None:
        self._contested = contested
        self._marks: dict[tuple[Region, Deed, int], _Marks] = {}
        self.wild: set[int] = set()  # addresses in no allocation
        self.freed: set[Region] = set()
        self.stored_sizes: dict[Region, set[int]] = {}  # of elements

    def _deed(self, access: Access) -> Deed:
        operation = access.operation
        is_strong = operation.order is not Order.WEAK
        if operation.kind is Kind.READ:
            return Deed.WATCH if is_strong else Deed.READ
        self.stored_sizes.setdefault(access.region, set()).add(operation.element_size)
        if is_strong or operation.kind is Kind.UPDATE:
            return Deed.UPDATE
        return Deed.REWRITE if access.region in self._contested and is_already_there(access) else Deed.WRITE

    def accessed(self, access: Access) -> None:
        if access.region.space not in ("global", "const"):
            return
        key = access.region, self._deed(access), access.size
        if key not in self._marks:
            self._marks[key] = _Marks(access.region, access.size)
        marks = self._marks[key]
        marks.cells[access.start // access.size :][access.spread.index(access.region, access.size)] = True
        marks.start = min(marks.start, access.start)
        marks.stop = max(marks.stop, access.stop)

    def strayed(self, access: StrayAccess) -> None:
        if access.how is Stray.WILD:
            self.wild.add(access.address % 2**64)
        if access.how is Stray.FREED and access.region:
            self.freed.add(access.region)

    def touches(self) -> list[Touch]:
        return [
            Touch(region, deed, Spans.of_mask(marks.cells[marks.start // size : marks.stop // size], size, marks.start))
            for (region, deed, size), marks in self._marks.items()
        ]
