"""Shadow memory: for each cell of a region, the earlier accesses that a later one could race with.

Accesses of one manner make a layer. A layer has the latest access to each cell, and those that it displaced:

- If only barriers order lanes, three witnesses stand for all the displaced: the latest by another lane, by another warp
  and by another workgroup. Whoever races with any access races with the latest or with one of these.
- Otherwise any subset of them may be ordered before a later access, and all are kept in a log.

An access is only listed at first. Most are never followed by another nearby before a barrier makes them harmless.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from lanediff.reference.launch.sparse import MAPPED_FROM_BYTES, lazy_zeros
from lanediff.reference.ptx.isa.forms import Value
from lanediff.reference.ptx.machine.access import Access
from lanediff.reference.ptx.machine.memory import WIDEST_ACCESS, Region
from lanediff.reference.ptx.machine.spreads import Overlap
from lanediff.reference.ptx.machine.tile import Tile
from lanediff.reference.types import Array

from .manners import Manner
from .ordering import Ordering

MAX_LISTED_SPREADS = 128
MAX_LISTED = 4096
MAX_NEAR = 16  # listed accesses that are worth comparing with a later one, each by itself
MAX_UNSORTED = 1 << 18
LEAST_BATCH = 32  # the entries that take as much memory as a batch itself does
MAX_PAIRS = 1 << 20  # of a later access and an earlier one, to look at in one go


def zero_stamps(count: int) -> Array:
    return lazy_zeros(count, np.dtype(np.int64))


def finer(stamps: Array, parts: int) -> Array:
    """The same, with each cell as several."""
    if stamps.nbytes * parts < MAPPED_FROM_BYTES:
        return stamps.repeat(parts)
    used = np.flatnonzero(stamps)
    split = zero_stamps(len(stamps) * parts)
    split.reshape(-1, parts)[used] = stamps[used, None]
    return split


def cells_of(access: Access, cell: int) -> Array:
    """Those of its first lane, then those of its second, and so on."""
    first = access.index(cell)
    return first if access.size == cell else (first[:, None] + np.arange(access.size // cell)).ravel()


def for_each_cell(values: Value, access: Access, cell: int) -> Array:
    """From one for each lane, or one for all."""
    if not isinstance(values, np.ndarray):
        return np.full(len(access.lanes) * access.size // cell, values)
    return values if access.size == cell else values.repeat(access.size // cell)


class Log:
    """Accesses by cell, in a few sorted runs whose lengths at least double, so that adding and asking are cheap."""

    def __init__(self, cells: int, ordering: Ordering) -> None:
        self._ordering = ordering
        self._runs: list[tuple[Array, Array]] = []  # of cells and stamps
        self._unsorted: list[tuple[Array, Array]] = []  # most logs are never asked
        self._unsorted_count = 0
        self._void_below = zero_stamps(cells)

    def add(self, cells: Array, stamps: Array) -> None:
        self._unsorted.append((cells, stamps))
        self._unsorted_count += len(cells) + LEAST_BATCH
        if self._unsorted_count > MAX_UNSORTED:
            self._sort()

    def _sort(self) -> None:
        if not self._unsorted:
            return
        cells, stamps = map(np.concatenate, zip(*self._unsorted, strict=True))
        self._unsorted.clear()
        self._unsorted_count = 0
        while self._runs and len(self._runs[-1][0]) <= 2 * len(cells):
            older_cells, older_stamps = self._runs.pop()
            cells = np.concatenate([older_cells, cells])
            stamps = np.concatenate([older_stamps, stamps])
        live = stamps >= self._void_below[cells]
        cells = cells[live]
        stamps = stamps[live]
        likeness = self._ordering.likeness(stamps)
        order = np.lexsort((likeness, cells))
        cells = cells[order]
        is_first = np.ones(len(order), bool)
        is_first[1:] = (np.diff(cells) != 0) | (np.diff(likeness[order]) != 0)
        self._runs.append((cells[is_first], np.maximum.reduceat(stamps[order], np.flatnonzero(is_first))))

    def forget(self, cells: Array) -> None:
        if self._runs or self._unsorted:
            self._void_below[cells] = self._ordering.tick() << self._ordering.stamps.time_shift

    def at(self, cells: Array, lanes: Array) -> Iterator[tuple[Array, Array]]:
        """Positions among the cells, each with a stamp that is logged there."""
        self._sort()
        for logged, stamps in self._runs:
            first = np.searchsorted(logged, cells)
            counts = np.searchsorted(logged, cells, "right") - first
            asking = np.flatnonzero(counts)
            if counts.sum() > MAX_PAIRS:
                asking = asking[self._representatives(cells[asking], lanes[asking])]
            batches = np.cumsum(counts[asking]) // MAX_PAIRS
            for batch in np.split(asking, np.flatnonzero(np.diff(batches)) + 1) if len(asking) else ():
                positions = batch.repeat(counts[batch])
                skipped = (np.cumsum(counts[batch]) - counts[batch]).repeat(counts[batch])
                found = stamps[first[positions] + np.arange(len(positions)) - skipped]
                live = found >= self._void_below[cells[positions]]
                yield positions[live], found[live]

    def _representatives(self, cells: Array, lanes: Array) -> Array:
        """Of the lanes that ask about one cell and know the same, two: an access may be one's own."""
        questions = cells * self._ordering.tile.size + self._ordering.outlooks()[lanes]
        firsts = np.unique(questions, return_index=True)[1]
        lasts = len(questions) - 1 - np.unique(questions[::-1], return_index=True)[1]
        return np.union1d(firsts, lasts)

    def split(self, parts: int) -> None:
        self._sort()
        runs = self._runs
        self._runs = []
        self._void_below = finer(self._void_below, parts)
        for cells, stamps in runs:
            self.add((cells[:, None] * parts + np.arange(parts)).ravel(), stamps.repeat(parts))


