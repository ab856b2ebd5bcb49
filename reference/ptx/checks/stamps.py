"""A stamp says in 63 bits who made an access, when, and at which instruction. No stamp is 0.

From the top it holds the time, the actor and the site. An actor is a workgroup, a channel and a lane, so an xor of two
actors says how far apart they are.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from lanediff.reference.ptx.isa.forms import Value
from lanediff.reference.ptx.isa.meanings import WARP, WARPGROUP, Channel
from lanediff.reference.ptx.machine.access import Access
from lanediff.reference.ptx.machine.grid import Grid
from lanediff.reference.ptx.machine.mbarrier_objects import MAX_IN_A_GROUP
from lanediff.reference.ptx.machine.tile import Tile
from lanediff.reference.ptx.syntax.nodes import Instruction
from lanediff.reference.types import Array

STAMP_BITS = 63
WARP_BITS = 5


class Stamps:
    def __init__(self, grid: Grid) -> None:
        program = grid.program
        self.is_asynchronous = any(operation.channel is not Channel.LANE for operation in program.operations)
        lanes = MAX_IN_A_GROUP if self.is_asynchronous else grid.shape.slots
        self.lane_bits = (lanes - 1).bit_length()
        self.group_shift = self.lane_bits + self.is_asynchronous * max(Channel).bit_length()  # within an actor
        self.site_bits = len(program.statements).bit_length()
        self.time_shift = self.site_bits + self.group_shift + (grid.shape.group_count - 1).bit_length()
        self.last_time = (1 << max(STAMP_BITS - self.time_shift, 0)) - 1
        self.actor_field = (1 << self.time_shift) - (1 << self.site_bits)
        self._in_first_tile: Array = np.zeros(0, np.int64)  # the actor of each lane
        self.codes: list[Instruction] = []  # by site
        self._sites: dict[int, int] = {}  # by the identity of each of those

    def start(self, tile: Tile) -> None:
        if tile.size != len(self._in_first_tile):
            self._in_first_tile = tile.group << self.group_shift | tile.local
        self._first_group = tile.first_group
        self.actors: Array = self._in_first_tile + (tile.first_group << self.group_shift)  # of each lane

    def site_of(self, code: Instruction) -> int:
        if id(code) not in self._sites:
            self._sites[id(code)] = len(self.codes)
            self.codes.append(code)
        return self._sites[id(code)]

    def on_channel(self, actors: Value, channel: Channel) -> Value:
        """A warpgroup's products are all one actor's."""
        if channel is Channel.MATRIX:
            actors = actors & -WARPGROUP
        return actors | channel << self.lane_bits

    def agent(self, agent: int) -> int:
        """The actor that makes the copies for one mbarrier."""
        group, place = divmod(agent, MAX_IN_A_GROUP)
        return (self._first_group + group) << self.group_shift | Channel.SIGNAL << self.lane_bits | place

    def placed_actors(self, access: Access) -> Callable[[], Value]:
        """Who makes it for each lane, shifted to its place in a stamp. It is worked out only if it is needed."""
        in_first_tile = self._in_first_tile
        first = self._first_group << self.group_shift
        agent = None if access.agent is None else self.agent(access.agent)

        def placed() -> Value:
            if agent is not None:
                return agent << self.site_bits
            actors = in_first_tile.take(access.lanes) + first
            if access.operation.channel is not Channel.LANE:
                actors = self.on_channel(actors, access.operation.channel)
            return actors << self.site_bits

        return placed

    def time(self, stamps: Value) -> Value:
        return stamps >> self.time_shift

    def actor(self, stamps: Value) -> Value:
        return (stamps & self.actor_field) >> self.site_bits

    def site(self, stamps: Value) -> Value:
        return stamps & (1 << self.site_bits) - 1

    def group(self, actors: Value) -> Value:
        return actors >> self.group_shift

    def channel(self, actors: Value) -> Value:
        return (actors & (1 << self.group_shift) - 1) >> self.lane_bits

    def local(self, actors: Value) -> Value:
        return actors & (1 << self.lane_bits) - 1

    @property
    def distances(self) -> list[int]:
        """The xor of two actors is at least these if they are other lanes, other warps, and other workgroups."""
        return [1, WARP, 1 << self.group_shift]
