"""Tells what the two lanes of a race did between their accesses. It takes another run, so only a race pays for it."""

from __future__ import annotations

from contextlib import suppress

from lanediff.reference.errors import Moment
from lanediff.reference.language import nodes as n
from lanediff.reference.launch.plan import Launch, Plan
from lanediff.reference.source import Source

from .checks import DataRace, Races
from .execute import Execution
from .lanes import Conditions
from .state import Access, Observer, Tile

MOMENTS_KEPT = 12


def moments_of(plan: Plan, error: DataRace) -> tuple[Moment, ...]:
    timeline = _Timeline(error)
    with suppress(DataRace):
        Execution(plan, Conditions([timeline, Races()])).run()
    first, second = error.accesses
    return (first, *timeline.between[:MOMENTS_KEPT], second)


class _Timeline(Observer):
    """Keeps the barriers and atomics that the two lanes have run since the first of the two accesses."""

    def __init__(self, error: DataRace) -> None:
        self.between: list[Moment] = []
        self._error = error
        self._witnesses = (error.race.first, error.race.second)
        self._source = Source()

    def launch(self, launch: Launch) -> None:
        self.between = []
        self._source = launch.kernel.source

    def tile(self, tile: Tile) -> None:
        self._barriers = tile.barriers.copy()

    def access(self, access: Access) -> None:
        tile = access.tile
        for side, witness in enumerate(self._witnesses):
            lane = (witness.group - tile.first_group) * tile.group_size + witness.local
            for cell in access.index[access.lanes == lane]:
                is_in_the_cell = (access.memory.key, cell) == (self._error.memory, self._error.race.cell)
                is_the_access = is_in_the_cell and (access.kind, access.node.line) == (witness.kind, witness.site)
                if is_the_access and side == 0:
                    self.between = []
                elif not is_the_access and isinstance(access.node, n.Atomic):
                    self._add(side, f"{access.kind} {access.element(cell)}", access.node)

    def barrier(self, tile: Tile, node: n.Barrier, everyone: bool) -> None:
        for side, witness in enumerate(self._witnesses):
            group = witness.group - tile.first_group
            if 0 <= group < tile.groups and tile.barriers[group] > self._barriers[group]:
                self._add(side, "passes a barrier of its own workgroup", node)
        self._barriers = tile.barriers.copy()

    def _add(self, side: int, deed: str, node: n.Node) -> None:
        """A line in a loop is told once."""
        quote = self._source.quote(node.line)
        if all((moment.side, moment.quote) != (side, quote) for moment in self.between):
            self.between.append(Moment(side, self._error.accesses[side].actor, deed, quote, is_access=False))
