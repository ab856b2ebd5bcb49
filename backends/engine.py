"""The two interfaces under every backend: an engine compiles, and a device runs plans."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lanediff.reference.errors import LanediffError, Unsupported
from lanediff.reference.language.support import EVERYTHING
from lanediff.reference.launch.authors import Authors
from lanediff.reference.launch.code import POINTER_BYTES, Code, Dim3
from lanediff.reference.launch.plan import Buffer
from lanediff.reference.launch.sparse import Part
from lanediff.reference.launch.tensor_map import TensorLayout
from lanediff.reference.types import Array

GUARD_BYTES = 256  # at least, on each side of every buffer; also the alignment of each
STAGING_ALIGNMENT = 8

Handle: TypeAlias = Any  # what an engine makes of a kernel; only its own devices look inside


@dataclass(frozen=True, eq=False)
class Slot:
    """Where a buffer lies in the one block of memory that holds a plan's buffers and their guards.

    A large buffer lies elsewhere, and has only its guards here.
    """

    name: str
    offset: int
    buffer: Buffer

    @property
    def end(self) -> int:
        if self.buffer.sparse:
            return self.offset
        return self.offset + self.buffer.data.nbytes


class SlotPointer(NamedTuple):
    slot: Slot
    offset: int = 0


@dataclass(frozen=True)
class Dispatch:
    """A launch as a device gets it: the code is compiled, and the buffers are placed."""

    handle: Handle
    kernel: Code
    groups: Dim3
    args: Sequence[SlotPointer | np.generic | bytes]
    cluster: Dim3 | None = None
    cooperative: bool = False

    @property
    def value_bytes(self) -> int:
        """The size of the arguments that are not pointers."""
        return sum(len(_as_bytes(arg)) for arg in self.args if not isinstance(arg, SlotPointer))

    def packed(self, addresses: Mapping[Slot, int]) -> list[bytes]:
        """The bytes of each parameter, on a device that has the slots at these addresses."""
        packed = []
        for arg in self.args:
            if isinstance(arg, SlotPointer):
                packed.append((addresses[arg.slot] + arg.offset).to_bytes(POINTER_BYTES, "little"))
            else:
                packed.append(_as_bytes(arg))
        return packed


def _as_bytes(value: np.generic | bytes) -> bytes:
    return value if isinstance(value, bytes) else value.tobytes()


class Probe(Enum):
    """What more the PTX interpreter is asked to find out about a plan."""

    NOTHING = auto()
    DOUBTS = auto()
    JITTER = auto()  # the doubts too, with the uncertain arithmetic disturbed as the seed decides
    WRITERS = auto()


class Doubts(NamedTuple):
    """For each element of a buffer, whether such a value has reached it."""

    inexact: Array
    ordered: Array


@dataclass
class Observation:
    """What happened when a plan ran."""

    changed: dict[str, Array] = field(default_factory=dict)  # the final contents of the buffers that changed
    reads: list[Array] = field(default_factory=list)
    overruns: list[tuple[str, int]] = field(default_factory=list)  # a buffer, and an index outside it that was written
    telemetry: dict[str, int] = field(default_factory=dict)
    parts: dict[str, list[Part]] = field(default_factory=dict)  # for large buffers, only the pages that changed
    counts_everything: bool = True  # if not, a counter that `telemetry` lacks is unknown, and not 0
    # Only an interpreter knows these.
    hazards: list[LanediffError] = field(default_factory=list)
    halted: bool = False  # a hazard stopped the launch, so the buffers mean nothing
    inexact: set[str] = field(default_factory=set)
    ordered: set[str] = field(default_factory=set)
    written: dict[str, Array] = field(default_factory=dict)
    lost_variables: set[str] = field(default_factory=set)  # the symbols of those that changed and are no buffers
    doubts: dict[str, Doubts] = field(default_factory=dict)  # if probed, for the buffers that have any
    authors: dict[str, Authors] = field(default_factory=dict)  # if probed


@dataclass(frozen=True)
class Needs:
    """What some plans ask of the device that is to run them."""

    seed: int
    timeout: float
    staging: int  # the bytes that their own uploads and reads move
    handles: Sequence[Handle]
    probe: Probe = Probe.NOTHING


class Device(ABC):
    """Counts what it is asked to do in `telemetry`. Operations may be queued until `finish`."""

    telemetry: Counter[str]
    # Only a device for own kernels needs these two.
    addresses: Mapping[Slot, int]  # from `begin` on
    touched: Mapping[Slot, Sequence[Part]]  # after `finish`, the bytes of each large buffer that may have changed

    @abstractmethod
    def begin(self, image: Array, slots: Sequence[Slot]) -> None:
        """Places the buffers. Their addresses may then be written into the image, until `start`."""

    @abstractmethod
    def start(self) -> None: ...

    def tensor_map(self, address: int, layout: TensorLayout) -> bytes:
        raise Unsupported("this backend has no tensor maps", "use a CUDA backend, or `cpu`.")

    @abstractmethod
    def upload(self, slot: Slot, offset: int, data: Array) -> None: ...

    @abstractmethod
    def clear(self, slot: Slot) -> None: ...

    @abstractmethod
    def launch(self, dispatch: Dispatch) -> None: ...

    @abstractmethod
    def read(self, slot: Slot, offset: int, size: int) -> Array:
        """The bytes are there after `finish`, and until the next plan."""

    @abstractmethod
    def wait(self) -> None: ...

    @abstractmethod
    def finish(self, observation: Observation) -> None:
        """Brings the image up to date, and frees everything."""


class Engine(ABC):
    support = EVERYTHING

    @abstractmethod
    def describe(self) -> Mapping[str, str]: ...

    @abstractmethod
    def code(self, kernel: Code) -> str: ...

    @abstractmethod
    def compile(self, kernels: Sequence[Code]) -> Sequence[Handle]:
        """What an earlier call returned may stop working."""

    @abstractmethod
    def device(self, needs: Needs) -> Device:
        """One on which no kernel has run: the variables of each module have their first values."""

    def reproducer(self, kernel: Code) -> Mapping[str, str]:
        """A plug-in's files for running the kernel without lanediff, if it has any."""
        return {}

    def notes(self) -> Sequence[str]:
        """What a report should say of how the latest kernels were compiled."""
        return ()

    def can_share_a_device(self, handle: Handle) -> bool:
        """Whether a plan with this kernel can run beside other plans, without one changing what another sees."""
        return False
