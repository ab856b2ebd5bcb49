"""Conflicting accesses that nothing orders, and the legal ones whose result depends on timing."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from lanediff.reference.ptx.isa.forms import Value
from lanediff.reference.ptx.isa.meanings import Order, Update
from lanediff.reference.ptx.machine.events import Access, Observer
from lanediff.reference.ptx.machine.memory import Region
from lanediff.reference.ptx.machine.tile import Tile
from lanediff.reference.ptx.syntax.nodes import Instruction
from lanediff.reference.races import MAX_SITE, Kind, Race, Shadow, cure
from lanediff.reference.types import Array

from .clocks import Clocks
from .findings import Findings

STRONG_KINDS = {Kind.READ: Kind.PEEK, Kind.WRITE: Kind.UPDATE, Kind.UPDATE: Kind.UPDATE}


@dataclass
class _History:
    shadow: Shadow
    atomic_users: dict[str, Array] = field(default_factory=dict)  # by update, the last lane on each cell


class Races(Observer):
    def __init__(self, findings: Findings, clocks: Clocks) -> None:
        self._findings = findings
        self._clocks = clocks
        self._histories: dict[Region, _History] = {}
        self._sites: dict[Instruction, int] = {}

    def tile_started(self, tile: Tile) -> None:
        self.tile = tile
        self._forget_shared()

    def passed_barrier(self, groups: Array) -> None:
        if len(groups) == self.tile.groups:
            self._forget_shared()

    def _forget_shared(self) -> None:
        self._histories = {region: past for region, past in self._histories.items() if region.space != "shared"}

    def _history(self, region: Region) -> _History:
        if region not in self._histories:
            self._histories[region] = _History(Shadow(region.cell_count, self._clocks))
        history = self._histories[region]
        parts = region.cell_count // history.shadow.cells
        if parts > 1:
            history.shadow.split(parts)
            history.atomic_users = {name: users.repeat(parts) for name, users in history.atomic_users.items()}
        return history

    def accessed(self, access: Access) -> None:
        if not access.region.is_contended:
            return
        operation = access.operation
        stamps = self._clocks.now if access.lanes is self.tile.everyone else self._clocks.now[access.lanes]
        if operation.order is not Order.VOLATILE:
            self._check(access, stamps)
        if operation.update:
            self._note_contention(access, operation.update, stamps)
        elif operation.order is not Order.WEAK:
            access.result_varies = True

    def _check(self, access: Access, stamps: Array) -> None:
        operation = access.operation
        width = access.cells.shape[1]
        stamps = stamps | min(self._sites.setdefault(access.code, len(self._sites)), MAX_SITE)
        if width > 1:
            stamps = stamps.repeat(width)

        def excused(first: Kind, earlier: Array, simultaneous: bool) -> Value:
            fenced = not simultaneous and self._clocks.may_be_fenced(earlier)
            if first is not Kind.WRITE or access.before is None:
                return fenced
            # Stores of one value leave that value in any order.
            other = access.region.words(operation.element_size)[access.index] if simultaneous else access.before
            return fenced | (other == access.stored).repeat(width)

        kind = operation.kind if operation.order is Order.WEAK else STRONG_KINDS[operation.kind]
        if race := self._history(access.region).shadow.access(kind, access.cells.ravel(), stamps, excused):
            self._note(access, race)

    def _note_contention(self, access: Access, update: Update, stamps: Array) -> None:
        users = self._history(access.region).atomic_users
        cells = access.cells[:, 0]
        if update.name not in users:
            users[update.name] = np.zeros(access.region.cell_count, np.uint64)
        own = users[update.name]
        met = np.zeros(len(cells), bool)
        mixed = np.zeros(len(cells), bool)
        for name, lanes in users.items():
            found = np.logical_or.reduce(self._clocks.concurrent(lanes[cells], stamps))
            met |= found
            if name != update.name:
                mixed |= found
        own[cells] = stamps
        access.result_varies = met | (own[cells] != stamps)
        access.cell_varies = mixed if update.commutes else access.result_varies

    def _note(self, access: Access, race: Race) -> None:
        region = access.region
        codes = [list(self._sites)[side.site] for side in (race.first, race.second)]
        offset = race.cell * region.cell % region.stride
        lines = [f"data race on {region.describe(offset, access.operation.size)}"]
        for side, code in zip((race.first, race.second), codes, strict=True):
            lane = f"{self.tile.shape.lane_name(side.group, side.local)} (workgroup {side.group})"
            lines.append(f"{lane} {side.kind} it at {self._findings.quote(code)}")
        self._findings.note(lines, cure(race, "__syncthreads()"), *codes)
