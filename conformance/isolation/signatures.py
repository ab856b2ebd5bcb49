"""Asks a compiler what the kernels of a file take.

signatures = signatures_of(kernel, ["softmax<float>"])  # only the kernel's file and how it is compiled matter
signatures.kernels["softmax<float>"], signatures.variables
"""

from __future__ import annotations

import atexit
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, lru_cache

import msgspec

from lanediff.backends.cuda.ptx_text import with_bodies_of
from lanediff.backends.frontend.cache import cached
from lanediff.backends.frontend.files import CudaFile
from lanediff.backends.registry import own_compiler_of
from lanediff.backends.spec import BackendSpec, OwnCompiler
from lanediff.reference.errors import CompilerCrash, LanediffError
from lanediff.reference.launch.code import CodeKind, OwnKernel
from lanediff.reference.launch.signature import Signatures
from lanediff.reference.ptx.syntax.signature import ptx_signatures
from lanediff.reference.source import Source

from .worker import Died, Overdue, Worker

CACHE_FORMAT = "signatures 3"  # change it when the same file should give other signatures
NVRTC_PATIENCE = 15.0
NVCC_PATIENCE = 900.0  # it takes several compilations, and with CUB or PyTorch's headers each can take minutes
_MACRO_FLAG = re.compile(r"(?:^|\n)(?:-D|--define-macro)[=\n]?(.+)")
_FOLDER_FLAG = re.compile(r"(?:^|\n)(?:-I|--include-path)[=\n]?(.+)")


def signatures_of(kernel: OwnKernel, entries: Sequence[str]) -> Signatures:
    """Raises a LanediffError if the file does not compile, or lacks an entry."""
    if kernel.kind is CodeKind.PTX:
        return _of_ptx(kernel.source, tuple(entries))
    file = CudaFile.of_kernel(kernel)
    return _remembered(file, tuple(entries), file.fingerprint())


@dataclass(frozen=True)
class SignaturesOn:
    """Reads a file as this backend's compiler does, since a macro on the command line can change a parameter."""

    spec: BackendSpec

    def __call__(self, kernel: OwnKernel, entries: Sequence[str]) -> Signatures:
        flags = "\n".join(self._flags())  # a value may be a word of its own
        defines = (*kernel.defines, *_MACRO_FLAG.findall(flags))
        includes = (*kernel.includes, *map(os.path.abspath, _FOLDER_FLAG.findall(flags)))
        return signatures_of(replace(kernel, defines=defines, includes=includes), entries)

    def _flags(self) -> Sequence[str]:
        match own_compiler_of(self.spec):
            case OwnCompiler.NVRTC:
                return self.spec.nvrtc_flags
            case OwnCompiler.COMMAND:
                return shlex.split(self.spec.compiler)
        return ()


@lru_cache(maxsize=64)
def _of_ptx(source: Source, entries: tuple[str, ...]) -> Signatures:
    """Only the code of these entries is read, since a library's PTX is long."""
    return ptx_signatures(with_bodies_of(source.text, entries), source.file, entries)


@lru_cache(maxsize=64)
def _remembered(file: CudaFile, entries: tuple[str, ...], fingerprint: str) -> Signatures:
    saved = cached((CACHE_FORMAT, file, entries, fingerprint), lambda: _from_worker(file, entries))
    return msgspec.msgpack.decode(saved, type=Signatures)


def _from_worker(file: CudaFile, entries: tuple[str, ...]) -> bytes:
    # On headers that are not meant for it, such as PyTorch's, NVRTC can work for minutes and then crash.
    with suppress(LanediffError, Died, Overdue):
        [encoded] = _worker().stream(_by_nvrtc, file, entries, patience=NVRTC_PATIENCE)
        return encoded
    try:
        [encoded] = _worker().stream(_by_nvcc, file, entries, patience=NVCC_PATIENCE)
    except (Died, Overdue) as problem:
        message = f"the compiler {problem} while it read the signatures of the kernels"
        raise CompilerCrash(message, "check that `nvcc -G` compiles the file.", file.source.file) from None
    return encoded


@cache
def _worker() -> Worker:
    """One of its own, since `-G` can disturb NVRTC's later compilations."""
    worker = Worker()
    atexit.register(worker.stop)
    return worker


def _by_nvrtc(file: CudaFile, entries: tuple[str, ...]) -> Iterator[bytes]:
    from lanediff.backends.frontend.signatures import signatures_by_nvrtc

    yield msgspec.msgpack.encode(signatures_by_nvrtc(file, entries))


def _by_nvcc(file: CudaFile, entries: tuple[str, ...]) -> Iterator[bytes]:
    from lanediff.backends.frontend.signatures import signatures_by_nvcc

    yield msgspec.msgpack.encode(signatures_by_nvcc(file, entries))
