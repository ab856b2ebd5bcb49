"""Tiles of lanes, the memory they run over, and the accesses that observers are shown."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from lanediff.reference.errors import InvalidProgram
from lanediff.reference.language import nodes as n
from lanediff.reference.language.ops import WARP
from lanediff.reference.launch.plan import Launch
from lanediff.reference.races import Kind
from lanediff.reference.types import Array, Type

TILE_LANES = 1 << 14  # small enough that a tile's values stay in cache
TILE_SHARED_CELLS = 1 << 20


@dataclass(eq=False)
class Memory:
    key: str  # the name of a resident buffer, or kernel.array for shared memory
    type: Type
    data: Array  # shared memory has a copy for each workgroup of the tile, end to end
    count: int
    shared: bool = False
    starts: Any = None  # for shared memory, where each lane's copy begins


def memory_key(launch: Launch, buffer: str) -> str:
    return launch.buffers.get(buffer, f"{launch.kernel.name}.{buffer}")


class Tile:
    """Consecutive whole workgroups of a launch, which run together."""

    def __init__(self, launch: Launch, first_group: int, groups: int) -> None:
        assert isinstance(launch.kernel, n.Kernel)
        self.launch, self.kernel = launch, launch.kernel
        self.first_group, self.groups, self.group_size = first_group, groups, self.kernel.group_size
        self.size, self.first_lane = groups * self.group_size, first_group * self.group_size
        self.barriers = np.zeros(groups, np.uint64)  # passed by each workgroup
        self.lanes, self.group, self.local = _numbering(groups, self.group_size)
        self.ids: dict[tuple[str, int], Any] = {}

    @staticmethod
    def cover(launch: Launch) -> list[tuple[int, int]]:
        """The first workgroup and the number of workgroups of each tile."""
        assert isinstance(launch.kernel, n.Kernel)
        cells = sum(array.count for array in launch.kernel.shared) or 1
        step = max(1, min(TILE_LANES // launch.kernel.group_size, TILE_SHARED_CELLS // cells))
        total = math.prod(launch.groups)
        return [(first, min(step, total - first)) for first in range(0, total, step)]

    def id(self, name: str, axis: int) -> Any:
        if (name, axis) not in self.ids:
            self.ids[name, axis] = self._id(name, axis)
        return self.ids[name, axis]

    def _id(self, name: str, axis: int) -> Any:
        workgroup, grid = self.kernel.workgroup, self.launch.groups
        if name == "lane_id":
            return self.local % WARP
        if name == "group_count":
            return np.uint32(grid[axis])
        if name == "local_id":
            return _coordinate(self.local, workgroup, axis)
        if name == "group_id":
            return _coordinate((self.group + self.first_group).astype(np.uint32), grid, axis)
        if workgroup[axis] * grid[axis] == self.launch.lanes:
            return np.arange(self.first_lane, self.first_lane + self.size, dtype=np.uint32)
        return self.id("group_id", axis) * workgroup[axis] + self.id("local_id", axis)

    def name(self, lane: Any) -> str:
        """A lane of this tile, for a message."""
        return f"lane {self.first_lane + int(lane)}"

    def invalid(self, node: n.Node, message: str, fix: str) -> InvalidProgram:
        source = self.kernel.source
        return InvalidProgram(f"{message}\n  {source.quote(node.line)}", fix, source.where(node.line), (node.line,))


@lru_cache(maxsize=16)
def _numbering(groups: int, group_size: int) -> tuple[Array, Array, Array]:
    """Of each lane: its place in the tile, its workgroup's place in the tile, and its place in its workgroup."""
    local = np.tile(np.arange(group_size, dtype=np.uint32), groups)
    return np.arange(groups * group_size), np.arange(groups).repeat(group_size), local


def _coordinate(linear: Array, extents: n.Dim3, axis: int) -> Any:
    if extents[axis] == 1:
        return np.uint32(0)
    return linear if extents[axis] == math.prod(extents) else linear // math.prod(extents[:axis]) % extents[axis]


@dataclass(slots=True, eq=False)
class Access:
    """One memory operation, by the active lanes of a tile."""

    kind: Kind
    node: n.Load | n.Store | n.Atomic
    memory: Memory
    index: Array  # into `memory.data`
    lanes: Array  # counted from the tile's first
    tile: Tile

    def element(self, cell: Any) -> str:
        return f"{self.node.buffer}[{int(cell) % self.memory.count}]"


class Observer:
    """Watches a run without changing it. An access is shown before it takes effect."""

    def launch(self, launch: Launch) -> None:
        pass

    def tile(self, tile: Tile) -> None:
        pass

    def access(self, access: Access) -> None:
        pass

    def barrier(self, tile: Tile, everyone: bool) -> None:
        pass

    def loop(self, tile: Tile, node: n.For | n.While, active: Any) -> None:
        pass

    def host_write(self, key: str, elements: slice) -> None:
        pass
