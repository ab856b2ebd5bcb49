"""Which lanes are to run which block next.

The earliest block always goes first, so lanes that parted at a branch meet again after it. Where the order of lanes can
show, the warps are dealt into cohorts, which take turns at each read of what another lane may change. A lane that goes
round such a loop again moves to the next cohort, since it may be waiting for a lane of its own.
"""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto

import numpy as np

from lanediff.reference.ptx.isa.meanings import WARP
from lanediff.reference.types import Array

from .state import Machine
from .tile import Tile

COHORTS = 3
LATE = 3  # a further cohort, for lanes that are held back while the others try a wait more than once


class Turns(Enum):
    """How cohorts take turns. In all but the first, each runs for as long as it can."""

    RANDOM = auto()
    FIRST_WARP_FIRST = auto()
    LAST_WARP_FIRST = auto()
    EVEN_WARPS_FIRST = auto()  # and again after each barrier, even if that starves the others
    LAST_GROUP_LATE = auto()
    FIRST_GROUP_STALLS = auto()  # after its first read of what another lane may change


def _in_thirds(tile: Tile) -> Array:
    warps = tile.size // WARP
    cohorts: Array = tile.everyone // WARP * min(warps, COHORTS) // warps
    return cohorts


FIXED_COHORTS: dict[Turns, Callable[[Tile], Array]] = {
    Turns.FIRST_WARP_FIRST: _in_thirds,
    Turns.LAST_WARP_FIRST: lambda tile: _in_thirds(tile)[::-1],
    Turns.EVEN_WARPS_FIRST: lambda tile: tile.local // WARP % 2,
    Turns.LAST_GROUP_LATE: lambda tile: np.where(tile.group == tile.groups - 1, LATE, 0),
    Turns.FIRST_GROUP_STALLS: lambda tile: np.minimum(tile.group, 1),
}


class Cohorts:
    def __init__(self, machine: Machine, turns: Turns) -> None:
        program = machine.grid.program
        self._random = machine.random
        self._turns = turns
        self._everyone = machine.tile.everyone
        self._current = 0
        self._will_stall = turns is Turns.FIRST_GROUP_STALLS
        self._cohort_of: Array | None = None
        count = 1
        if turns is not Turns.RANDOM:
            count = LATE + 1
            self._cohort_of = FIXED_COHORTS[turns](machine.tile)
        elif program.retries or sum(block.yields for block in program.blocks) > 1:
            # Where each lane runs one atomic once, shuffling the lanes within it already gives every order.
            count = COHORTS
            self._cohort_of = machine.random.integers(COHORTS, size=machine.tile.size // WARP).repeat(WARP)
        self._queues: list[dict[int, list[Array]]] = [{} for _ in range(count)]  # lanes, by their next block

    @property
    def are_busy(self) -> bool:
        return any(self._queues)

    def send(self, block: int, lanes: Array, onward: int = 0) -> None:
        """To the cohort that is running, or one that many further on."""
        if len(lanes):
            self._queues[(self._current + onward) % len(self._queues)].setdefault(block, []).append(lanes)

    def deal(self, block: int, lanes: Array) -> None:
        """Sends each lane to the cohort of its warp."""
        if self._cohort_of is None:
            self.send(block, lanes)
            return
        for cohort in range(len(self._queues)):
            self.send(block, lanes[self._cohort_of[lanes] == cohort], cohort - self._current)
        if self._turns is Turns.EVEN_WARPS_FIRST:
            self._current = 0

    def give_way(self) -> None:
        if self._will_stall and self._cohort_of is not None and self._current == 0:
            self._will_stall = False
            self._cohort_of[self._cohort_of == 0] = LATE
            for block, arrivals in self._queues[0].items():
                self._queues[LATE].setdefault(block, []).extend(arrivals)
            self._queues[0].clear()
        self._pick_any()

    def _pick_any(self) -> None:
        busy = [number for number, queue in enumerate(self._queues) if queue]
        if busy and self._turns is Turns.RANDOM:
            self._current = busy[self._random.integers(len(busy))]

    def take(self) -> tuple[int, Array]:
        """The next block to run, and its lanes in order."""
        if not self._queues[self._current]:
            self._pick_any()
        while not self._queues[self._current]:
            self._current = (self._current + 1) % len(self._queues)
        queue = self._queues[self._current]
        block = min(queue)
        arrivals = queue.pop(block)
        if len(arrivals) == 1:
            return block, arrivals[0]
        if sum(map(len, arrivals)) == len(self._everyone):
            return block, self._everyone
        return block, np.sort(np.concatenate(arrivals), kind="stable")
