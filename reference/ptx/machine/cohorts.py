"""Which lanes are to run which block next.

The earliest block always goes first, so lanes that parted at a branch meet again after it. Where the order of lanes can
show, the warps are dealt into cohorts, which take turns at each read of what another lane may change. A lane that goes
round such a loop again moves to the next cohort, since it may be waiting for a lane of its own.
"""

from __future__ import annotations

from enum import Enum

import numpy as np

from lanediff.reference.ptx.isa.meanings import WARP
from lanediff.reference.types import Array

from .state import Machine

COHORTS = 3


class Turns(Enum):
    """How cohorts take turns. In the two fixed orders, each runs for as long as it can."""

    RANDOM = 0
    FIRST_WARP_FIRST = 1
    LAST_WARP_FIRST = -1


class Cohorts:
    def __init__(self, machine: Machine, turns: Turns) -> None:
        program = machine.grid.program
        warps = machine.tile.size // WARP
        self._random = machine.random
        self._turns = turns
        self._everyone = machine.tile.everyone
        self._queues: list[dict[int, list[Array]]] = [{} for _ in range(COHORTS)]  # lanes, by their next block
        self._current = 0
        self._cohort_of: Array | None = None
        if turns is not Turns.RANDOM:
            self._cohort_of = (np.arange(warps) * min(warps, COHORTS) // warps)[:: turns.value].repeat(WARP)
        elif program.retries or sum(block.yields for block in program.blocks) > 1:
            # Where each lane runs one atomic once, shuffling the lanes within it already gives every order.
            self._cohort_of = machine.random.integers(COHORTS, size=warps).repeat(WARP)
        else:
            del self._queues[1:]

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
        for cohort in range(COHORTS):
            self.send(block, lanes[self._cohort_of[lanes] == cohort], cohort - self._current)

    def give_way(self) -> None:
        busy = [number for number, queue in enumerate(self._queues) if queue]
        if busy and self._turns is Turns.RANDOM:
            self._current = busy[self._random.integers(len(busy))]

    def take(self) -> tuple[int, Array]:
        """The next block to run, and its lanes in order."""
        if not self._queues[self._current]:
            self.give_way()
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
