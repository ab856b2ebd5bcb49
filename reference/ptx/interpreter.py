"""The PTX interpreter as others use it: load an entry, add buffers, and launch it with every check on."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from lanediff.reference.errors import Crash, Hazard, Timeout, Unsupported
from lanediff.reference.launch.code import OwnKernel
from lanediff.reference.ptx.checks.everything import Checks
from lanediff.reference.ptx.checks.findings import Findings
from lanediff.reference.ptx.machine import taint
from lanediff.reference.ptx.machine.clock import Clock, OutOfSteps
from lanediff.reference.ptx.machine.events import Halt, Observer
from lanediff.reference.ptx.machine.executable import Executable
from lanediff.reference.ptx.machine.grid import Grid
from lanediff.reference.ptx.machine.limits import accepted_shape, check_memory
from lanediff.reference.ptx.machine.memory import DeviceMemory
from lanediff.reference.ptx.machine.program import Program
from lanediff.reference.ptx.machine.scheduler import Schedule, run_grid
from lanediff.reference.ptx.machine.tile import Shape
from lanediff.reference.ptx.syntax.nodes import Module
from lanediff.reference.ptx.syntax.signature import check_sizes
from lanediff.reference.ptx.syntax.source_map import SourceMap

from .rehearsals import Saved, leaving_no_trace, may_be_rehearsed, schedules_for

PATIENCE = 4  # times the steps of the first run
LEAST_PATIENCE = 2000


def load(module: Module, entry: str, kernel: OwnKernel | None = None) -> Executable:
    """With `kernel`, what is found is told in the lines of its source."""
    return Executable(Program(module, module.functions[entry]), SourceMap(module, kernel))


class Interpreter:
    """A device with memory that lasts from one launch to the next. `seed` decides the order in which lanes run."""

    def __init__(self, seed: int = 0, deadline: float = math.inf) -> None:
        self.memory = DeviceMemory()
        self.halted = False  # after a hazard that a launch cannot get past, no other runs
        self.deadline = deadline
        self._seed = seed
        self._launches = 0
        self._findings: dict[Executable, Findings] = {}
        self._rehearsed: Counter[tuple[Executable, Shape]] = Counter()

    @property
    def hazards(self) -> list[Hazard]:
        return [hazard for findings in self._findings.values() for hazard in findings.hazards]

    def hazards_of(self, executable: Executable) -> list[Hazard]:
        return self._findings[executable].hazards if executable in self._findings else []

    def launch(
        self, executable: Executable, shape: Shape, args: Sequence[bytes], observers: Sequence[Observer] = ()
    ) -> None:
        """`observers` watch it beside the checks."""
        if self.halted:
            return
        program = executable.program
        check_sizes(program.entry, [len(arg) for arg in args])
        grid = Grid(program, accepted_shape(program, shape), args, self.memory)
        check_memory(grid)
        self._launches += 1
        findings = self._findings.setdefault(executable, Findings(executable.source_map))
        before = Saved(grid) if may_be_rehearsed(grid) else None
        try:
            clock = self._clock(executable)
            checks = self._run(executable, grid, Schedule(grid.tiling), clock, observers)
            if checks.races.has_unmarked_variation:
                for region in checks.races.written:
                    region.doubts |= taint.ORDERED
            if before and (schedules := schedules_for(grid, checks.depended_on_the_schedule)):
                self._rehearse(executable, grid, before, schedules, clock.steps)
        except Halt:
            self.halted = True
        except (Crash, Timeout, Unsupported):
            if not findings:
                raise
            self.halted = True  # the hazards are certain, and are the likely cause

    def _clock(self, executable: Executable, max_steps: float = math.inf) -> Clock:
        kernel = executable.source_map.kernel or executable.program.entry
        return Clock(self.deadline, kernel.name, max_steps)

    def _run(
        self, executable: Executable, grid: Grid, schedule: Schedule, clock: Clock, observers: Sequence[Observer] = ()
    ) -> Checks:
        checks = Checks(grid, self._findings[executable])
        random = np.random.default_rng((self._seed, self._launches))
        run_grid(executable, grid, [*checks.observers, *observers], schedule, random, clock)
        return checks

    def _rehearse(
        self, executable: Executable, grid: Grid, before: Saved, schedules: list[Schedule], steps: int
    ) -> None:
        """A kernel's first launch of one shape gets every schedule, and each later launch the next of them."""
        times = self._rehearsed[executable, grid.shape]
        self._rehearsed[executable, grid.shape] += 1
        if times:
            schedules = [schedules[times % len(schedules)]]
        with leaving_no_trace(grid):
            for schedule in schedules:
                before.restore()
                max_steps = math.inf if schedule.is_fair else PATIENCE * steps + LEAST_PATIENCE
                with suppress(OutOfSteps):
                    self._run(executable, grid, schedule, self._clock(executable, max_steps))
