"""Generates and builds the library that takes the place of the CUDA runtime and the driver in a program."""

from __future__ import annotations

import mmap
import os
import re
import shlex
import subprocess
from pathlib import Path
from typing import NamedTuple

import jinja2

from lanediff.backends.cuda.bindings import cuda_module
from lanediff.backends.frontend.cache import cached
from lanediff.reference.errors import Unavailable

from . import peer
from .calls import EXPORTS
from .calls.table import Export
from .executables import dynamic_symbols
from .memory import ADDRESSES

RUNTIME = "libcudart.so.13"
OTHER_NAMES = ("libcudart.so", "libcuda.so", "libcuda.so.1")
SOCKET_VARIABLE = "LANEDIFF_PROGRAM"
CUDA_13_FIX = "install lanediff in a virtual environment of its own, where nothing holds those packages back."
PER_THREAD_MACROS = {"_ptds": "API_PTDS", "_ptsz": "API_PTSZ"}  # that give a call of cuda.h a second name


class _Definition(NamedTuple):
    name: str
    parameters: str
    words: str


def _definition(export: Export) -> _Definition:
    parameters = []
    words = []
    for number, kind in enumerate(export.call.parameters):
        parameters.append(f"{kind.spelling} a{number}")
        words += [f"a{number}.part[{part}]" for part in range(kind.parts)] or [f"a{number}"]
    return _Definition(export.name, ", ".join(parameters) or "void", ", ".join(words) or "0")


def _real_names() -> set[str]:
    """All that the real libraries have, so that a program links whatever it calls, and a lack has a name."""
    pathfinder = cuda_module("pathfinder")
    runtime = Path(pathfinder.load_nvidia_dynamic_lib("cudart").abs_path)
    if not runtime.name.startswith(RUNTIME) or not cuda_module("bindings").__version__.startswith("13."):
        raise Unavailable("`lanediff exec` needs the packages of CUDA 13, and older ones are installed", CUDA_13_FIX)
    names = {name for name in dynamic_symbols(runtime).defined if name.lstrip("_").startswith("cuda")}
    header = Path(pathfinder.find_nvidia_header_directory("cudart"), "cuda.h").read_text(errors="replace")
    for name in set(re.findall(r"\bcu[A-Z]\w+", header)):
        names.add(name)
        names.update(name + suffix for suffix, macro in PER_THREAD_MACROS.items() if f"{macro}({name})" in header)
    return names


def source() -> str:
    template: jinja2.Template = jinja2.Template(Path(__file__).with_name("glue.c.j2").read_text(), trim_blocks=True)
    return template.render(
        exports=map(_definition, EXPORTS),
        absent=sorted(_real_names() - {export.name for export in EXPORTS}),
        helpers=peer.HELPERS,
        variable=SOCKET_VARIABLE,
        max_arguments=peer.MAX_ARGUMENTS,
        max_frames=peer.MAX_FRAMES,
        addresses=ADDRESSES,
        page=mmap.PAGESIZE,
        result=peer.RESULT,
        fault=peer.FAULT,
        lacking=peer.LACKING,
    )


def install(folder: Path) -> None:
    text = source()
    compiler = shlex.split(os.environ.get("CC") or "gcc")
    key = text, compiler, os.uname().machine, os.confstr("CS_GNU_LIBC_VERSION")
    (folder / RUNTIME).write_bytes(cached(key, lambda: _built(text, compiler, folder)))
    for name in OTHER_NAMES:
        (folder / name).symlink_to(RUNTIME)


def _built(text: str, compiler: list[str], folder: Path) -> bytes:
    (folder / "glue.c").write_text(text)
    (folder / "versions").write_text(f"{RUNTIME} {{ global: *; }};")
    linking = ["-shared", "-pthread", f"-Wl,-soname={RUNTIME},--version-script=versions"]
    fix = "install gcc, or set CC to a C compiler."
    try:
        command = [*compiler, "-O0", "-fPIC", *linking, "glue.c", "-ldl", "-o", RUNTIME]
        done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    except OSError as problem:
        raise Unavailable(f"cannot run `{compiler[0]}`: {problem.strerror}", fix) from None
    if done.returncode:
        raise Unavailable(f"`{compiler[0]}` cannot build the stand-in runtime:\n{done.stderr[:2000]}", fix)
    return (folder / RUNTIME).read_bytes()
