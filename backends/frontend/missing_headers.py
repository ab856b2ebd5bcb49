"""A header that is not installed is left out, where that can be shown not to change the kernel."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from lanediff.backends.cuda.ptx_text import with_bodies_of
from lanediff.reference.errors import InputError

from .diagnostics import Refused
from .files import Compiled, CudaFile

_NOT_FOUND = re.compile(
    r"error: (.+): No such file or directory"  # gcc
    r"|error: '(.+)' file not found"  # clang
    r'|error: (?:cannot|could not) open source file "(.+?)"'  # NVRTC
)
# Libraries for host code. Only PyTorch's set macros for kernels to test, and those have its prefixes.
_HOST_LIBRARY = re.compile(
    r"(torch|ATen|c10|pybind11|GL|opencv2|gtest|boost|nvtx3|sys)/|cu(blas|dnn|fft|sparse|solver|tensor)|nccl|nvml"
    r"|(Python|mpi|omp|curand|nvToolsExt\w*|cuda_profiler_api|nvrtc)\.h$|\w+$"
)
_LIBRARY_MACRO = re.compile(r"(AT|C10|TORCH)_")
# Kernels often lean on these without including them, because the larger libraries do.
_BRINGS_OTHERS = re.compile(r"(torch|ATen|c10)/|cu(blas|dnn|sparse|solver)")
_BROUGHT = """
    cuda_fp16.h cuda_bf16.h algorithm array cassert cfloat climits cmath cstdint cstdio cstdlib cstring limits tuple
    type_traits utility
"""

_CONDITION = re.compile(r"^[ \t]*#[ \t]*(?:el)?if(?:n?def)?\b((?:\\\r?\n|.)*)", re.M)
_TESTED_NAME = re.compile(r"//.*|/\*.*?\*/|__has_\w+\s*\(.*?\)|\b(?P<name>[A-Za-z]\w*+)(?!\s*\()")
_INCLUDE_GUARD = re.compile(r"#[ \t]*ifndef[ \t]+(\w+)\s+#[ \t]*define[ \t]+\1[ \t\r]*$", re.M)
_NEVER_FROM_A_HEADER = {"defined", "true", "false", "and", "or", "not", "NDEBUG"}
DEVICE_SUFFIXES = (".cuh", ".cu", ".inl", ".inc")
TRIAL_VALUES = (1, 1_000_000)  # for a switch, and for a size or a version
# Line information, and the names that a compiler makes up anew each time.
_INCIDENTAL = re.compile(r"^\s*\.(?:loc|file)\b.*|//.*|(?:_GLOBAL__N_|_INTERNAL)_\w{8}|\.section\b[^}]*\}", re.M)


def header_not_found(log: str) -> str:
    found = _NOT_FOUND.search(log)
    return found[found.lastindex or 0] if found else ""


def may_be_left_out(header: str) -> bool:
    """A header that is named as device code could specialise a kernel's templates, and its absence would not show."""
    return bool(header) and (bool(_HOST_LIBRARY.match(header)) or not header.endswith(DEVICE_SUFFIXES))


def stand_in_for(header: str) -> str:
    if not _BRINGS_OTHERS.match(header):
        return ""
    return "".join(f"#include <{name}>\n" for name in _BROUGHT.split())


def check_not_needed(
    file: CudaFile, missing: Sequence[str], compiled: Compiled, compile_again: Callable[[CudaFile], Compiled]
) -> None:
    """A missing name is an error, but a missing macro only makes `#ifdef` take the other branch. So both are tried."""
    macros = _tested_macros(file)
    if all(map(_HOST_LIBRARY.match, missing)):
        macros = list(filter(_LIBRARY_MACRO.match, macros))
    if not macros:
        return
    for value in TRIAL_VALUES:
        trial = replace(file, defines=(*file.defines, *(f"{name}={value}" for name in macros)))
        try:
            is_same = _essence(compile_again(trial)) == _essence(compiled)
        except Refused:
            is_same = False
        if not is_same:
            message = (
                f"cannot find {', '.join(missing)}, and the kernel depends on a macro that may be set there, "
                f"among: {', '.join(macros)}"
            )
            fix = "add the header's folder to `include`; or settle each macro, in `define` or as `-UNAME` in `flags`."
            raise InputError(message, fix, file.source.file)


def _tested_macros(file: CudaFile) -> list[str]:
    text = file.text_with_headers()
    tested = {name for condition in _CONDITION.findall(text) for name in _TESTED_NAME.findall(condition) if name}
    settings = [*file.defines, *(flag[2:] for flag in file.flags if flag.startswith(("-D", "-U")))]
    settled = {setting.partition("=")[0] for setting in settings}
    return sorted(tested - settled - set(_INCLUDE_GUARD.findall(text)) - _NEVER_FROM_A_HEADER)


def _essence(compiled: Compiled) -> list[str]:
    ptx = with_bodies_of(compiled.ptx, compiled.entries.values()) if compiled.entries else compiled.ptx
    return _INCIDENTAL.sub("", ptx).split()
