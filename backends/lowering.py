"""Gets PTX for a batch of kernels, in as few modules as their kinds of code allow."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache

from lanediff.backends.cuda.acceptance import check_assembles, check_target
from lanediff.backends.cuda.nvrtc import Nvrtc
from lanediff.backends.emit.cuda import COMPILE_FLAGS, emit_cuda
from lanediff.backends.emit.ptx import emit_ptx, entry_name
from lanediff.backends.emit.targets import DEFAULT_TARGET, capability, full_target, target_for
from lanediff.reference.errors import InputError, suggest
from lanediff.reference.language.nodes import Kernel
from lanediff.reference.launch.code import Code, CodeKind, OwnKernel
from lanediff.reference.ptx.syntax.nodes import Module
from lanediff.reference.ptx.syntax.parser import parse_ptx
from lanediff.reference.ptx.syntax.signature import check_signature

from .descriptor import Assembly, Descriptor, FrontEnd
from .spec import BackendSpec

# Headers such as CUB's take seconds, so backends and cases that would get the same code from NVRTC share it.
_nvrtc = cache(Nvrtc)
_compile_own = lru_cache(maxsize=256)(Nvrtc.compile_own)


@dataclass(frozen=True)
class Unit:
    """One module. `cubin` is there if NVRTC was asked to assemble it too."""

    kind: CodeKind
    ptx: str
    entries: Mapping[int, str]  # by the kernel's position in the batch
    cubin: bytes = b""
    file: str = "the PTX"

    @cached_property
    def module(self) -> Module:
        return parse_ptx(self.ptx, self.file)


class Lowerer:
    def __init__(self, backend: Descriptor, spec: BackendSpec, device_arch: str = "") -> None:
        self.backend = backend
        self.spec = spec
        self.device_arch = device_arch
        self.arch = spec.target or device_arch or DEFAULT_TARGET  # the GPU that the code is for
        self.target = target_for(self.arch)  # of kernels in the language

    @property
    def nvrtc(self) -> Nvrtc:
        return self._nvrtc_for(self.target)

    def _nvrtc_for(self, target: str) -> Nvrtc:
        flags = self.spec.nvrtc_flags
        # A cubin is for one architecture, so code for an older GPU goes on as PTX.
        if self.backend.assembly is not Assembly.NVRTC or capability(target) != capability(self.device_arch):
            return _nvrtc(self.spec.nvrtc, flags, target)
        if self.backend.level == 0:
            flags = (*flags, "--ptxas-options=-O0")
        return _nvrtc(self.spec.nvrtc, flags, target, target)

    def code(self, kernel: Code) -> str:
        """What a person should be shown of what this backend compiles."""
        if isinstance(kernel, OwnKernel):
            return self._own_unit({0: kernel}).ptx
        assert isinstance(kernel, Kernel)
        if self.backend.front_end is FrontEnd.NVRTC:
            return emit_cuda({f"{entry_name(kernel)}_kernel": kernel})
        return self._emit_ptx({entry_name(kernel): kernel})

    def units(self, kernels: Sequence[Code]) -> Iterator[Unit]:
        programs: dict[int, Kernel] = {}
        files: dict[Hashable, dict[int, OwnKernel]] = {}
        for position, kernel in enumerate(kernels):
            if isinstance(kernel, OwnKernel):
                files.setdefault(kernel.translation_unit, {})[position] = kernel
            elif isinstance(kernel, Kernel):
                programs[position] = kernel
        for together in files.values():
            unit = self._own_unit(together)
            for position, kernel in together.items():
                check_signature(unit.module.functions[unit.entries[position]], kernel)
            yield unit
        if programs:
            yield self._language_unit(programs)

    def _emit_ptx(self, kernels: Mapping[str, Kernel]) -> str:
        ptx = emit_ptx(kernels, self.target)
        return self.spec.mutation(ptx) if self.spec.mutation else ptx

    def _language_unit(self, kernels: Mapping[int, Kernel]) -> Unit:
        entries = {position: f"kernel{position}" for position in kernels}
        named = {entries[position]: kernel for position, kernel in kernels.items()}
        if self.backend.front_end is FrontEnd.NVRTC:
            compiled = self.nvrtc.compile(emit_cuda(named), COMPILE_FLAGS)
            return Unit(CodeKind.LANGUAGE, compiled.ptx, entries, compiled.cubin)
        return Unit(CodeKind.LANGUAGE, self._emit_ptx(named), entries)

    def _own_unit(self, kernels: Mapping[int, OwnKernel]) -> Unit:
        """They are of one file, compiled in one way."""
        first = next(iter(kernels.values()))
        names = {position: kernel.name for position, kernel in kernels.items()}
        if first.kind is CodeKind.PTX:
            unit = Unit(CodeKind.PTX, first.source.text, names, file=first.source.file)
            for name in names.values():
                if name not in unit.module.entries:
                    raise InputError(f"there is no entry `{name}`", suggest(name, unit.module.entries), unit.file)
            check_target(unit.ptx, self.spec.target or self.device_arch, unit.file)
            check_assembles(unit.ptx, unit.file)
            return unit
        wanted = tuple(sorted(set(names.values())))
        file = replace(first, name=wanted[0], workgroup=(1, 1, 1), params=(), shared_bytes=0)
        compiled = _compile_own(self._nvrtc_for(full_target(self.arch)), file, wanted)
        entries = {position: compiled.entries[name] for position, name in names.items()}
        return Unit(CodeKind.CUDA, compiled.ptx, entries, compiled.cubin)
