"""The backends that run on an NVIDIA GPU."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from lanediff.backends.emit.targets import capability, target_for
from lanediff.backends.engine import Device, Engine, Job
from lanediff.backends.lowering import Lowerer, Unit
from lanediff.backends.spec import BackendSpec
from lanediff.reference.errors import Crash, InputError, Unavailable
from lanediff.reference.launch.code import Code
from lanediff.reference.ptx.parser import check_arguments, parse_ptx

from .assemblers import REJECTED, Assembler, log_text
from .device import GraphDevice, StreamDevice, current_context
from .driver import ON_CPU, driver_for

OLDEST_CAPABILITY = 75
LEVELS = {"ptx-O0": 0, "ptx-O3": 3}
NVRTC_FLAGS = {"nvrtc": (), "nvrtc-O0": ("--ptxas-options=-O0",)}  # the second is a rung of blame


class CudaEngine(Engine):
    def __init__(self, spec: BackendSpec) -> None:
        self.name, self.driver = spec.name, driver_for(spec.device)
        arch = self.driver.arch
        if capability(arch) < OLDEST_CAPABILITY:
            raise Unavailable(f"the GPU is {arch}, older than sm_{OLDEST_CAPABILITY}", f"use a newer one, {ON_CPU}")
        if spec.name != "ptx-jit":
            self.driver.require(13000)
        self.lowerer = Lowerer(
            spec, target_for(arch), arch * (spec.name in NVRTC_FLAGS), NVRTC_FLAGS.get(spec.name, ())
        )
        self.assembler = (
            Assembler(arch, LEVELS[spec.name], spec.ptxas, spec.ptxas_flags) if spec.name in LEVELS else None
        )
        self._modules: list[Any] = []

    def describe(self) -> Mapping[str, str]:
        device = self.driver.describe()
        if self.lowerer.through_cuda:
            return device | self.lowerer.nvrtc.describe()
        return device | (
            self.assembler.describe() if self.assembler else {"compiler": "driver JIT", "version": device["driver"]}
        )

    def code(self, kernel: Code) -> str:
        return self.lowerer.code(kernel)

    def compile(self, kernels: Sequence[Code]) -> Sequence[Any]:
        return self.load(self.lowerer.units(kernels))

    def load(self, units: Iterable[Unit]) -> list[Any]:
        call, functions = self.driver.call, {}
        current_context(self.driver)
        while self._modules:
            call("cuModuleUnload", self._modules.pop())
        for unit in units:
            try:
                self._modules.append(self._load(unit))
            except Crash as problem:
                if unit.own and unit.own.kind == "PTX" and re.search(r"line \d+", problem.message):
                    raise InputError(problem.message, "correct the PTX.", unit.own.source.file) from None
                raise
            for at, name in unit.entries.items():
                functions[at] = call("cuModuleGetFunction", self._modules[-1], name.encode())
                if unit.own:
                    # The driver would read past the arguments given, without complaint.
                    sizes = [param.type.size if param.role == "scalar" else 8 for param in unit.own.params]
                    check_arguments(parse_ptx(unit.ptx).functions[name].params, sizes)
                if unit.own and unit.own.shared_bytes:
                    limit = self.driver.api.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
                    call("cuFuncSetAttribute", functions[at], limit, unit.own.shared_bytes)
        return [functions[at] for at in range(len(functions))]

    def _load(self, unit: Unit) -> Any:
        if cubin := self.assembler.assemble(unit.ptx) if self.assembler else unit.cubin:
            return self.driver.call("cuModuleLoadDataEx", cubin, 0, [], [])
        ptx, log, option = unit.ptx, bytearray(8192), self.driver.api.CUjit_option
        if unit.own and unit.own.kind != "PTX":
            # NVRTC stamps its own version even on PTX that an older driver of the same major release can read.
            ptx = re.sub(r"^\.version 9\.\d+", ".version 9.0", ptx, count=1, flags=re.M)
        options = [option.CU_JIT_ERROR_LOG_BUFFER, option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
        try:
            return self.driver.call("cuModuleLoadDataEx", ptx.encode() + b"\0", 2, options, [log, len(log)])
        except Crash as problem:
            raise Crash(f"{problem.message}: {log_text(log)}", REJECTED) if log[0] else problem from None

    def device(self, job: Job) -> Device:
        return (GraphDevice if self.assembler else StreamDevice)(current_context(self.driver), job.staging)
