"""Runs a tile. All the lanes that are at one block run it together, and then jump, wait or exit."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn

import numpy as np

from lanediff.reference.errors import Crash, Timeout
from lanediff.reference.ptx.isa.barriers import Barrier, MbarrierWait
from lanediff.reference.ptx.isa.forms import Unknown, Value
from lanediff.reference.ptx.isa.meanings import WARP, Collective, Control, Flow
from lanediff.reference.ptx.syntax.nodes import Immediate, Instruction
from lanediff.reference.types import Array

from .barriers import SPLIT, SPLIT_FIX, Barriers
from .clock import Clock
from .cohorts import Cohorts, Turns
from .events import Observer, Place
from .executable import Executable
from .grid import Grid
from .mbarriers import MbarrierWaits
from .operands import Reader, reader
from .rendezvous import Rendezvous
from .state import Frame, Machine
from .statement import Statement

FAILED_WAITS = 50  # with no news of any mbarrier, after which lanes are taken to wait for ever
RETRIES_BETWEEN_FAILURES = 64  # a lane that spins may need one that is put aside to go on
DEADLOCK_FIX = "give each wait an arrival: check the counts, the bytes expected, and the parity that each wait passes."


@dataclass(frozen=True)
class Schedule:
    tiling: range  # the first workgroup of each tile, in the order in which they run
    turns: Turns = Turns.RANDOM
    is_fair: bool = True  # if not, a lane may wait for ever for one that a GPU would have run


class Scheduler:
    def __init__(self, executable: Executable, machine: Machine, turns: Turns, clock: Clock) -> None:
        self._executable = executable
        self._blocks = executable.program.blocks
        self._machine = machine
        self._clock = clock
        self._cohorts = Cohorts(machine, turns)
        self._rendezvous: dict[Collective, Rendezvous] = {}
        self._phase_waits = MbarrierWaits(machine)
        self._uses_barriers = False
        self._at_gates: dict[int, Array] = {}  # by block, the lanes that wait for the rest of their warp or warpgroup
        self._guards: dict[int, Reader] = {}
        self._last_loop: tuple[Instruction, Array] | None = None
        self._retries = 0
        self._failures: dict[int, int] = {}  # of waits, by the number of changes that mbarriers had then had

    @cached_property
    def _barriers(self) -> Barriers:
        self._uses_barriers = True
        return Barriers(self._machine)

    def run(self) -> None:
        alive = self._machine.alive
        self._cohorts.deal(0, self._machine.tile.everyone if alive.all() else np.flatnonzero(alive))
        while self._cohorts.are_busy or self._release_all() or self._fail_waits():
            number, lanes = self._cohorts.take()
            if self._blocks[number].together > 1:
                lanes = self._through_gate(number, lanes)
            if len(lanes):
                self._run_block(number, lanes)
            if self._phase_waits.has_news:
                self._resume(self._phase_waits.release())
            if self._clock.has_run_out(self._machine.tile):
                self._time_out()
        if self._machine.alive.any():
            self._deadlock()

    def _resume(self, released: Iterable[tuple[int, Array]]) -> None:
        for number, lanes in released:
            self._cohorts.deal(number + 1, lanes)

    def _release(self, place: Rendezvous) -> None:
        for number, lanes in place.release():
            self._cohorts.send(number + 1, lanes)

    def _release_all(self) -> bool:
        """Lanes that have exited no longer hold anyone up. Says whether any can now run."""
        for place in self._rendezvous.values():
            if place.waiting:
                self._release(place)
        if self._uses_barriers and self._barriers.waiting:
            self._resume(self._barriers.release())
        return self._cohorts.are_busy

    def _fail_waits(self) -> bool:
        """Lets the waits on mbarriers give `false`. Says whether that is worth trying."""
        changes = self._machine.mbarriers.changes
        self._failures = {changes: self._failures.get(changes, 0) + 1}
        if self._failures[changes] <= FAILED_WAITS:
            self._resume(self._phase_waits.give_up())
        return self._cohorts.are_busy

    def _through_gate(self, number: int, lanes: Array) -> Array:
        """Those that make up whole warps or warpgroups, with any that came earlier."""
        tile = self._machine.tile
        together = self._blocks[number].together
        if len(lanes) == tile.size and tile.slots % together == 0:
            return lanes
        if number in self._at_gates:
            lanes = np.union1d(lanes, self._at_gates.pop(number))
        units = tile.group[lanes] * tile.slots + tile.local[lanes] // together
        is_whole = np.bincount(units)[units] == together
        if not is_whole.all():
            self._at_gates[number] = lanes[~is_whole]
        whole: Array = lanes[is_whole]
        return whole

    def _run_block(self, number: int, lanes: Array) -> None:
        block = self._blocks[number]
        frame = Frame(self._machine, lanes)
        for code, step, last_uses in self._executable.lines_of(block, frame.repeats.is_on):
            try:
                step(frame)
            except Unknown as lacking:
                raise self._executable.unsupported(code, lacking) from None
            frame.forget(last_uses)
        frame.save(block.saved)
        if block.end:
            try:
                self._leave(number, block.end, frame)
            except Unknown as lacking:
                raise self._executable.unsupported(block.end.code, lacking) from None
        else:
            self._cohorts.send(number + 1, frame.lanes)
        if block.yields:
            self._cohorts.give_way()

    def _leave(self, number: int, end: Statement, frame: Frame) -> None:
        match end.meaning:
            case Control(flow=Flow.JUMP):
                self._jump(number, end.code, frame)
            case Collective() as collective:
                self._meet(number, end, collective, frame)
            case Barrier() as barrier:
                self._wait_at_barrier(number, end, barrier, frame)
            case MbarrierWait():
                self._phase_waits.arrive(frame, number, end)
            case Control(flow=Flow.TRAP):
                self._trap(end.code, self._machine.tile.name(frame.lanes[0]))
            case _:
                self._machine.alive[frame.lanes] = False
                if self._executable.program.retries:
                    self._release_all()

    def _trap(self, code: Instruction, lane: str) -> NoReturn:
        writes = self._executable.program.module.constant_writes
        if writes and not any(location.line for location in code.locations):
            places = [Place(f"{lane} makes one", code._replace(locations=(write,))) for write in writes]
            self._machine.breach("a write to constant memory", "write to a `__device__` variable or a buffer.", *places)
        fix = "find why this point is reached: it is a trap or a failed assertion."
        raise self._executable.source_map.error_at(Crash, code, f"{lane} traps", fix)

    def _meet(self, number: int, end: Statement, meaning: Collective, frame: Frame) -> None:
        if meaning not in self._rendezvous:
            self._rendezvous[meaning] = Rendezvous(self._machine, meaning)
        if self._rendezvous[meaning].arrive(frame, number, end):
            self._cohorts.send(number + 1, frame.lanes)
        else:
            self._release(self._rendezvous[meaning])

    def _wait_at_barrier(self, number: int, end: Statement, meaning: Barrier, frame: Frame) -> None:
        is_plain = end.code.operands == (Immediate(0),) and meaning.waits
        if is_plain and frame.selection is None:  # all are here, so nobody waits
            self._machine.ran(end, frame.lanes)
            groups = np.arange(self._machine.tile.groups)
            for observer in self._machine.observers:
                observer.passed_barrier(groups)
            self._cohorts.deal(number + 1, frame.lanes)
        else:
            self._barriers.arrive(frame, number, end)
            self._resume(self._barriers.release())

    def _jump(self, number: int, code: Instruction, frame: Frame) -> None:
        block = self._blocks[number]
        if block.target is None:
            raise Unknown
        taken: Value = np.True_
        if code.guard:
            if number not in self._guards:
                self._guards[number] = reader(code.guard, "pred", self._executable.program.widths)
            taken, stain = self._guards[number](frame)
            self._machine.branch_on(frame.lanes, stain, code)
        count = np.count_nonzero(taken)
        if count < taken.size:
            self._cohorts.send(number + 1, frame.among(taken, False) if count else frame.lanes)
        if not count:
            return
        jumping = frame.lanes if count == taken.size else frame.among(taken, True)
        self._cohorts.send(block.target, jumping, onward=int(block.retries))
        if block.target <= number:
            self._last_loop = code, jumping
        if block.retries:
            self._retries += 1
            if self._retries % RETRIES_BETWEEN_FAILURES == 0:
                self._resume(self._phase_waits.give_up())

    def _time_out(self) -> NoReturn:
        message = "the kernel was still running on the PTX interpreter at its deadline"
        fix = "look for a loop that never ends, or raise `--timeout`."
        if not self._last_loop:
            raise Timeout(message, fix)
        code, lanes = self._last_loop
        source_map = self._executable.source_map
        message += f"\n  {self._machine.tile.names(lanes)} last went round the loop at {source_map.quote(code)}"
        raise source_map.error(Timeout, message, "see that this loop ends for these lanes, or raise `--timeout`.", code)

    def _waiters(self) -> Iterator[tuple[int, str, Instruction]]:
        """A lane for each place, what it waits for, and the instruction."""
        for place in self._rendezvous.values():
            yield from place.waiters()
        if self._uses_barriers:
            yield from self._barriers.waiters()
        yield from self._phase_waits.waiters()
        for number, lanes in self._at_gates.items():
            block = self._blocks[number]
            unit = "warp" if block.together == WARP else "warpgroup"
            yield int(lanes[0]), f"for all {block.together} lanes of its {unit}", block.body[0].code

    def _deadlock(self) -> NoReturn:
        tile = self._machine.tile
        waiters = list(self._waiters())
        cluster_lanes = tile.slots * tile.shape.cluster_size
        first = min(lane for lane, _, _ in waiters) // cluster_lanes
        waiters = [waiter for waiter in waiters if waiter[0] // cluster_lanes == first]
        places = [Place(f"{tile.name(lane)} waits {what}".rstrip(), code) for lane, what, code in waiters]
        if self._phase_waits.waiting or any(what.startswith("for barrier") for _, what, _ in waiters):
            self._machine.breach("deadlock: every lane that is left waits for another", DEADLOCK_FIX, *places)
        if len(places) > 1 and len({place.code for place in places}) == 1:
            fix = "give all the lanes of a mask that same mask."
            self._machine.breach("lanes that must meet pass different masks", fix, *places)
        self._machine.breach(SPLIT, SPLIT_FIX, *places)


def run_grid(
    executable: Executable,
    grid: Grid,
    observers: Sequence[Observer],
    schedule: Schedule,
    random: np.random.Generator,
    clock: Clock,
) -> None:
    with np.errstate(all="ignore"):
        for tile in grid.tiles(schedule.tiling):
            for observer in observers:
                observer.tile_started(tile)
            Scheduler(executable, Machine(grid, tile, observers, random), schedule.turns, clock).run()
            for observer in observers:
                observer.tile_finished()
