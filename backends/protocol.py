"""What a plug-in backend implements. docs/own-backend.md shows a whole one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np

from lanediff.reference.errors import Crash
from lanediff.reference.language.nodes import Kernel
from lanediff.reference.language.support import Support
from lanediff.reference.launch.code import Dim3

from .steps import Memory, Step


class BrokenProtocol(Crash):
    """A backend answered in a form that it may not, which nothing in a kernel excuses."""


class Compiler(Protocol):
    """What every backend has. It runs in a supervised process, so it may crash or hang without ending the run."""

    support: Support

    def describe(self) -> Mapping[str, str]:
        """Any of compiler, version, flags, device, uuid, arch and driver. They are recorded with the results."""

    def code(self, kernel: Kernel) -> str:
        """What the kernel is lowered to, for `lanediff show` and for reports."""

    def compile(self, kernels: Sequence[Kernel]) -> Sequence[object]:
        """One object for each kernel, with which it is launched. Their names need not differ."""


class Backend(Compiler, Protocol):
    """It is given one launch at a time, so nothing is known of what a case costs on it."""

    def launch(self, compiled: Any, groups: Dim3, args: Sequence[Memory | np.generic]) -> None:
        """Runs to the end and updates each Memory in place.

        `args` follows `kernel.params`, and then has a u32 length for each buffer in `kernel.measured`.
        """


@runtime_checkable
class ResidentBackend(Compiler, Protocol):
    """It is given a whole case, and counts what the case costs."""

    def run(self, memories: Sequence[Memory], steps: Sequence[Step]) -> Mapping[str, int]:
        """Does the steps in order, updates each Memory in place, and gives those of a budget's counters that it keeps.

        Copying the images in at the start, and waiting for them at the end, are not counted.
        """


@runtime_checkable
class Reproducing(Protocol):
    """A backend whose findings can be run again without lanediff."""

    def reproducer(self, kernel: Kernel) -> Mapping[str, str]:
        """Files by name. One is `device.py`, whose `run(case)` gives the final images of an exported case."""
