"""The shape of a launch, and the tiles of whole workgroups in which it runs."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lanediff.reference.launch.code import Dim3
from lanediff.reference.ptx.isa.forms import Unknown, Value
from lanediff.reference.ptx.isa.meanings import WARP

AXES = ("x", "y", "z")
LANE_REGISTERS: dict[str, Callable[[Value], Value]] = {
    "%laneid": lambda lane: lane,
    "%lanemask_eq": lambda lane: 1 << lane,
    "%lanemask_lt": lambda lane: (1 << lane) - 1,
    "%lanemask_le": lambda lane: (2 << lane) - 1,
    "%lanemask_gt": lambda lane: (1 << WARP) - (2 << lane),
    "%lanemask_ge": lambda lane: (1 << WARP) - (1 << lane),
    "WARP_SZ": lambda lane: WARP,
}


@dataclass(frozen=True)
class Shape:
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
    def slots(self) -> int:
        """The places that a workgroup takes in a tile, where it is padded to whole warps."""
        return self.group_size + -self.group_size % WARP

    def lane_name(self, group: int, local: int) -> str:
        return f"lane {group * self.group_size + local}"


class Tile:
    """Consecutive workgroups that run together. Its lanes are numbered from 0, padding included."""

    def __init__(self, shape: Shape, first_group: int, groups: int) -> None:
        self.shape = shape
        self.first_group = first_group
        self.groups = groups
        self.slots = shape.slots
        self.size = groups * shape.slots
        self.everyone = np.arange(self.size)
        self.group, self.local = np.divmod(self.everyone, shape.slots)

    def name(self, lane: int) -> str:
        return self.shape.lane_name(self.first_group + self.group[lane], self.local[lane])

    def special_register(self, name: str) -> Value:
        if name in LANE_REGISTERS:
            return LANE_REGISTERS[name](self.local % WARP)
        register, _, axis_name = name.partition(".")
        if name == "%dynamic_smem_size":
            return self.shape.shared_bytes
        if axis_name not in AXES:
            raise Unknown(name)
        axis = AXES.index(axis_name)
        match register:
            case "%ntid":
                return self.shape.workgroup[axis]
            case "%nctaid":
                return self.shape.groups[axis]
            case "%tid":
                return _coordinate(self.local, self.shape.workgroup, axis)
            case "%ctaid":
                return _coordinate(self.first_group + self.group, self.shape.groups, axis)
        raise Unknown(name)


def _coordinate(linear: Value, extents: Dim3, axis: int) -> Value:
    if extents[axis] == 1:
        return 0
    return linear // math.prod(extents[:axis]) % extents[axis]
