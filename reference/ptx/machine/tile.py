"""The shape of a launch, and the tiles of whole clusters in which it runs."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from lanediff.reference.launch.code import Dim3
from lanediff.reference.ptx.isa.forms import Value
from lanediff.reference.ptx.isa.meanings import WARP
from lanediff.reference.types import Array


def coordinate(linear: Value, extents: Dim3, axis: int) -> Value:
    if extents[axis] == 1:
        return 0
    return linear // math.prod(extents[:axis]) % extents[axis]


@dataclass(frozen=True)
class Shape:
    """Workgroups are counted cluster by cluster, so that those of one cluster are neighbours."""

    groups: Dim3
    workgroup: Dim3
    shared_bytes: int = 0
    cluster: Dim3 | None = None  # in workgroups; None leaves it to the kernel
    cooperative: bool = False  # all its workgroups are resident at once

    @cached_property
    def group_count(self) -> int:
        return math.prod(self.groups)

    @cached_property
    def group_size(self) -> int:
        return math.prod(self.workgroup)

    @cached_property
    def cluster_extents(self) -> Dim3:
        return self.cluster or (1, 1, 1)

    @cached_property
    def cluster_size(self) -> int:
        return math.prod(self.cluster_extents)

    @cached_property
    def clusters(self) -> Dim3:
        x, y, z = (groups // extent for groups, extent in zip(self.groups, self.cluster_extents, strict=True))
        return x, y, z

    @cached_property
    def slots(self) -> int:
        """The places that a workgroup takes in a tile, where it is padded to whole warps."""
        return self.group_size + -self.group_size % WARP

    def group_coordinate(self, group: Value, axis: int) -> Value:
        if self.cluster_size == 1:
            return coordinate(group, self.groups, axis)
        cluster, rank = divmod(group, self.cluster_size)
        corner = coordinate(cluster, self.clusters, axis) * self.cluster_extents[axis]
        return corner + coordinate(rank, self.cluster_extents, axis)

    def group_number(self, group: int) -> int:
        """As users count them, along x first."""
        return int(sum(self.group_coordinate(group, axis) * math.prod(self.groups[:axis]) for axis in range(3)))

    def lane_name(self, group: int, local: int) -> str:
        return f"lane {self.group_number(group) * self.group_size + local}"


@lru_cache(maxsize=4)
def _numbers(groups: int, slots: int) -> tuple[Array, Array, Array]:
    """Of each lane: its own, its workgroup's, and its own in that. Tiles of one size share these arrays."""
    everyone = np.arange(groups * slots)
    group = np.arange(groups).repeat(slots)
    return everyone, group, everyone - group * slots


class Tile:
    """Consecutive workgroups that run together. Its lanes are numbered from 0, padding included."""

    def __init__(self, shape: Shape, first_group: int, groups: int) -> None:
        self.shape = shape
        self.first_group = first_group
        self.groups = groups
        self.slots = shape.slots
        self.size = groups * shape.slots
        self.everyone, self.group, self.local = _numbers(groups, shape.slots)

    def name(self, lane: int) -> str:
        return self.shape.lane_name(self.first_group + self.group[lane], self.local[lane])

    def names(self, lanes: Value) -> str:
        """Of some lanes in order."""
        if len(lanes) == 1:
            return self.name(lanes[0])
        return f"{len(lanes)} lanes, from {self.name(lanes[0])} to {self.name(lanes[-1])},"
