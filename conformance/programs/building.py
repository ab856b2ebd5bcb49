"""Builds a program from its sources and the user's own flags for nvcc."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from lanediff.backends.emit.targets import DEFAULT_TARGET, capability
from lanediff.backends.frontend.nvcc import Nvcc, installed_nvcc
from lanediff.reference.errors import InputError, Unavailable, Unsupported

from .executables import CLOSED_FIX, CLOSED_LIBRARY
from .processes import ProcessGroup

SOURCE_SUFFIXES = (".cu", ".cpp", ".cc", ".cxx", ".c")
ARCHITECTURE_FLAGS = ("-arch", "--gpu-architecture", "-gencode", "--generate-code", "-code", "--gpu-code")
# lanediff chooses these itself. Each takes a value.
REPLACED_FLAGS = (*ARCHITECTURE_FLAGS, "-cudart", "--cudart", "-o", "--output-file")
FLAGS = ("-cudart=shared", "--no-compress", "-allow-unsupported-compiler", "-Wno-deprecated-gpu-targets")
# What gives the lines of device and of host code, and the flags that already do.
LINE_FLAGS = {"-lineinfo": {"-G", "--device-debug"}, "-Xcompiler=-g1": {"-g", "--debug"}}
LOG_CHARACTERS = 4000
_ARCHITECTURE = re.compile(r"(?:sm|compute)_(\d+)([af]?)")
_MISSING = re.compile(r"cannot find -l(\w+)|fatal error: (\w+)\.h\w*: No such file")


def find_nvcc() -> Nvcc:
    nvcc = installed_nvcc(os.environ.get("CUDACXX", ""))
    if not nvcc:
        raise Unavailable("nvcc is not installed", 'run `pip install "cuda-toolkit[nvcc,cudart,cccl,crt]"`.')
    return nvcc


def is_source(word: str) -> bool:
    return word.endswith(SOURCE_SUFFIXES) and not word.startswith("-")


def find_executable(words: Sequence[str]) -> Path:
    name, *others = words
    if others:
        message = f"`{name}` is not a source file, so it cannot take the compiler's `{others[0]}`"
        raise InputError(message, "put the program's own arguments after `--`. `--help` lists lanediff's options.")
    found = name if os.path.lexists(name) else shutil.which(name)
    if not found or not os.path.isfile(found) or not os.access(found, os.X_OK):
        raise InputError(f"`{name}` is not a program that can be run", "name an executable, or a .cu file.")
    return Path(found).absolute()


def _sorted_out(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """The words that nvcc gets, and the architectures that the others name."""
    kept = []
    architectures: list[tuple[str, str]] = []
    remaining = iter(words)
    for word in remaining:
        flag, has_value, value = word.partition("=")
        if flag not in REPLACED_FLAGS:
            kept.append(word)
            continue
        value = value if has_value else next(remaining, "")
        if flag in ARCHITECTURE_FLAGS:
            architectures += _ARCHITECTURE.findall(value)
    architectures.sort(key=lambda found: (int(found[0]), found[1]))
    return kept, ["".join(found) for found in architectures]


def build(words: Sequence[str], output: Path, libraries: Path, target: str) -> str:
    """Gives the compiler's name. `target` is the GPU that launches will be replayed on, if there is one."""
    for word in filter(is_source, words):
        if not os.path.isfile(word):
            raise InputError(f"there is no file `{word}`", "check the path.")
    kept, architectures = _sorted_out(words)
    number = capability(target or DEFAULT_TARGET)
    fitting = [name for name in architectures if not target or capability(name) <= number]
    virtual = f"compute_{fitting[-1] if fitting else number}"
    lines = [flag for flag, superseding in LINE_FLAGS.items() if superseding.isdisjoint(kept)]
    nvcc = find_nvcc()
    # The tail call of a small function would hide its caller's line.
    command = [nvcc.path, f"-L{libraries}", *kept, *FLAGS, *lines, "-Xcompiler=-fno-optimize-sibling-calls"]
    command += [f"-gencode=arch={virtual},code={virtual}", "-o", str(output)]
    environment = os.environ | {"LC_ALL": "C", "TMPDIR": str(output.parent)}
    pipe = subprocess.PIPE
    with ProcessGroup(command, environment, stdin=subprocess.DEVNULL, stdout=pipe, stderr=subprocess.STDOUT) as group:
        log = os.fsdecode(group.leader.communicate()[0]).strip()
    if group.leader.returncode:
        raise _failure(log, nvcc.name)
    if not os.access(output, os.X_OK):
        raise InputError("with these flags, nvcc builds no executable", "leave out flags such as `-c` and `-ptx`.")
    return nvcc.name


def _failure(log: str, compiler: str) -> InputError | Unsupported:
    for found in _MISSING.finditer(log):
        if closed := CLOSED_LIBRARY.match(f"lib{found[1] or found[2]}"):
            return Unsupported(f"the program uses lib{closed[1]}, which is a closed library", CLOSED_FIX)
    fix = "give the source files and flags that you give nvcc, and put the program's own arguments after `--`."
    return InputError(f"{compiler} cannot build the program:\n{log[-LOG_CHARACTERS:]}", fix)
