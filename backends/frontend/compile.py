"""Compiles a user's CUDA C++ to PTX, and lists its kernels.

file = CudaFile.read("softmax.cu")  # or `of_text`; `dataclasses.replace` adds `flags`, `defines` or `includes`
compiled = compile_cuda(file, ["softmax<float>"])
compiled.ptx, compiled.entries["softmax<float>"], compiled.compiler
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Protocol, TypeAlias

import msgspec

from lanediff.backends.cuda.nvrtc import Nvrtc
from lanediff.backends.emit.targets import DEFAULT_TARGET, full_target
from lanediff.reference.errors import InputError, Unavailable

from .cache import cached
from .diagnostics import Refused, bad_entry, explain
from .entries import KernelName, NotAKernel, names_in_ptx, names_in_source
from .files import Compiled, CudaFile
from .missing_headers import check_not_needed
from .nvcc import Nvcc, installed_nvcc
from .nvrtc_files import compile_with_nvrtc, toolkit_folders
from .standins import STANDARD_HEADERS

MISPLACED_FLAGS = {
    ("-I", "-isystem", "--include-path", "--system-include"): "name the folder in `include`.",
    ("-include", "--pre-include"): "write a small file that includes both, and name that in `file`.",
    ("-arch", "--gpu-architecture", "-gencode", "--generate-code", "-code"): "choose the GPU with `--target`.",
}
_STATIC_KERNEL = re.compile(r"\bstatic\s+(void\s+)?__global__|__global__\s+(void\s+)?static\b|\bnamespace\s*\{")
# Compiles a file, and also gives the headers that it did without.
_Attempt: TypeAlias = Callable[[CudaFile], tuple[Compiled, list[str]]]


class FileCompiler(Protocol):
    """One that compares equal to another gives the same code. It raises `Refused` or `NotAKernel`."""

    def compile(self, file: CudaFile, entries: Sequence[str]) -> Compiled: ...

    def __hash__(self) -> int: ...


def compile_cuda(file: CudaFile, entries: Sequence[str] = (), compiler: FileCompiler | None = None) -> Compiled:
    """The PTX has these entries, even templates that nothing launches. Raises InputError if the file is at fault."""
    _check_flags(file)
    compiler = compiler or NvccFirst()
    try:
        if _would_be_there_anyway(file, entries) and (found := _from_the_whole(compiler, file, entries)):
            return found
        return _remembered(compiler, file, tuple(entries), file.fingerprint())
    except Refused as refusal:
        if entries and refusal.is_about_an_entry:
            compile_cuda(file, (), compiler)  # a brace that is never closed also shows only there
        raise explain(file, entries, refusal) from None
    except NotAKernel as problem:
        raise bad_entry(file, problem.entry, "it is not `__global__`") from None


def _would_be_there_anyway(file: CudaFile, entries: Sequence[str]) -> bool:
    """Plain kernels need not be named to the compiler, so one compilation serves all that a file has."""
    return all(entry.isidentifier() for entry in entries) and not _STATIC_KERNEL.search(file.source.text)


def _from_the_whole(compiler: FileCompiler, file: CudaFile, entries: Sequence[str]) -> Compiled | None:
    try:
        whole = _remembered(compiler, file, (), file.fingerprint())
    except Refused as refusal:
        if "ptxas" in refusal.log:  # it may be another kernel that is for another GPU
            return None
        raise
    symbols = {kernel.entry: kernel.symbol for kernel in names_in_ptx(whole.ptx)}
    if not symbols.keys() >= set(entries):
        return None
    return replace(whole, entries={entry: symbols[entry] for entry in entries})


def _check_flags(file: CudaFile) -> None:
    for flag in file.flags:
        for beginnings, fix in MISPLACED_FLAGS.items():
            if flag.startswith(beginnings):
                raise InputError(f"`{flag}` cannot be among the `flags`", fix, file.source.file)


@lru_cache(maxsize=64)
def _remembered(compiler: FileCompiler, file: CudaFile, entries: tuple[str, ...], fingerprint: str) -> Compiled:
    return compiler.compile(file, entries)


def list_kernels(file: CudaFile, compiler: FileCompiler | None = None) -> list[KernelName]:
    """Each kernel and each instance of a template that the file has, and then the templates that have none."""
    kernels = names_in_ptx(compile_cuda(file, (), compiler).ptx)
    bare_names = {kernel.entry.partition("<")[0].split()[-1].rpartition("::")[2] for kernel in kernels}
    return kernels + [KernelName(name, "") for name in names_in_source(file) if name not in bare_names]


@dataclass(frozen=True)
class NvrtcOnly:
    """NVRTC as the compiler under test, so nothing that it makes is kept on disk."""

    nvrtc: Nvrtc

    def compile(self, file: CudaFile, entries: Sequence[str]) -> Compiled:
        return _checked(partial(compile_with_nvrtc, self.nvrtc, entries=entries), file)


@dataclass(frozen=True)
class NvccFirst:
    """nvcc, and NVRTC for a file that is written for it, or on a machine where nvcc cannot work."""

    arch: str = DEFAULT_TARGET

    @property
    def target(self) -> str:
        return full_target(self.arch)

    def compile(self, file: CudaFile, entries: Sequence[str]) -> Compiled:
        nvcc = installed_nvcc(os.environ.get("CUDACXX", ""))
        if not nvcc:
            return self._by_nvrtc(file, entries, "nvcc is not installed")
        try:
            return self._by_nvcc(nvcc, file, entries)
        except Refused as refusal:
            if refusal.is_about_an_entry:
                raise
            if defect := _defect(nvcc, self.target):
                return self._by_nvrtc(file, entries, f"nvcc does not work here ({defect})")
            try:
                return self._by_nvrtc(file, entries, f"nvcc cannot compile {Path(file.path).name}")
            except (Refused, Unavailable):
                raise refusal from None

    def _by_nvcc(self, nvcc: Nvcc, file: CudaFile, entries: Sequence[str]) -> Compiled:
        attempt = partial(nvcc.compile, entries=entries, target=self.target)
        try:
            return _checked(attempt, file)
        except Refused as refusal:
            if refusal.is_about_an_entry or any(flag.lstrip("-").startswith("std") for flag in file.flags):
                raise
            try:
                return _checked(attempt, replace(file, flags=("-std=c++20", *file.flags)))
            except Refused as second:
                raise (second if second.is_about_an_entry else refusal) from None

    def _by_nvrtc(self, file: CudaFile, entries: Sequence[str], reason: str) -> Compiled:
        nvrtc = _installed_nvrtc(self.target)
        key = nvrtc.name, self.target, toolkit_folders(), STANDARD_HEADERS, file, file.fingerprint(), entries
        saved = cached(key, lambda: msgspec.msgpack.encode(NvrtcOnly(nvrtc).compile(file, entries)))
        compiled = msgspec.msgpack.decode(saved, type=Compiled)
        return replace(compiled, remarks=(f"NVRTC is used because {reason}", *compiled.remarks))


_defect = cache(Nvcc.defect)


@cache
def _installed_nvrtc(target: str) -> Nvrtc:
    return Nvrtc("", (), target)


def _checked(attempt: _Attempt, file: CudaFile) -> Compiled:
    compiled, missing = attempt(file)
    if not missing:
        return compiled
    check_not_needed(file, missing, compiled, lambda trial: attempt(trial)[0])
    remark = f"host code that needs a missing header is left out of {Path(file.path).name}: {', '.join(missing)}"
    return replace(compiled, remarks=(remark,))
