"""Chooses which lanes run next. All the lanes that are at one block run it together.

The earliest block always goes first, so lanes that parted at a branch meet again after it. Where the order of lanes can
show, the warps are dealt into cohorts, which take turns at random at each read of what another lane may change. A lane
that goes round such a loop again moves to the next cohort, since it may be waiting for a lane of its own.
"""

from __future__ import annotations

import time
from collections.abc import Sequence

import numpy as np

from lanediff.reference.errors import Crash, Timeout, Unsupported
from lanediff.reference.ptx.isa.forms import Unknown
from lanediff.reference.ptx.isa.meanings import WARP, Collective, Control, Flow, Members
from lanediff.reference.ptx.syntax.nodes import Immediate, Instruction
from lanediff.reference.ptx.syntax.source_map import SourceMap
from lanediff.reference.types import Array

from .events import Halt, Observer
from .grid import Grid
from .operands import reader
from .program import Block, Program, Statement
from .rendezvous import Rendezvous
from .state import Frame, Machine, Step
from .steps import step_for

COHORTS = 3
Queue = dict[int, list[Array]]  # lanes, by the block that they will run next


class Executable:
    """A program with the steps of its blocks, each made when a lane first gets there."""

    def __init__(self, program: Program, source_map: SourceMap) -> None:
        self.program = program
        self.source_map = source_map
        self._steps: dict[Block, list[tuple[Instruction, Step]]] = {}

    def steps_of(self, block: Block) -> list[tuple[Instruction, Step]]:
        if block not in self._steps:
            self._steps[block] = []
            for statement in block.body:
                try:
                    self._steps[block].append((statement.code, step_for(statement, self.program)))
                except Unknown as lacking:
                    del self._steps[block]
                    raise self.unsupported(statement.code, lacking) from None
        return self._steps[block]

    def unsupported(self, code: Instruction, lacking: Unknown) -> Unsupported:
        what = " ".join(str(lacking).split()) or code.form
        fix = "run the case on a GPU against a `program`, a `model` or `expect`, or avoid the instruction."
        return self.source_map.error_at(Unsupported, code, f"the PTX interpreter does not have `{what}`", fix)


