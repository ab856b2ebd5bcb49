"""Ordinary writes that a bulk copy or a warpgroup product then uses, with no proxy fence on the way between them."""

from __future__ import annotations

import numpy as np

from lanediff.reference.ptx.isa.meanings import Channel, ProxyFence
from lanediff.reference.ptx.machine.access import Access
from lanediff.reference.ptx.machine.events import Observer
from lanediff.reference.ptx.machine.grid import Grid
from lanediff.reference.ptx.machine.memory import Region
from lanediff.reference.ptx.machine.statement import Statement
from lanediff.reference.ptx.machine.tile import Tile
from lanediff.reference.races import Kind
from lanediff.reference.types import Array

from .cures import Distance, Race
from .knowledge import over_runs, run_starts
from .manners import Manner
from .ordering import VIEW, Ordering
from .race_reports import RaceReports
from .shadow import zero_stamps
from .stamps import WARP_BITS

CELL = 4
HEADLINE = "{} passes to the asynchronous proxy with no proxy fence"


class Proxies(Observer):
    def __init__(self, grid: Grid, ordering: Ordering, reports: RaceReports) -> None:
        self._spaces = {operation.space for operation in grid.program.operations if operation.in_async_proxy}
        self._ordering = ordering
        self._reports = reports
        self._writes: dict[Region, Array] = {}  # for each cell, the last ordinary write
        self._manners: dict[int, Manner] = {}  # by the site of each of those
        self._told: set[tuple[int, int]] = set()

    def tile_started(self, tile: Tile) -> None:
        self._writes = {region: stamps for region, stamps in self._writes.items() if region.space == "global"}

    def ran(self, statement: Statement, lanes: Array) -> None:
        if isinstance(statement.meaning, ProxyFence):
            ordering = self._ordering
            known = ordering.summaries(lanes, lanes >> WARP_BITS, ordering.snapshot(lanes))
            starts = run_starts(known)
            fenced = (ordering.graph.add([], [node], statement.meaning.spaces) for node in known[starts].tolist())
            ordering.learn(lanes, over_runs(fenced, starts, len(lanes)))

    def accessed(self, access: Access) -> None:
        operation = access.operation
        region = access.region
        if region.space not in self._spaces or (operation.kind is Kind.READ and not operation.in_async_proxy):
            return
        if operation.in_async_proxy and region in self._writes:
            self._check(access, self._writes[region])
        elif not operation.in_async_proxy and operation.channel is Channel.LANE and not operation.is_mbarrier:
            self._record(access)

    def _cells(self, access: Access) -> Array:
        """A row for each lane."""
        first = access.index(access.size) * access.size // CELL
        cells: Array = first[:, None] + np.arange(max(1, access.size // CELL))
        return cells

    def _record(self, access: Access) -> None:
        stamps = self._ordering.stamps
        if access.region not in self._writes:
            self._writes[access.region] = zero_stamps(len(access.region.data) // CELL + 1)
        site = stamps.site_of(access.code)
        self._manners.setdefault(site, Manner.of(access.operation))
        own = stamps.placed_actors(access)() | self._ordering.time_of_access() << stamps.time_shift | site
        self._writes[access.region][self._cells(access)] = own[:, None]

    def _check(self, access: Access, writes: Array) -> None:
        ordering = self._ordering
        cells = self._cells(access)
        positions, parts = np.nonzero(writes[cells])
        if not len(positions):
            return
        earlier = writes[cells[positions, parts]]
        lanes = access.lanes[positions]
        if access.operation.kind is not Kind.READ:
            writes[cells] = 0
        unfenced = np.flatnonzero(~ordering.are_known(earlier, ordering.known[VIEW][lanes], access.region.space))
        # One that is not ordered at all is a race, and is told of as that.
        unfenced = unfenced[ordering.precede(earlier[unfenced], lanes[unfenced])]
        _, first = np.unique(ordering.stamps.site(earlier[unfenced]), return_index=True)
        for at in unfenced[first]:
            self._report(access, int(earlier[at]), int(lanes[at]), int(cells[positions[at], parts[at]]) * CELL)

    def _report(self, access: Access, stamp: int, lane: int, offset: int) -> None:
        stamps = self._ordering.stamps
        reports = self._reports
        if (pair := (stamps.site(stamp), stamps.site_of(access.code))) in self._told:
            return
        self._told.add(pair)
        first = reports.side(stamp, self._manners[stamps.site(stamp)])
        race = Race(first, reports.own_side(access, lane, stamps.time(stamp)), Distance.LANE, False, reports.source_map)
        fix = f"put `fence.proxy.async` after {race.at(first.code)}, before the barrier that hands the data over."
        reports.report("proxy", HEADLINE, race, access, offset, fix)
