"""Words a race, with the evidence that picks its cure."""

from __future__ import annotations

import numpy as np

from lanediff.reference.errors import Moment
from lanediff.reference.ptx.isa.barriers import Barrier
from lanediff.reference.ptx.isa.meanings import WARP, Channel, Fence, MemoryOperation
from lanediff.reference.ptx.machine.access import Access
from lanediff.reference.ptx.syntax.nodes import Instruction
from lanediff.reference.races import Kind
from lanediff.reference.types import Array

from .cures import Distance, Race, Side, cure_for
from .findings import RACE, Findings
from .handoffs import Handoffs
from .journal import Entry, Journal
from .manners import Manner
from .ordering import Ordering

AGENTS = {
    Channel.LANE: "{lane} (workgroup {group})",
    Channel.COPY: "a copy that {lane} (workgroup {group}) started",
    Channel.BULK_READ: "a bulk copy that {lane} (workgroup {group}) started",
    Channel.BULK_WRITE: "a bulk copy that {lane} (workgroup {group}) started",
    Channel.MATRIX: "a product of the warpgroup of {lane} (workgroup {group})",
    Channel.SIGNAL: "a copy for an mbarrier of workgroup {group}",
}
MOMENTS_SHOWN = 6  # of each lane's synchronisation


class RaceReports:
    def __init__(self, findings: Findings, ordering: Ordering, handoffs: Handoffs, journal: Journal) -> None:
        self.source_map = findings.source_map
        self._findings = findings
        self._ordering = ordering
        self._stamps = ordering.stamps
        self._handoffs = handoffs
        self._journal = journal
        self._told: dict[tuple[int, str], Array] = {}  # by the later site and the region: a distance for each earlier

    def _distances(self, earlier: Array, lanes: Array) -> Array:
        stamps = self._stamps
        actors = stamps.actor(earlier)
        own = stamps.actors[lanes]
        cluster_size = self._ordering.tile.shape.cluster_size
        is_whole_group = (stamps.channel(actors) >= Channel.MATRIX) | ((stamps.local(actors ^ own)) >= WARP)
        distances = np.full(len(actors), Distance.LANE)
        distances[stamps.local(actors ^ own) != 0] = Distance.WARP
        distances[is_whole_group] = Distance.WORKGROUP
        distances[stamps.group(actors) != stamps.group(own)] = Distance.CLUSTER
        distances[stamps.group(actors) // cluster_size != stamps.group(own) // cluster_size] = Distance.GRID
        return distances

    def _told_of(self, access: Access) -> Array:
        key = self._stamps.site_of(access.code), access.region.name
        if key not in self._told:
            self._told[key] = np.zeros(1 << self._stamps.site_bits, np.int8)
        return self._told[key]

    def are_told(self, access: Access, earlier: Array, lanes: Array) -> Array:
        """Whether the same two instructions are known to race already, between lanes at least as far apart."""
        if not self._told:
            return np.zeros(len(earlier), bool)
        told: Array = self._told_of(access)[self._stamps.site(earlier)] >= self._distances(earlier, lanes)
        return told

    def note(self, access: Access, manner: Manner, earlier: Array, lanes: Array, offsets: Array) -> None:
        """For each earlier instruction, the pair that is furthest apart, since its cure serves the others too."""
        sites = self._stamps.site(earlier)
        distances = self._distances(earlier, lanes)
        told = self._told_of(access)
        for site in np.unique(sites[distances > told[sites]]).tolist():
            at = int(np.where(sites == site, distances, 0).argmax())
            told[site] = distances[at]
            race = self._race(access, manner, int(earlier[at]), int(lanes[at]), Distance(distances[at]))
            self._report(race, access, int(offsets[at]))

    def side(self, stamp: int, manner: Manner) -> Side:
        actor = self._stamps.actor(stamp)
        code = self._stamps.codes[self._stamps.site(stamp)]
        return self._side(code, manner, self._stamps.group(actor), self._stamps.local(actor), self._stamps.time(stamp))

    def own_side(self, access: Access, lane: int, since: int) -> Side:
        tile = self._ordering.tile
        group = tile.first_group + int(tile.group[lane])
        return self._side(access.code, Manner.of(access.operation), group, int(tile.local[lane]), since)

    def _side(self, code: Instruction, manner: Manner, group: int, local: int, since: int) -> Side:
        own = self._journal.since(since, group, local) if manner.channel is not Channel.SIGNAL else []
        return Side(code, manner, group, local, own, self._journal.since(since, group))

    def _race(self, access: Access, manner: Manner, stamp: int, lane: int, distance: Distance) -> Race:
        stamps = np.array([stamp])
        seen = (level.seen[[lane]] for level in self._handoffs.levels)
        is_unacquired = any(self._ordering.are_known(stamps, nodes)[0] for nodes in seen)
        second = self.own_side(access, lane, self._stamps.time(stamp))
        first = self.side(stamp, manner)
        before = [entry for entry in self._journal.since(0, first.group) if entry.time <= self._stamps.time(stamp)]
        return Race(first, second, distance, is_unacquired, self.source_map, before)

    def _report(self, race: Race, access: Access, offset: int) -> None:
        is_stale = not (race.first.manner.coherent and race.second.manner.coherent)
        headline = (
            "a read through the read-only cache of {}, which the kernel writes" if is_stale else "data race on {}"
        )
        self.report("stale read" if is_stale else RACE, headline, race, access, offset, cure_for(race))

    def report(self, kind: str, headline: str, race: Race, access: Access, offset: int, fix: str) -> None:
        region = access.region
        size = access.operation.element_size if access.operation.type != "b8" else 1
        place = region.describe(offset % region.stride - region.lead, size)
        sides = (race.first, race.second)
        lines = [headline.format(place)]
        lines += [f"{self._who(x)} {_deed(x.manner)} it at {self._findings.quote(x.code)}" for x in sides]
        codes = [side.code for side in sides]
        self._findings.note(f"{kind} on {region.name}", lines, fix, codes, race.distance, self._moments(race, place))

    def _who(self, side: Side) -> str:
        shape = self._ordering.tile.shape
        channel = side.manner.channel
        lane = shape.lane_name(side.group, side.local)
        return AGENTS[channel].format(lane=lane, group=shape.group_number(side.group))

    def _moments(self, race: Race, place: str) -> list[Moment]:
        """The first access, what each lane then ran in the order of time, and the second access."""

        def moment(number: int, side: Side, deed: str, code: Instruction, is_access: bool) -> Moment:
            return Moment(number, self._who(side), deed, self._findings.quote(code), is_access)

        between: list[tuple[int, int, Moment]] = []
        for number, side in enumerate((race.first, race.second)):
            told = [(entry, _told_as(entry)) for entry in side.own if entry.code is not side.code]
            told += [(entry, f"another lane of its workgroup {_told_as(entry)}") for entry in _relays(race, side)]
            told.sort(key=lambda item: item[0].time)
            for entry, deed in told[-MOMENTS_SHOWN:] if number else told[:MOMENTS_SHOWN]:
                between.append((entry.time, number, moment(number, side, deed, entry.code, False)))
        return [
            moment(0, race.first, f"{_deed(race.first.manner)} {place}", race.first.code, True),
            *(step for _, _, step in sorted(between, key=lambda item: item[:2])),
            moment(1, race.second, f"{_deed(race.second.manner)} {place}", race.second.code, True),
        ]


def _relays(race: Race, side: Side) -> list[Entry]:
    """Between workgroups, one lane often fences and handles the flag for all the others."""
    if race.distance < Distance.CLUSTER:
        return []
    told = {id(entry.code) for entry in side.own} | {id(race.first.code), id(race.second.code)}
    return [x for x in side.nearby if id(x.code) not in told and isinstance(x.meaning, Fence | MemoryOperation)]


def _deed(manner: Manner) -> str:
    if manner.kind is Kind.UPDATE or not manner.is_strong or manner.is_volatile:
        return manner.kind.value
    return f"atomically {manner.kind.value}"


def _told_as(entry: Entry) -> str:
    if isinstance(entry.meaning, MemoryOperation):
        return f"{_deed(Manner.of(entry.meaning))} with `{entry.code.form}`"
    if isinstance(entry.meaning, Barrier):  # it may leave only after later moments
        return f"arrives at `{entry.code.form}`"
    return f"runs `{entry.code.form}`"
