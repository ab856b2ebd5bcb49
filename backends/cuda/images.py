"""Turns a unit into what the driver loads, and says whose fault it is when that is refused."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from lanediff.backends.descriptor import Assembly, Descriptor
from lanediff.backends.emit.targets import runs_on
from lanediff.backends.lowering import OWN_KEPT, Unit
from lanediff.backends.spec import BackendSpec
from lanediff.reference.errors import InputError, Unavailable
from lanediff.reference.launch.code import CodeKind

from .acceptance import is_mistake, mistake_in, too_new
from .assemblers import Assembler, Rejected
from .ptx_text import PtxVersion, newest_ptx, no_newer_than


class Images:
    def __init__(self, backend: Descriptor, spec: BackendSpec, arch: str, driver_version: int) -> None:
        if spec.target and not runs_on(spec.target, arch):
            fix = "leave out `--target`, or check that GPU's code with `--backend cpu`."
            raise Unavailable(f"the GPU is {arch}, and cannot run code for {spec.target}", fix)
        self.assembler = Assembler(arch, backend.level, spec.ptxas, spec.ptxas_flags, spec.assembler_seconds)
        self._assemble_own = lru_cache(maxsize=OWN_KEPT)(self.assembler.assemble)
        self._by_driver = backend.assembly is Assembly.DRIVER
        self._driver_reads = newest_ptx(driver_version // 1000, driver_version % 1000 // 10)

    def of(self, unit: Unit) -> bytes | str:
        """A cubin, or PTX for the driver to compile."""
        if unit.cubin:
            return unit.cubin
        ptx = no_newer_than(unit.ptx, self._limit)
        if self._by_driver:
            return ptx
        return self.assembler.assemble(ptx) if unit.kind is CodeKind.LANGUAGE else self._assemble_own(ptx)

    @property
    def _limit(self) -> PtxVersion | None:
        if self._by_driver:
            return self._driver_reads
        return self.assembler.newest_ptx

    @contextmanager
    def explaining(self, unit: Unit) -> Iterator[None]:
        """An assembler is not blamed for refusing what is too new for it, or what a user got wrong."""
        try:
            yield
        except Rejected as refusal:
            if error := too_new(unit.ptx, self._limit, refusal, unit.file):
                raise error from None
            if unit.kind is CodeKind.PTX and is_mistake(refusal):
                raise mistake_in(refusal, unit.file) from None
            if unit.kind is CodeKind.CUDA and is_mistake(refusal):
                fix = "correct the kernel; `lanediff show ID --ptx` prints its PTX."
                raise InputError(f"its PTX does not assemble:\n{refusal.log}", fix, unit.file) from None
            raise
