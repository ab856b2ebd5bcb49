"""Compiles a file a second time, with debug information, to learn what its kernels take."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from lanediff.backends.cuda.nvrtc import Nvrtc
from lanediff.backends.emit.targets import DEFAULT_TARGET, full_target
from lanediff.reference.errors import LanediffError
from lanediff.reference.launch.signature import Signatures

from .compile import NvrtcOnly, compile_cuda
from .debug_info import read_signatures
from .files import CudaFile

# A `__grid_constant__` parameter that is not used would be left out of the debug information.
PLAIN_PARAMETERS = "grid_constant=unused"


def compile_for_signatures(file: CudaFile, entries: Sequence[str]) -> Signatures:
    """NVRTC comes first, since it is many times faster than nvcc and lays out types alike."""
    debugged = replace(file, flags=(*file.flags, "-G"), defines=(*file.defines, PLAIN_PARAMETERS))
    try:
        compiled = compile_cuda(debugged, entries, _nvrtc())
    except LanediffError:
        compile_cuda(file, entries)  # a mistake in the file is then told as a run would tell it
        compiled = compile_cuda(debugged, entries)
    return read_signatures(compiled.ptx, compiled.entries)


@cache
def _nvrtc() -> NvrtcOnly:
    return NvrtcOnly(Nvrtc("", (), full_target(DEFAULT_TARGET)))
