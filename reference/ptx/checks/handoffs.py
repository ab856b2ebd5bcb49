"""How lanes hand what they know to others: through flags in memory, and through barriers that only some wait at.

A fence alone orders nothing. A release fence takes a snapshot of what its lane knows. Each strong write after it leaves
that snapshot with the value, as a message, and an atomic update passes on the message that it finds. A strong read of
the value sees the message, and an acquire fence after that read adds it to the lane's view. A release or an acquire on
the access itself does both steps at once. All of this is kept apart by scope, so a message reaches only the lanes that
both ends include.

Two things go beyond the ISA's patterns, because NVIDIA's own examples rely on them. After a barrier, all its lanes have
seen what any has seen and released what any has fenced, so one lane may handle the flag and others run the fences. And
data that is itself volatile or atomic needs no acquire fence, only the glimpse of a message, unless a lock guards it.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lanediff.reference.ptx.isa.meanings import WARP, Channel, Fence, MemoryOperation, Order, Scope
from lanediff.reference.ptx.machine.access import Access
from lanediff.reference.ptx.machine.events import Observer, Signal
from lanediff.reference.ptx.machine.grid import Grid
from lanediff.reference.ptx.machine.memory import Region
from lanediff.reference.ptx.machine.statement import Statement
from lanediff.reference.ptx.machine.tile import Tile
from lanediff.reference.races import Kind
from lanediff.reference.types import Array

from .knowledge import NOTHING, Fact, run_starts
from .ordering import FOR_EVER, TIME, Ordering
from .stamps import WARP_BITS

UNMADE = -1


class _Level:
    """All that is kept for one scope."""

    def __init__(self, scope: Scope, groups: int) -> None:
        self.scope = scope
        self.groups = groups  # that it includes
        self.messages: dict[Region, dict[int, dict[int, int]]] = {}  # by region, place and audience

    def start(self, tile: Tile) -> None:
        self.audience = (tile.first_group + tile.group) // self.groups
        self.seen = np.zeros(tile.size, np.int64)
        self.fenced = np.zeros((TIME + 1, tile.size), np.int64)  # each lane's snapshot at its last release fence
        self.nodes = np.zeros(tile.size, np.int64)  # the same as a node, made when first needed
        self.sequences: dict[tuple[Region, int, int], int] = {}  # what a lane has released at a place
        self.messages = {region: found for region, found in self.messages.items() if region.space == "global"}


def _takes_a_lock(access: Access) -> bool:
    """An exchange that sets its word does. One that clears it takes a flag."""
    update = access.operation.update
    if not update:
        return False
    return update.compares or (update.replaces and bool(access.read(access.size).any()))


class Handoffs(Observer):
    def __init__(self, grid: Grid, ordering: Ordering) -> None:
        program = grid.program
        self._ordering = ordering
        self._graph = ordering.graph
        self._is_observed = any(operation.observes for operation in program.operations)
        ordered: list[Fence | MemoryOperation] = [*program.meanings_of(Fence), *program.operations]
        stated = [meaning for meaning in ordered if meaning.order.releases or meaning.order.acquires]
        extents = {Scope.CTA: 1, Scope.CLUSTER: grid.shape.cluster_size, Scope.GPU: FOR_EVER}
        self.levels = [_Level(scope, extents[scope]) for scope in sorted({min(x.scope, Scope.GPU) for x in stated})]
        self.has_delivered = False  # whether any lane has read a message

    def tile_started(self, tile: Tile) -> None:
        self.tile = tile
        for level in self.levels:
            level.start(tile)
        self._has_fenced = False  # in a way that a flag could pass on
        self.glimpsed = np.zeros(tile.size, np.int64)
        self._gathering: dict[int, int] = {}  # by barrier, what has arrived so far
        self._gathered: dict[int, int] = {}  # the same, when its last phase ended

    def _within(self, scope: Scope) -> list[_Level]:
        return [level for level in self.levels if level.scope <= scope]

    def ran(self, statement: Statement, lanes: Array) -> None:
        fence = statement.meaning
        if not isinstance(fence, Fence):
            return
        levels = self._within(fence.scope)
        for level in levels if fence.order.acquires else ():
            self._ordering.learn(lanes, level.seen[lanes])
            level.seen[lanes] = NOTHING
        if fence.order.releases:
            self._has_fenced = self._is_observed
            snapshot = self._ordering.snapshot(lanes)
            for level in levels:
                level.fenced[:, lanes] = snapshot
                level.nodes[lanes] = UNMADE

    def _fenced_nodes(self, level: _Level, lanes: Array) -> Array:
        unmade = lanes[level.nodes[lanes] == UNMADE]
        if len(unmade):
            level.nodes[unmade] = self._ordering.summaries(unmade, unmade, level.fenced[:, unmade])
        nodes: Array = level.nodes[lanes]
        return nodes

    def passed_barrier(self, groups: Array) -> None:
        if self.has_delivered or self._has_fenced:
            lanes = self.tile.everyone.reshape(self.tile.groups, -1)[groups].ravel()
            self._pool(lanes, self.tile.group[lanes])

    def synced_warps(self, lanes: Array, masks: Array) -> None:
        if self.has_delivered or self._has_fenced:
            self._pool(lanes, lanes >> WARP_BITS << WARP | masks)

    def _pool(self, lanes: Array, teams: Array) -> None:
        self._pool_what_was_seen(lanes, teams)
        for level in self.levels if self._has_fenced else ():
            nodes = level.nodes[lanes]
            if (is_unmade := nodes == UNMADE).any():
                unmade = lanes[is_unmade]
                nodes[is_unmade] = self._ordering.summaries(unmade, teams[is_unmade], level.fenced[:, unmade])
            level.nodes[lanes] = self._graph.pooled(nodes, teams)

    def _pool_what_was_seen(self, lanes: Array, teams: Array) -> None:
        for nodes in (self.glimpsed, *(level.seen for level in self.levels)) if self.has_delivered else ():
            nodes[lanes] = self._graph.pooled(nodes[lanes], teams)

    def accessed(self, access: Access) -> None:
        operation = access.operation
        if not self._is_observed or not access.region.is_contended:
            return
        if operation.order is not Order.WEAK:
            self._ordering.tick()  # so that the times of strong accesses give their order
        elif operation.kind is Kind.READ:
            return
        for level in self.levels:
            if operation.kind is Kind.READ:
                self._read(level, access)
            else:
                self._write(level, access)

    def _places(self, access: Access) -> list[list[int]]:
        """Each lane's, for each element of a vector."""
        first = access.index(access.size) * access.size
        return [(first + offset).tolist() for offset in range(0, access.size, min(access.size, 4))]

    def _read(self, level: _Level, access: Access) -> None:
        messages = level.messages.get(access.region)
        if not messages or not access.operation.observes:
            return
        audiences = level.audience[access.lanes].tolist()
        for places in self._places(access):
            asked = zip(places, audiences, strict=True)
            found = [
                messages[place].get(audience, NOTHING) if place in messages else NOTHING for place, audience in asked
            ]
            self._receive(level, access, np.array(found))

    def _receive(self, level: _Level, access: Access, nodes: Array) -> None:
        if not nodes.any():
            return
        self.has_delivered = True
        operation = access.operation
        lanes = access.lanes
        if operation.order.acquires and level.scope <= operation.scope:
            self._ordering.learn(lanes, nodes)
            return
        level.seen[lanes] = self._graph.join_each(level.seen[lanes], nodes)
        if not _takes_a_lock(access):
            self.glimpsed[lanes] = self._graph.join_each(self.glimpsed[lanes], nodes)

    def _released(self, level: _Level, access: Access) -> Array:
        """What each lane's write carries. An update that changes nothing cannot be told from none."""
        operation = access.operation
        nodes = np.zeros(len(access.lanes), np.int64)
        if operation.order is Order.WEAK or operation.channel is not Channel.LANE:
            return nodes
        chosen = np.flatnonzero(np.broadcast_to(access.changed, len(nodes)))
        lanes = access.lanes[chosen]
        if operation.order.releases and level.scope <= operation.scope and len(lanes):
            nodes[chosen] = self._ordering.summaries(lanes, lanes, self._ordering.snapshot(lanes))
        else:
            nodes[chosen] = self._fenced_nodes(level, lanes)
        return nodes

    def _write(self, level: _Level, access: Access) -> None:
        released = self._released(level, access)
        if not released.any() and access.region not in level.messages:
            return
        operation = access.operation
        messages = level.messages.setdefault(access.region, {})
        audiences = level.audience[access.lanes].tolist()
        lanes = access.lanes.tolist()
        nodes = released.tolist()
        turns = range(len(lanes)) if access.turns is None else access.turns.tolist()
        for places in self._places(access):
            found = [NOTHING] * len(lanes)
            for turn in turns:
                place = places[turn]
                if operation.kind is Kind.WRITE:
                    messages.pop(place, None)
                elif place in messages:
                    found[turn] = messages[place].get(audiences[turn], NOTHING)
                if node := self._in_sequence(level, access, place, lanes[turn], nodes[turn]):
                    messages.setdefault(place, {})[audiences[turn]] = self._graph.join(found[turn], node)
            if operation.observes:
                self._receive(level, access, np.array(found))

    def _in_sequence(self, level: _Level, access: Access, place: int, lane: int, node: int) -> int:
        """A release covers its lane's later strong writes to the same place too."""
        operation = access.operation
        if operation.order.releases and level.scope <= operation.scope and node:
            level.sequences[access.region, place, lane] = node
        elif level.sequences and operation.order is not Order.WEAK:
            return self._graph.join(node, level.sequences.get((access.region, place, lane), NOTHING))
        return node

    def arrived(self, signal: Signal) -> None:
        ordering = self._ordering
        lanes = signal.lanes
        if signal.for_copies:
            nodes = self._copies_so_far(lanes, signal.barriers)
        elif signal.order.releases:
            nodes = ordering.summaries(lanes, signal.barriers, ordering.snapshot(lanes))
        elif self.levels:
            nodes = ordering.summaries(lanes, signal.barriers, self.levels[0].fenced[:, lanes])
        else:
            return
        starts = run_starts(signal.barriers, nodes)
        for barrier, node in dict.fromkeys(zip(signal.barriers[starts].tolist(), nodes[starts].tolist(), strict=True)):
            self._gather(barrier, node)

    def _copies_so_far(self, lanes: Array, barriers: Array) -> Array:
        actors = self._ordering.stamps.on_channel(self._ordering.stamps.actors[lanes], Channel.COPY)
        starts = run_starts(barriers, actors >> WARP_BITS)
        masks = np.bitwise_or.reduceat(1 << (actors & WARP - 1), starts)
        now = self._ordering.tick()
        warps = (actors[starts] >> WARP_BITS).tolist()
        nodes = [self._graph.add([Fact(warp, mask, now)]) for warp, mask in zip(warps, masks.tolist(), strict=True)]
        return np.repeat(nodes, np.diff(starts, append=len(lanes)))

    def _gather(self, barrier: int, node: int) -> None:
        self._gathering[barrier] = self._graph.join(self._gathering.get(barrier, NOTHING), node)

    def delivered(self, barrier: int, agent: int) -> None:
        actor = self._ordering.stamps.agent(agent)
        self._gather(barrier, self._graph.add([Fact(actor >> WARP_BITS, 1 << actor % WARP, self._ordering.tick())]))

    def phases_ended(self, barriers: Sequence[int]) -> None:
        for barrier in barriers:
            self._gathered[barrier] = self._gathering.get(barrier, NOTHING)

    def resumed(self, signal: Signal) -> None:
        lanes = signal.lanes
        starts = run_starts(signal.barriers)
        gathered = [self._gathered.get(barrier, NOTHING) for barrier in signal.barriers[starts].tolist()]
        nodes = np.repeat(gathered, np.diff(starts, append=len(lanes)))
        if signal.order.acquires:
            self._ordering.learn(lanes, nodes)
        for level in () if signal.order.acquires else self.levels[:1]:
            level.seen[lanes] = self._graph.join_each(level.seen[lanes], nodes)
        self._pool_what_was_seen(lanes, signal.barriers)
