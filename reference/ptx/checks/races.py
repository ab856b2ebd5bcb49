"""Data races: conflicting accesses that nothing orders and that are not morally strong.

It also marks the legal accesses whose result depends on timing. `manners` says what conflicts, `ordering` what is
ordered, and `shadow` remembers the accesses.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lanediff.reference.errors import Unsupported
from lanediff.reference.ptx.isa.meanings import Channel, Collective, MemoryOperation, Scope
from lanediff.reference.ptx.machine.access import Access
from lanediff.reference.ptx.machine.events import Observer
from lanediff.reference.ptx.machine.grid import Grid
from lanediff.reference.ptx.machine.memory import Region
from lanediff.reference.ptx.machine.tile import Tile
from lanediff.reference.races import Kind
from lanediff.reference.types import Array

from .handoffs import Handoffs
from .manners import Manner, is_volatile_data, tolerance
from .ordering import VIEW, Ordering
from .race_reports import RaceReports
from .shadow import Layer, Shadow, cells_of, for_each_cell

READS_BEFORE_ASKING = 8  # whether the launch can write a buffer at all, which takes a pass over its code


@dataclass
class _Later:
    """The access that is being checked, cell by cell."""

    access: Access
    manner: Manner
    shadow: Shadow

    @cached_property
    def cells(self) -> Array:
        return cells_of(self.access, self.shadow.cell)

    @cached_property
    def lanes(self) -> Array:
        return for_each_cell(self.access.lanes, self.access, self.shadow.cell)

    @cached_property
    def is_tolerated(self) -> Array:
        """For each cell, whether the access is legal there without following every earlier one."""
        return np.zeros(len(self.cells), bool)

    def tolerate(self, at: Array, is_excused: Array) -> Array:
        self.is_tolerated[at[is_excused]] = True
        return is_excused

    def by_lane(self, flags: Array) -> Array:
        return np.asarray(flags.reshape(len(self.access.lanes), -1).any(axis=1))

    def stores_the_same(self, at: Array, is_simultaneous: bool) -> Array:
        """Whether it stores what another lane of this instruction does, or else what is there already."""
        assert self.access.stored is not None
        cell = self.shadow.cell
        stored = self.access.stored.view(np.uint8).reshape(-1, cell)
        if not is_simultaneous:
            there = self.shadow.region.data[self.cells[at, None] * cell + np.arange(cell)]
            return np.asarray((stored[at] == there).all(axis=1))
        _, first, which = np.unique(self.cells, return_index=True, return_inverse=True)
        is_disputed = np.bincount(which, (stored != stored[first[which]]).any(axis=1)) > 0
        return np.asarray(~is_disputed[which[at]])


class Races(Observer):
    def __init__(self, grid: Grid, ordering: Ordering, handoffs: Handoffs, reports: RaceReports) -> None:
        program = grid.program
        self._grid = grid
        self._ordering = ordering
        self._handoffs = handoffs
        self._reports = reports
        self._stamps = ordering.stamps
        # Whether anything but a barrier of the whole workgroup can order two lanes.
        self._keeps_logs = (
            any(operation.observes for operation in program.operations)
            or any(collective.orders_memory for collective in program.meanings_of(Collective))
            or program.has_partial_barriers
            or self._stamps.is_asynchronous
        )
        self._manners: dict[MemoryOperation, Manner] = {}
        self._shadows: dict[Region, Shadow] = {}
        self._unwatched: set[Region] = set()  # nothing writes these, so their reads are not kept
        self._varying: set[int] = set()  # sites whose results were marked as depending on timing
        self._overtaken: set[int] = set()  # those that a later write could have come before
        self.relied_on_observing = False

    @property
    def has_unmarked_variation(self) -> bool:
        return not self._overtaken <= self._varying

    @property
    def written(self) -> list[Region]:
        return [region for region, shadow in self._shadows.items() if shadow.is_written and region.space == "global"]

    def tile_started(self, tile: Tile) -> None:
        self.tile = tile
        self._shadows = {region: shadow for region, shadow in self._shadows.items() if region.space == "global"}

    def passed_barrier(self, groups: Array) -> None:
        """Once every workgroup has passed one, nothing that its lanes did to shared memory can race any more."""
        if self._grid.maps_addresses or len(groups) < self.tile.groups:
            return
        for region, shadow in self._shadows.items():
            if region.space == "shared":
                shadow.layers = {x: layer for x, layer in shadow.layers.items() if x.channel is not Channel.LANE}

    def accessed(self, access: Access) -> None:
        region = access.region
        if not region.is_contended or self._is_unwatched(access):
            return
        if access.operation not in self._manners:
            self._manners[access.operation] = Manner.of(access.operation)
        if region not in self._shadows:
            self._shadows[region] = Shadow(region, self._ordering, self._keeps_logs)
        manner = self._manners[access.operation]
        shadow = self._shadows[region]
        shadow.fit(access.size)
        later = _Later(access, manner, shadow)
        conflicting = [x for x in shadow.layers.values() if (manner.writes or x.manner.writes) and x.is_near(access)]
        for layer in conflicting:
            self._check_against(layer, later)
        if self._keeps_logs and manner.kind is Kind.WRITE and (manner.is_volatile or not manner.is_strong):
            for layer in conflicting:
                is_data = layer.manner.is_volatile or not layer.manner.is_strong  # an atomic may yet show an order
                if is_data and layer.has_log and tolerance(layer.manner, manner) is Scope.NONE:
                    layer.forget(later.cells[~later.is_tolerated])
        self._record(later)

    def _is_unwatched(self, access: Access) -> bool:
        if access.region not in self._unwatched:
            return False
        if access.operation.kind is not Kind.READ:
            message = f"`{access.region.name}` is written through a pointer that the race check could not follow"
            fix = "pass the buffer as a parameter, and work the address out from that."
            raise self._reports.source_map.error_at(Unsupported, access.code, message, fix)
        return True

    def _record(self, later: _Later) -> None:
        access = later.access
        shadow = later.shadow
        time = self._ordering.time_of_access()
        actors = self._stamps.placed_actors(access)
        rest = time << self._stamps.time_shift | self._stamps.site_of(access.code)
        layer = shadow.layer(later.manner)
        layer.add(access, actors, rest)
        if later.manner.writes:
            shadow.is_written = True
            if later.manner.is_strong or not access.is_rising:
                layer.record_listed()
                self._check_simultaneous(layer, later, for_each_cell(actors() | rest, access, shadow.cell))
        elif len(layer.listed) == READS_BEFORE_ASKING and not shadow.is_written:
            self._stop_watching_if_never_written(access.region)

    def _stop_watching_if_never_written(self, region: Region) -> None:
        if region.space == "global" and region not in self._grid.written:
            self._unwatched.add(region)
            del self._shadows[region]

    def _check_against(self, layer: Layer, later: _Later) -> None:
        allowed = tolerance(layer.manner, later.manner)
        is_stale = not (layer.manner.coherent and later.manner.coherent)
        has_rivals = allowed is not Scope.NONE and _order_matters(layer.manner, later.manner)
        if allowed is Scope.GPU and not has_rivals:
            return
        are_in_program_order = layer.manner.channel is later.manner.channel is Channel.LANE
        layer.settle(later.access, is_ordered_with_its_own=are_in_program_order and not is_stale)
        if not layer.has_records_near(later.access):
            return
        if has_rivals:
            self._mark_rivals(layer, later)
        for at, earlier in layer.earlier(later.cells, later.lanes) if allowed is not Scope.GPU else ():
            if not earlier.any():
                continue
            lanes = later.lanes if at is None else later.lanes[at]
            is_suspect = earlier != 0 if is_stale else ~self._ordering.plainly_precede(earlier, lanes)
            if len(suspects := np.flatnonzero(is_suspect)):
                self._judge(layer, later, suspects if at is None else at[suspects], earlier[suspects], False)

    def _check_simultaneous(self, layer: Layer, later: _Later, stamps: Array) -> None:
        """Each lane against the one whose write to its cell came last."""
        latest = layer.latest(later.cells)
        if not len(losers := np.flatnonzero(latest != stamps)):
            return
        allowed = tolerance(later.manner, later.manner)
        if allowed is not Scope.NONE and _order_matters(later.manner, later.manner):
            lost = np.sort(later.cells[losers])
            is_contended = lost.take(lost.searchsorted(later.cells), mode="clip") == later.cells
            if later.access.stored is not None:
                is_contended &= ~later.stores_the_same(np.arange(len(stamps)), is_simultaneous=True)
            self._mark(later.manner, later, is_contended)
        if allowed is not Scope.GPU:
            self._judge(layer, later, losers, latest[losers], True)

    def _judge(self, layer: Layer, later: _Later, at: Array, earlier: Array, is_simultaneous: bool) -> None:
        """Reports those among some pairs that nothing excuses."""
        suspects = _Suspects(at, earlier)
        for is_excused in self._excuses(layer, later, suspects, is_simultaneous):
            suspects.at = suspects.at[~is_excused]
            suspects.earlier = suspects.earlier[~is_excused]
            if not len(suspects.at):
                return
        offsets = later.cells[suspects.at] * later.shadow.cell
        self._reports.note(later.access, layer.manner, suspects.earlier, later.lanes[suspects.at], offsets)

    def _excuses(self, layer: Layer, later: _Later, left: _Suspects, is_simultaneous: bool) -> Iterator[Array]:
        """The cheapest come first, and each is asked only about the pairs that are left."""
        ordering = self._ordering
        first = layer.manner
        second = later.manner
        if not (first.coherent and second.coherent):
            return
        if (allowed := tolerance(first, second)) is not Scope.NONE:
            yield ordering.are_within(allowed, left.earlier, later.lanes[left.at])
        if first.kind is Kind.WRITE and later.access.stored is not None:
            yield later.tolerate(left.at, later.stores_the_same(left.at, is_simultaneous))
        if is_volatile_data(first, second):
            yield later.tolerate(left.at, self._is_waited_on(later, later.cells[left.at]))
        if is_simultaneous:
            return
        yield self._reports.are_told(later.access, left.earlier, later.lanes[left.at])
        yield ordering.are_known(left.earlier, ordering.known[VIEW][later.lanes[left.at]])
        if first.is_strong and second.is_strong:
            yield ordering.are_known(left.earlier, self._handoffs.glimpsed[later.lanes[left.at]])
        if first.is_strong and first.writes:
            yield self._are_observed(later, left)

    def _is_waited_on(self, later: _Later, cells: Array) -> Array:
        is_flag = np.zeros(len(cells), bool)
        for layer in later.shadow.layers.values():
            if layer.manner.waits:
                layer.settle(later.access, is_ordered_with_its_own=False)
                is_flag |= layer.latest(cells) != 0
        return is_flag

    def _are_observed(self, later: _Later, suspects: _Suspects) -> Array:
        """A strong write comes before all that follows a read of its value, or of a later value in that place."""
        time_of = self._stamps.time
        cells = later.cells[suspects.at]
        lanes = later.lanes[suspects.at]
        written = time_of(suspects.earlier)
        is_observed = np.zeros(len(cells), bool)
        for layer in (layer for layer in later.shadow.layers.values() if layer.manner.observes):
            layer.settle(later.access, is_ordered_with_its_own=False)
            for at, reads in layer.earlier(cells, lanes):
                left = np.flatnonzero((reads != 0) & ~is_observed[slice(None) if at is None else at])
                places = left if at is None else at[left]
                read = time_of(reads[left])
                # Of the updates that one instruction made, only the last in turn is sure to follow the others.
                follows = read >= written[places] if at is None else read > written[places]
                places = places[follows]
                is_observed[places[self._ordering.precede(reads[left][follows], lanes[places])]] = True
        self.relied_on_observing |= bool(is_observed.any())
        return is_observed

    def _mark_rivals(self, layer: Layer, later: _Later) -> None:
        """Strong accesses that no barrier separates could have come in another order."""
        is_contended = np.zeros(len(later.cells), bool)
        for earlier in layer.recent(later.cells):
            is_rival = ~self._ordering.plainly_precede(earlier, later.lanes)
            is_contended |= is_rival
            if layer.manner.observes and later.manner.writes:
                self._overtaken.update(np.flatnonzero(np.bincount(self._stamps.site(earlier[is_rival]))).tolist())
        if layer.manner.kind is Kind.WRITE and later.access.stored is not None:
            is_contended &= ~later.stores_the_same(np.arange(len(is_contended)), is_simultaneous=False)
        if is_contended.any():
            self._mark(layer.manner, later, is_contended)

    def _mark(self, rival: Manner, later: _Later, is_contended: Array) -> None:
        access = later.access
        if rival.writes and access.operation.results:
            access.result_varies = access.result_varies | later.by_lane(is_contended)
            self._varying.add(self._stamps.site_of(access.code))
        if rival.writes and later.manner.writes and not _commute(rival, later.manner):
            access.cell_varies = access.cell_varies | later.by_lane(is_contended)


@dataclass
class _Suspects:
    at: Array  # positions among the later access's cells
    earlier: Array  # the stamps that they may race with


def _commute(first: Manner, second: Manner) -> bool:
    return bool(first.commuting) and (first.commuting, first.size) == (second.commuting, second.size)


def _order_matters(first: Manner, second: Manner) -> bool:
    """Whether a legal pair's order can show in a result or in memory."""
    return first.observes or second.observes or (first.writes and second.writes and not _commute(first, second))
