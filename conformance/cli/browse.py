"""`lanediff list` and `lanediff show`, which run nothing."""

from __future__ import annotations

import sys
from dataclasses import replace
from typing import Annotated

from typer import Argument, Option

from lanediff.backends.descriptor import Place
from lanediff.backends.emit.targets import gpu_named
from lanediff.backends.faults.named import with_fault
from lanediff.backends.lowering import Lowerer
from lanediff.backends.registry import (
    ALIASES,
    COMPILER,
    COMPILER_ALONE,
    INTERPRETER,
    NVRTC_ALONE,
    descriptor_of,
    listed,
)
from lanediff.backends.spec import BackendSpec
from lanediff.isolation.runner import DEFAULT_TIMEOUT, shared_runner
from lanediff.reference.errors import InputError
from lanediff.reference.launch.plan import Plan
from lanediff.reports.text import on_one_line, visible
from lanediff.session.suites import select_case, select_cases
from lanediff.session.supervision import build_safely

from . import options as o
from .console import writing_to


def list_cases(selectors: o.Selectors = None, shard: o.Shard = "1/1") -> None:
    """Print the ids of cases, one a line."""
    refs = select_cases(selectors)
    with writing_to(sys.stdout):
        for ref in o.read_shard(shard).take(refs):
            print(on_one_line(ref.id))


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
    if target:
        target = gpu_named(target)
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
