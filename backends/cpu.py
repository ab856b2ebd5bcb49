"""The engine that runs PTX text on the PTX interpreter."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from lanediff.reference.errors import Hazard, LanediffError
from lanediff.reference.language.nodes import Apply, Kernel
from lanediff.reference.language.ops import Op
from lanediff.reference.language.support import Liberty
from lanediff.reference.launch.authors import Authors
from lanediff.reference.launch.code import Code, CodeKind, OwnKernel
from lanediff.reference.launch.sparse import Part
from lanediff.reference.launch.tensor_map import TensorLayout, encode_tensor_map
from lanediff.reference.ptx.checks.writers import Writers
from lanediff.reference.ptx.interpreter import Interpreter, load
from lanediff.reference.ptx.isa.meanings import Computation
from lanediff.reference.ptx.machine import taint
from lanediff.reference.ptx.machine.executable import Executable
from lanediff.reference.ptx.machine.jitter import Jittered
from lanediff.reference.ptx.machine.large import LargeRegion
from lanediff.reference.ptx.machine.memory import Region
from lanediff.reference.ptx.machine.state import Step
from lanediff.reference.ptx.machine.statement import Statement
from lanediff.reference.ptx.machine.tile import Shape
from lanediff.reference.ptx.machine.variables import changed_variables
from lanediff.reference.ptx.replicas import ReplicatingInterpreter
from lanediff.reference.ptx.syntax.nodes import Module
from lanediff.reference.ptx.syntax.signature import find_variable, synchronises_its_grid
from lanediff.reference.types import Array

from .descriptor import Descriptor
from .engine import Device, Dispatch, Doubts, Engine, Needs, Observation, Probe, Slot
from .host import HostDevice
from .lowering import OWN_KEPT, Lowerer, Unit
from .spec import BackendSpec

# The instruction that each of the language's approximate functions asks for.
APPROXIMATIONS = {Op.EXP2: "ex2", Op.LOG2: "lg2", Op.SIN: "sin", Op.COS: "cos", Op.RSQRT: "rsqrt"}


@dataclass(frozen=True, eq=False)
class Loaded:
    executable: Executable
    module: Module
    ptx: str
    cooperative: bool = False  # whether its code needs such a launch
    is_from_triton: bool = False


class _AtItsWorst(Jittered):
    """The approximations with these opcodes are as far off as the ISA allows, and nothing else is disturbed."""

    def __init__(self, plain: Executable, opcodes: set[str]) -> None:
        super().__init__(plain, seed=0)
        self._opcodes = opcodes

    def _disturbed(self, statement: Statement, step: Step) -> Step:
        if _is_approximate(statement) and statement.code.opcode in self._opcodes:
            return super()._disturbed(statement, step)
        return step


def _is_approximate(statement: Statement) -> bool:
    return isinstance(statement.meaning, Computation) and statement.meaning.approximate


def _held_to_the_isa(executable: Executable, kernel: Kernel) -> Executable:
    """The interpreter gives an approximation's nearest value, so a `div.full` would pass for an exact division."""
    used = {statement.code.opcode for statement in executable.program.statements if _is_approximate(statement)}
    unasked = used - {APPROXIMATIONS.get(node.op, "") for node in kernel.of_type(Apply)}
    return _AtItsWorst(executable, unasked) if unasked else executable


def _load(unit: Unit, entry: str, kernel: Code) -> Loaded:
    if isinstance(kernel, Kernel):
        return Loaded(_held_to_the_isa(load(unit.module, entry), kernel), unit.module, unit.ptx)
    if not isinstance(kernel, OwnKernel):
        return Loaded(load(unit.module, entry), unit.module, unit.ptx)
    return _load_own(unit.module, unit.ptx, entry, replace(kernel, workgroup=(1, 1, 1), params=(), shared_bytes=0))


@lru_cache(maxsize=OWN_KEPT)
def _load_own(module: Module, ptx: str, entry: str, kernel: OwnKernel) -> Loaded:
    return Loaded(load(module, entry, kernel), module, ptx, synchronises_its_grid(module, entry), bool(kernel.ptx))


class CpuEngine(Engine):
    def __init__(self, backend: Descriptor, spec: BackendSpec) -> None:
        self.backend = backend
        self.lowerer = Lowerer(backend, spec)
        self.support = self.lowerer.support

    def describe(self) -> Mapping[str, str]:
        return {**self.lowerer.describe(), "device": "PTX interpreter"}

    def notes(self) -> Sequence[str]:
        return self.lowerer.notes

    def reproducer(self, kernel: Code) -> Mapping[str, str]:
        return self.lowerer.reproducer(kernel)

    def code(self, kernel: Code) -> str:
        return self.lowerer.code(kernel)

    def compile(self, kernels: Sequence[Code]) -> Sequence[Loaded]:
        executables = {}
        for unit in self.lowerer.units(kernels):
            for position, entry in unit.entries.items():
                executables[position] = _load(unit, entry, kernels[position])
        return [executables[position] for position in range(len(kernels))]

    def device(self, needs: Needs) -> Device:
        return _InterpreterDevice(needs, may_fuse=Liberty.FUSE in self.support.liberties)


