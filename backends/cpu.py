"""The `cpu` and `nvrtc-cpu` backends, which run PTX text on the PTX interpreter."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lanediff.backends.emit.targets import DEFAULT_TARGET
from lanediff.reference.launch.code import Code, Dim3, OwnKernel
from lanediff.reference.ptx import marks
from lanediff.reference.ptx.grid import Grid
from lanediff.reference.ptx.hazards import Hazard, Reporter
from lanediff.reference.ptx.link import Program
from lanediff.reference.ptx.machine import run_grid
from lanediff.reference.ptx.memory import Storage
from lanediff.reference.ptx.parser import parse_ptx
from lanediff.reference.types import Array

from .engine import Device, Engine, Job, Observation, Slot
from .host import HostDevice
from .lowering import Lowerer
from .spec import BackendSpec


class CpuEngine(Engine):
    def __init__(self, spec: BackendSpec) -> None:
        self.lowerer = Lowerer(spec, DEFAULT_TARGET)

    def describe(self) -> Mapping[str, str]:
        front_end = self.lowerer.nvrtc.describe() if self.lowerer.through_cuda else {}
        return {**front_end, "device": "PTX interpreter"}

    def code(self, kernel: Code) -> str:
        return self.lowerer.code(kernel)

    def compile(self, kernels: Sequence[Code]) -> Sequence[Any]:
        programs: dict[int, Program] = {}
        for unit in self.lowerer.units(kernels):
            module = parse_ptx(unit.ptx, unit.own.source.file if unit.own and unit.own.kind == "PTX" else "the PTX")
            programs |= {at: Program(module, module.functions[name]) for at, name in unit.entries.items()}
        return [programs[at] for at in range(len(kernels))]

    def device(self, job: Job) -> Device:
        return _Interpreter(job)


class _Interpreter(HostDevice):
    def __init__(self, job: Job) -> None:
        self.seed, self.deadline = job.seed, time.monotonic() + job.timeout
        self.statics: dict[str, Storage] = {}
        self.reporters: dict[Program, Reporter] = {}
        self.is_own = self.stopped = False

    def begin(self, image: Array, slots: Sequence[Slot]) -> None:
        super().begin(image, slots)
        self.storage = {x: Storage(x.name, image[x.offset : x.end], x.buffer.type.size, x.buffer.blank) for x in slots}

    def write(self, slot: Slot, offset: int, data: Array) -> None:
        self.storage[slot].overwrite(offset, data)

    def run(self, compiled: Any, kernel: Code, groups: Dim3, args: Sequence[Slot | np.generic]) -> None:
        if self.stopped:
            return
        own = kernel if isinstance(kernel, OwnKernel) else None
        self.is_own = bool(own)
        reporter = self.reporters.setdefault(compiled, Reporter(compiled.module, own))
        grid = Grid(
            compiled,
            reporter,
            groups,
            kernel.workgroup,
            [self.storage[arg] if isinstance(arg, Slot) else arg for arg in args],
            shared_bytes=own.shared_bytes if own else 0,
            seed=(self.seed, self.telemetry["kernel_launches"]),
            deadline=self.deadline,
            statics=self.statics,
        )
        try:
            run_grid(grid)
        except Hazard as fatal:
            reporter.note(fatal)
            self.stopped = True

    def finish(self, outcome: Observation) -> None:
        outcome.hazards = [hazard for reporter in self.reporters.values() for hazard in reporter.hazards]
        for slot, storage in self.storage.items():
            flags = storage.flags
            if flags & marks.FUSABLE and not self.is_own:
                message = f"`{slot.name}` gets a float product and sum that ptxas is free to fuse"
                outcome.hazards.append(Hazard(message, "write `.rn` on both instructions, so that each is rounded."))
            outcome.inexact.update([slot.name] * bool(flags & (marks.FUSABLE | marks.APPROXIMATE)))
            outcome.ordered.update([slot.name] * bool(flags & marks.ORDERED))
            if self.is_own and slot.buffer.blank and storage.marks is not None:
                cells = storage.marks.reshape(len(slot.buffer.data), storage.element // storage.cell)
                outcome.written[slot.name] = (cells != marks.UNWRITTEN).all(axis=1)
