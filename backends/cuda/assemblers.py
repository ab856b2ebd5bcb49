"""PTX to cubin, by nvJitLink or by a `ptxas` program. Neither needs a driver."""

from __future__ import annotations

import re
import subprocess
import tempfile
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path

from lanediff.backends.emit.targets import ptx_header
from lanediff.reference.errors import CompilerCrash, CompilerTimeout, Unavailable

from .bindings import INSTALL, cuda_module, stamped_version
from .child import shared_child
from .ptx_text import PtxVersion, newest_ptx, target_of

EMPTY_KERNEL = ptx_header("sm_75") + ".visible .entry empty() { ret; }\n"
REJECTED = "if the PTX is valid this is the assembler's bug: `lanediff reduce` shrinks the case for a report."
AT_A_LINE = "a line of the PTX"  # the detail of an error whose log points to one
SMALL_MODULE = 40_000  # characters; a module gets its time again for so many
_LEVEL = re.compile(r"(?:-O|--opt-level=)([0-9])")


class Assembler:
    def __init__(self, arch: str, level: int, ptxas: str = "", flags: Sequence[str] = (), seconds: float = 0) -> None:
        # Given two levels, ptxas and nvJitLink choose differently. A user's replaces ours, but blame needs -O0 to stay.
        asked = [found[1] for found in map(_LEVEL.fullmatch, flags) if found and level]
        self.flags = [flag for flag in flags if not _LEVEL.fullmatch(flag)]
        self.flags.append(f"-O{asked[-1] if asked else level}")
        self.seconds = seconds
        self.arch = arch
        self.ptxas = ptxas
        self.level = f"-O{level}"
        self.name = "ptxas" if ptxas else "nvJitLink"

    def describe(self) -> dict[str, str]:
        try:
            cubin = self._in_place(EMPTY_KERNEL, self.arch)
        except CompilerCrash as problem:
            fix = f"use a 12.6 or later assembler that knows {self.arch}, and check its flags."
            raise Unavailable(
                f"{self.ptxas or self.name} cannot assemble an empty kernel: {problem.message}", fix
            ) from None
        return {"compiler": self.name, "version": stamped_version(cubin), "flags": " ".join(self.flags)}

    @cached_property
    def newest_ptx(self) -> PtxVersion | None:
        """The newest version that it reads, if its release is known."""
        release = re.match(r"(\d+)\.(\d+)", self.describe()["version"])
        return newest_ptx(int(release[1]), int(release[2])) if release else None

    def assemble(self, ptx: str) -> bytes:
        target = target_of(ptx)
        arch = target if target.endswith(("a", "f")) else self.arch  # such PTX assembles for no plain architecture
        seconds = self.seconds * (1 + len(ptx) / SMALL_MODULE)
        try:
            if seconds and not self.ptxas:
                return shared_child().call(partial(self._link, ptx, arch), seconds)
            return self._in_place(ptx, arch, seconds or None)
        except (subprocess.TimeoutExpired, TimeoutError):
            raise CompilerTimeout(f"{self.name} did not finish within {seconds:.1f} s", REJECTED) from None
        except ChildProcessError as death:
            raise rejection(f"nvJitLink {death}", b"") from None

    def _in_place(self, ptx: str, arch: str, seconds: float | None = None) -> bytes:
        return self._run_ptxas(ptx, arch, seconds) if self.ptxas else self._link(ptx, arch)

    def objection(self, ptx: str) -> str:
        """Why it does not assemble, in the assembler's words, or nothing if it does."""
        try:
            self.assemble(ptx)
        except Rejected as problem:
            return problem.log.partition("\n")[0].rpartition(": ")[2]
        return ""

    def _link(self, ptx: str, arch: str) -> bytes:
        library = cuda_module("bindings.nvjitlink")
        extra = [f"-Xptxas={flag}" for flag in self.flags if flag != self.level]  # it has no -O1 of its own
        options = [f"-arch={arch}", "-no-cache", self.level, *extra]
        try:
            handle = library.create(len(options), options)
        except library.nvJitLinkError as problem:
            raise rejection(f"nvJitLink refused {' '.join(options)}", str(problem).encode()) from None
        except (RuntimeError, OSError) as problem:
            raise Unavailable(f"nvJitLink cannot be loaded: {str(problem).splitlines()[0]}", INSTALL) from None
        try:
            text = ptx.encode() + b"\0"
            library.add_data(handle, library.InputType.PTX, text, len(text), "module.ptx")
            library.complete(handle)
            cubin = bytearray(library.get_linked_cubin_size(handle))
            library.get_linked_cubin(handle, cubin)
            return bytes(cubin)
        except library.nvJitLinkError as problem:
            log = bytearray(library.get_error_log_size(handle) + 1)
            library.get_error_log(handle, log)
            raise rejection("nvJitLink failed", log if log[0] else str(problem).encode()) from None
        finally:
            library.destroy(handle)

    def _run_ptxas(self, ptx: str, arch: str, seconds: float | None) -> bytes:
        with tempfile.TemporaryDirectory(prefix="lanediff-") as folder:
            Path(folder, "module.ptx").write_text(ptx, encoding="utf-8")
            command = [self.ptxas, f"-arch={arch}", *self.flags, "module.ptx", "-o", "module.cubin"]
            try:
                done = subprocess.run(
                    command, cwd=folder, capture_output=True, stdin=subprocess.DEVNULL, timeout=seconds
                )
            except OSError as problem:
                raise Unavailable(
                    f"cannot run {self.ptxas}: {problem.strerror}", "give `--ptxas` the path of the program."
                ) from None
            if done.returncode < 0:
                raise rejection(f"ptxas died of signal {-done.returncode}", done.stderr)
            if done.returncode or not Path(folder, "module.cubin").exists():
                raise rejection("ptxas failed", done.stderr)
            return Path(folder, "module.cubin").read_bytes()


class Rejected(CompilerCrash):
    log = ""


def rejection(what: str, log: bytes | bytearray) -> Rejected:
    text = log_text(log)
    detail = AT_A_LINE if re.search(r"line \d+", text) else what
    error = Rejected(f"{what}: {text}" if text else what, REJECTED, detail=detail)
    error.log = text or what
    return error


def log_text(log: bytes | bytearray, lines: int = 12) -> str:
    return "\n".join(log.split(b"\0")[0].decode(errors="replace").strip().splitlines()[:lines])
