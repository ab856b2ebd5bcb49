"""The mbarriers of a tile.

An mbarrier's word in shared memory holds only its number here and the parity of its phase, so that a wait is one load.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lanediff.reference.ptx.syntax.nodes import Instruction
from lanediff.reference.types import Array

from .memory import Region

MARK = 0x6D62_6172 << 32  # above the number, so that other data is not taken for an mbarrier
MAX_COUNT = 2**20 - 1
MAX_IN_A_GROUP = 1024


@dataclass(eq=False)
class Mbarrier:
    number: int
    agent: int  # its workgroup in the tile times MAX_IN_A_GROUP, and its place among that workgroup's
    region: Region
    index: int  # among the region's 8-byte words
    made_at: Instruction
    expected: int  # arrivals in each phase
    pending: int
    bytes_pending: int = 0
    phase: int = 0
    is_heard: bool = True  # whether a wait has seen the last phase end

    @property
    def name(self) -> str:
        return self.region.describe(8 * self.index % self.region.stride - self.region.lead, 8)

    def publish(self) -> None:
        self.region.words(8)[self.index] = MARK | self.number << 1 | self.phase & 1

    def end_phase_if_complete(self) -> bool:
        if self.pending or self.bytes_pending:
            return False
        self.phase += 1
        self.pending = self.expected
        self.is_heard = False
        self.publish()
        return True

    def describe_wait(self) -> str:
        awaited = []
        if self.pending:
            awaited.append(f"{self.pending} of {self.expected} arrivals")
        if self.bytes_pending > 0:
            awaited.append(f"{self.bytes_pending} bytes")
        text = f"phase {self.phase} of {self.name}"
        if awaited:
            text += f", which still lacks {' and '.join(awaited)}"
        if self.bytes_pending < 0:
            text += f", which has had {-self.bytes_pending} bytes more than it was told to expect"
        return text


class Mbarriers:
    def __init__(self) -> None:
        self.all: list[Mbarrier] = []
        self.changes = 0  # counts what could end a wait
        self._places: dict[int, dict[tuple[Region, int], int]] = {}  # by workgroup

    def add(self, group: int, region: Region, index: int, count: int, code: Instruction) -> Mbarrier:
        places = self._places.setdefault(group, {})
        place = places.setdefault((region, index), len(places) % MAX_IN_A_GROUP)
        self.all.append(Mbarrier(len(self.all), group * MAX_IN_A_GROUP + place, region, index, code, count, count))
        self.changes += 1
        return self.all[-1]

    def numbers(self, words: Array) -> Array:
        """-1 for a word that is no mbarrier."""
        numbers = (words ^ np.uint64(MARK)) >> np.uint64(1)
        return np.where(numbers < len(self.all), numbers.astype(np.int64), -1)
