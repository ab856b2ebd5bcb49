"""CUDA C++ to PTX or a cubin, by NVRTC. It needs no driver."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lanediff.reference.errors import CompilerCrash, Unavailable

from .assemblers import log_text
from .bindings import INSTALL, cuda_module, stamped_version

FIRST_WITH_A_CACHE = (12, 9)


@dataclass(frozen=True)
class Output:
    ptx: str
    cubin: bytes
    symbols: Mapping[str, str]  # for each name that was asked for


class NvrtcRefusal(Exception):
    def __init__(self, log: bytes, status: str) -> None:
        super().__init__(log_text(log, 24) or status)
        self.log = log.rstrip(b"\0").decode(errors="replace") or status


class Nvrtc:
    def __init__(self, path: str, flags: Sequence[str], target: str, assemble_for: str = "") -> None:
        """A process can hold only one NVRTC, so each `path` gets a worker of its own."""
        self.flags = list(flags)
        self.assembles = bool(assemble_for)
        self.arch = assemble_for or target.replace("sm_", "compute_")
        chosen = _load(path) if path else None
        self.library = cuda_module("bindings.nvrtc")
        try:
            release = tuple(self.library.nvrtcVersion()[1:])
        except (RuntimeError, OSError) as problem:
            raise Unavailable(f"NVRTC cannot be loaded: {str(problem).splitlines()[0]}", INSTALL) from None
        self._no_cache = ["--no-cache"] if release >= FIRST_WITH_A_CACHE else []
        if chosen and not _is_in_use(chosen):
            fix = "give `--nvrtc` the libnvrtc.so.12 or libnvrtc.so.13 of a toolkit."
            raise Unavailable(f"cuda-python will not use {path}", fix)

    @cached_property
    def version(self) -> str:
        try:
            ptx = self.run(b'extern "C" __global__ void empty() {}', "empty.cu", ()).ptx
        except NvrtcRefusal as problem:
            fix = f"use a 12.6 or later NVRTC that knows {self.arch}, and check its flags."
            raise Unavailable(f"NVRTC cannot compile an empty kernel: {problem}", fix) from None
        return stamped_version(ptx.encode())

    @property
    def name(self) -> str:
        return f"NVRTC {self.version}"

    def describe(self) -> dict[str, str]:
        return {"compiler": "NVRTC", "version": self.version, "flags": " ".join(self.flags)}

    def compile(self, text: str, flags: Sequence[str]) -> Output:
        try:
            return self.run(text.encode(), "kernels.cu", flags)
        except NvrtcRefusal as problem:
            fix = "if the C++ is valid this is NVRTC's bug: `lanediff reduce` shrinks the case for a report."
            raise CompilerCrash(f"NVRTC failed: {problem}", fix) from None

    def _options(self, ours: Sequence[str]) -> list[bytes]:
        """The user's flags come last, and replace ours of the same name."""
        replaced = set(map(_flag_name, self.flags))
        kept = [flag for flag in ours if _flag_name(flag) not in replaced]
        return [os.fsencode(flag) for flag in (f"-arch={self.arch}", *self._no_cache, "-w", *kept, *self.flags)]

    def run(
        self,
        text: bytes,
        name: str,
        flags: Sequence[str],
        headers: Mapping[str, bytes] | None = None,
        entries: Sequence[str] = (),
    ) -> Output:
        nvrtc = self.library
        names = [os.fsencode(header) for header in headers or {}]
        contents = list((headers or {}).values())
        _, program = nvrtc.nvrtcCreateProgram(text, os.fsencode(name), len(names), contents, names)
        try:
            for entry in entries:
                nvrtc.nvrtcAddNameExpression(program, entry.encode())
            options = self._options(flags)
            (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
            if int(status):
                raise NvrtcRefusal(self._fetch(program, "ProgramLog"), status.name)
            ptx = self._fetch(program, "PTX").rstrip(b"\0").decode(errors="replace")
            cubin = self._fetch(program, "CUBIN") if self.assembles else b""
            lowered = {entry: nvrtc.nvrtcGetLoweredName(program, entry.encode())[1].decode() for entry in entries}
            return Output(ptx, cubin, lowered)
        finally:
            nvrtc.nvrtcDestroyProgram(program)

    def _fetch(self, program: object, what: str) -> bytes:
        # Not `bytes`: CPython shares the one-byte ones, and the binding would write into it.
        output = bytearray(getattr(self.library, f"nvrtcGet{what}Size")(program)[1] + 1)
        getattr(self.library, f"nvrtcGet{what}")(program, output)
        return bytes(output[:-1])


def _flag_name(flag: str) -> str:
    return flag.lstrip("-").partition("=")[0]


def _is_in_use(library: ctypes.CDLL) -> bool:
    found = cuda_module("pathfinder").load_nvidia_dynamic_lib("nvrtc")
    return ctypes.CDLL(found.abs_path)._handle == library._handle


def _load(path: str) -> ctypes.CDLL:
    """Loads it before cuda-python looks for one, along with the built-ins library that it will ask for by name."""
    try:
        for builtins in Path(path).parent.glob("libnvrtc-builtins.so.*"):
            ctypes.CDLL(str(builtins))
        return ctypes.CDLL(path)
    except OSError as problem:
        raise Unavailable(f"cannot load {path}: {problem}", "give `--nvrtc` the path of a libnvrtc.so.") from None
