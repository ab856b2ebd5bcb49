"""Shadow memory, which finds data races.

Two accesses to a cell race if their kinds conflict and nothing orders them. In the language only a barrier does, so two
lanes' accesses are unordered at one of two distances: in one workgroup after the same number of barriers, or in
different workgroups.

Each access gets a stamp: a word that packs its workgroup, the barriers that it has passed, its lane and its line. The
highest bit in which two stamps differ then tells whether they are ordered, for a whole array of lanes at once.

Keeping every stamp would take too much memory, and a few are enough. For each cell and kind of access, the shadow keeps
the latest stamp and, at each distance, one that was unordered with it. An access that races with any earlier one
races with one of those: if it is of the latest's own lane or workgroup, the other is not.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

import numpy as np

from lanediff.reference.races import Kind
from lanediff.reference.types import Array

CONFLICTS = {
    Kind.READ: (Kind.WRITE, Kind.UPDATE),
    Kind.WRITE: (Kind.WRITE, Kind.READ, Kind.UPDATE, Kind.PEEK),
    Kind.UPDATE: (Kind.WRITE, Kind.READ),
    Kind.PEEK: (Kind.WRITE,),
}
SITE_BITS = 16
EPOCH_BITS = 19
MAX_SITE = (1 << SITE_BITS) - 1
PRESENT = 1 << 63  # set in every stamp, so that a cell that holds 0 is unordered with none
LATEST = 0  # the slot of a cell's latest stamp; the distances have those after it
MAX_LISTED_READS = 3


@dataclass(frozen=True)
class Witness:
    kind: Kind
    group: int
    local: int
    site: int


@dataclass(frozen=True)
class Race:
    cell: int
    first: Witness
    second: Witness


class Ordering:
    """The layout of a stamp. From the highest bits: PRESENT, workgroup, barriers passed (the epoch), lane, site."""

    def __init__(self, group_size: int, barriers: bool, across_groups: bool = True) -> None:
        self.epoch_shift = SITE_BITS + (group_size - 1).bit_length()
        self.group_shift = self.epoch_shift + EPOCH_BITS
        another_lane = 1 << SITE_BITS
        # At each distance, the xor of two unordered stamps lies in a range.
        if not barriers:
            ranges = [(another_lane, PRESENT)]
        else:
            ranges = [(another_lane, 1 << self.epoch_shift)]
            if across_groups:
                ranges.append((1 << self.group_shift, PRESENT))
        self._ranges = [(np.uint64(low), np.uint64(high - low)) for low, high in ranges]

    def stamps(self, group: Array, local: Array) -> Array:
        """With no epoch or site yet."""
        packed: Array = group.astype(np.uint64) << self.group_shift | local.astype(np.uint64) << SITE_BITS | PRESENT
        return packed

    def unordered(self, earlier: Array, later: Array) -> list[Array]:
        """Which pairs nothing orders: a mask for each distance."""
        difference = earlier ^ later
        return [difference - low < span for low, span in self._ranges]  # below `low`, it wraps round

    def witness(self, kind: Kind, stamp: np.uint64) -> Witness:
        bits = int(stamp) - PRESENT
        below_the_epoch = bits % (1 << self.epoch_shift)
        return Witness(kind, group=bits >> self.group_shift, local=below_the_epoch >> SITE_BITS, site=bits & MAX_SITE)


@cache
def _worth_remembering(kinds: frozenset[Kind]) -> set[Kind]:
    return {other for kind in kinds for other in CONFLICTS[kind]}


class Shadow:
    """The shadow of one buffer, to which the kernel makes accesses of these kinds."""

    def __init__(self, cells: int, ordering: Ordering, kinds: Collection[Kind]) -> None:
        self._cells = cells
        self._ordering = ordering
        self._remembered = _worth_remembering(frozenset(kinds))
        self._slots: dict[Kind, dict[int, Array]] = {}  # each is made when it is first needed
        # The latest few reads are only listed, since checking a write against them is cheaper than recording them.
        self._reads: list[tuple[Array, Array]] = []

    def access(self, kind: Kind, index: Array, stamps: Array) -> Race | None:
        """After a race it is of no more use."""
        if kind is Kind.UPDATE or len(self._reads) > MAX_LISTED_READS:
            self._record_listed_reads()
        if race := self._race_with_recorded(kind, index, stamps):
            return race
        if kind is Kind.WRITE:
            return self._write(index, stamps)
        if kind not in self._remembered:
            return None
        if kind is Kind.READ:
            self._reads.append((index, stamps))
        else:
            self._record(kind, index, stamps)
        return None

    def _record_listed_reads(self) -> None:
        for index, stamps in self._reads:
            self._record(Kind.READ, index, stamps)
        self._reads.clear()

    def _race_with_recorded(self, kind: Kind, index: Array, stamps: Array) -> Race | None:
        for other in CONFLICTS[kind]:
            for slot in self._slots.get(other, {}).values():
                if race := self._race(other, slot[index], kind, stamps, index):
                    return race
        return None

    def _write(self, index: Array, stamps: Array) -> Race | None:
        """Writes need only one slot, since two that are unordered are already a race."""
        writes = self._slot(Kind.WRITE, LATEST)
        writes[index] = stamps
        latest = writes[index]
        shares_a_cell = np.count_nonzero(latest != stamps)  # then some lane reads back another's stamp
        if shares_a_cell and (race := self._race(Kind.WRITE, stamps, Kind.WRITE, latest, index)):
            return race
        for cells, readers in self._reads:
            if race := self._race(Kind.READ, readers, Kind.WRITE, writes[cells], cells):
                return race
        return None

    def _record(self, kind: Kind, index: Array, stamps: Array) -> None:
        displaced = []
        if kind in self._slots:
            displaced.append(self._slot(kind, LATEST)[index])
        self._slot(kind, LATEST)[index] = stamps
        latest = self._slot(kind, LATEST)[index]
        if np.count_nonzero(latest != stamps):  # lanes that share a cell displace each other
            displaced.append(stamps)
        for others in displaced:
            for distance, kept in enumerate(self._ordering.unordered(others, latest), LATEST + 1):
                if np.count_nonzero(kept):
                    self._slot(kind, distance)[index[kept]] = others[kept]

    def _slot(self, kind: Kind, number: int) -> Array:
        slots = self._slots.setdefault(kind, {})
        if number not in slots:
            slots[number] = np.zeros(self._cells, np.uint64)
        return slots[number]

    def _race(self, first: Kind, earlier: Array, second: Kind, later: Array, index: Array) -> Race | None:
        ordering = self._ordering
        for unordered in ordering.unordered(earlier, later):
            if np.count_nonzero(unordered):
                at = unordered.argmax()
                return Race(int(index[at]), ordering.witness(first, earlier[at]), ordering.witness(second, later[at]))
        return None


def cure(race: Race) -> str:
    first = race.first
    second = race.second
    if first.kind is second.kind is Kind.WRITE and first.site == second.site:
        return "give each lane its own element, let only one lane store, or use an atomic."
    if first.group != second.group:
        return "no barrier orders two workgroups: use atomics for both accesses, or put them in separate launches."
    if {first.kind, second.kind} & {Kind.UPDATE, Kind.PEEK}:
        return "put a `barrier()` between the two accesses, or make both atomic."
    return "put a `barrier()` between the two accesses."
