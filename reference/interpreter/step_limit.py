"""Counts the steps that lanes spend in loops, so that an endless loop is refused at the same point on any machine."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from lanediff.reference.errors import InvalidProgram
from lanediff.reference.language import nodes as n

from .deadline import check_deadline
from .state import Tile
from .values import Mask, Value

TRIP_STEPS = 8
MEMORY_STEPS = 15
LONG_RUN = 40  # a tile has run for long once it has used one part in this many of the step limit

_MEMORY_NODES = (n.Load, n.Store, n.Atomic, n.Barrier)


def trip_cost(loop: n.Loop) -> int:
    """The steps that one trip costs: some for the trip, and some for each node. Inner loops pay for their own trips."""
    cost = TRIP_STEPS
    pending = n.children(loop)
    while pending:
        node = pending.pop()
        cost += MEMORY_STEPS if isinstance(node, _MEMORY_NODES) else 1
        if node.parts and not isinstance(node, n.Loop):
            pending += n.children(node)
    return cost


class StepCounter:
    """Keeps one count for the tile, and begins the dearer one for each lane only once the tile has run for long."""

    def __init__(self, tile: Tile, limit: int, on_long_run: Callable[[int], None] | None) -> None:
        self._tile = tile
        self._limit = limit
        self._on_long_run = on_long_run  # called once, with the workgroup of a lane that is still looping
        self._tile_steps = 0
        self._lane_steps: Value = 0

    def charge(self, loop: n.Loop, cost: int, active: Mask) -> None:
        check_deadline()
        self._tile_steps += cost
        if self._tile_steps * LONG_RUN < self._limit:
            return
        if self._on_long_run:
            group = int(np.argmax(active)) // self._tile.group_size
            self._on_long_run(self._tile.first_group + group)
            self._on_long_run = None
        self._lane_steps = self._lane_steps + active * cost
        if self._tile_steps > self._limit and np.max(self._lane_steps) > self._limit:
            raise self._endless(loop)

    def _endless(self, loop: n.Loop) -> InvalidProgram:
        lane = self._tile.lane_name(np.argmax(self._lane_steps))
        if any(isinstance(node, n.Atomic) for node in n.walk([loop])):
            fix = "a lane may not wait for another, which may never run: retry without a lock, or use two launches."
        else:
            fix = "make the loop end, or spread its work over more lanes."
        return self._tile.invalid(loop, f"{lane} is still in this loop after {self._limit:,} steps", fix)
