"""The engine that runs kernels on an NVIDIA GPU."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence

from lanediff.backends.descriptor import Assembly, Descriptor
from lanediff.backends.emit.targets import capability, target_for
from lanediff.backends.engine import Device, Engine, Needs
from lanediff.backends.lowering import Lowerer, Unit
from lanediff.backends.spec import BackendSpec
from lanediff.reference.errors import CompilerCrash, InputError, Unavailable
from lanediff.reference.launch.code import Code, CodeKind

from .assemblers import AT_A_LINE, Assembler
from .device import GraphDevice, StreamDevice, current_context
from .driver import ON_CPU, driver_for
from .modules import Entry, LoadedModule

OLDEST_CAPABILITY = 75


class CudaEngine(Engine):
    def __init__(self, backend: Descriptor, spec: BackendSpec) -> None:
        self.assembly = backend.assembly
        self.driver = driver_for(spec.device)
        arch = self.driver.arch
        if capability(arch) < OLDEST_CAPABILITY:
            raise Unavailable(f"the GPU is {arch}, older than sm_{OLDEST_CAPABILITY}", f"use a newer one, {ON_CPU}")
        if self.assembly is not Assembly.DRIVER:
            self.driver.require(13000)
        self.lowerer = Lowerer(backend, spec, target_for(arch), arch)
        self.assembler = Assembler(arch, backend.level, spec.ptxas, spec.ptxas_flags)
        self._modules: list[LoadedModule] = []

    def describe(self) -> Mapping[str, str]:
        device = self.driver.describe()
        match self.assembly:
            case Assembly.NVRTC:
                return device | self.lowerer.nvrtc.describe()
            case Assembly.PTXAS:
                return device | self.assembler.describe()
        return device | {"compiler": "driver JIT", "version": device["driver"]}

    def code(self, kernel: Code) -> str:
        return self.lowerer.code(kernel)

    def compile(self, kernels: Sequence[Code]) -> Sequence[Entry]:
        return self.load(self.lowerer.units(kernels), kernels)

    def load(self, units: Iterable[Unit], kernels: Sequence[Code]) -> list[Entry]:
        current_context(self.driver)
        while self._modules:
            self._modules.pop().unload()
        entries = {}
        for unit in units:
            module = self._load(unit)
            self._modules.append(module)
            for position, name in unit.entries.items():
                entries[position] = module.entry(name, kernels[position].shared_bytes)
        return [entries[position] for position in range(len(kernels))]

    def _load(self, unit: Unit) -> LoadedModule:
        has_variables = unit.kind is not CodeKind.LANGUAGE and unit.module.uses_global_variables
        try:
            return LoadedModule(self.driver, self._image(unit), has_variables)
        except CompilerCrash as problem:
            if unit.kind is CodeKind.PTX and problem.detail == AT_A_LINE:
                raise InputError(problem.message, "correct the PTX.", unit.file) from None
            raise

    def _image(self, unit: Unit) -> bytes | str:
        if self.assembly is Assembly.PTXAS:
            return self.assembler.assemble(unit.ptx)
        if unit.cubin:
            return unit.cubin
        if unit.kind is CodeKind.CUDA:
            # NVRTC stamps its own version even on PTX that an older driver of the same major release can read.
            return re.sub(r"^\.version 9\.\d+", ".version 9.0", unit.ptx, count=1, flags=re.M)
        return unit.ptx

    def can_share_a_device(self, handle: Entry) -> bool:
        return not handle.module.has_variables

    def device(self, needs: Needs) -> Device:
        context = current_context(self.driver)
        for entry in needs.handles:
            entry.module.reset()
        # Between them, the backends then test both ways of launching.
        kind = GraphDevice if self.assembly is Assembly.PTXAS else StreamDevice
        return kind(context, needs.staging)
