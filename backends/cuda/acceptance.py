"""Whether a GPU would take some PTX at all. The interpreter reads more than an assembler does, so one is asked."""

from __future__ import annotations

import re
from functools import cache, lru_cache

from lanediff.backends.emit.targets import DEFAULT_TARGET, runs_on
from lanediff.reference.errors import InputError, LanediffError, Unavailable, Unsupported

from .assemblers import Assembler, Rejected
from .ptx_text import PtxVersion, target_of, version_of

_AT_A_LINE = re.compile(r"line (\d+); (?:error|fatal) *: (.*)")
# What an assembler says of a module as a whole when the module, and not the assembler, is at fault.
_MISTAKE = re.compile(r"uses too much|Unresolved extern|Undefined reference|Missing \.|does not support \.target")
_TARGET_FIX = "write a `.target` that has this instruction, and a `.version` that has both."


def check_target(ptx: str, arch: str, file: str) -> None:
    """`arch` is empty if the run is for no GPU in particular."""
    target = target_of(ptx)
    if arch and not runs_on(target, arch):
        fix = f"compile it for {arch}, or use `--backend cpu` with no `--target`, which runs PTX for any GPU."
        raise Unsupported(f"the PTX is for {target}, which a GPU of {arch} cannot run", fix, file)


@cache
def _installed(target: str) -> Assembler:
    return Assembler(target, level=0)


@cache
def newest_installed() -> PtxVersion | None:
    try:
        return _installed(DEFAULT_TARGET).newest_ptx
    except Unavailable:
        return None


@lru_cache(maxsize=32)
def refusal_of(ptx: str) -> Rejected | None:
    """What the installed assembler has against it. Nothing, on a machine that has none."""
    target = target_of(ptx)
    if runs_on(target, "sm_75") and not target.endswith(("a", "f")):
        target = "sm_75"  # the oldest that it assembles for
    try:
        _installed(target).assemble(ptx)
    except Rejected as refusal:
        return refusal
    except Unavailable:
        return None
    return None


def check_assembles(ptx: str, file: str) -> None:
    """For a file of PTX."""
    if refusal := refusal_of(ptx):
        raise too_new(ptx, newest_installed(), refusal, file) or mistake_in(refusal, file)


def too_new(ptx: str, limit: PtxVersion | None, refusal: Rejected, file: str) -> LanediffError | None:
    """The error to give if an assembler refused PTX that is from a later release than itself."""
    if not limit or version_of(ptx) <= limit:
        return None
    message = f"the PTX is of version {version_of(ptx)}, and the assembler reads up to {limit}:\n{refusal.log}"
    return Unsupported(message, "use a newer assembler or driver, or PTX from an older compiler.", file)


def is_mistake(refusal: Rejected) -> bool:
    return bool(_AT_A_LINE.search(refusal.log) or _MISTAKE.search(refusal.log))


def mistake_in(refusal: Rejected, file: str) -> InputError:
    found = _AT_A_LINE.search(refusal.log)
    if not found:
        fix = "correct it: PTX starts with a `.version` and a `.target` that the installed CUDA release knows."
        if _MISTAKE.search(refusal.log):
            fix = "correct what the assembler names."
        return InputError(f"no GPU would take this PTX:\n{refusal.log}", fix, file)
    line = int(found[1])
    fix = _TARGET_FIX if re.search(r"\.target|\.version|PTX ISA", found[2]) else "correct that line."
    return InputError(f"no GPU would take this PTX: {found[2]}", fix, f"{file}:{line}", (line,))
