"""The steps of a case, as a backend that keeps its buffers resident gets them. Offsets count bytes from element 0."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from lanediff.reference.launch.code import Dim3
from lanediff.reference.types import Array, Type


@dataclass(frozen=True, eq=False)
class Memory:
    """A buffer between two runs of guard bytes. Copy all of `image` to a device and back, so that overruns show."""

    image: Array  # of uint8
    offset: int  # of the first element, in bytes
    type: Type
    count: int
    name: str = ""

    @property
    def elements(self) -> Array:
        """A view of the buffer alone. A bool is a byte."""
        return self.image[self.offset : self.offset + self.count * self.type.size].view(self.type.storage)


@dataclass(frozen=True)
class Launch:
    compiled: Any  # what the backend's `compile` gave
    groups: Dim3
    args: Sequence[Memory | np.generic]


@dataclass(frozen=True, eq=False)
class Upload:
    memory: Memory
    offset: int
    data: Array  # of uint8


@dataclass(frozen=True)
class Clear:
    """Sets every element to 0."""

    memory: Memory


@dataclass(frozen=True, eq=False)
class Read:
    """Asks for the bytes as they are at this step. They need not arrive before the next `Wait`, or the end."""

    memory: Memory
    offset: int
    into: Array  # of uint8, for the backend to fill


@dataclass(frozen=True)
class Wait:
    """The host needs what has been read."""


Step: TypeAlias = Launch | Upload | Clear | Read | Wait


def zero_counts() -> Counter[str]:
    """The counters of what steps cost, for a backend that keeps them all. One that it leaves out is unknown."""
    return Counter(upload_bytes=0, readback_bytes=0, param_upload_bytes=0, sync_points=0, kernel_launches=0)
