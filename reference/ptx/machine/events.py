"""What the machine tells its observers. Lanes are numbered within the tile that is running."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from lanediff.reference.ptx.isa.forms import Value
from lanediff.reference.ptx.isa.meanings import Collective, Fence, MemoryOperation
from lanediff.reference.ptx.syntax.nodes import Instruction
from lanediff.reference.types import Array

from .memory import Region
from .taint import Origin
from .tile import Tile


class Halt(Exception):
    """The launch cannot go on. The observers have been told why."""


@dataclass(slots=True, eq=False)
class Access:
    """One element of a memory instruction, by the lanes for which it falls in one region. It has just taken effect."""

    code: Instruction
    operation: MemoryOperation
    region: Region
    lanes: Array
    cells: Array  # a row for each lane
    index: Array  # among the region's words of the element's size
    before: Array | None = None  # for a store, what was there
    stored: Value = None
    # An observer's answers, for each lane. The machine turns them into taint.
    result_varies: Value = False  # whether another schedule could make it read something else
    cell_varies: Value = False  # whether another could leave something else in the cell


class Stray(Enum):
    WILD = auto()
    OUT_OF_BOUNDS = auto()
    READ_ONLY = auto()
    MISALIGNED = auto()


class StrayAccess(NamedTuple):
    how: Stray
    code: Instruction
    operation: MemoryOperation
    lane: int
    address: int
    region: Region | None = None
    offset: int = 0


class UndefinedUse(NamedTuple):
    code: Instruction
    lane: int
    use: str  # such as "an address"
    origin: Origin


@dataclass(eq=False)
class Meeting:
    """Lanes that have all they waited for, and complete a collective instruction together."""

    meaning: Collective
    lanes: Array
    masks: Array | None  # for a warp instruction, each lane's members
    numbers: Array | None  # for a barrier, the one that each lane named
    sites: Array  # where each lane waited, as a key of `codes`
    codes: dict[int, Instruction]


class Waiter(NamedTuple):
    lane: int
    code: Instruction


class Observer:
    """Watches a launch. It may raise Halt, and changes nothing else."""

    def tile_started(self, tile: Tile) -> None:
        self.tile = tile

    def accessed(self, access: Access) -> None:
        pass

    def strayed(self, access: StrayAccess) -> None:
        """The launch halts after this."""

    def used_undefined(self, use: UndefinedUse) -> None:
        pass

    def fenced(self, lanes: Array, fence: Fence) -> None:
        pass

    def met(self, meeting: Meeting) -> None:
        pass

    def passed_barrier(self, groups: Array) -> None:
        pass

    def deadlocked(self, waiters: Sequence[Waiter]) -> None:
        """One lane for each form of instruction at which some still wait. The launch halts after this."""
