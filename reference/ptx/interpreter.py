"""The PTX interpreter as others use it: load an entry, add buffers, and launch it with every check on."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence

import numpy as np

from lanediff.reference.errors import Crash, Hazard, Timeout, Unsupported
from lanediff.reference.launch.code import OwnKernel
from lanediff.reference.ptx.checks.everything import Checks
from lanediff.reference.ptx.checks.findings import Findings
from lanediff.reference.ptx.machine import taint
from lanediff.reference.ptx.machine.cohorts import Turns
from lanediff.reference.ptx.machine.events import Halt, Observer
from lanediff.reference.ptx.machine.executable import Executable
from lanediff.reference.ptx.machine.grid import TILE_LANES, Grid
from lanediff.reference.ptx.machine.limits import accepted_shape, check_memory
from lanediff.reference.ptx.machine.memory import DeviceMemory, Region
from lanediff.reference.ptx.machine.program import Program
from lanediff.reference.ptx.machine.scheduler import Schedule, run_grid
from lanediff.reference.ptx.machine.tile import Shape
from lanediff.reference.ptx.syntax.nodes import Module
from lanediff.reference.ptx.syntax.signature import check_sizes
from lanediff.reference.ptx.syntax.source_map import SourceMap

MAX_REHEARSED_BYTES = 1 << 26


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
        before = self._saved(grid) if _may_need_rehearsals(grid) else []
        try:
            checks = self._run(executable, grid, findings, Turns.RANDOM, observers)
            if checks.races.has_unmarked_variation:
                for region in checks.races.written:
                    region.doubts |= taint.ORDERED
            if before and checks.depended_on_the_schedule:
                self._rehearse(executable, grid, findings, before)
        except Halt:
            self.halted = True
        except (Crash, Timeout, Unsupported):
            if not findings:
                raise
            self.halted = True  # the hazards are certain, and are the likely cause

    def _run(
        self, executable: Executable, grid: Grid, findings: Findings, turns: Turns, observers: Sequence[Observer] = ()
    ) -> Checks:
        checks = Checks(grid, findings)
        schedule = Schedule(np.random.default_rng((self._seed, self._launches)), self.deadline, turns)
        run_grid(executable, grid, [*checks.observers, *observers], schedule)
        return checks

    def _saved(self, grid: Grid) -> list[tuple[Region, Region]]:
        return [(region, copy.deepcopy(region)) for region in grid.written]

    def _rehearse(
        self, executable: Executable, grid: Grid, findings: Findings, before: list[tuple[Region, Region]]
    ) -> None:
        """Runs the launch again for its hazards alone. Whoever takes a lock second is the one who needs its fence."""
        after = self._saved(grid)
        printed = len(self.memory.printed)
        try:
            for turns in (Turns.FIRST_WARP_FIRST, Turns.LAST_WARP_FIRST):
                for region, saved in before:
                    region.restore(saved)
                self._run(executable, grid, findings, turns)
        finally:
            for region, saved in after:
                region.restore(saved)
            del self.memory.printed[printed:]


def _may_need_rehearsals(grid: Grid) -> bool:
    """In a large launch, one random schedule already has lanes meet in both orders."""
    if not any(operation.observes for operation in grid.program.operations):
        return False
    is_small = grid.shape.group_count * grid.shape.slots <= TILE_LANES
    return is_small and sum(region.size for region in grid.written) <= MAX_REHEARSED_BYTES
