"""What a plug-in backend implements. docs/own-backend.md shows a whole one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from lanediff.reference.language.nodes import Kernel
from lanediff.reference.language.support import Support
from lanediff.reference.launch.code import Dim3
from lanediff.reference.types import Array, Type


@dataclass(frozen=True, eq=False)
class Memory:
    """A buffer between two runs of guard bytes. Copy all of `image` to a device and back, so that overruns show."""

    image: Array  # of uint8
    offset: int  # of the first element, in bytes
    type: Type
    count: int

    @property
    def elements(self) -> Array:
        """A view of the buffer alone. A bool is a byte."""
        return self.image[self.offset : self.offset + self.count * self.type.size].view(self.type.storage)


class Backend(Protocol):
    """It runs in a supervised process of its own, so it may crash or hang without ending the run."""

    support: Support

    def describe(self) -> Mapping[str, str]:
        """Any of compiler, version, flags, device, uuid, arch and driver. They are recorded with the results."""

    def code(self, kernel: Kernel) -> str:
        """What the kernel is lowered to, for `lanediff show` and for reports."""

    def compile(self, kernels: Sequence[Kernel]) -> Sequence[object]:
        """One object for each kernel, to be passed to `launch`. Their names need not differ."""

    def launch(self, compiled: Any, groups: Dim3, args: Sequence[Memory | np.generic]) -> None:
        """Runs to the end and updates each Memory in place.

        `args` follows `kernel.params`, and then has a u32 length for each buffer in `kernel.measured`.
        """
