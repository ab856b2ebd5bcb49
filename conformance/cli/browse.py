"""`lanediff list`, `show` and `doctor`, which run nothing."""

from __future__ import annotations

import itertools
import platform
import sys
from importlib.metadata import version
from typing import Annotated

import numpy as np
from typer import Argument, Exit, Option

from lanediff.backends.emit.targets import DEFAULT_TARGET, ptx_header
from lanediff.backends.lowering import Lowerer
from lanediff.backends.spec import CUDA_BACKENDS, BackendSpec
from lanediff.generators.casefile.selection import select, select_one
from lanediff.isolation.runner import shared_runner
from lanediff.reference.errors import InputError, LanediffError, NoGpu
from lanediff.reports.terminal import line
from lanediff.reports.text import visible
from lanediff.session.batches import suites_folder
from lanediff.session.session import in_shard

from . import options as o
from .console import show, writing_to

NO_CODE = ("cuda", "auto", "reference")


def list_cases(selectors: o.Selectors = None, shard: o.Shard = "1/1") -> None:
    """Print the ids of cases, one a line."""
    refs = in_shard(select(selectors or [], suites_folder()), o.read_shard(shard))
    with writing_to(sys.stdout):
        for ref in refs:
            print(visible(ref.id).replace("\n", "\\n"))


def show_case(
    selectors: Annotated[list[str], Argument(metavar="[PATH] ID", help="One case.")],
    ptx: Annotated[bool, Option("--ptx", help="Print its PTX.")] = False,
    cuda: Annotated[bool, Option("--cuda", help="Print its CUDA C++.")] = False,
    target: Annotated[str, Option(help="The architecture of the PTX.")] = DEFAULT_TARGET,
    backend: Annotated[str, Option(metavar="NAME", help="Print what this backend compiles.")] = "",
) -> None:
    """Print a case's program after templating, its PTX or its CUDA C++."""
    ref = select_one(selectors, suites_folder())
    ptx_header(target)
    if ptx + cuda + bool(backend) > 1:
        raise InputError("`--ptx`, `--cuda` and `--backend` each choose what to print", "give only one.")
    if backend in NO_CODE:
        raise InputError(f"`{backend}` has no code of its own", "use `--ptx` or `--cuda`, or name one backend.")
    plan = ref.build().subject if ptx or cuda or backend else None
    if not plan:
        text = ref.source()
    elif backend or (ptx and plan.is_own):
        if target != DEFAULT_TARGET:
            raise InputError("`--target` applies only to `--ptx` of a `program`", "leave it out.")
        text = shared_runner().code(BackendSpec(backend or "cpu"), plan)
    elif not plan.is_own:
        text = "\n".join(map(Lowerer(BackendSpec("nvrtc" if cuda else "cpu"), target).code, plan.kernels))
    else:
        text = plan.kernels[0].source.text
    with writing_to(sys.stdout):
        print(visible(text).rstrip())


def doctor() -> None:
    """Show the devices and toolchains that each backend would use."""
    from lanediff.backends.plugins import installed_plugins

    runner, broken = shared_runner(), False
    show([line(f"lanediff {version('lanediff')}, Python {platform.python_version()}, NumPy {np.__version__}")])
    for index in itertools.count():
        try:
            found = runner.toolchain(BackendSpec("ptx-jit", device=index))
        except LanediffError:
            break
        show([line((f"device {index}".ljust(11), "bold"), f"{found.device}, {found.arch}, {found.uuid}")])
    for name in (*CUDA_BACKENDS, "cpu", "nvrtc-cpu", *installed_plugins()):
        try:
            show([line((name.ljust(11), "bold"), str(runner.toolchain(BackendSpec(name))))])
        except LanediffError as problem:
            broken |= name in CUDA_BACKENDS and not isinstance(problem, NoGpu)
            show(
                [
                    line((name.ljust(11), "bold"), (problem.message, "yellow")),
                    line(("Fix: ", "green"), problem.fix, indent=11),
                ]
            )
    raise Exit(2 * broken)
