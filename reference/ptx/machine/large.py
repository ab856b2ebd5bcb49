"""The region of a buffer that is too large to look at whole."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from lanediff.reference.launch.sparse import PAGE_BYTES, Sparse, page_ranges, pages_under
from lanediff.reference.types import Array

from . import taint
from .memory import Region


@dataclass(eq=False, kw_only=True)
class LargeRegion(Region):
    """Its cells are bytes from the start, since splitting them later would commit all of its taint."""

    pages: set[int] = field(default_factory=set)  # that were read or written

    def __post_init__(self) -> None:
        self._fill_taint(taint.CLEAN)

    def make_unwritten(self) -> None:
        self._fill_taint(taint.UNWRITTEN)

    def _fill_taint(self, stain: np.uint16) -> None:
        self.cell = 1
        self.taint = Sparse(np.array([stain]), self.size).array()

    @property
    def touched(self) -> list[slice]:
        return page_ranges(self.pages, self.size)

    @property
    def flags(self) -> np.uint16:
        assert self.taint is not None
        found = self.doubts
        for cells in self.touched:
            found |= np.bitwise_or.reduce(self.taint[cells])
        return found & taint.FLAGS

    def overwrite(self, start: int, data: Array) -> None:
        self.pages.update(pages_under(start, len(data)))
        super().overwrite(start, data)

    def touch(self, start: int, offsets: Array) -> None:
        """An access is aligned to its size, so it lies in one page."""
        self.pages.update(np.unique((start + offsets.astype(np.int64)) // PAGE_BYTES).tolist())
