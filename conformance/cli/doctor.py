"""`lanediff doctor`."""

from __future__ import annotations

import itertools
import platform
from collections.abc import Iterator
from importlib.metadata import version

import numpy as np
from rich.text import Text
from typer import Exit

from lanediff.backends.descriptor import Place
from lanediff.backends.frontend.compile import compile_cuda
from lanediff.backends.frontend.files import CudaFile
from lanediff.backends.registry import DRIVER_ALONE, descriptor_of, listed
from lanediff.backends.spec import BackendSpec
from lanediff.isolation.runner import shared_runner
from lanediff.reference.errors import LanediffError, NoGpu, OldDriver
from lanediff.reports.terminal import line

from .console import show

NAME_WIDTH = 11
MAX_DEVICES = 16  # to list for a plug-in, whose factory may take any number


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
