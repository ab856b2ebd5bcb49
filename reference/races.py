"""Shadow memory that finds unordered conflicting accesses. Both interpreters report their accesses to it."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from typing import Any

import numpy as np

from .launch.sparse import lazy_zeros
from .types import Array


class Kind(StrEnum):
    READ = "reads"
    WRITE = "writes"
    UPDATE = "atomically updates"
    PEEK = "atomically reads"


CONFLICTS = {
    Kind.READ: (Kind.WRITE, Kind.UPDATE),
    Kind.WRITE: (Kind.WRITE, Kind.READ, Kind.UPDATE, Kind.PEEK),
    Kind.UPDATE: (Kind.WRITE, Kind.READ),
    Kind.PEEK: (Kind.WRITE,),
}
SITE_BITS, EPOCH_BITS = 16, 19
MAX_SITE, MAX_EPOCH = (1 << SITE_BITS) - 1, (1 << EPOCH_BITS) - 1
PRESENT = 1 << 63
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
    """Packs an access into 64 bits (workgroup, barriers passed, lane, site), so that one xor compares two."""

    def __init__(self, group_size: int, barriers: bool, across_groups: bool = True) -> None:
        self.epoch_shift = SITE_BITS + (group_size - 1).bit_length()
        self.group_shift = self.epoch_shift + EPOCH_BITS
        lane, epoch, group = 1 << SITE_BITS, 1 << self.epoch_shift, 1 << self.group_shift
        ranges = [(lane, epoch), (group, PRESENT)][: 1 + across_groups] if barriers else [(lane, PRESENT)]
        self.ranges = [(np.uint64(low), np.uint64(high - low)) for low, high in ranges]

    def stamps(self, group: Array, local: Array) -> Array:
        packed: Array = group.astype(np.uint64) << self.group_shift | local.astype(np.uint64) << SITE_BITS | PRESENT
        return packed

    def concurrent(self, earlier: Array, later: Array) -> list[Array]:
        """Which pairs nothing orders: one mask for each distance (in a workgroup, across workgroups)."""
        difference = earlier ^ later
        return [difference - low < span for low, span in self.ranges]

    def witness(self, kind: Kind, record: Any) -> Witness:
        bits = int(record) - PRESENT
        return Witness(kind, bits >> self.group_shift, bits % (1 << self.epoch_shift) >> SITE_BITS, bits & MAX_SITE)


# Of the earlier access's kind and records, and whether it is the same instruction: the conflicts to let pass.
Excuse = Callable[[Kind, Array, bool], Any]


@cache
def _worth_remembering(kinds: frozenset[Kind]) -> set[Kind]:
    return {other for kind in kinds for other in CONFLICTS[kind]}


class Shadow:
    """For each cell and kind of access: the latest one, and at each distance one that was concurrent with it."""

    def __init__(self, cells: int, ordering: Ordering, kinds: Collection[Kind] = tuple(Kind)) -> None:
        self.cells, self.ordering = cells, ordering
        self.remembered = _worth_remembering(frozenset(kinds))
        self.records: dict[Kind, dict[int, Array]] = {}
        # The latest few reads are only listed, since checking a write against them is cheaper than recording them.
        self._reads: list[tuple[Array, Array]] = []

    def access(self, kind: Kind, index: Array, stamps: Array, excuse: Excuse | None = None) -> Race | None:
        race = None
        if kind is Kind.UPDATE or len(self._reads) > MAX_LISTED_READS:
            while self._reads:
                self._remember(Kind.READ, *self._reads.pop(0))
        for other in CONFLICTS[kind] if self.records else ():
            for records in self.records.get(other, {}).values():
                race = race or self._clash(other, records[index], kind, stamps, index, excuse)
        if kind is Kind.WRITE:
            own = self._write(index, stamps, excuse)
            return race or own
        if kind is Kind.READ and not excuse:
            self._reads += [(index, stamps)] * (kind in self.remembered)
        elif kind in self.remembered:
            self._remember(kind, index, stamps)
        return race

    def _write(self, index: Array, stamps: Array, excuse: Excuse | None) -> Race | None:
        writes = self._slot(self.records.setdefault(Kind.WRITE, {}), 0)
        writes[index] = stamps
        race, latest = None, writes[index]
        if np.count_nonzero(latest != stamps):
            race = self._clash(Kind.WRITE, stamps, Kind.WRITE, latest, index, excuse, simultaneous=True)
        for cells, readers in self._reads:
            race = race or self._clash(Kind.READ, readers, Kind.WRITE, writes[cells], cells, None)
        return race

    def _remember(self, kind: Kind, index: Array, stamps: Array) -> None:
        slots = self.records.setdefault(kind, {})
        displaced = [slots[0][index]] if slots else []
        self._slot(slots, 0)[index] = stamps
        latest = slots[0][index]
        if np.count_nonzero(latest != stamps):
            displaced.append(stamps)
        for records in displaced:
            for distance, lost in enumerate(self.ordering.concurrent(records, latest), 1):
                if np.count_nonzero(lost):
                    self._slot(slots, distance)[index[lost]] = records[lost]

    def split(self, parts: int) -> None:
        """Make each cell several, for an access narrower than any before."""
        self.cells *= parts
        for slots in self.records.values():
            slots.update({distance: records.repeat(parts) for distance, records in slots.items()})

    def _slot(self, slots: dict[int, Array], distance: int) -> Array:
        if distance not in slots:
            slots[distance] = lazy_zeros(self.cells, np.dtype(np.uint64))
        return slots[distance]

    def _clash(
        self,
        first: Kind,
        earlier: Array,
        second: Kind,
        later: Array,
        index: Array,
        excuse: Excuse | None,
        simultaneous: bool = False,
    ) -> Race | None:
        for unordered in self.ordering.concurrent(earlier, later):
            if excuse and np.count_nonzero(unordered):
                unordered = unordered & np.logical_not(excuse(first, earlier, simultaneous))
            if np.count_nonzero(unordered):
                at, witness = unordered.argmax(), self.ordering.witness
                return Race(int(index[at]), witness(first, earlier[at]), witness(second, later[at]))
        return None


def cure(race: Race, barrier: str) -> str:
    """What to do about a race, in a language that spells its barrier so."""
    first, second = race.first, race.second
    if first.kind is second.kind is Kind.WRITE and first.site == second.site:
        return "give each lane its own element, let only one lane store, or use an atomic."
    if first.group != second.group:
        return "no barrier orders two workgroups: use atomics for both accesses, or put them in separate launches."
    mixed = {first.kind, second.kind} & {Kind.UPDATE, Kind.PEEK}
    return f"put a `{barrier}` between the two accesses" + (", or make both atomic." if mixed else ".")
