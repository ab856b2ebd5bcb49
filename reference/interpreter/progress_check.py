"""Refuses a program in which one lane waits for another.

A GPU does not promise that a waiting lane lets the others run, so a spin lock or a polled flag may hang. The reference
runs all lanes in step, and under that schedule such a loop often does end. So it tries a hostile schedule too: it
picks a *suspect* and runs it ahead of everyone else. That is just as legal, so the loop must end there as well. If it
does not, the suspect reaches the step limit, which refuses the program.

The suspects are the first and the last lane to enter each loop whose trips depend on the order of atomics. A suspect
runs with its workgroup up to the last barrier before that loop, and alone from there. If the kernel has warp
operations, its warp stays with it. It is cleared if it finishes, reaches the next barrier, or keeps changing memory.

A whole workgroup can be a suspect too. That is only for speed: an endless loop reaches the step limit far sooner in one
workgroup than in a whole tile.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from lanediff.reference.language import nodes as n
from lanediff.reference.language.ops import WARP, WARP_OPS, Op
from lanediff.reference.launch.plan import Launch, Plan
from lanediff.reference.types import Array

from .atomics import in_lane_order
from .execute import Execution
from .lanes import Conditions
from .machine import Machine
from .state import Access, Memory, Observer, Tile
from .values import Mask, Value

# Alone, a lane may take every item of a shared work list. So many changes to memory show work, not waiting.
ENOUGH_PROGRESS = 64


@dataclass(frozen=True)
class Suspect:
    position: int  # of the launch, among the plan's actions
    group: int
    local: int | None = None  # its place in the workgroup, or None for the whole workgroup
    barriers: int = 0  # passed with the rest of its workgroup first


def require_progress(plan: Plan, suspect: Suspect) -> None:
    """Raises InvalidProgram if the suspect, running alone, never finishes."""
    execution = Execution(plan, Conditions())
    execution.run(until=suspect.position)
    _, launch = execution.actions[suspect.position]
    assert isinstance(launch, Launch)
    tile = Tile(launch, suspect.group, groups=1)
    with np.errstate(all="ignore"), suppress(_NotWaiting):
        _IsolatingMachine(tile, execution.memory_of(tile), suspect).run()


class _NotWaiting(Exception):
    """Ends the run as soon as the suspect is cleared."""


class _ProgressCounter:
    def __init__(self) -> None:
        self._changes = 0

    def atomics(self, access: Access, op: Op, operands: list[Array], used: bool) -> Array | None:
        data = access.memory.data
        before = data[access.index].tobytes()
        old = in_lane_order(access, op, operands, used)
        if data[access.index].tobytes() != before:
            self._changes += 1
        if self._changes > ENOUGH_PROGRESS:
            raise _NotWaiting
        return old


class _IsolatingMachine(Machine):
    """Runs the suspect's workgroup, and dismisses its other lanes once they have passed the suspect's barriers."""

    def __init__(self, tile: Tile, memory: dict[str, Memory], suspect: Suspect) -> None:
        super().__init__(tile, memory, Conditions(atomics=_ProgressCounter().atomics))
        self._suspect = suspect

    @property
    def _barriers_passed(self) -> int:
        return int(self.tile.barriers[0])

    def run(self) -> None:
        self._isolate_if_due()
        super().run()

    def barrier(self, node: n.Barrier) -> None:
        if self._suspect.local is not None and self._barriers_passed == self._suspect.barriers:
            raise _NotWaiting
        super().barrier(node)
        self._isolate_if_due()

    def call(self, node: n.Call) -> Value:
        """Every lane that entered a helper comes back from it, even if a barrier in it left the suspect alone."""
        passed_before = self._barriers_passed
        result = super().call(node)
        if self._barriers_passed != passed_before:
            self._isolate_if_due()
        return result

    def _isolate_if_due(self) -> None:
        local = self._suspect.local
        if local is None or self._barriers_passed < self._suspect.barriers:
            return
        if self._barriers_passed > self._suspect.barriers:
            raise _NotWaiting
        together = _lanes_that_stay_together(self.tile.kernel)
        if self.tile.size > together:
            self.active = (self.tile.local // together) == (local // together)
            self.jumps += 1  # so that no enclosing branch or loop takes the others back


def _lanes_that_stay_together(kernel: n.Kernel) -> int:
    if any(node.op in WARP_OPS for node in kernel.of_type(n.Apply)):
        return WARP
    return 1


class SuspectPicker(Observer):
    """Picks the first and last lanes to enter each of some loops, in the first launch that does."""

    def __init__(self, plan: Plan, loops: set[int]) -> None:
        self._loops = loops  # this and the keys below are ids of nodes
        self._first: dict[int, Suspect] = {}
        self._last: dict[int, Suspect] = {}
        self._positions = (at for at, (_, action) in enumerate(plan.actions()) if isinstance(action, Launch))
        self._position = 0

    @property
    def suspects(self) -> set[Suspect]:
        return {suspect for loop in self._first for suspect in (self._first[loop], self._last[loop])}

    def launch(self, launch: Launch) -> None:
        self._position = next(self._positions)

    def loop(self, tile: Tile, node: n.Loop, active: Mask) -> None:
        loop = id(node)
        if loop not in self._loops:
            return
        if loop in self._first and self._first[loop].position != self._position:
            return
        lanes = np.flatnonzero(np.broadcast_to(active, tile.size))
        self._first.setdefault(loop, self._suspect(tile, int(lanes[0])))
        self._last[loop] = self._suspect(tile, int(lanes[-1]))

    def _suspect(self, tile: Tile, lane: int) -> Suspect:
        group, local = divmod(lane, tile.group_size)
        return Suspect(self._position, tile.first_group + group, local, int(tile.barriers[group]))
