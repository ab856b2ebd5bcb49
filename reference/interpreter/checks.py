"""Observers that refuse a program for a data race, or for reading what nothing wrote."""

from __future__ import annotations

from functools import cache

import numpy as np

from lanediff.reference.errors import InvalidProgram
from lanediff.reference.language import nodes as n
from lanediff.reference.language.ops import Op
from lanediff.reference.launch.plan import Launch, Plan
from lanediff.reference.races import CONFLICTS, MAX_SITE, Kind, Ordering, Race, Shadow, cure
from lanediff.reference.types import Array

from .state import Access, Memory, Observer, Tile


def kind_of(node: n.Load | n.Store | n.Atomic) -> Kind:
    if isinstance(node, n.Atomic):
        return Kind.PEEK if node.op is Op.ATOMIC_LOAD else Kind.UPDATE
    return Kind.READ if isinstance(node, n.Load) else Kind.WRITE


@cache
def _ordering(group_size: int, barriers: bool, across_groups: bool = True) -> Ordering:
    return Ordering(group_size, barriers, across_groups)


class Races(Observer):
    def launch(self, launch: Launch) -> None:
        kernel = launch.kernel
        assert isinstance(kernel, n.Kernel)
        kinds: dict[str, set[Kind]] = {}
        for node in kernel.accesses:
            kinds.setdefault(node.buffer, set()).add(kind_of(node))
        self._kinds = {name: used for name, used in kinds.items() if any(used & {*CONFLICTS[kind]} for kind in used)}
        self._ordering = _ordering(kernel.group_size, bool(kernel.of_type(n.Barrier)))
        self._within_group = _ordering(kernel.group_size, True, False)
        self._global: dict[str, Shadow] = {}

    def tile(self, tile: Tile) -> None:
        self._shared: dict[str, Shadow] = {}
        self._in_step = True  # whether every workgroup has passed the same number of barriers
        if self._kinds:
            self._stamps = self._ordering.stamps(tile.group + tile.first_group, tile.local)
            self._active = tile.lanes, self._stamps

    def barrier(self, tile: Tile, everyone: bool) -> None:
        self._in_step &= everyone
        if everyone:
            self._shared.clear()

    def access(self, access: Access) -> None:
        name, memory, tile = access.node.buffer, access.memory, access.tile
        if name not in self._kinds:
            return
        shadows = self._shared if memory.shared else self._global
        if name not in shadows:
            ordering = self._within_group if memory.shared else self._ordering
            shadows[name] = Shadow(len(memory.data), ordering, self._kinds[name])
        if self._active[0] is not access.lanes:  # the accesses of one branch share their lanes
            self._active = access.lanes, self._stamps[access.lanes]
        passed = int(tile.barriers[0]) if self._in_step else tile.barriers[tile.group[access.lanes]]
        when = passed << self._ordering.epoch_shift | min(access.node.line, MAX_SITE)
        if race := shadows[name].access(access.kind, access.index, self._active[1] | when):
            raise _describe(race, access)


def _describe(race: Race, access: Access) -> InvalidProgram:
    source, size = access.tile.kernel.source, access.tile.group_size
    lines = [f"data race on {'shared ' * access.memory.shared}{access.element(race.cell)}"]
    for side in (race.first, race.second):
        lane = f"lane {side.group * size + side.local} (workgroup {side.group})"
        lines.append(f"  {lane} {side.kind} it at {source.quote(side.site)}")
    sites = (race.first.site, race.second.site)
    return InvalidProgram("\n".join(lines), cure(race, "barrier()"), source.where(race.second.site), sites)


class Unwritten(Observer):
    """Also tells, afterwards, which elements of each blank buffer were written."""

    def __init__(self, plan: Plan) -> None:
        self.written = {name: np.zeros(len(buffer.data), bool) for name, buffer in plan.buffers.items() if buffer.blank}

    def tile(self, tile: Tile) -> None:
        self._shared: dict[Memory, Array | None] = {}  # None once all of it is written

    def host_write(self, key: str, elements: slice) -> None:
        if key in self.written:
            self.written[key][elements] = True

    def access(self, access: Access) -> None:
        memory = access.memory
        if memory.shared and memory not in self._shared:
            self._shared[memory] = np.zeros(len(memory.data), bool)
        written = self._shared[memory] if memory.shared else self.written.get(memory.key)
        if written is None:
            return
        if access.kind is Kind.WRITE:
            written[access.index] = True
            if memory.shared and len(access.index) >= len(written) and written.all():
                self._shared[memory] = None
            return
        known = written[access.index]
        if np.count_nonzero(known) < len(known):
            at = known.argmin()
            lane, element = access.tile.name(access.lanes[at]), access.element(access.index[at])
            fix = (
                "store to it first, then `barrier()`." if memory.shared else "store first, or make it InOut with data."
            )
            raise access.tile.invalid(access.node, f"{lane} {access.kind} {element}, which nothing has written", fix)
