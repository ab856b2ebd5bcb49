"""`lanediff list`, `show` and `doctor`, which run nothing."""

from __future__ import annotations

import itertools
import platform
import sys
from collections.abc import Iterator
from dataclasses import replace
from importlib.metadata import version
from typing import Annotated

import numpy as np
from rich.text import Text
from typer import Argument, Exit, Option

from lanediff.backends.descriptor import Place
from lanediff.backends.emit.targets import gpu_named
from lanediff.backends.faults.named import with_fault
from lanediff.backends.frontend.compile import compile_cuda
from lanediff.backends.frontend.files import CudaFile
from lanediff.backends.lowering import Lowerer
from lanediff.backends.registry import (
    ALIASES,
    COMPILER,
    COMPILER_ALONE,
    DRIVER_ALONE,
    INTERPRETER,
    NVRTC_ALONE,
    descriptor_of,
    listed,
)
from lanediff.backends.spec import BackendSpec
from lanediff.isolation.runner import DEFAULT_TIMEOUT, shared_runner
from lanediff.reference.errors import InputError, LanediffError, NoGpu, OldDriver
from lanediff.reference.launch.plan import Plan
from lanediff.reports.terminal import line
from lanediff.reports.text import visible
from lanediff.session.suites import select_case, select_cases
from lanediff.session.supervision import build_safely

from . import options as o
from .console import show, writing_to

NAME_WIDTH = 11
MAX_DEVICES = 16  # to list for a plug-in, whose factory may take any number


def list_cases(selectors: o.Selectors = None, shard: o.Shard = "1/1") -> None:
    """Print the ids of cases, one a line."""
    refs = select_cases(selectors)
    with writing_to(sys.stdout):
        for ref in o.read_shard(shard).take(refs):
            print(visible(ref.id).replace("\n", "\\n"))


def show_case(
    selectors: Annotated[list[str], Argument(metavar="[PATH] ID", help="One case.")],
    ptx: Annotated[bool, Option("--ptx", help="Print its PTX.")] = False,
    cuda: Annotated[bool, Option("--cuda", help="Print its CUDA C++.")] = False,
    target: Annotated[str, Option(metavar="ARCH", help="The GPU that the PTX is for.")] = "",
    backend: Annotated[str, Option(metavar="NAME", help="Print what this backend compiles.")] = "",
    compiler: Annotated[str, Option(metavar="COMMAND", help="Print the PTX that this compiler makes.")] = "",
    fault: o.Fault = "",
    front_end: o.FrontEnd = None,
    nvrtc: Annotated[str, Option(metavar="PATH", help="Compile with this libnvrtc.so.")] = "",
    nvrtc_flags: o.NvrtcFlags = None,
) -> None:
    """Print a case's program after templating, its PTX or its CUDA C++."""
    ref = select_case(selectors)
    target = target and gpu_named(target)
    if len([choice for choice in (ptx, cuda, backend) if choice]) > 1:
        raise InputError("`--ptx`, `--cuda` and `--backend` each choose what to print", "give only one.")
    if backend in (*ALIASES, *listed(Place.NOWHERE)):
        raise InputError(f"`{backend}` has no code of its own", "use `--ptx` or `--cuda`, or name one backend.")
    if compiler and (cuda or backend not in ("", COMPILER, COMPILER_ALONE)):
        raise InputError("`--compiler` chooses what to print", "leave out `--cuda` and `--backend`.")
    spec = BackendSpec(backend, nvrtc=nvrtc, nvrtc_flags=tuple(nvrtc_flags or ()), compiler=compiler)
    spec = replace(spec, front_end=front_end, target=target, fault=fault)
    if compiler or backend:
        plan = build_safely(ref, DEFAULT_TIMEOUT).subject
        text = shared_runner().code(replace(spec, name=backend or COMPILER_ALONE), plan)
    elif ptx or cuda:
        text = _lowered(build_safely(ref, DEFAULT_TIMEOUT).subject, cuda, spec)
    elif fault:
        raise InputError("a fault changes the code that a program is lowered to", "add `--ptx` or `--cuda`.")
    else:
        text = ref.program_text() or build_safely(ref, DEFAULT_TIMEOUT).subject.kernels[0].source.text
    with writing_to(sys.stdout):
        print(visible(text).rstrip())


def _lowered(plan: Plan, to_cuda: bool, spec: BackendSpec) -> str:
    if plan.is_own and to_cuda:
        return plan.kernels[0].source.text
    spec = replace(spec, name=NVRTC_ALONE if to_cuda else INTERPRETER)
    if plan.is_own:
        return shared_runner().code(spec, plan)
    if spec.fault:
        plan = with_fault(plan, spec.fault)
    return "\n".join(map(Lowerer(descriptor_of(spec.name), spec).code, plan.kernels))


def doctor() -> None:
    """Show the devices and toolchains that each backend would use."""
    from lanediff.backends.plugins import installed_plugins

    show([line(f"lanediff {version('lanediff')}, Python {platform.python_version()}, NumPy {np.__version__}")])
    show(_device_lines())
    is_broken = False
    for name in (*listed(Place.GPU, Place.INTERPRETER), *installed_plugins()):
        heading = (name.ljust(NAME_WIDTH), "bold")
        try:
            show([line(heading, str(shared_runner().toolchain(BackendSpec(name))))])
        except LanediffError as problem:
            show([line(heading, (problem.message, "yellow")), line(("Fix: ", "green"), problem.fix, indent=NAME_WIDTH)])
            if descriptor_of(name).place is Place.GPU and not isinstance(problem, NoGpu | OldDriver):
                is_broken = True
        if descriptor_of(name).place is Place.PLUGIN:
            show(_other_device_lines(name))
    show(_front_end_lines())
    raise Exit(2 if is_broken else 0)


def _other_device_lines(plugin: str) -> Iterator[Text]:
    for index in range(1, MAX_DEVICES):
        try:
            found = shared_runner().toolchain(BackendSpec(plugin, device=index))
        except LanediffError:
            return
        yield line(f"--device {index}: {found}", indent=NAME_WIDTH)


def _front_end_lines() -> Iterator[Text]:
    heading = (".cu files".ljust(NAME_WIDTH), "bold")
    try:
        compiled = compile_cuda(CudaFile.of_text("__global__ void empty() {}"))
    except LanediffError as problem:
        yield line(heading, (problem.message, "yellow"))
        yield line(("Fix: ", "green"), problem.fix, indent=NAME_WIDTH)
    else:
        yield line(heading, "; ".join([compiled.compiler, *compiled.remarks]))


def _device_lines() -> Iterator[Text]:
    for index in itertools.count():
        try:
            found = shared_runner().toolchain(BackendSpec(DRIVER_ALONE, device=index))
        except LanediffError:
            return
        yield line((f"device {index}".ljust(NAME_WIDTH), "bold"), f"{found.device}, {found.arch}, {found.uuid}")
