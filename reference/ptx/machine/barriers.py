"""Runs the barriers of workgroups and clusters.

A barrier counts warps. A lane waits here until all that are left of its warp have come, and then the warp arrives in
the barrier's current phase. The phase ends when it has its count, or, with no count, every warp that has not exited.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from lanediff.reference.ptx.isa.barriers import EVERYONE, Barrier
from lanediff.reference.ptx.isa.forms import dtype
from lanediff.reference.ptx.isa.meanings import WARP, Scope
from lanediff.reference.ptx.syntax.nodes import Instruction
from lanediff.reference.types import Array

from . import taint
from .events import Place, Signal
from .operands import Bound, bind
from .state import Frame, Machine
from .statement import Statement

BARRIERS_IN_A_GROUP = 16
OF_THE_CLUSTER = -1  # as a barrier's number
SPLIT = "lanes that must meet wait at different places"
SPLIT_FIX = "move the barrier or warp instruction out of the branch, so that all its lanes reach the same one."


@dataclass(eq=False)
class _Phase:
    key: int  # stands for it in signals; negative, unlike an mbarrier's
    groups: range
    number: int
    count: int  # of lanes
    first: Place
    arrived: list[int] = field(default_factory=list)  # warps
    waiting: list[int] = field(default_factory=list)
    has_ended: bool = False

    @property
    def is_plain(self) -> bool:
        """Whether the whole workgroup waits at it."""
        return self.count == EVERYONE and self.number != OF_THE_CLUSTER


class Barriers:
    def __init__(self, machine: Machine) -> None:
        size = machine.tile.size
        self._machine = machine
        self._is_gathering = np.zeros(size, bool)  # its warp has yet to arrive
        self._block = np.zeros(size, np.int32)
        self._operands = np.zeros((3, size), np.int64)  # a number, a count and a vote
        self._taint = np.zeros(size, np.uint16)
        self._sites: dict[int, tuple[Statement, Barrier, Bound]] = {}  # by block
        self._open: dict[tuple[int, int], _Phase] = {}  # by first workgroup and number
        self._in_cluster: dict[int, _Phase] = {}  # by warp: the phase that it has arrived in and not waited for
        self._keys = itertools.count(-1, -1)

    @property
    def waiting(self) -> bool:
        return bool(self._open) or bool(self._is_gathering.any())

    def arrive(self, frame: Frame, block: int, statement: Statement) -> None:
        if block not in self._sites:
            assert isinstance(statement.meaning, Barrier)
            self._sites[block] = statement, statement.meaning, bind(statement, self._machine.grid.program.widths)
        operands = [read(frame) for read in self._sites[block][2].readers]
        lanes = frame.lanes
        self._is_gathering[lanes] = True
        self._block[lanes] = block
        self._operands[0, lanes] = OF_THE_CLUSTER
        self._operands[1, lanes] = EVERYONE
        for row, operand in zip(self._operands, operands[:2], strict=False):
            row[lanes] = frame.defined(operand, "a barrier", statement.code)
        for vote, stain in operands[2:]:
            self._operands[2, lanes] = vote
            self._taint[lanes] = taint.or_clean(stain)

    def _lanes_of(self, warps: list[int]) -> Array:
        lanes = (WARP * np.array(sorted(warps), np.intp)[:, None] + np.arange(WARP)).ravel()
        alive: Array = lanes[self._machine.alive[lanes]]
        return alive

    def _place(self, lane: int, deed: str = "waits") -> Place:
        return Place(f"{self._machine.tile.name(lane)} {deed}", self._sites[int(self._block[lane])][0].code)

    def release(self) -> Iterator[tuple[int, Array]]:
        """Gives the lanes that may go on, by the block they were in."""
        alive = self._machine.alive.reshape(-1, WARP)
        is_live = alive.any(axis=1)
        warps = np.flatnonzero(is_live & (self._is_gathering.reshape(-1, WARP) == alive).all(axis=1))
        leaders = warps * WARP + alive[warps].argmax(axis=1)
        lanes = self._lanes_of(warps.tolist())
        self._require_agreement(lanes, leaders.repeat(alive[warps].sum(axis=1)))
        self._is_gathering[lanes] = False

        phases: dict[int, _Phase] = {}  # by warp
        ended: list[_Phase] = []
        for warp, leader in zip(warps.tolist(), leaders.tolist(), strict=True):
            phases[warp] = self._count_in(warp, leader, ended)
        live_warps = is_live.reshape(self._machine.tile.groups, -1)
        ended += [phase for phase in list(self._open.values()) if self._ends_with_exits(phase, live_warps)]
        yield from self._arrivals(lanes, phases)
        if ended:
            yield from self._resume(list(dict.fromkeys(ended)))

    def _require_agreement(self, lanes: Array, leaders: Array) -> None:
        """The lanes of a warp must be at one barrier, and if it is aligned, at one instruction."""
        differs = self._operands[0, lanes] != self._operands[0, leaders]
        for block, (_, meaning, _) in self._sites.items():
            if meaning.aligned and len(self._sites) > 1:
                differs |= (self._block[lanes] == block) != (self._block[leaders] == block)
        if differs.any():
            odd = differs.argmax()
            self._machine.breach(SPLIT, SPLIT_FIX, self._place(leaders[odd]), self._place(lanes[odd]))

    def _count_in(self, warp: int, leader: int, ended: list[_Phase]) -> _Phase:
        meaning = self._sites[int(self._block[leader])][1]
        phase = self._phase_for(leader, meaning) if meaning.arrives else self._cluster_phase(warp, leader)
        if meaning.arrives:
            phase.arrived.append(warp)
        if meaning.arrives and meaning.scope is Scope.CLUSTER:
            if warp in self._in_cluster:
                fix = "wait for the cluster's barrier between any two arrivals at it."
                self._machine.breach("a warp arrives twice in a row", fix, phase.first, self._place(leader, "arrives"))
            self._in_cluster[warp] = phase
        if meaning.waits:
            phase.waiting.append(warp)
        if phase.has_ended or len(phase.arrived) * WARP == phase.count:
            self._end(phase)
            ended.append(phase)
        return phase

    def _cluster_phase(self, warp: int, leader: int) -> _Phase:
        if warp not in self._in_cluster:
            fix = "put `barrier.cluster.arrive` before it."
            self._machine.breach("a warp waits at a barrier that it has not arrived at", fix, self._place(leader))
        return self._in_cluster.pop(warp)

    def _phase_for(self, leader: int, meaning: Barrier) -> _Phase:
        tile = self._machine.tile
        number, count = self._operands[:2, leader].tolist()
        extent = tile.shape.cluster_size if meaning.scope is Scope.CLUSTER else 1
        first = leader // tile.slots // extent * extent
        if number >= BARRIERS_IN_A_GROUP or count % WARP or count > tile.slots:
            message = f"a workgroup of {tile.shape.group_size} has no barrier {number} for {count or 'all'} lanes"
            fix = f"use a number below {BARRIERS_IN_A_GROUP}, and a count of whole warps that the workgroup has."
            self._machine.breach(message, fix, self._place(leader))
        if (first, number) not in self._open:
            place = self._place(leader, "arrives")
            self._open[first, number] = _Phase(next(self._keys), range(first, first + extent), number, count, place)
        phase = self._open[first, number]
        if (count or tile.slots) != (phase.count or tile.slots):
            message = f"barrier {number} is given a count of {phase.count or 'all'} lanes, and one of {count or 'all'}"
            fix = "give every arrival in a phase the same count, or use another barrier's number."
            self._machine.breach(message, fix, phase.first, self._place(leader, "arrives"))
        if count:
            phase.count = count
        return phase

    def _end(self, phase: _Phase) -> None:
        if not phase.has_ended:
            phase.has_ended = True
            del self._open[phase.groups.start, phase.number]

    def _ends_with_exits(self, phase: _Phase, live_warps: Array) -> bool:
        """Warps that have exited hold up no barrier that is for all."""
        if phase.count not in (EVERYONE, self._machine.tile.slots):
            return False
        live = live_warps[phase.groups.start : phase.groups.stop]
        if len(phase.arrived) < np.count_nonzero(live):
            return False
        if not set(phase.arrived).issuperset((np.flatnonzero(live) + phase.groups.start * live.shape[1]).tolist()):
            return False
        self._end(phase)
        return True

    def _by_block(self, lanes: Array) -> Iterator[tuple[int, Barrier, Array]]:
        blocks = self._block[lanes]
        for block in np.flatnonzero(np.bincount(blocks)).tolist():
            yield block, self._sites[block][1], lanes[blocks == block]

    def _keys_of(self, lanes: Array, phases: dict[int, _Phase]) -> Array:
        keys = np.zeros(self._machine.tile.size // WARP, np.int64)
        keys[list(phases)] = [phase.key for phase in phases.values()]
        return keys.take(lanes // WARP)

    def _arrivals(self, lanes: Array, phases: dict[int, _Phase]) -> Iterator[tuple[int, Array]]:
        """Tells of them, and gives the lanes that do not wait."""
        for block, meaning, here in self._by_block(lanes):
            self._machine.ran(self._sites[block][0], here)
            is_plain = meaning.scope is Scope.CTA and not self._machine.grid.program.counts_lanes_at_barriers
            if meaning.arrives and not is_plain:
                for observer in self._machine.observers:
                    observer.arrived(Signal(here, self._keys_of(here, phases), meaning.order))
            if not meaning.waits:
                yield block, here

    def _resume(self, ended: list[_Phase]) -> Iterator[tuple[int, Array]]:
        plain = [phase for phase in ended if phase.is_plain]
        others = {warp: phase for phase in ended if not phase.is_plain for warp in phase.waiting}
        in_plain = self._lanes_of([warp for phase in plain for warp in phase.waiting])
        for observer in self._machine.observers:
            if plain:
                observer.gathered(in_plain, self._block[in_plain])
                observer.passed_barrier(np.sort([phase.groups.start for phase in plain]))
            observer.phases_ended([phase.key for phase in ended if not phase.is_plain])
            for _, meaning, here in self._by_block(self._lanes_of(list(others))):
                observer.resumed(Signal(here, self._keys_of(here, others), meaning.order))
        if any(meaning.vote for _, meaning, _ in self._sites.values()):
            for phase in ended:
                self._count_votes(self._lanes_of(phase.waiting))
        for phase in ended:
            phase.waiting = []
        for block, _, here in self._by_block(np.sort(np.concatenate([in_plain, self._lanes_of(list(others))]))):
            yield block, here

    def _count_votes(self, lanes: Array) -> None:
        for block, meaning, here in self._by_block(lanes):
            if meaning.vote:
                result = meaning.vote(int(self._operands[2, lanes].sum()), len(lanes))
                frame = Frame(self._machine, here)
                stain = taint.present(taint.merge_along(self._taint[lanes], 0))
                self._sites[block][2].writers[0](frame, dtype(meaning.results[0]).type(result), stain)
                frame.save(frame.values)

    def waiters(self) -> Iterator[tuple[int, str, Instruction]]:
        lanes = np.flatnonzero(self._is_gathering)
        for block, _, here in self._by_block(lanes):
            yield int(here[0]), "", self._sites[block][0].code
        for phase in self._open.values():
            awaited = ""
            if phase.number == OF_THE_CLUSTER:
                awaited = "for the rest of its cluster"
            elif phase.count:
                awaited = f"for barrier {phase.number}, which has {len(phase.arrived) * WARP} of {phase.count} lanes,"
            for block, _, here in self._by_block(self._lanes_of(phase.waiting)):
                yield int(here[0]), awaited, self._sites[block][0].code
