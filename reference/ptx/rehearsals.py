"""Further schedules under which a launch runs, for its hazards alone.

Where only whole barriers order lanes, one run shows every race. Flags and partial barriers order the lanes that happen
to meet at them: whoever takes a lock second is the one who needs its fence, and a wait for too few arrivals does no
harm unless someone is late.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import contextmanager

from lanediff.reference.ptx.machine.cohorts import Turns
from lanediff.reference.ptx.machine.grid import TILE_LANES, Grid
from lanediff.reference.ptx.machine.scheduler import Schedule

LEAST_SAVED_BYTES = 1 << 26
SAVED_BYTES_FOR_A_LANE = 1 << 10  # more would cost far more to copy than the launch does to run


class Saved:
    """The buffers that a launch may write, as they are now."""

    def __init__(self, grid: Grid) -> None:
        self._copies = [(region, copy.deepcopy(region)) for region in grid.written]

    def restore(self) -> None:
        for region, saved in self._copies:
            region.restore(saved)


@contextmanager
def leaving_no_trace(grid: Grid) -> Iterator[None]:
    results = Saved(grid)
    printed = len(grid.memory.printed)
    try:
        yield
    finally:
        results.restore()
        del grid.memory.printed[printed:]


def may_be_rehearsed(grid: Grid) -> bool:
    program = grid.program
    if not program.has_partial_barriers and not any(operation.observes for operation in program.operations):
        return False
    lanes = grid.shape.group_count * grid.shape.slots
    return sum(region.size for region in grid.written) <= max(LEAST_SAVED_BYTES, SAVED_BYTES_FOR_A_LANE * lanes)


def schedules_for(grid: Grid, used_flags: bool) -> list[Schedule]:
    schedules = list(_for_flags(grid)) if used_flags else []
    if grid.program.has_partial_barriers:
        first_cluster = range(0, 1, grid.shape.cluster_size)
        is_alone = not grid.may_wait_for_other_groups and not grid.shape.cooperative
        schedules.append(
            Schedule(first_cluster if is_alone else grid.tiling[:1], Turns.EVEN_WARPS_FIRST, is_fair=False)
        )
    return schedules


def _for_flags(grid: Grid) -> Iterator[Schedule]:
    """A large launch gets fewer, since its first run already had lanes meet in both orders within each tile."""
    tiling = grid.tiling
    if len(tiling) == 1 or grid.may_wait_for_other_groups:
        yield Schedule(tiling, Turns.LAST_WARP_FIRST)
    else:
        yield Schedule(tiling[::-1], Turns.LAST_WARP_FIRST, is_fair=False)
    if len(tiling) == 1 and grid.shape.group_count > 1:
        yield Schedule(tiling, Turns.LAST_GROUP_LATE)
    if len(tiling) == 1 and grid.shape.group_count * grid.shape.slots <= TILE_LANES:
        yield Schedule(tiling, Turns.FIRST_WARP_FIRST)
        if grid.shape.group_count > 1:
            yield Schedule(tiling, Turns.FIRST_GROUP_STALLS)
