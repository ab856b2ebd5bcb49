"""Compiles a file a second time, with debug information, to learn what its kernels take."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from lanediff.backends.cuda.nvrtc import Nvrtc
from lanediff.backends.emit.targets import DEFAULT_TARGET, full_target
from lanediff.reference.errors import InputError
from lanediff.reference.launch.signature import Signatures

from .compile import FileCompiler, NvccFirst, NvrtcOnly, compile_cuda
from .debug_info import read_signatures
from .diagnostics import MAY_NEED_ANOTHER_GPU
from .files import CudaFile

# A `__grid_constant__` parameter that is not used would be left out of the debug information.
PLAIN_PARAMETERS = "grid_constant=unused"
OPTIMISED_DEBUGGING = "dopt="  # with this flag, `-G` gives no types
OTHER_GPUS = ("sm_100", "sm_120", "sm_80")


def signatures_by_nvrtc(file: CudaFile, entries: Sequence[str]) -> Signatures:
    """Many times faster than by nvcc, and it lays out types alike. But it takes fewer files."""
    return _read(_debugged(file), entries, _nvrtc())


def signatures_by_nvcc(file: CudaFile, entries: Sequence[str]) -> Signatures:
    return _read(_debugged(file), entries, _nvcc_that_takes(file, entries))


def _debugged(file: CudaFile) -> CudaFile:
    flags = [flag for flag in file.flags if not flag.lstrip("-").startswith(OPTIMISED_DEBUGGING)]
    return replace(file, flags=(*flags, "-G"), defines=(*file.defines, PLAIN_PARAMETERS))


def _read(file: CudaFile, entries: Sequence[str], compiler: FileCompiler) -> Signatures:
    compiled = compile_cuda(file, entries, compiler)
    signatures = read_signatures(compiled.ptx, compiled.entries)
    if absent := set(entries) - signatures.kernels.keys():
        message = f"the debug information lacks the parameters of `{min(absent)}`"
        raise InputError(message, "remove any flag that changes what `-G` does.", file.source.file)
    return signatures


def _nvcc_that_takes(file: CudaFile, entries: Sequence[str]) -> NvccFirst:
    """A kernel's signature is the same for every GPU, but its file may insist on one. A mistake is told as in a run."""
    try:
        compile_cuda(file, entries)
    except InputError as error:
        if error.detail != MAY_NEED_ANOTHER_GPU:
            raise
        for arch in OTHER_GPUS:
            with suppress(InputError):
                compile_cuda(file, entries, NvccFirst(arch))
                return NvccFirst(arch)
        raise
    return NvccFirst()


@cache
def _nvrtc() -> NvrtcOnly:
    return NvrtcOnly(Nvrtc("", (), full_target(DEFAULT_TARGET)))
