"""Gets PTX for a batch of kernels, in as few modules as their kinds of code allow."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache

from lanediff.backends.cuda.acceptance import check_assembles, check_target
from lanediff.backends.cuda.nvrtc import Nvrtc
from lanediff.backends.cuda.ptx_text import entries_of, target_of, to_assemble
from lanediff.backends.emit.cuda import COMPILE_FLAGS, emit_cuda
from lanediff.backends.emit.ptx import emit_ptx, entry_name
from lanediff.backends.emit.ptx_types import HALF_CAPABILITIES
from lanediff.backends.emit.targets import DEFAULT_TARGET, capability, full_target, target_for
from lanediff.backends.frontend.chosen import ChosenCompiler, checked_ptx, chosen_compiler
from lanediff.backends.frontend.command import CompilerCommand
from lanediff.backends.frontend.compile import FileCompiler, NvccFirst, NvrtcOnly, compile_cuda
from lanediff.backends.frontend.files import Compiled, CudaFile
from lanediff.reference.errors import InputError, suggest
from lanediff.reference.language.nodes import Kernel
from lanediff.reference.language.support import EVERYTHING, Support
from lanediff.reference.launch.code import Code, CodeKind, OwnKernel, RandomPtx
from lanediff.reference.ptx.syntax.nodes import Module
from lanediff.reference.ptx.syntax.parser import parse_ptx
from lanediff.reference.ptx.syntax.signature import check_signature
from lanediff.reference.source import Source

from .descriptor import Assembly, Descriptor, FrontEnd, Place
from .registry import own_compiler_of
from .spec import BackendSpec, OwnCompiler

LARGEST_TAKEN_WHOLE = 1 << 20  # of a larger file of PTX, only the entries that are launched are read and assembled
OWN_KEPT = 32  # in memory, so that a test which launches several kernels in turn prepares each of them once
_nvrtc = cache(Nvrtc)
_parse_own = lru_cache(maxsize=OWN_KEPT)(parse_ptx)


def batch_entry_name(position: int) -> str:
    return f"kernel{position}"


def cuda_entry_name(kernel: Kernel) -> str:
    """C++ keeps `main` for itself."""
    return f"{entry_name(kernel)}_kernel"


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
        parse = parse_ptx if self.kind is CodeKind.LANGUAGE else _parse_own
        return parse(self.ptx, self.file)


def _joined(kernels: Mapping[int, RandomPtx]) -> Unit:
    """As with lowered code, an assembler that refuses it is at fault, and nothing needs to parse it."""
    entries = {position: f"{RandomPtx.name}{position}" for position in kernels}
    bodies = []
    for position, kernel in kernels.items():
        header, last_line, body = kernel.source.text.partition(".address_size 64\n")
        bodies.append(body.replace(RandomPtx.name, entries[position]))
    return Unit(CodeKind.LANGUAGE, "".join([header, last_line, *bodies]), entries)


class Lowerer:
    def __init__(self, backend: Descriptor, spec: BackendSpec, device_arch: str = "") -> None:
        self.backend = backend
        self.spec = spec
        self.device_arch = device_arch
        self.arch = spec.target or device_arch or DEFAULT_TARGET  # the GPU that the code is for
        self.target = target_for(self.arch)  # of kernels in the language
        self.notes: list[str] = []  # on how the latest units were compiled, for the report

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

    @property
    def chosen(self) -> ChosenCompiler:
        return chosen_compiler(self.spec.compiler, self.target)

    @property
    def support(self) -> Support:
        support = self.chosen.support if self.backend.front_end is FrontEnd.CHOSEN else EVERYTHING
        too_new = {kind for kind, oldest in HALF_CAPABILITIES.items() if capability(self.target) < oldest}
        return replace(support, types=support.types - too_new)

    def describe(self) -> Mapping[str, str]:
        """The compiler that makes PTX of kernels in the language, unless that is lanediff itself."""
        match self.backend.front_end:
            case FrontEnd.NVRTC:
                return self.nvrtc.describe()
            case FrontEnd.CHOSEN:
                return self.chosen.describe()
        return {}

    def reproducer(self, kernel: Code) -> Mapping[str, str]:
        """The files with which the chosen compiler can be run on this kernel again, without lanediff."""
        assert isinstance(kernel, Kernel)
        return self.chosen.files({cuda_entry_name(kernel): kernel})

    def code(self, kernel: Code) -> str:
        """What a person should be shown of what this backend compiles."""
        if isinstance(kernel, OwnKernel):
            return self._own_unit({0: kernel}).ptx
        if isinstance(kernel, RandomPtx):
            return kernel.source.text
        assert isinstance(kernel, Kernel)
        if self.backend.front_end is FrontEnd.NVRTC:
            return emit_cuda({cuda_entry_name(kernel): kernel})
        if self.backend.front_end is FrontEnd.CHOSEN:
            return self.chosen.ptx({cuda_entry_name(kernel): kernel})
        return self._emit_ptx({entry_name(kernel): kernel})

    def units(self, kernels: Sequence[Code]) -> Iterator[Unit]:
        self.notes = []
        programs: dict[int, Kernel] = {}
        drawn: dict[int, RandomPtx] = {}
        files: dict[Hashable, dict[int, OwnKernel]] = {}
        for position, kernel in enumerate(kernels):
            if isinstance(kernel, OwnKernel):
                files.setdefault(kernel.translation_unit, {})[position] = kernel
            elif isinstance(kernel, Kernel):
                programs[position] = kernel
            elif isinstance(kernel, RandomPtx):
                drawn[position] = kernel
        for together in files.values():
            unit = self._own_unit(together)
            for position, kernel in together.items():
                _check_signature_was_read(kernel)
                check_signature(unit.module.functions[unit.entries[position]], kernel)
            yield unit
        if self.backend.place is Place.INTERPRETER and self.backend.front_end is FrontEnd.EMITTER:
            # Sharing a module would save the interpreter nothing, and apart their lines count as `code` shows them.
            for position, kernel in programs.items():
                yield Unit(CodeKind.LANGUAGE, self.code(kernel), {position: entry_name(kernel)})
        elif programs:
            yield self._language_unit(programs)
        if drawn:
            unit = _joined(drawn)
            yield replace(unit, ptx=self._mutated(unit.ptx))

    def _emit_ptx(self, kernels: Mapping[str, Kernel]) -> str:
        return self._mutated(emit_ptx(kernels, self.target))

    def _mutated(self, ptx: str) -> str:
        return self.spec.mutation(ptx) if self.spec.mutation else ptx

    def _language_unit(self, kernels: Mapping[int, Kernel]) -> Unit:
        entries = {position: batch_entry_name(position) for position in kernels}
        named = {entries[position]: kernel for position, kernel in kernels.items()}
        if self.backend.front_end is FrontEnd.NVRTC:
            compiled = self.nvrtc.compile(emit_cuda(named), COMPILE_FLAGS)
            return Unit(CodeKind.LANGUAGE, compiled.ptx, entries, compiled.cubin)
        if self.backend.front_end is FrontEnd.CHOSEN:
            ptx = checked_ptx(self.chosen, named, self.spec.target or self.device_arch)
            return Unit(CodeKind.LANGUAGE, ptx, entries)
        return Unit(CodeKind.LANGUAGE, self._emit_ptx(named), entries)

    def _own_unit(self, kernels: Mapping[int, OwnKernel]) -> Unit:
        """They are of one file, compiled in one way."""
        first = next(iter(kernels.values()))
        names = {position: kernel.name for position, kernel in kernels.items()}
        if first.ptx:
            return Unit(CodeKind.PTX, first.ptx, names)
        if first.kind is CodeKind.PTX:
            return self._ptx_unit(first.source, names)
        compiled = self.compile_file(CudaFile.of_kernel(first), sorted(set(names.values())))
        entries = {position: compiled.entries[name] for position, name in names.items()}
        ptx = to_assemble(compiled.ptx, compiled.entries.values())
        self.notes += [f".cu files go through {compiled.compiler}, for {target_of(ptx)}", *compiled.remarks]
        return Unit(CodeKind.CUDA, ptx, entries, compiled.cubin)

    def _ptx_unit(self, source: Source, entries: Mapping[int, str]) -> Unit:
        ptx = source.text
        if len(ptx) > LARGEST_TAKEN_WHOLE:
            ptx = to_assemble(ptx, entries.values())
        check_target(ptx, self.spec.target or self.device_arch, source.file)
        check_assembles(ptx, source.file)
        known = entries_of(ptx)
        for name in entries.values():
            if name not in known:
                raise InputError(f"there is no entry `{name}`", suggest(name, known), source.file)
        return Unit(CodeKind.PTX, ptx, entries, file=source.file)

    def compile_file(self, file: CudaFile, entries: Sequence[str] = ()) -> Compiled:
        """With the compiler and the target that this run has for users' files."""
        return compile_cuda(file, entries, self.file_compiler)

    @property
    def file_compiler(self) -> FileCompiler:
        wanted = own_compiler_of(self.spec)
        if wanted is OwnCompiler.NVRTC:
            return NvrtcOnly(self._nvrtc_for(full_target(self.arch)))
        if wanted is OwnCompiler.COMMAND and isinstance(self.chosen, CompilerCommand):
            return self.chosen
        return NvccFirst(self.arch)


def _check_signature_was_read(kernel: OwnKernel) -> None:
    """It comes after compiling, so that a file's mistakes and a compiler's crashes are told as what they are."""
    if kernel.unread_signature:
        message = f"the arguments of `{kernel.name}` cannot be checked, since its signature cannot be read"
        fix = (
            "make the file compile with `nvcc -G`: move what it needs from the command line to the case's `define`, "
            "`include` or `flags`, and put `#ifdef` around what only your compiler takes. Or name its PTX in `file`."
        )
        raise InputError(f"{message}: {kernel.unread_signature}", fix, kernel.source.file)
