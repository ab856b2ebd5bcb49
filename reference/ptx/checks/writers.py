"""Who wrote each element of the buffers."""

from __future__ import annotations

import numpy as np

from lanediff.reference.launch.authors import NO_WRITER, Authors, Site
from lanediff.reference.ptx.machine.access import Access
from lanediff.reference.ptx.machine.events import Observer
from lanediff.reference.ptx.machine.tile import Tile
from lanediff.reference.ptx.syntax.source_map import SourceMap
from lanediff.reference.races import Kind
from lanediff.reference.types import Array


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
    """For one launch. `authors`, which goes by the names of buffers, lasts from one to the next."""

    def __init__(self, source_map: SourceMap, authors: dict[str, Authors]) -> None:
        self.authors = authors
        self.by_several: dict[str, Array] = {}  # for each element, whether more than one lane wrote it
        self._source_map = source_map
        self._sites: dict[int, Site] = {}  # by the id of the instruction

    def tile_started(self, tile: Tile) -> None:
        super().tile_started(tile)
        self._numbers = numbers_of(tile, tile.everyone)

    def accessed(self, access: Access) -> None:
        region = access.region
        if region.space != "global" or access.operation.kind is Kind.READ:
            return
        if region.name not in self.by_several:
            count = len(region.data) // region.element
            self.authors.setdefault(region.name, Authors(count))
            self.by_several[region.name] = np.zeros(count, bool)
        authors = self.authors[region.name]
        elements = elements_of(access)
        lanes = self._numbers[access.lanes][:, None]
        before = authors.lanes[elements]
        authors.note(elements, lanes, self._site_of(access))
        has_a_rival = (authors.lanes[elements] != lanes) | ((before != NO_WRITER) & (before != lanes))
        self.by_several[region.name][elements[has_a_rival]] = True

    def _site_of(self, access: Access) -> Site:
        code = access.code
        if id(code) not in self._sites:
            shape = self.tile.shape
            line = self._source_map.line(code)
            self._sites[id(code)] = Site(shape.group_count, shape.group_size, line, self._source_map.place(code))
        return self._sites[id(code)]