class _InterpreterDevice(HostDevice):
    def __init__(self, needs: Needs, may_fuse: bool) -> None:
        self.needs = needs
        self.may_fuse = may_fuse
        self.loaded: Sequence[Loaded] = needs.handles
        kind = ReplicatingInterpreter if any(loaded.is_from_triton for loaded in self.loaded) else Interpreter
        self.interpreter = kind(needs.seed, time.monotonic() + needs.timeout)
        self.authors: dict[str, Authors] = {}
        self.kinds: set[CodeKind] = set()

    def begin(self, image: Array, slots: Sequence[Slot]) -> None:
        super().begin(image, slots)
        self.regions = {slot: self._region(slot) for slot in slots}
        self.addresses = {slot: region.address - region.lead for slot, region in self.regions.items()}

    def _region(self, slot: Slot) -> Region:
        memory = self.interpreter.memory
        buffer = slot.buffer
        element = buffer.type.size
        data = self.image[slot.offset : slot.end]
        if buffer.sparse:
            data = buffer.copy_of_data().view(np.uint8)
            large = LargeRegion(slot.name, len(data), space="global", data=data, element=element)
            region = memory.spaces["global"].add(large)
        elif buffer.variable:  # the kernels of a plan are all of one module
            variable = find_variable(self.loaded[0].module, buffer.variable, len(data))
            region = memory.add_variable(variable.name, variable.space, slot.name, data, element)
        else:
            region = memory.add_buffer(slot.name, data, element)
            region.lead = buffer.lead
            region.address += buffer.lead
            region.size -= buffer.lead
            region.gaps = buffer.gaps
        if buffer.blank:
            region.make_unwritten()
        return region

    def tensor_map(self, address: int, layout: TensorLayout) -> bytes:
        return encode_tensor_map(address, layout)

    def contents(self, slot: Slot) -> Array:
        return self.regions[slot].data

    def write(self, slot: Slot, offset: int, data: Array) -> None:
        self.regions[slot].overwrite(offset, data)

    def run(self, dispatch: Dispatch) -> None:
        kernel = dispatch.kernel
        loaded: Loaded = dispatch.handle
        self.kinds.add(kernel.kind)
        cooperative = dispatch.cooperative or loaded.cooperative
        shape = Shape(dispatch.groups, kernel.workgroup, kernel.shared_bytes, dispatch.cluster, cooperative)
        executable = loaded.executable
        if self.needs.probe is Probe.JITTER:
            executable = Jittered(executable, self.needs.seed)
        observers = [Writers(executable.source_map, self.authors)] if self.needs.probe is Probe.WRITERS else []
        try:
            self.interpreter.launch(executable, shape, dispatch.packed(self.addresses), observers)
        except LanediffError as error:
            error.ptx = loaded.ptx
            raise
        for hazard in self.interpreter.hazards:
            hazard.ptx = hazard.ptx or loaded.ptx

    def finish(self, observation: Observation) -> None:
        observation.hazards += self.interpreter.hazards
        self.touched = {
            slot: [Part(touched.start, region.data[touched].copy()) for touched in region.touched]
            for slot, region in self.regions.items()
            if isinstance(region, LargeRegion)
        }
        observation.authors = self.authors
        if self.loaded and CodeKind.LANGUAGE not in self.kinds:
            memory = self.interpreter.memory
            observation.lost_variables = changed_variables(self.loaded[0].module, memory, set(self.regions.values()))
        observation.halted = self.interpreter.halted
        # The language rounds every operation, and its reference knows which elements are written.
        is_lowered = CodeKind.LANGUAGE in self.kinds
        for slot, region in self.regions.items():
            flags = region.flags
            if flags & taint.FUSABLE and is_lowered and not self.may_fuse:
                message = f"`{slot.name}` gets a float product and sum that ptxas is free to fuse"
                fix = "write `.rn` on both instructions, so that each is rounded."
                observation.hazards.append(Hazard(message, fix))
            if flags & (taint.FUSABLE | taint.APPROXIMATE):
                observation.inexact.add(slot.name)
            if flags & taint.ORDERED:
                observation.ordered.add(slot.name)
            if slot.buffer.blank and not is_lowered and not slot.buffer.sparse:
                observation.written[slot.name] = region.written_elements()
            if flags and self.needs.probe is not Probe.NOTHING:
                observation.doubts[slot.name] = _doubts_of(region)


def _doubts_of(region: Region) -> Doubts:
    flags = np.full(len(region.data) // region.element, region.doubts)
    if region.taint is not None:
        flags |= np.bitwise_or.reduce(region.taint.reshape(len(flags), -1), axis=1)
    return Doubts(inexact=flags & (taint.FUSABLE | taint.APPROXIMATE) != 0, ordered=flags & taint.ORDERED != 0)
