"""The engine that runs PTX text on the PTX interpreter."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence

from lanediff.reference.errors import Hazard
from lanediff.reference.launch.code import Code, CodeKind, OwnKernel
from lanediff.reference.ptx.interpreter import Interpreter, load
from lanediff.reference.ptx.machine import taint
from lanediff.reference.ptx.machine.scheduler import Executable
from lanediff.reference.ptx.machine.tile import Shape
from lanediff.reference.types import Array

from .descriptor import Descriptor, FrontEnd
from .engine import Device, Dispatch, Engine, Needs, Observation, Slot
from .host import HostDevice
from .lowering import Lowerer
from .spec import BackendSpec


class CpuEngine(Engine):
    def __init__(self, backend: Descriptor, spec: BackendSpec) -> None:
        self.backend = backend
        self.lowerer = Lowerer(backend, spec)

    def describe(self) -> Mapping[str, str]:
        front_end = self.lowerer.nvrtc.describe() if self.backend.front_end is FrontEnd.NVRTC else {}
        return {**front_end, "device": "PTX interpreter"}

    def code(self, kernel: Code) -> str:
        return self.lowerer.code(kernel)

    def compile(self, kernels: Sequence[Code]) -> Sequence[Executable]:
        executables = {}
        for unit in self.lowerer.units(kernels):
            for position, entry in unit.entries.items():
                kernel = kernels[position]
                executables[position] = load(unit.module, entry, kernel if isinstance(kernel, OwnKernel) else None)
        return [executables[position] for position in range(len(kernels))]

    def device(self, needs: Needs) -> Device:
        return _InterpreterDevice(Interpreter(needs.seed, time.monotonic() + needs.timeout))


class _InterpreterDevice(HostDevice):
    def __init__(self, interpreter: Interpreter) -> None:
        self.interpreter = interpreter
        self.kinds: set[CodeKind] = set()

    def begin(self, image: Array, slots: Sequence[Slot]) -> None:
        super().begin(image, slots)
        add = self.interpreter.memory.add_buffer
        self.regions = {x: add(x.name, image[x.offset : x.end], x.buffer.type.size, x.buffer.blank) for x in slots}
        self.addresses = {slot: region.address for slot, region in self.regions.items()}

    def write(self, slot: Slot, offset: int, data: Array) -> None:
        self.regions[slot].overwrite(offset, data)

    def run(self, dispatch: Dispatch) -> None:
        self.kinds.add(dispatch.kernel.kind)
        shape = Shape(dispatch.groups, dispatch.kernel.workgroup, dispatch.kernel.shared_bytes)
        self.interpreter.launch(dispatch.handle, shape, dispatch.packed(self.addresses))

    def finish(self, observation: Observation) -> None:
        observation.hazards += self.interpreter.hazards
        observation.halted = self.interpreter.halted
        # The language rounds every operation, and its reference knows which elements are written.
        is_lowered = CodeKind.LANGUAGE in self.kinds
        for slot, region in self.regions.items():
            flags = region.flags
            if flags & taint.FUSABLE and is_lowered:
                message = f"`{slot.name}` gets a float product and sum that ptxas is free to fuse"
                fix = "write `.rn` on both instructions, so that each is rounded."
                observation.hazards.append(Hazard(message, fix))
            if flags & (taint.FUSABLE | taint.APPROXIMATE):
                observation.inexact.add(slot.name)
            if flags & taint.ORDERED:
                observation.ordered.add(slot.name)
            if slot.buffer.blank and not is_lowered:
                observation.written[slot.name] = region.written_elements()
