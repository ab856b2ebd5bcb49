"""Who wrote each element of the buffers."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lanediff.reference.ptx.machine.access import Access
from lanediff.reference.ptx.machine.events import Observer
from lanediff.reference.ptx.machine.memory import Region
from lanediff.reference.ptx.machine.tile import Tile
from lanediff.reference.ptx.syntax.nodes import Instruction
from lanediff.reference.races import Kind
from lanediff.reference.types import Array

NOBODY = -1


@dataclass
class Written:
    """By element."""

    lanes: Array  # the last to write it, numbered as users number them
    sites: Array  # where it did so, as an index into the codes
    by_several: Array


def elements_of(access: Access) -> Array:
    """A row for each lane."""
    element = access.region.element
    first = access.index(access.size) * access.size // element
    return np.asarray(first[:, None] + np.arange(max(access.size // element, 1)))


def numbers_of(tile: Tile, lanes: Array) -> Array:
    shape = tile.shape
    numbers = np.array([shape.group_number(tile.first_group + group) for group in range(tile.groups)])
    return np.asarray(numbers[tile.group[lanes]] * shape.group_size + tile.local[lanes])


class Writers(Observer):
    def __init__(self) -> None:
        self.written: dict[str, Written] = {}  # by the name of the buffer
        self.codes: list[Instruction] = []
        self._sites: dict[int, int] = {}  # by the id of the instruction

    def tile_started(self, tile: Tile) -> None:
        self._numbers = numbers_of(tile, tile.everyone)

    def accessed(self, access: Access) -> None:
        if access.region.space != "global" or access.operation.kind is Kind.READ:
            return
        if id(access.code) not in self._sites:
            self._sites[id(access.code)] = len(self.codes)
            self.codes.append(access.code)
        written = self._of(access.region)
        elements = elements_of(access)
        lanes = self._numbers[access.lanes][:, None]
        before = written.lanes[elements]
        written.lanes[elements] = lanes
        written.sites[elements] = self._sites[id(access.code)]
        has_a_rival = (written.lanes[elements] != lanes) | ((before != NOBODY) & (before != lanes))
        written.by_several[elements[has_a_rival]] = True

    def _of(self, region: Region) -> Written:
        if region.name not in self.written:
            count = len(region.data) // region.element
            self.written[region.name] = Written(
                np.full(count, NOBODY), np.zeros(count, np.int32), np.zeros(count, bool)
            )
        return self.written[region.name]
