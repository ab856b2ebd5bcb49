"""Observers that refuse a program for a data race, or for reading what nothing wrote."""

from __future__ import annotations

import numpy as np

from ..language import nodes as n
from ..language.errors import InvalidProgram
from ..language.ops import Op
from ..language.plan import Launch, Plan
from ..language.types import Array
from ..races import CONFLICTS, MAX_SITE, Kind, Ordering, Race, Shadow, cure
from .state import Access, Memory, Observer, Tile


def kind_of(node: n.Load | n.Store | n.Atomic) -> Kind:
    if isinstance(node, n.Atomic):
        return Kind.PEEK if node.op is Op.ATOMIC_LOAD else Kind.UPDATE
    return Kind.READ if isinstance(node, n.Load) else Kind.WRITE


class Races(Observer):
    def launch(self, launch: Launch) -> None:
        assert isinstance(launch.kernel, n.Kernel)
        kinds: dict[str, set[Kind]] = {}
        barriers = False
        for node in launch.kernel.nodes:
            if type(node) in (n.Load, n.Store, n.Atomic):
                assert isinstance(node, n.Load | n.Store | n.Atomic)
                kinds.setdefault(node.buffer, set()).add(kind_of(node))
            barriers = barriers or type(node) is n.Barrier
        self._kinds = {name: used for name, used in kinds.items() if any(used & {*CONFLICTS[kind]} for kind in used)}
        self._ordering = Ordering(launch.kernel.group_size, barriers)
        self._global: dict[str, Shadow] = {}

    def tile(self, tile: Tile) -> None:
        self._shared: dict[str, Shadow] = {}
        if self._kinds:
            self._stamps = self._unstamped = self._ordering.stamps(tile.group + tile.first_group, tile.local)

    def barrier(self, tile: Tile, everyone: bool) -> None:
        if self._kinds:
            epochs = tile.barriers << self._ordering.epoch_shift
            self._stamps = (self._unstamped.reshape(tile.groups, -1) | epochs[:, None]).ravel()
        if everyone:
            self._shared.clear()

    def access(self, access: Access) -> None:
        name, memory = access.node.buffer, access.memory
        if name not in self._kinds:
            return
        shadows = self._shared if memory.shared else self._global
        if name not in shadows:
            shadows[name] = Shadow(len(memory.data), self._ordering, self._kinds[name])
        stamps = self._stamps if len(access.lanes) == access.tile.size else self._stamps[access.lanes]
        if race := shadows[name].access(access.kind, access.index, stamps | min(access.node.line, MAX_SITE)):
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
        self._shared: dict[Memory, Array] = {}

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
            return
        known = written[access.index]
        if np.count_nonzero(known) < len(known):
            at = known.argmin()
            lane, element = access.tile.name(access.lanes[at]), access.element(access.index[at])
            fix = (
                "store to it first, then `barrier()`." if memory.shared else "store first, or make it InOut with data."
            )
            raise access.tile.invalid(access.node, f"{lane} {access.kind} {element}, which nothing has written", fix)
