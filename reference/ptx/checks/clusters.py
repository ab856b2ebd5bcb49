"""Accesses to the shared memory of another workgroup, which may not have started or may have exited."""

from __future__ import annotations

import numpy as np

from lanediff.reference.ptx.isa.barriers import Barrier
from lanediff.reference.ptx.isa.meanings import Channel, Scope
from lanediff.reference.ptx.machine.access import Access
from lanediff.reference.ptx.machine.events import Observer
from lanediff.reference.ptx.machine.statement import Statement
from lanediff.reference.ptx.machine.tile import Tile
from lanediff.reference.ptx.syntax.nodes import Instruction
from lanediff.reference.types import Array

from .findings import Findings
from .ordering import VIEW, Ordering

FIXES = {
    "not have started": "put a `cluster.sync()` before the first access to another workgroup.",
    "have exited": "put a `cluster.sync()` before the kernel's end, so that no workgroup exits while others use it.",
}


class Clusters(Observer):
    def __init__(self, findings: Findings, ordering: Ordering) -> None:
        self._findings = findings
        self._ordering = ordering

    def tile_started(self, tile: Tile) -> None:
        self.tile = tile
        self._arrivals = np.zeros(tile.size, np.int64)  # at the cluster's barrier
        self._waits = np.zeros(tile.size, np.int64)
        # By the rank that a lane reached into: its last access, and its arrivals before that.
        self._visits = np.zeros((2, tile.shape.cluster_size, tile.size), np.int64)

    def ran(self, statement: Statement, lanes: Array) -> None:
        if isinstance(statement.meaning, Barrier) and statement.meaning.scope is Scope.CLUSTER:
            (self._waits if statement.meaning.waits else self._arrivals)[lanes] += 1

    def accessed(self, access: Access) -> None:
        if access.region.space != "shared":
            return
        tile = self.tile
        abroad = np.flatnonzero(access.spread.groups != tile.group[access.lanes])
        if not len(abroad):
            return
        lanes = access.lanes[abroad]
        groups = access.spread.groups[abroad]
        has_waited = self._waits.reshape(tile.groups, -1).max(axis=1)[tile.group[lanes]] > 0
        if not has_waited.all():
            self._note("not have started", access.code, lanes[has_waited.argmin()], groups[has_waited.argmin()])
        # A copy, and its signal, are awaited by the workgroup that gets them.
        if access.operation.channel is Channel.LANE and not access.is_for_a_copy:
            stamps = self._ordering.stamps
            rest = self._ordering.time_of_access() << stamps.time_shift | stamps.site_of(access.code)
            visit = stamps.placed_actors(access)()[abroad] | rest, self._arrivals[lanes]
            self._visits[:, groups % tile.shape.cluster_size, lanes] = visit

    def tile_finished(self) -> None:
        """A workgroup lasts as long as its last lane, so it is enough that any lane knows of the access."""
        tile = self.tile
        ordering = self._ordering
        ranks, lanes = np.nonzero(self._visits[0])
        if not len(lanes):
            return
        stamps, arrivals = self._visits[:, ranks, lanes]
        hosts = tile.group[lanes] // tile.shape.cluster_size * tile.shape.cluster_size + ranks
        views = ordering.graph.pooled(ordering.known[VIEW], tile.group)[:: tile.slots]
        late = np.flatnonzero(self._waits.reshape(tile.groups, -1).max(axis=1)[hosts] <= arrivals)
        late = late[~ordering.are_known(stamps[late], views[hosts[late]])]
        _, first = np.unique(ordering.stamps.site(stamps[late]), return_index=True)
        for at in late[first]:
            self._note("have exited", ordering.stamps.codes[ordering.stamps.site(stamps[at])], lanes[at], hosts[at])

    def _note(self, state: str, code: Instruction, lane: int, host: int) -> None:
        number = self.tile.shape.group_number(self.tile.first_group + host)
        message = f"{self.tile.name(lane)} uses the shared memory of workgroup {number}, which may {state}"
        self._findings.note_at(f"workgroup that may {state}", code, message, FIXES[state])
