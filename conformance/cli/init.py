"""`lanediff init`."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lanediff.backends.cuda.ptx_text import with_bodies_of
from lanediff.backends.emit.targets import DEFAULT_TARGET, gpu_named
from lanediff.backends.frontend.compile import NvccFirst, compile_cuda, list_kernels
from lanediff.backends.frontend.entries import KernelName
from lanediff.backends.frontend.files import CudaFile
from lanediff.generators.casefile.starter import HEADING, guess_launch, quoted, starter_case
from lanediff.isolation.signatures import signatures_of
from lanediff.reference.errors import InputError
from lanediff.reference.launch.code import Dim3, OwnKernel
from lanediff.reference.launch.shapes import WORKGROUP_FIX, dim3, is_workgroup
from lanediff.reference.ptx.syntax.parser import parse_ptx
from lanediff.reference.source import read_source
from lanediff.reports.terminal import line
from lanediff.reports.text import counted

from .console import show

_NAME = re.compile(r"(\w+)(?:<.*)?$")


def init(
    file: Annotated[Path, Argument(metavar="FILE.cu", help="A file of CUDA C++, as it is.")],
    entries: Annotated[
        list[str] | None,
        Option("--entry", metavar="KERNEL", help="Only this kernel, such as 'scan<float, 32>'. Repeatable."),
    ] = None,
    workgroup: Annotated[str, Option(metavar="X[,Y[,Z]]", help="The block. It is guessed by default.")] = "",
    include: Annotated[list[Path] | None, Option("--include", "-I", metavar="DIR", help="Repeatable.")] = None,
    define: Annotated[list[str] | None, Option("--define", "-D", metavar="NAME[=VALUE]", help="Repeatable.")] = None,
    flags: Annotated[list[str] | None, Option("--flag", metavar="FLAG", help="For the compiler. Repeatable.")] = None,
    target: Annotated[str, Option(metavar="ARCH", help="The GPU, if the file insists on one.")] = "",
    out: Annotated[Path | None, Option(metavar="FILE", help="By default NAME.yaml, in this folder.")] = None,
) -> None:
    """List the kernels of a file, and write a case file to start from."""
    out = out or Path(f"{file.stem}.yaml")
    if os.path.lexists(out):
        raise InputError(f"{out} exists already", "name another file with `--out`, or delete that one.")
    block = _workgroup(workgroup) if workgroup else None
    compiler = NvccFirst(gpu_named(target) if target else DEFAULT_TARGET)
    kernel = _read(file, include or [], define or [], flags or [])
    cuda = CudaFile.of_kernel(kernel)
    chosen = list(dict.fromkeys(entries)) if entries else _list_and_choose(cuda, compiler)

    compiled = compile_cuda(cuda, chosen, compiler)
    module = parse_ptx(with_bodies_of(compiled.ptx, compiled.entries.values()), kernel.source.file)
    signatures = signatures_of(kernel, chosen)
    cases = []
    for entry, name in zip(chosen, _case_names(chosen), strict=True):
        keys = _keys(replace(kernel, name=entry), out)
        launch = guess_launch(module, compiled.entries[entry], block)
        cases.append(starter_case(name, keys, signatures.kernels[entry], launch))
    with out.open("x", encoding="utf-8") as written:
        written.write(HEADING + "---\n".join(cases))

    command = ["lanediff", "run", str(out), "--backend", "cpu", *(["--target", target] if target else [])]
    show(map(line, compiled.remarks))
    if signatures.variables:
        show([line(f"`args` can also set these variables: {', '.join(signatures.variables)}")])
    show([line(f"Wrote {counted(len(cases), 'case')} to {out}. Correct the sizes there, which are guesses.")])
    show([line(("Next: ", "green"), shlex.join(command))])


def _read(file: Path, include: Sequence[Path], define: Sequence[str], flags: Sequence[str]) -> OwnKernel:
    if file.suffix == ".ptx":
        raise InputError("PTX does not say what a kernel's pointers point to", "name the .cu file, or write the case.")
    for folder in include:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder", "correct `--include`.")
    folders = tuple(map(os.path.realpath, include))
    defines = tuple(macro if "=" in macro else f"{macro}=1" for macro in define)
    source = read_source(file, str(file))
    return OwnKernel("", (1, 1, 1), (), source, os.path.realpath(file), folders, defines, flags=tuple(flags))


def _workgroup(text: str) -> Dim3:
    sizes = [int(size) if size.strip().isdecimal() else 0 for size in text.split(",")]
    if not is_workgroup(sizes):
        raise InputError(f"`--workgroup {text}` is not a workgroup that a GPU can launch", WORKGROUP_FIX)
    return dim3(sizes)


def _list_and_choose(file: CudaFile, compiler: NvccFirst) -> list[str]:
    """Each kernel, but of a template only one instance, since a file may have hundreds."""
    kernels = list_kernels(file, compiler)
    if not kernels:
        raise InputError(f"{file.source.file} has no kernel", "name the file that has the `__global__` functions.")
    chosen: dict[str, KernelName] = {}
    for kernel in kernels:
        if kernel.symbol:
            chosen.setdefault(kernel.entry.partition("<")[0], kernel)
    show([line(f"{file.source.file} has {counted(len(kernels), 'kernel')}:")])
    for kernel in kernels:
        remark = "" if kernel in chosen.values() else "  (no case: name it with `--entry`)"
        show([line(kernel.entry, (remark, "yellow"), indent=2)])
    if not chosen:
        fix = (
            f"name one with `--entry`, and give a template its arguments, as in `--entry '{kernels[0].entry}<float>'`."
        )
        raise InputError("nothing in the file launches its kernels, so none was compiled", fix)
    return [kernel.entry for kernel in chosen.values()]


def _case_names(entries: Sequence[str]) -> list[str]:
    """A file's only case needs none."""
    if len(entries) == 1:
        return [""]
    names: list[str] = []
    for entry in entries:
        found = _NAME.search(entry)
        name = found[1] if found else "kernel"
        names.append(f"{name}-{len(names) + 1}" if name in names else name)
    return names


def _keys(kernel: OwnKernel, out: Path) -> dict[str, str]:
    """Paths are from the case file's folder."""
    folder = os.path.realpath(out.parent)
    keys = {"file": quoted(os.path.relpath(kernel.path, folder)), "entry": quoted(kernel.name)}
    if kernel.includes:
        keys["include"] = f"[{', '.join(quoted(os.path.relpath(path, folder)) for path in kernel.includes)}]"
    if kernel.defines:
        macros = dict(define.split("=", 1) for define in kernel.defines)
        keys["define"] = f"{{{', '.join(f'{quoted(name)}: {quoted(value)}' for name, value in macros.items())}}}"
    if kernel.flags:
        keys["flags"] = f"[{', '.join(map(quoted, kernel.flags))}]"
    return keys
