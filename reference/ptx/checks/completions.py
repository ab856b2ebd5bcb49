"""When a lane learns that what it started asynchronously is done: at a wait for the commit group that it is in."""

from __future__ import annotations

import numpy as np

from lanediff.reference.ptx.isa.copies import Commit, GroupWait
from lanediff.reference.ptx.isa.forms import Unknown
from lanediff.reference.ptx.isa.meanings import WARP, Channel
from lanediff.reference.ptx.machine.access import Access
from lanediff.reference.ptx.machine.events import Observer
from lanediff.reference.ptx.machine.statement import Statement
from lanediff.reference.ptx.machine.tile import Tile
from lanediff.reference.ptx.syntax.nodes import Immediate
from lanediff.reference.types import Array

from .knowledge import Fact, over_runs, run_starts
from .ordering import COPIED, Ordering
from .stamps import WARP_BITS

DEPTH = 256  # a wait may leave fewer groups than this pending


class CommitGroups:
    """Those of one channel. Each lane numbers its groups from 1."""

    def __init__(self, lanes: int) -> None:
        self.committed = np.zeros(lanes, np.int64)
        self.completed = np.zeros(lanes, np.int64)
        self._times = np.zeros((DEPTH, lanes), np.int64)

    def commit(self, lanes: Array, time: int) -> None:
        self.committed[lanes] += 1
        self._times[self.committed[lanes] % DEPTH, lanes] = time

    def wait(self, lanes: Array, statement: Statement) -> Array:
        """Gives the time before which all that each lane started is now done."""
        match statement.code.operands:
            case []:
                pending = 0
            case [Immediate(value=pending)] if 0 <= pending < DEPTH:
                pass
            case _:
                raise Unknown(statement.code.text)
        done = np.maximum(self.committed[lanes] - pending, 0)
        self.completed[lanes] = np.maximum(self.completed[lanes], done)
        return np.where(done, self._times[done % DEPTH, lanes], 0)


class Completions(Observer):
    def __init__(self, ordering: Ordering) -> None:
        self._ordering = ordering

    def tile_started(self, tile: Tile) -> None:
        self.tile = tile
        self._groups: dict[Channel, CommitGroups] = {}
        self._has_bulk = np.zeros(tile.size, bool)

    def groups(self, channel: Channel) -> CommitGroups:
        if channel not in self._groups:
            self._groups[channel] = CommitGroups(self.tile.size)
        return self._groups[channel]

    def accessed(self, access: Access) -> None:
        if access.operation.channel in (Channel.BULK_READ, Channel.BULK_WRITE):
            self._has_bulk[access.lanes] = True

    def ran(self, statement: Statement, lanes: Array) -> None:
        meaning = statement.meaning
        if not isinstance(meaning, Commit | GroupWait) or not self._ordering.stamps.is_asynchronous:
            return
        for channel in meaning.channels:
            if isinstance(meaning, Commit) or meaning.commits:
                self.groups(channel).commit(lanes, self._ordering.tick())
            if isinstance(meaning, GroupWait):
                self._complete(channel, lanes, self.groups(channel).wait(lanes, statement))

    def _complete(self, channel: Channel, lanes: Array, times: Array) -> None:
        ordering = self._ordering
        if channel is Channel.COPY:  # every lane has its own, which would be too many nodes
            ordering.known[COPIED, lanes] = np.maximum(ordering.known[COPIED, lanes], times)
            ordering.has_copies = True
            return
        chosen = (times > 0) & (self._has_bulk[lanes] | (channel is Channel.MATRIX))
        actors = ordering.stamps.on_channel(ordering.stamps.actors[lanes[chosen]], channel)
        starts = run_starts(actors, times[chosen])
        runs = zip(actors[starts].tolist(), times[chosen][starts].tolist(), strict=True)
        nodes = (ordering.graph.add([Fact(actor >> WARP_BITS, 1 << actor % WARP, time)]) for actor, time in runs)
        ordering.learn(lanes[chosen], over_runs(nodes, starts, len(actors)))
