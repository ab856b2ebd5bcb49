"""Who last wrote each element of a buffer. Both interpreters can say."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from lanediff.reference.types import Array

NO_WRITER = -1


class Site(NamedTuple):
    """A line that writes, in a launch of some size."""

    groups: int
    group_size: int
    line: int  # of the kernel's source; 0 if it lies elsewhere
    where: str


class Authors:
    def __init__(self, count: int) -> None:
        self.lanes = np.full(count, NO_WRITER, np.int32)
        self._numbers = np.zeros(count, np.int32)  # of each element's site
        self._sites: dict[Site, int] = {}

    def note(self, elements: Array, lanes: Array, site: Site) -> None:
        self.lanes[elements] = lanes
        self._numbers[elements] = self._sites.setdefault(site, len(self._sites))

    def site_of(self, element: int) -> Site | None:
        if self.lanes[element] == NO_WRITER:
            return None
        return list(self._sites)[int(self._numbers[element])]