class Scheduler:
    def __init__(self, executable: Executable, machine: Machine, deadline: float) -> None:
        self._executable = executable
        self._program = executable.program
        self._machine = machine
        self._deadline = deadline
        self._rendezvous: dict[Collective, Rendezvous] = {}
        self._queues: list[Queue] = [{}]
        self._cohort_of: Array | None = None
        self._current = 0
        # Where each lane runs one atomic once, shuffling the lanes within it already gives every order.
        if self._program.retries or sum(block.yields for block in self._program.blocks) > 1:
            self._queues = [{} for _ in range(COHORTS)]
            self._cohort_of = machine.random.integers(COHORTS, size=machine.tile.size // WARP).repeat(WARP)

    def run(self) -> None:
        self._deal(0, np.flatnonzero(self._machine.alive))
        while self._queues[self._current] or self._switch_cohort() or self._release_all():
            queue = self._queues[self._current]
            if not queue:
                continue
            number = min(queue)
            arrivals = queue.pop(number)
            self._run_block(number, arrivals[0] if len(arrivals) == 1 else np.concatenate(arrivals))
            if time.monotonic() > self._deadline:
                fix = "look for a loop that never ends, or raise `--timeout`."
                raise Timeout("the kernel was still running on the PTX interpreter at its deadline", fix)
        if waiters := [place.first_waiter() for place in self._rendezvous.values() if place.waiting]:
            for observer in self._machine.observers:
                observer.deadlocked(waiters)
            raise Halt

    def _switch_cohort(self) -> bool:
        """Whether any has lanes to run."""
        busy = [number for number, queue in enumerate(self._queues) if queue]
        if busy:
            self._current = busy[self._machine.random.integers(len(busy))]
        return bool(busy)

    def _send(self, number: int, lanes: Array, cohort: int | None = None) -> None:
        queue = self._queues[self._current if cohort is None else cohort]
        if len(lanes):
            queue.setdefault(number, []).append(lanes)

    def _deal(self, number: int, lanes: Array) -> None:
        """Sends each lane to the cohort of its warp."""
        if self._cohort_of is None:
            self._send(number, lanes)
            return
        for cohort in range(COHORTS):
            self._send(number, lanes[self._cohort_of[lanes] == cohort], cohort)

    def _release(self, place: Rendezvous) -> None:
        send = self._deal if place.is_barrier else self._send
        for number, lanes in place.release():
            send(number + 1, lanes)

    def _release_all(self) -> bool:
        """Lanes that have exited no longer hold anyone up. Says whether any can now run."""
        for place in self._rendezvous.values():
            if place.waiting:
                self._release(place)
        return any(self._queues)

    def _run_block(self, number: int, lanes: Array) -> None:
        block = self._program.blocks[number]
        frame = Frame(self._machine, lanes)
        for code, step in self._executable.steps_of(block):
            try:
                step(frame)
            except Unknown as lacking:
                raise self._executable.unsupported(code, lacking) from None
        frame.save(block.saved)
        if block.end:
            try:
                self._leave(number, block.end, frame)
            except Unknown as lacking:
                raise self._executable.unsupported(block.end.code, lacking) from None
        else:
            self._send(number + 1, frame.lanes)
        if block.yields:
            self._switch_cohort()

    def _leave(self, number: int, end: Statement, frame: Frame) -> None:
        match end.meaning:
            case Control(flow=Flow.JUMP):
                self._jump(number, end.code, frame)
            case Collective() as collective:
                self._wait(number, end, collective, frame)
            case Control(flow=Flow.TRAP):
                message = f"{self._machine.tile.name(frame.lanes[0])} traps"
                fix = "find why this point is reached: it is a trap or a failed assertion."
                raise self._executable.source_map.error_at(Crash, end.code, message, fix)
            case _:
                self._machine.alive[frame.lanes] = False
                if self._program.retries:
                    self._release_all()

    def _wait(self, number: int, end: Statement, meaning: Collective, frame: Frame) -> None:
        is_plain_barrier = meaning.waits_for is Members.WORKGROUP and end.code.operands == (Immediate(0),)
        if is_plain_barrier and not meaning.results and frame.selection is None:  # all are here, so nobody waits
            groups = np.arange(self._machine.tile.groups)
            for observer in self._machine.observers:
                observer.passed_barrier(groups)
            self._deal(number + 1, frame.lanes)
            return
        if meaning not in self._rendezvous:
            self._rendezvous[meaning] = Rendezvous(self._machine, meaning)
        self._rendezvous[meaning].arrive(frame, number, end)
        self._release(self._rendezvous[meaning])

    def _jump(self, number: int, code: Instruction, frame: Frame) -> None:
        block = self._program.blocks[number]
        if block.target is None:
            raise Unknown
        taken = np.True_
        if code.guard:
            taken, stain = reader(code.guard, "pred", self._program.widths)(frame)
            self._machine.branch_on(frame.lanes, stain, code)
        cohort = (self._current + 1) % len(self._queues) if block.retries else self._current
        count = np.count_nonzero(taken)
        if count == taken.size:
            self._send(block.target, frame.lanes, cohort)
        elif count == 0:
            self._send(number + 1, frame.lanes)
        else:
            self._send(block.target, frame.lanes[taken], cohort)
            self._send(number + 1, frame.lanes[~taken])


def run_grid(
    executable: Executable, grid: Grid, observers: Sequence[Observer], random: np.random.Generator, deadline: float
) -> None:
    with np.errstate(all="ignore"):
        for tile in grid.tiles():
            for observer in observers:
                observer.tile_started(tile)
            Scheduler(executable, Machine(grid, tile, observers, random), deadline).run()
