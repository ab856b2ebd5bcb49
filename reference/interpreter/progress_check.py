"""Runs one lane or workgroup ahead of all others. That is a legal schedule, so a loop must end under it too."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from lanediff.reference.language import nodes as n
from lanediff.reference.language.ops import WARP, WARP_OPS, Op
from lanediff.reference.launch.plan import Launch, Plan
from lanediff.reference.types import Array

from .atomics import in_lane_order
from .execute import Execution
from .lanes import Conditions
from .machine import Machine
from .state import Access, Observer, Tile

# Alone, a lane may take every item of a shared work list. So many updates show work, not waiting.
ENOUGH_PROGRESS = 64


class _Cleared(Exception):
    pass


@dataclass(frozen=True)
class Soloist:
    position: int  # of the launch, among the plan's actions
    group: int
    local: int | None = None  # None: the whole workgroup
    barriers: int = 0  # passed with the rest of its workgroup first


class _SoloMachine(Machine):
    soloist: Soloist

    def isolate(self) -> None:
        local, passed = self.soloist.local, int(self.tile.barriers[0])
        if local is None or passed < self.soloist.barriers:
            return
        if passed > self.soloist.barriers:
            raise _Cleared
        width = WARP if any(isinstance(x, n.Apply) and x.op in WARP_OPS for x in self.tile.kernel.nodes) else 1
        if self.tile.size > width:
            self.active = self.tile.local // width == local // width
            self.jumps += 1

    def barrier(self, node: n.Barrier) -> None:
        if self.soloist.local is not None and self.tile.barriers[0] == self.soloist.barriers:
            raise _Cleared
        super().barrier(node)
        self.isolate()

    def call(self, node: n.Call) -> Any:
        """Every lane that entered a helper comes back from it, even if a barrier in it left the soloist alone."""
        passed = int(self.tile.barriers[0])
        result = super().call(node)
        if self.tile.barriers[0] != passed:
            self.isolate()
        return result


def run_alone(plan: Plan, soloist: Soloist) -> None:
    """Raises InvalidProgram if the soloist never finishes."""
    execution = Execution(plan, Conditions())
    execution.run(until=soloist.position)
    launch, updates = execution.actions[soloist.position][1], 0
    assert isinstance(launch, Launch)

    def counting(access: Access, op: Op, operands: list[Array], used: bool) -> Array | None:
        nonlocal updates
        before = access.memory.data[access.index]
        old = in_lane_order(access, op, operands, used)
        updates += before.tobytes() != access.memory.data[access.index].tobytes()
        if updates > ENOUGH_PROGRESS:
            raise _Cleared
        return old

    tile = Tile(launch, soloist.group, 1)
    machine = _SoloMachine(tile, execution.memory_of(tile), Conditions(atomics=counting))
    machine.soloist = soloist
    with np.errstate(all="ignore"), suppress(_Cleared):
        machine.isolate()
        machine.run()


class Waiters(Observer):
    """Picks the first and last lanes to enter each of some loops, in the first launch that does."""

    def __init__(self, plan: Plan, loops: set[int]) -> None:
        self._positions = (at for at, (_, action) in enumerate(plan.actions()) if isinstance(action, Launch))
        self._loops = loops
        self._picked: dict[int, list[Soloist]] = {}

    @property
    def soloists(self) -> set[Soloist]:
        return {soloist for pair in self._picked.values() for soloist in pair}

    def launch(self, launch: Launch) -> None:
        self._position = next(self._positions)

    def loop(self, tile: Tile, node: n.For | n.While, active: Any) -> None:
        picked = self._picked.get(id(node), [])
        if id(node) not in self._loops or (picked and picked[0].position != self._position):
            return
        lanes = np.flatnonzero(np.broadcast_to(active, tile.size))
        first, last = (
            Soloist(self._position, tile.first_group + group, local, int(tile.barriers[group]))
            for group, local in (divmod(int(lane), tile.group_size) for lane in lanes[[0, -1]])
        )
        self._picked[id(node)] = [picked[0] if picked else first, last]