class _Listed(NamedTuple):
    access: Access
    actors: Callable[[], Value]
    rest: int  # of its stamps
    tile: Tile


class Layer:
    def __init__(self, manner: Manner, shadow: Shadow) -> None:
        self.manner = manner
        self.start = len(shadow.region.data)  # all its accesses lie between these, in each copy of the region
        self.stop = 0
        self._recorded_start = self.start  # the same for those that are no longer only listed
        self._recorded_stop = 0
        self.listed: list[_Listed] = []
        self._shadow = shadow
        self._spreads: set[int] = set()  # of those that are listed
        self._latest: Array | None = None
        self._witnesses: dict[int, Array] = {}  # by distance
        self._log: Log | None = None
        self._handed_over: Array | None = None

    def is_near(self, access: Access) -> bool:
        return self.start < access.stop and access.start < self.stop

    def add(self, access: Access, actors: Callable[[], Value], rest: int) -> None:
        self.start = min(self.start, access.start)
        self.stop = max(self.stop, access.stop)
        self.listed.append(_Listed(access, actors, rest, self._shadow.ordering.tile))
        self._spreads.add(id(access.spread))
        if len(self._spreads) > MAX_LISTED_SPREADS or len(self.listed) > MAX_LISTED:
            self.record_listed()

    def settle(self, later: Access, is_ordered_with_its_own: bool) -> None:
        """Records the listed accesses, unless it is plain that none of them races with this one."""
        near = [x for x in self.listed if x.access.start < later.stop and later.start < x.access.stop]
        tile = self._shadow.ordering.tile
        for listed in near:
            overlap = listed.access.overlap(later) if len(near) <= MAX_NEAR else Overlap.ANY
            is_own = overlap is Overlap.OWN and is_ordered_with_its_own and listed.tile is tile
            if overlap is not Overlap.NONE and not is_own:
                self.record_listed()
                return

    def has_records_near(self, access: Access) -> bool:
        return self._recorded_start < access.stop and access.start < self._recorded_stop

    @property
    def has_log(self) -> bool:
        return self._log is not None

    def record_listed(self) -> None:
        cell = self._shadow.cell
        for access, actors, rest, _ in self.listed:
            self._recorded_start = min(self._recorded_start, access.start)
            self._recorded_stop = max(self._recorded_stop, access.stop)
            cells = cells_of(access, cell)
            stamps = for_each_cell(actors() | rest, access, cell)
            if access.turns is not None:  # so that the last in turn is the latest
                order = (access.turns[:, None] * (access.size // cell) + np.arange(access.size // cell)).ravel()
                cells = cells[order]
                stamps = stamps[order]
            self._record(cells, stamps)
        self.listed.clear()
        self._spreads.clear()

    def _record(self, cells: Array, stamps: Array) -> None:
        displaced = [stamps] if self._latest is None else [self._latest.take(cells), stamps]
        if self._latest is None:
            self._latest = zero_stamps(self._shadow.cells)
        self._latest[cells] = stamps
        if self.manner.observes and len(displaced) > 1:
            self._keep_if_handed_over(cells, displaced[0])
        latest = self._latest.take(cells)
        for earlier in displaced:
            apart = (earlier ^ latest) & self._shadow.ordering.stamps.actor_field
            if apart.any() and len(lost := np.flatnonzero((apart != 0) & (earlier != 0))):
                self._keep(cells[lost], earlier[lost], apart[lost])

    def _keep_if_handed_over(self, cells: Array, stamps: Array) -> None:
        """Others may know of a lane's last read before it synchronised, and not of the reads that it has made since."""
        ordering = self._shadow.ordering
        known = np.flatnonzero((stamps != 0) & (ordering.stamps.time(stamps) < ordering.last_handover))
        if self._handed_over is None:
            self._handed_over = zero_stamps(self._shadow.cells)
        self._handed_over[cells[known]] = stamps[known]

    def _keep(self, cells: Array, stamps: Array, apart: Array) -> None:
        shadow = self._shadow
        if shadow.keeps_logs:
            self._log = self._log or Log(shadow.cells, shadow.ordering)
            self._log.add(cells, stamps)
        if shadow.keeps_logs and not self.manner.is_strong:
            return
        format_ = shadow.ordering.stamps
        for distance in format_.distances:
            is_that_far = apart >= distance << format_.site_bits
            if not is_that_far.any():
                return
            if not is_that_far.all():
                cells, stamps, apart = (column[is_that_far] for column in (cells, stamps, apart))
            if distance not in self._witnesses:
                self._witnesses[distance] = zero_stamps(shadow.cells)
            self._witnesses[distance][cells] = stamps

    def latest(self, cells: Array) -> Array:
        return np.zeros(len(cells), np.int64) if self._latest is None else self._latest.take(cells)

    def recent(self, cells: Array) -> Iterator[Array]:
        """The latest at each cell, and the witnesses."""
        if self._latest is not None:
            yield self._latest.take(cells)
        for witnesses in self._witnesses.values():
            yield witnesses.take(cells)

    def earlier(self, cells: Array, lanes: Array) -> Iterator[tuple[Array | None, Array]]:
        """Enough of its accesses to find any race. Each batch has its positions among the cells, or None for all."""
        if self._handed_over is not None:
            yield None, self._handed_over.take(cells)
        if self._log:
            yield None, self.latest(cells)
            yield from self._log.at(cells, lanes)
        else:
            yield from ((None, stamps) for stamps in self.recent(cells))

    def forget(self, cells: Array) -> None:
        """A write now stands for all that is logged there, so a lock does not make the log grow."""
        if self._log:
            self._log.forget(cells)

    def split(self, parts: int) -> None:
        if self._latest is not None:
            self._latest = finer(self._latest, parts)
        if self._handed_over is not None:
            self._handed_over = finer(self._handed_over, parts)
        self._witnesses = {distance: finer(stamps, parts) for distance, stamps in self._witnesses.items()}
        if self._log:
            self._log.split(parts)


class Shadow:
    """Of one region. Its cells shrink to the narrowest access made."""

    def __init__(self, region: Region, ordering: Ordering, keeps_logs: bool) -> None:
        self.region = region
        self.ordering = ordering
        self.keeps_logs = keeps_logs
        self.cell = WIDEST_ACCESS
        self.layers: dict[Manner, Layer] = {}
        self.is_written = False

    @property
    def cells(self) -> int:
        return -(-len(self.region.data) // self.cell)

    def fit(self, size: int) -> None:
        if size < self.cell:
            for layer in self.layers.values():
                layer.split(self.cell // size)
            self.cell = size

    def layer(self, manner: Manner) -> Layer:
        if manner not in self.layers:
            self.layers[manner] = Layer(manner, self)
        return self.layers[manner]
