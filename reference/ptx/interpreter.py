"""The PTX interpreter as others use it: load an entry, add buffers, and launch it with every check on."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from lanediff.reference.errors import Hazard, InputError
from lanediff.reference.launch.code import OwnKernel
from lanediff.reference.ptx.checks.barriers import Barriers
from lanediff.reference.ptx.checks.bounds import Bounds
from lanediff.reference.ptx.checks.clocks import Clocks
from lanediff.reference.ptx.checks.findings import Findings
from lanediff.reference.ptx.checks.races import Races
from lanediff.reference.ptx.checks.undefined import UndefinedValues
from lanediff.reference.ptx.machine.events import Halt
from lanediff.reference.ptx.machine.grid import Grid
from lanediff.reference.ptx.machine.memory import DeviceMemory
from lanediff.reference.ptx.machine.program import Program
from lanediff.reference.ptx.machine.scheduler import Executable, run_grid
from lanediff.reference.ptx.machine.tile import Shape
from lanediff.reference.ptx.syntax.nodes import Module
from lanediff.reference.ptx.syntax.signature import check_sizes
from lanediff.reference.ptx.syntax.source_map import SourceMap


def load(module: Module, entry: str, kernel: OwnKernel | None = None) -> Executable:
    """With `kernel`, what is found is told in the lines of its source."""
    return Executable(Program(module, module.functions[entry]), SourceMap(module, kernel))


class Interpreter:
    """A device with memory that lasts from one launch to the next. `seed` decides the order in which lanes run."""

    def __init__(self, seed: int = 0, deadline: float = math.inf) -> None:
        self.memory = DeviceMemory()
        self.halted = False  # after a hazard that a launch cannot get past, no other runs
        self._seed = seed
        self._deadline = deadline
        self._launches = 0
        self._findings: dict[Executable, Findings] = {}

    @property
    def hazards(self) -> list[Hazard]:
        return [hazard for findings in self._findings.values() for hazard in findings.hazards]

    def launch(self, executable: Executable, shape: Shape, args: Sequence[bytes]) -> None:
        if self.halted:
            return
        program = executable.program
        _check_shape(program, shape)
        check_sizes(program.entry, [len(arg) for arg in args])
        self._launches += 1
        findings = self._findings.setdefault(executable, Findings(executable.source_map))
        clocks = Clocks(shape, program.meanings)
        checks = [Barriers(findings), Bounds(findings), UndefinedValues(findings), clocks, Races(findings, clocks)]
        random = np.random.default_rng((self._seed, self._launches))
        try:
            run_grid(executable, Grid(program, shape, args, self.memory), checks, random, self._deadline)
        except Halt:
            self.halted = True


def _check_shape(program: Program, shape: Shape) -> None:
    limit = program.entry.max_lanes
    if 0 < limit < shape.group_size:
        message = f"the kernel's launch bounds allow {limit} lanes in a workgroup, not {shape.group_size}"
        raise InputError(message, "make `workgroup` smaller, or raise `__launch_bounds__`.")
