"""The two interfaces under every backend: an engine compiles, and a device runs one plan."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lanediff.reference.errors import LanediffError
from lanediff.reference.language.support import EVERYTHING
from lanediff.reference.launch.code import Code, Dim3
from lanediff.reference.launch.plan import Buffer
from lanediff.reference.types import Array

GUARD_BYTES = 256  # at least, on each side of every buffer; also the alignment of each
STAGING_ALIGNMENT = 8


@dataclass(frozen=True, eq=False)
class Slot:
    """Where a buffer lies in the one block of memory that holds a plan's buffers and their guards."""

    name: str
    offset: int
    buffer: Buffer

    @property
    def end(self) -> int:
        return self.offset + self.buffer.data.nbytes


@dataclass
class Observation:
    """What happened."""

    changed: dict[str, Array] = field(default_factory=dict)  # the final contents of the buffers that changed
    reads: list[Array] = field(default_factory=list)
    overruns: list[tuple[str, int]] = field(default_factory=list)  # a buffer, and an index outside it that was written
    telemetry: dict[str, int] = field(default_factory=dict)
    # Only an interpreter knows these.
    hazards: list[LanediffError] = field(default_factory=list)
    inexact: set[str] = field(default_factory=set)
    ordered: set[str] = field(default_factory=set)
    written: dict[str, Array] = field(default_factory=dict)


@dataclass(frozen=True)
class Job:
    seed: int
    timeout: float
    staging: int  # the bytes that the plan's own uploads and reads move


class Device(ABC):
    """Counts what it is asked to do in `telemetry`. Operations may be queued until `finish`."""

    telemetry: Counter[str]

    @abstractmethod
    def begin(self, image: Array, slots: Sequence[Slot]) -> None: ...

    @abstractmethod
    def upload(self, slot: Slot, offset: int, data: Array) -> None: ...

    @abstractmethod
    def clear(self, slot: Slot) -> None: ...

    @abstractmethod
    def launch(self, compiled: Any, kernel: Code, groups: Dim3, args: Sequence[Slot | np.generic]) -> None: ...

    @abstractmethod
    def read(self, slot: Slot, offset: int, size: int) -> Array:
        """The bytes are there after `finish`, and until the next plan."""

    @abstractmethod
    def wait(self) -> None: ...

    @abstractmethod
    def finish(self, outcome: Observation) -> None:
        """Brings the image up to date, and frees everything."""


class Engine(ABC):
    support = EVERYTHING
    runs_own_kernels = True

    @abstractmethod
    def describe(self) -> Mapping[str, str]: ...

    @abstractmethod
    def code(self, kernel: Code) -> str: ...

    @abstractmethod
    def compile(self, kernels: Sequence[Code]) -> Sequence[Any]:
        """What an earlier call returned may stop working."""

    @abstractmethod
    def device(self, job: Job) -> Device: ...


def scalar_bytes(args: Sequence[Slot | np.generic]) -> int:
    return sum(arg.itemsize for arg in args if not isinstance(arg, Slot))
