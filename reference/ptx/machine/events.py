"""What the machine tells its observers. Lanes are numbered within the tile that is running, and come in order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from lanediff.reference.ptx.isa.meanings import MemoryOperation, Order
from lanediff.reference.ptx.syntax.nodes import Instruction
from lanediff.reference.types import Array

from .access import Access
from .memory import Region
from .statement import Statement
from .taint import Origin
from .tile import Tile


class Halt(Exception):
    """The launch cannot go on. The observers have been told why."""


class Stray(Enum):
    WILD = auto()
    OUT_OF_BOUNDS = auto()
    FREED = auto()
    READ_ONLY = auto()
    MISALIGNED = auto()
    OUTSIDE_CLUSTER = auto()


class StrayAccess(NamedTuple):
    how: Stray
    code: Instruction
    operation: MemoryOperation
    size: int
    lane: int
    address: int
    region: Region | None = None


class UndefinedUse(NamedTuple):
    code: Instruction
    lane: int
    use: str  # such as "an address"
    origin: Origin


class Place(NamedTuple):
    """Someone does something at an instruction."""

    deed: str  # such as "lane 3 waits"
    code: Instruction


class Breach(NamedTuple):
    """A rule of barriers, masks or copies is broken, so that the machine cannot go on."""

    message: str
    fix: str
    places: Sequence[Place]


@dataclass(eq=False)
class Signal:
    """Lanes arrive at barriers, or learn that the latest phase of each has ended."""

    lanes: Array
    barriers: Array  # for each lane, a number that stands for its barrier in this tile
    order: Order
    for_copies: bool = False  # the arrival speaks for the lanes' `cp.async` alone


class Observer:
    """Watches a launch. It may raise Halt, and changes nothing else."""

    def tile_started(self, tile: Tile) -> None:
        self.tile = tile

    def tile_finished(self) -> None:
        pass

    def accessed(self, access: Access) -> None:
        """A write is about to take effect. An update just has."""

    def strayed(self, access: StrayAccess) -> None:
        """The access is left out, and a load gives zero."""

    def used_undefined(self, use: UndefinedUse) -> None:
        pass

    def breached(self, breach: Breach) -> None:
        """The launch halts after this."""

    def ran(self, statement: Statement, lanes: Array) -> None:
        """Told only of fences, barriers and waits, and of what touches the accumulators of a warpgroup."""

    def synced_warps(self, lanes: Array, masks: Array) -> None:
        pass

    def gathered(self, lanes: Array, blocks: Array) -> None:
        """All that are left of their workgroups are at a barrier, each at the end of its block."""

    def passed_barrier(self, groups: Array) -> None:
        """One that all the lanes of these workgroups waited at."""

    def arrived(self, signal: Signal) -> None:
        """At any other barrier."""

    def delivered(self, barrier: int, agent: int) -> None:
        """An mbarrier has counted the bytes of the copies that were made in its name."""

    def phases_ended(self, barriers: Sequence[int]) -> None:
        pass

    def resumed(self, signal: Signal) -> None:
        pass
