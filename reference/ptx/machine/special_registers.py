"""The registers that tell a lane where and when it runs. The device that they describe is an H100."""

from __future__ import annotations

import re
from collections.abc import Callable

import numpy as np

from lanediff.reference.ptx.isa.forms import Unknown, Value
from lanediff.reference.ptx.isa.meanings import WARP

from .tile import Tile, coordinate

AXES = ("x", "y", "z")
MULTIPROCESSORS = 132
WARPS_IN_A_MULTIPROCESSOR = 64
CLOCKS = {"%clock": 0, "%clock64": 0, "%clock_hi": 32, "%globaltimer": 0, "%globaltimer_lo": 0, "%globaltimer_hi": 32}
# A GPU may give other values than these.
UNCERTAIN = re.compile(r"%(clock|globaltimer|n?smid|n?warpid|gridid|pm\d).*")
OF_THE_WORKGROUP = re.compile(r"%(ctaid|clusterid|cluster_ctaid|cluster_ctarank|smid).*")  # these differ between tiles


def _group(tile: Tile) -> Value:
    return tile.first_group + tile.group if tile.groups > 1 else tile.first_group


def _of_each_group(tile: Tile, function: Callable[[Value], Value]) -> Value:
    """A function of the workgroup's number, for each lane."""
    if tile.groups == 1:
        return function(tile.first_group)
    values = function(tile.first_group + np.arange(tile.groups))
    return values.repeat(tile.slots) if np.ndim(values) else values


def _rank(tile: Tile) -> Value:
    return _group(tile) % tile.shape.cluster_size if tile.shape.cluster_size > 1 else 0


def _lane(tile: Tile) -> Value:
    return tile.local & WARP - 1


BY_AXIS: dict[str, Callable[[Tile, int], Value]] = {
    "%tid": lambda tile, axis: coordinate(tile.local, tile.shape.workgroup, axis),
    "%ntid": lambda tile, axis: tile.shape.workgroup[axis],
    "%ctaid": lambda tile, axis: _of_each_group(tile, lambda group: tile.shape.group_coordinate(group, axis)),
    "%nctaid": lambda tile, axis: tile.shape.groups[axis],
    "%clusterid": lambda tile, axis: coordinate(_group(tile) // tile.shape.cluster_size, tile.shape.clusters, axis),
    "%nclusterid": lambda tile, axis: tile.shape.clusters[axis],
    "%cluster_ctaid": lambda tile, axis: coordinate(_rank(tile), tile.shape.cluster_extents, axis),
    "%cluster_nctaid": lambda tile, axis: tile.shape.cluster_extents[axis],
}
SINGLE: dict[str, Callable[[Tile], Value]] = {
    "%laneid": _lane,
    "%lanemask_eq": lambda tile: 1 << _lane(tile),
    "%lanemask_lt": lambda tile: (1 << _lane(tile)) - 1,
    "%lanemask_le": lambda tile: (2 << _lane(tile)) - 1,
    "%lanemask_gt": lambda tile: (1 << WARP) - (2 << _lane(tile)),
    "%lanemask_ge": lambda tile: (1 << WARP) - (1 << _lane(tile)),
    "WARP_SZ": lambda tile: WARP,
    "%warpid": lambda tile: tile.local // WARP,
    "%nwarpid": lambda tile: WARPS_IN_A_MULTIPROCESSOR,
    "%smid": lambda tile: _group(tile) % MULTIPROCESSORS,
    "%nsmid": lambda tile: MULTIPROCESSORS,
    "%gridid": lambda tile: 1,
    "%cluster_ctarank": _rank,
    "%cluster_nctarank": lambda tile: tile.shape.cluster_size,
    "%is_explicit_cluster": lambda tile: tile.shape.cluster is not None,
    "%dynamic_smem_size": lambda tile: tile.shape.shared_bytes,
    "%current_graph_exec": lambda tile: 0,
    **{f"%pm{number}{suffix}": lambda tile: 0 for number in range(8) for suffix in ("", "_64")},
}


def special_register(tile: Tile, name: str) -> Value:
    register, _, axis = name.partition(".")
    if register in BY_AXIS and axis in AXES:
        return BY_AXIS[register](tile, AXES.index(axis))
    if name in SINGLE:
        return SINGLE[name](tile)
    raise Unknown(name)
