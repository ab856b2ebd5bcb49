"""Any command that turns CUDA C++ into PTX. It is a compiler under test, so nothing that it makes is kept on disk."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from importlib.resources import files
from pathlib import Path

from lanediff.backends.cuda.bindings import UNKNOWN_VERSION, stamped_version
from lanediff.backends.cuda.ptx_text import entries_of
from lanediff.backends.emit.cuda import emit_cuda
from lanediff.backends.plugin_claims import gist_of
from lanediff.reference.errors import CompilerCrash, InputError, Unavailable
from lanediff.reference.language.nodes import Kernel
from lanediff.reference.language.support import EVERYTHING

from .diagnostics import Refused, check_inline_assembly, diagnostics
from .entries import unit_for, with_symbols
from .files import Compiled, CudaFile

EXAMPLE = "`--compiler 'nvcc -ptx -arch={arch} {source} -o {ptx}'`"
LOG_LINES = 12
VERSION_SECONDS = 10
NO_FUSING = ("--fmad=false", "-ffp-contract=off")  # as nvcc and clang spell it
# It shows whether the compiler fuses a product with a sum. A clang also signs it, even from behind a wrapper script.
PROBE = """
extern "C" __global__ void probe(float* x) {
    x[0] = x[1] * x[2] + x[3];
#ifdef __clang__
    asm volatile("// compiled by clang " __clang_version__);
#endif
}
"""
_FUSABLE = re.compile(r"\b(?:fma|mad)\.\S*f32|\bmul\.(?:ftz\.)?f32")
_CLANG_SIGNATURE = re.compile(r"compiled by clang (\S+)")
_PLACEHOLDER = re.compile(r"(\{(?:source|ptx|arch)\})")
_REASON = re.compile(r"(?:LLVM ERROR|Assertion|error): ?([^\n\d]{0,60})")


class _Failure(Refused):
    status = 0


class CompilerCommand:
    support = EVERYTHING

    def __init__(self, command: str, target: str) -> None:
        try:
            self._words = shlex.split(command)
        except ValueError as problem:
            raise InputError(f"`--compiler` cannot be read: {problem}", f"quote it as in {EXAMPLE}.") from None
        if "{source}" not in command or "{ptx}" not in command:
            fix = f"write it as in {EXAMPLE}, or name a plug-in as `module:factory`."
            raise InputError("`--compiler` needs `{source}` and `{ptx}` in its command", fix)
        self._target = target

    def describe(self) -> dict[str, str]:
        compiler, version = self._identity
        return {"compiler": compiler, "version": version, "flags": _joined([*self._words, *self._strictness])}

    def ptx(self, kernels: Mapping[str, Kernel]) -> str:
        try:
            return self._run(_with_intrinsics(emit_cuda(kernels)), self._strictness)
        except _Failure as failure:
            raise self._crash(failure) from None

    def files(self, kernels: Mapping[str, Kernel]) -> dict[str, str]:
        """The source, and a script beside it that makes kernel.ptx."""
        in_shell = {"{source}": '"$here/kernel.cu"', "{ptx}": '"$here/kernel.ptx"', "{arch}": self._target}
        words = [
            "".join(in_shell.get(part) or shlex.quote(part) for part in _PLACEHOLDER.split(word) if part) or "''"
            for word in [*self._words, *self._strictness]
        ]
        script = f'#!/bin/sh\nhere=$(dirname "$0")\n{" ".join(words)}\n'
        return {"kernel.cu": _with_intrinsics(emit_cuda(kernels)).decode(), "compile.sh": script}

    def compile(self, file: CudaFile, entries: Sequence[str]) -> Compiled:
        """A user's own file."""
        name = " ".join(self._identity)
        macros = "".join(f"#define {define.replace('=', ' ', 1)}\n" for define in file.defines)
        try:
            ptx = self._run(macros.encode() + unit_for(file, entries), file.flags, file.folders)
        except _Failure as failure:
            if failure.status < 0 or not diagnostics(failure.log):
                raise self._crash(failure) from None
            raise Refused(name, failure.log) from None
        compiled = replace(with_symbols(ptx, entries), compiler=name)
        check_inline_assembly(compiled)
        return compiled

    @cached_property
    def _probed(self) -> str:
        try:
            ptx = self._run(_with_intrinsics(PROBE))
        except _Failure as failure:
            raise self._unusable(_excerpt(failure.log)) from None
        if "probe" not in entries_of(ptx):
            raise self._unusable("what it wrote at {ptx} is not PTX with that kernel's entry")
        return ptx

    def _unusable(self, reason: str) -> Unavailable:
        message = f"`{_joined(self._words)}` cannot compile a kernel of one line: {reason}"
        return Unavailable(message, "correct the command; docs/toolchains.md has some that work.")

    @cached_property
    def _identity(self) -> tuple[str, str]:
        if (version := stamped_version(self._probed.encode())) != UNKNOWN_VERSION:
            return "nvcc", version
        if signature := _CLANG_SIGNATURE.search(self._probed):
            return "clang", signature[1]
        program = self._words[0]
        with suppress(subprocess.TimeoutExpired):
            command = [program, "--version"]
            done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=VERSION_SECONDS)
            if done.returncode == 0 and (number := re.search(rb"\d+\.\d[\w.+-]*", done.stdout)):
                return Path(program).name, number[0].decode()
        return Path(program).name, UNKNOWN_VERSION

    @cached_property
    def _strictness(self) -> tuple[str, ...]:
        """The flag, if one is needed, that makes it round every operation as the language does."""
        if not _FUSABLE.search(self._probed):
            return ()
        for flag in NO_FUSING:
            with suppress(_Failure):
                if not _FUSABLE.search(self._run(_with_intrinsics(PROBE), [flag])):
                    return (flag,)
        message = "the compiler fuses a float product with a sum, or leaves that to ptxas, and the kernels forbid it"
        raise Unavailable(message, f"add its flag against that to the command, such as {' or '.join(NO_FUSING)}.")

    def _run(self, source: bytes, flags: Sequence[str] = (), includes: Sequence[str] = ()) -> str:
        with tempfile.TemporaryDirectory(prefix="lanediff-") as folder:
            source_path = Path(folder, "kernels.cu")
            ptx_path = Path(folder, "kernels.ptx")
            source_path.write_bytes(source)
            values = {"{source}": str(source_path), "{ptx}": str(ptx_path), "{arch}": self._target}
            command = [_PLACEHOLDER.sub(lambda found: values[found[0]], word) for word in self._words]
            environment = os.environ | {"TMPDIR": folder}
            if includes:  # the one way of naming folders that gcc, clang and nvcc all take
                environment["CPATH"] = os.pathsep.join(filter(None, [*includes, os.environ.get("CPATH")]))
            try:
                done = subprocess.run(
                    [*command, *flags], env=environment, capture_output=True, stdin=subprocess.DEVNULL
                )
            except OSError as problem:
                message = f"cannot run {command[0]}: {problem.strerror}"
                raise Unavailable(message, "begin `--compiler` with the path of a program.") from None
            if done.returncode == 0 and ptx_path.is_file():
                return ptx_path.read_text("utf-8", "replace")
        log = (done.stderr + done.stdout).decode(errors="replace").replace(folder + os.sep, "")
        failure = _Failure(command[0], log if done.returncode else f"it wrote no file at {{ptx}}\n{log}")
        failure.status = done.returncode
        raise failure

    def _crash(self, failure: _Failure) -> CompilerCrash:
        ending = f"died of signal {-failure.status}" if failure.status < 0 else "failed"
        reason = _REASON.search(failure.log)
        fix = "if the C++ is valid this is the compiler's bug: `lanediff reduce` shrinks the case for a report."
        message = f"{self._identity[0]} {ending}: {_excerpt(failure.log)}"
        detail = reason[1].strip() if reason else f"{ending}: {gist_of(failure.log)}"
        return CompilerCrash(message, fix, detail=detail)


def _with_intrinsics(source: str) -> bytes:
    return (files(__package__) / "clang_intrinsics.cuh").read_bytes() + source.encode()


def _excerpt(log: str) -> str:
    lines = log.strip().splitlines()
    first_error = next((number for number, line in enumerate(lines) if _REASON.search(line)), 0)
    return "\n".join(lines[first_error : first_error + LOG_LINES]) or "it gave no reason"


def _joined(words: Sequence[str]) -> str:
    """As a shell would take them, but with the placeholders bare."""
    return " ".join(word if re.fullmatch(r"[\w@%+=:,./{}-]+", word) else shlex.quote(word) for word in words)
