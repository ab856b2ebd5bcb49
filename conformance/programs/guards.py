"""Closes the pages of pinned and managed memory that unfinished work uses, so that the host's use of them is seen."""

from __future__ import annotations

import mmap
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from lanediff.reference.ptx.machine.memory import Region
from lanediff.reference.types import Array

from .conflicts import Conflict, Unfinished
from .footprints import Deed, Spans, Touch
from .memory import is_shared
from .peer import Peer

PAGE = mmap.PAGESIZE
OPEN = mmap.PROT_READ | mmap.PROT_WRITE
READ_ONLY = mmap.PROT_READ
CLOSED = 0
# What the host may do meanwhile. It may well be watching an atomic or a volatile word.
ALLOWED = {Deed.READ: READ_ONLY, Deed.WRITE: CLOSED, Deed.REWRITE: CLOSED}


def _pages(spans: Spans, size: int) -> Array:
    """A system call fails on a closed page, so one that a long span shares with other data stays open."""
    count = -(-size // PAGE)
    stops = np.where(spans.stops == size, count * PAGE, spans.stops)
    is_long = stops - spans.starts >= 2 * PAGE
    firsts = np.where(is_long, -(-spans.starts // PAGE), spans.starts // PAGE)
    ends = np.where(is_long, stops // PAGE, -(-stops // PAGE))
    depth = np.cumsum(np.bincount(firsts, minlength=count + 1) - np.bincount(ends, minlength=count + 1))
    return depth[:count] > 0


class Guards:
    def __init__(self, peer: Peer, unfinished: Unfinished) -> None:
        self._peer = peer
        self._unfinished = unfinished
        self._access: dict[Region, Array] = {}  # to each page

    def update(self, regions: Iterable[Region]) -> None:
        for region in regions:
            if not is_shared(region) or region.is_freed:
                continue
            wanted = np.full(-(-region.size // PAGE), OPEN)
            for work, touch in self._unfinished.on(region):
                if touch.deed in ALLOWED and not work.signals_the_host:
                    wanted[_pages(touch.spans, region.size)] &= ALLOWED[touch.deed]
            self._set(region, wanted)

    def _set(self, region: Region, wanted: Array) -> None:
        current = self._access.get(region, np.full(len(wanted), OPEN))
        edges = [0, *(np.flatnonzero(np.diff(wanted)) + 1).tolist(), len(wanted)]
        for start, stop in pairwise(edges):
            if (current[start:stop] != wanted[start]).any():
                self._peer.protect(region.address + start * PAGE, (stop - start) * PAGE, int(wanted[start]))
        self._access[region] = wanted

    def faulted(self, region: Region, offset: int) -> Conflict | None:
        """Opens enough for the host to go on. An access is taken for a read, and is a write if it faults again."""
        access = self._access[region].copy()
        page = offset // PAGE
        is_write = access[page] != CLOSED
        touch = Touch(region, Deed.WRITE if is_write else Deed.READ, Spans.of_rows([offset], 1))
        found = self._unfinished.conflicts(touch, {})
        conflict = next(
            (x for x in found if x.earlier.touch.deed in ALLOWED and not x.earlier.work.signals_the_host), None
        )
        access[page] = OPEN if is_write else READ_ONLY
        if conflict:
            access[:] = OPEN
        self._set(region, access)
        return conflict

    def covers(self, region: Region, offset: int) -> bool:
        return not region.is_freed and 0 <= offset // PAGE < len(self._access.get(region, ()))
