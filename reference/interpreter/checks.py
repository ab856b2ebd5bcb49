"""Observers that refuse a program for a data race, or for reading what nothing wrote."""

from __future__ import annotations

from functools import cache

import numpy as np

from lanediff.reference.errors import InvalidProgram, Moment
from lanediff.reference.language import nodes as n
from lanediff.reference.launch.plan import Launch, Plan
from lanediff.reference.races import Kind
from lanediff.reference.types import Array

from .lanes import atomic_kind
from .shadow import CONFLICTS, MAX_SITE, Ordering, Race, Shadow, cure
from .state import Access, Memory, Observer, Tile, kernel_of
from .values import Value

_ordering = cache(Ordering)


class DataRace(InvalidProgram):
    race: Race
    memory: str  # its key
    accesses: list[Moment]  # the two that race


def _kind_of(node: n.MemoryAccess) -> Kind:
    if isinstance(node, n.Load):
        return Kind.READ
    if isinstance(node, n.Store):
        return Kind.WRITE
    return atomic_kind(node)


def _buffers_that_can_race(kernel: n.Kernel) -> dict[str, set[Kind]]:
    """Those on which two of the kernel's accesses conflict, each with its kinds of access."""
    kinds: dict[str, set[Kind]] = {}
    for node in kernel.accesses:
        kinds.setdefault(node.buffer, set()).add(_kind_of(node))
    return {name: used for name, used in kinds.items() if any(used.intersection(CONFLICTS[kind]) for kind in used)}


class Races(Observer):
    """Stamps each access with its lane, its line and the barriers before it, and reports it to shadow memory."""

    def launch(self, launch: Launch) -> None:
        kernel = kernel_of(launch)
        self._watched = _buffers_that_can_race(kernel)
        self._global_ordering = _ordering(kernel.group_size, barriers=bool(kernel.of_type(n.Barrier)))
        self._shared_ordering = _ordering(kernel.group_size, barriers=True, across_groups=False)
        self._global_shadows: dict[str, Shadow] = {}

    def tile(self, tile: Tile) -> None:
        self._shared_shadows: dict[str, Shadow] = {}
        self._in_step = True  # whether every workgroup has passed the same number of barriers
        if self._watched:
            self._tile_stamps = self._global_ordering.stamps(tile.group + tile.first_group, tile.local)
            # The lanes of the last access, and their stamps. The accesses of one branch share them.
            self._last_lanes = tile.lanes
            self._last_stamps = self._tile_stamps

    def barrier(self, tile: Tile, node: n.Barrier, everyone: bool) -> None:
        if everyone:
            self._shared_shadows.clear()  # nothing before it can race with anything after it
        else:
            self._in_step = False

    def access(self, access: Access) -> None:
        if access.node.buffer not in self._watched:
            return
        race = self._shadow(access).access(access.kind, access.index, self._stamps(access))
        if race:
            raise _describe(race, access)

    def _shadow(self, access: Access) -> Shadow:
        if access.memory.shared:
            shadows = self._shared_shadows
            ordering = self._shared_ordering
        else:
            shadows = self._global_shadows
            ordering = self._global_ordering
        name = access.node.buffer
        if name not in shadows:
            shadows[name] = Shadow(len(access.memory.data), ordering, self._watched[name])
        return shadows[name]

    def _stamps(self, access: Access) -> Value:
        if self._last_lanes is not access.lanes:
            self._last_lanes = access.lanes
            self._last_stamps = self._tile_stamps[access.lanes]
        tile = access.tile
        barriers = int(tile.barriers[0]) if self._in_step else tile.barriers[tile.group[access.lanes]]
        site = min(access.node.line, MAX_SITE)
        return self._last_stamps | ((barriers << self._global_ordering.epoch_shift) | site)


def _describe(race: Race, access: Access) -> DataRace:
    source = access.tile.kernel.source
    element = access.element(race.cell)
    if access.memory.shared:
        element = f"shared {element}"
    lines = [f"data race on {element}"]
    accesses = []
    for side, witness in enumerate((race.first, race.second)):
        actor = f"lane {witness.group * access.tile.group_size + witness.local} (workgroup {witness.group})"
        quote = source.quote(witness.site)
        lines.append(f"  {actor} {witness.kind} it at {quote}")
        accesses.append(Moment(side, actor, f"{witness.kind} {element}", quote, is_access=True))
    sites = (race.first.site, race.second.site)
    error = DataRace("\n".join(lines), cure(race), source.where(race.second.site), sites)
    error.race = race
    error.memory = access.memory.key
    error.accesses = accesses
    return error


class Unwritten(Observer):
    """Refuses a read of what nothing wrote. Afterwards, `written` has a flag for each element of each blank buffer."""

    def __init__(self, plan: Plan) -> None:
        self.written = {name: np.zeros(len(buffer.data), bool) for name, buffer in plan.buffers.items() if buffer.blank}
        self._shared: dict[Memory, Array | None] = {}  # None once all of it is written

    def tile(self, tile: Tile) -> None:
        self._shared = {}

    def host_write(self, key: str, elements: slice) -> None:
        if key in self.written:
            self.written[key][elements] = True

    def access(self, access: Access) -> None:
        memory = access.memory
        written = self._flags(memory)
        if written is None:
            return
        if access.kind is Kind.WRITE:
            written[access.index] = True
            # Only a write as large as the array is worth the search.
            if memory.shared and len(access.index) >= len(written) and written.all():
                self._shared[memory] = None
            return
        is_written = written[access.index]
        if np.count_nonzero(is_written) < len(is_written):
            raise _describe_unwritten(access, int(is_written.argmin()))

    def _flags(self, memory: Memory) -> Array | None:
        """None if every cell is known to be written."""
        if not memory.shared:
            return self.written.get(memory.key)
        if memory not in self._shared:
            self._shared[memory] = np.zeros(len(memory.data), bool)
        return self._shared[memory]


def _describe_unwritten(access: Access, position: int) -> InvalidProgram:
    lane = access.tile.lane_name(access.lanes[position])
    message = f"{lane} {access.kind} {access.element(access.index[position])}, which nothing has written"
    if access.memory.shared:
        return access.tile.invalid(access.node, message, "store to it first, then `barrier()`.")
    return access.tile.invalid(access.node, message, "store first, or make it InOut with data.")
