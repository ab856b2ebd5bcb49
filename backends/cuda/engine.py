"""The engine that runs kernels on an NVIDIA GPU."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from lanediff.backends.descriptor import Assembly, Descriptor
from lanediff.backends.emit.targets import capability
from lanediff.backends.engine import Device, Engine, Needs
from lanediff.backends.lowering import Lowerer, Unit
from lanediff.backends.spec import BackendSpec
from lanediff.reference.errors import Unavailable
from lanediff.reference.launch.code import Code, CodeKind

from .device import GraphDevice, StreamDevice, current_context
from .driver import ON_CPU, driver_for
from .images import Images
from .modules import Entry, LoadedModule

OLDEST_CAPABILITY = 75
NEWEST_TOOLKIT = 13000  # a driver for it takes the cubins of any assembler that lanediff installs


class CudaEngine(Engine):
    def __init__(self, backend: Descriptor, spec: BackendSpec) -> None:
        self.assembly = backend.assembly
        self.driver = driver_for(spec.device)
        arch = self.driver.arch
        if capability(arch) < OLDEST_CAPABILITY:
            raise Unavailable(f"the GPU is {arch}, older than sm_{OLDEST_CAPABILITY}", f"use a newer one, {ON_CPU}")
        self.lowerer = Lowerer(backend, spec, arch)
        self.support = self.lowerer.support
        self.images = Images(backend, spec, arch, self.driver.version)
        self._modules: list[LoadedModule] = []
        if self.assembly is not Assembly.DRIVER and self.driver.version < NEWEST_TOOLKIT:
            self._check_driver()

    def _check_driver(self) -> None:
        makers = [self.images.assembler.describe()]
        if self.assembly is Assembly.NVRTC:
            makers.append(self.lowerer.nvrtc.describe())
        for maker in makers:
            self.driver.require_cubins_of(maker["compiler"], maker["version"])

    def describe(self) -> Mapping[str, str]:
        device = self.driver.describe()
        if front_end := self.lowerer.describe():
            return {**device, **front_end}
        if self.assembly is Assembly.PTXAS:
            return device | self.images.assembler.describe()
        return device | {"compiler": "driver JIT", "version": device["driver"]}

    def notes(self) -> Sequence[str]:
        return self.lowerer.notes

    def reproducer(self, kernel: Code) -> Mapping[str, str]:
        return self.lowerer.reproducer(kernel)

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
        own = None if unit.kind is CodeKind.LANGUAGE else unit.module
        with self.images.explaining(unit):
            return LoadedModule(self.driver, self.images.of(unit), own)

    def can_share_a_device(self, handle: Entry) -> bool:
        return not handle.module.has_variables

    def device(self, needs: Needs) -> Device:
        context = current_context(self.driver)
        for entry in needs.handles:
            entry.module.reset()
        # Between them, the backends then test both ways of launching.
        kind = GraphDevice if self.assembly is Assembly.PTXAS else StreamDevice
        return kind(context, needs)
