"""Gets PTX for a batch of kernels: from our emitter, through NVRTC, or from a user's own file."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache

from lanediff.backends.cuda.nvrtc import Nvrtc
from lanediff.backends.emit.cuda import COMPILE_FLAGS, emit_cuda
from lanediff.backends.emit.ptx import emit_ptx, entry_name
from lanediff.reference.errors import InputError, suggest
from lanediff.reference.language.nodes import Kernel
from lanediff.reference.launch.code import Code, OwnKernel
from lanediff.reference.ptx.parser import parse_ptx

from .spec import BackendSpec


@dataclass(frozen=True)
class Unit:
    """One module. `cubin` is there if NVRTC was asked to assemble it too."""

    ptx: str
    entries: dict[int, str]  # by the kernel's position in the batch
    cubin: bytes = b""
    own: OwnKernel | None = None


# Headers such as CUB's take seconds, so backends and cases that would get the same code from NVRTC share it.
_nvrtc = cache(Nvrtc)
_compile_own = lru_cache(maxsize=256)(Nvrtc.compile_own)


class Lowerer:
    def __init__(self, spec: BackendSpec, target: str, assemble_for: str = "", flags: Sequence[str] = ()) -> None:
        self.spec, self.target, self.assemble_for, self.flags = spec, target, assemble_for, flags
        self.through_cuda = spec.name.startswith("nvrtc")

    @property
    def nvrtc(self) -> Nvrtc:
        return _nvrtc(self.spec.nvrtc, (*self.spec.nvrtc_flags, *self.flags), self.target, self.assemble_for)

    def code(self, kernel: Code) -> str:
        if isinstance(kernel, OwnKernel):
            return self._own_unit(0, kernel).ptx
        if self.through_cuda:
            return emit_cuda({f"{entry_name(kernel)}_kernel": kernel})
        return self._mutated(emit_ptx({entry_name(kernel): kernel}, self.target))

    def _mutated(self, ptx: str) -> str:
        return self.spec.mutation(ptx) if self.spec.mutation else ptx

    def units(self, kernels: Sequence[Code]) -> Iterator[Unit]:
        yield from (self._own_unit(at, kernel) for at, kernel in enumerate(kernels) if isinstance(kernel, OwnKernel))
        programs = {at: kernel for at, kernel in enumerate(kernels) if isinstance(kernel, Kernel)}
        entries = {at: f"kernel{at}" for at in programs}
        named = {entries[at]: kernel for at, kernel in programs.items()}
        if named and self.through_cuda:
            compiled = self.nvrtc.compile(emit_cuda(named), COMPILE_FLAGS)
            yield Unit(compiled.ptx, entries, compiled.cubin)
        elif named:
            yield Unit(self._mutated(emit_ptx(named, self.target)), entries)

    def _own_unit(self, position: int, kernel: OwnKernel) -> Unit:
        if kernel.kind == "PTX":
            functions = parse_ptx(kernel.source.text, kernel.source.file).functions
            entries = [name for name, function in functions.items() if function.is_entry]
            if kernel.name not in entries:
                raise InputError(
                    f"there is no entry `{kernel.name}`", suggest(kernel.name, entries), kernel.source.file
                )
            return Unit(kernel.source.text, {position: kernel.name}, own=kernel)
        compiled = _compile_own(self.nvrtc, replace(kernel, workgroup=(1, 1, 1), params=(), shared_bytes=0))
        return Unit(compiled.ptx, {position: compiled.entry}, compiled.cubin, kernel)
