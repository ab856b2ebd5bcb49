"""Tiles of lanes, the memory they run over, and the accesses that observers are shown."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, SupportsInt

import numpy as np

from lanediff.reference.errors import InvalidProgram
from lanediff.reference.language import nodes as n
from lanediff.reference.language.ops import WARP
from lanediff.reference.launch.plan import Launch
from lanediff.reference.races import Kind
from lanediff.reference.types import Array, Type

from .values import Mask, Value

TILE_LANES = 1 << 14  # small enough that a tile's values stay in cache
TILE_SHARED_CELLS = 1 << 20


@dataclass(eq=False)
class Memory:
    """A resident buffer, or a shared array of one tile."""

    key: str  # the name of a resident buffer, or kernel.array for shared memory
    type: Type
    data: Array  # shared memory has a copy for each workgroup of the tile, end to end
    count: int  # the elements that a lane sees
    shared: bool = False
    starts: Array | None = None  # if there are several copies, where each lane's begins


def memory_key(launch: Launch, buffer: str) -> str:
    """The key of what the launch's kernel calls by this name."""
    return launch.buffers.get(buffer, f"{launch.kernel.name}.{buffer}")


def kernel_of(launch: Launch) -> n.Kernel:
    assert isinstance(launch.kernel, n.Kernel), "the reference runs only kernels in the language"
    return launch.kernel


class Tile:
    """Consecutive whole workgroups of a launch, which run together."""

    def __init__(self, launch: Launch, first_group: int, groups: int) -> None:
        self.launch = launch
        self.kernel = kernel_of(launch)
        self.first_group = first_group
        self.groups = groups
        self.group_size = self.kernel.group_size
        self.first_lane = first_group * self.group_size
        self.size = groups * self.group_size
        self.lanes, self.group, self.local = _numbering(groups, self.group_size)
        self.barriers = np.zeros(groups, np.uint64)  # passed by each workgroup
        self._ids: dict[tuple[str, int], Value] = {}

    def id(self, name: str, axis: int) -> Value:
        if (name, axis) not in self._ids:
            self._ids[name, axis] = self._compute_id(name, axis)
        return self._ids[name, axis]

    def forget_ids(self) -> None:
        """Frees them, since an observer may keep a tile for long after it has run."""
        self._ids.clear()

    def _compute_id(self, name: str, axis: int) -> Value:
        match name:
            case "global_id":
                return self._global_id(axis)
            case "local_id":
                return _coordinate(self.local, self.kernel.workgroup, axis)
            case "group_id":
                in_launch = (self.group + self.first_group).astype(np.uint32)
                return _coordinate(in_launch, self.launch.groups, axis)
            case "group_count":
                return np.uint32(self.launch.groups[axis])
            case "lane_id":
                return self.local % WARP
        raise KeyError(name)

    def _global_id(self, axis: int) -> Value:
        extent = self.kernel.workgroup[axis]
        if extent * self.launch.groups[axis] == self.launch.lanes:  # the launch lies along this axis alone
            return np.arange(self.first_lane, self.first_lane + self.size, dtype=np.uint32)
        return self.id("group_id", axis) * extent + self.id("local_id", axis)

    def lane_name(self, lane: SupportsInt) -> str:
        """A lane of this tile, for a message."""
        return f"lane {self.first_lane + int(lane)}"

    def first_lane_name(self, mask: Mask) -> str:
        return self.lane_name(np.argmax(mask))

    def invalid(self, node: n.Node, message: str, fix: str) -> InvalidProgram:
        source = self.kernel.source
        return InvalidProgram(f"{message}\n  {source.quote(node.line)}", fix, source.where(node.line), (node.line,))


def tiles_of(launch: Launch) -> Iterator[Tile]:
    kernel = kernel_of(launch)
    groups_per_tile = TILE_LANES // kernel.group_size
    if kernel.shared:
        cells = sum(array.count for array in kernel.shared)
        groups_per_tile = min(groups_per_tile, TILE_SHARED_CELLS // cells)
    groups_per_tile = max(groups_per_tile, 1)
    total = math.prod(launch.groups)
    for first in range(0, total, groups_per_tile):
        yield Tile(launch, first, min(groups_per_tile, total - first))


class _Numbering(NamedTuple):
    """Each has an element for each lane."""

    lanes: Array  # its place in the tile
    group: Array  # its workgroup's place in the tile
    local: Array  # its place in its workgroup


@lru_cache(maxsize=16)
def _numbering(groups: int, group_size: int) -> _Numbering:
    return _Numbering(
        lanes=np.arange(groups * group_size),
        group=np.arange(groups).repeat(group_size),
        local=np.tile(np.arange(group_size, dtype=np.uint32), groups),
    )


def _coordinate(linear: Array, extents: n.Dim3, axis: int) -> Value:
    if extents[axis] == 1:
        return np.uint32(0)
    if extents[axis] == math.prod(extents):
        return linear
    return linear // math.prod(extents[:axis]) % extents[axis]


@dataclass(slots=True, eq=False)
class Access:
    """One memory operation, by the active lanes of a tile. Its arrays have an element for each of those lanes."""

    kind: Kind
    node: n.MemoryAccess
    memory: Memory
    index: Array  # into `memory.data`
    lanes: Array  # counted from the tile's first
    tile: Tile

    def element(self, cell: SupportsInt) -> str:
        """A cell of `memory.data`, as the kernel would write it."""
        return f"{self.node.buffer}[{int(cell) % self.memory.count}]"


class Observer:
    """Watches a run without changing it. An access is shown before it takes effect."""

    def launch(self, launch: Launch) -> None:
        pass

    def tile(self, tile: Tile) -> None:
        pass

    def access(self, access: Access) -> None:
        pass

    def barrier(self, tile: Tile, node: n.Barrier, everyone: bool) -> None:
        """`tile.barriers` already counts it. `everyone` is false if some workgroups of the tile did not reach it."""

    def loop(self, tile: Tile, node: n.Loop, active: Mask) -> None:
        pass

    def host_write(self, key: str, elements: slice) -> None:
        pass
