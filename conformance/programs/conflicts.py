"""The work that a GPU might still be doing, and what it conflicts with."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from lanediff.reference.ptx.machine.memory import Region

from .footprints import Deed, Touch
from .streams import Clock, Work

# For each deed, the earlier ones whose order with it can change a result. Two atomics are no race.
RIVALS = {
    Deed.READ: (Deed.WRITE, Deed.UPDATE),
    Deed.WRITE: tuple(Deed),
    Deed.REWRITE: (),
    Deed.WATCH: (Deed.WRITE,),
    Deed.UPDATE: (Deed.READ, Deed.WRITE, Deed.REWRITE),
}


class Pending(NamedTuple):
    work: Work
    touch: Touch


class Conflict(NamedTuple):
    earlier: Pending
    touch: Touch
    offset: int


class Unfinished:
    """It keeps what the host has not waited for."""

    def __init__(self) -> None:
        self._by_region: dict[Region, dict[Hashable, Pending]] = {}

    def on(self, region: Region) -> list[Pending]:
        return list(self._by_region.get(region, {}).values())

    def contested(self, work: Work) -> set[Region]:
        return {region for region in self._by_region if any(not x.work.is_in(work.after) for x in self.on(region))}

    def conflicts(self, touch: Touch, after: Clock) -> Iterator[Conflict]:
        for earlier in self.on(touch.region):
            if earlier.touch.deed in RIVALS[touch.deed] and not earlier.work.is_in(after):
                offset = touch.spans.first_shared(earlier.touch.spans)
                if offset is not None:
                    yield Conflict(earlier, touch, offset)

    def add(self, work: Work, touches: Sequence[Touch]) -> None:
        """A work stands for any before it in its stream that did the same, so a loop does not make this grow."""
        for touch in touches:
            key = work.stream, touch.deed, hash(touch.spans.starts.tobytes()), hash(touch.spans.stops.tobytes())
            self._by_region.setdefault(touch.region, {})[key] = Pending(work, touch)

    def forget(self, finished: Clock) -> set[Region]:
        """Gives the regions that have less work than before."""
        eased = set()
        for region, pending in list(self._by_region.items()):
            left = {key: x for key, x in pending.items() if not x.work.is_in(finished)}
            if len(left) < len(pending):
                eased.add(region)
                self._by_region[region] = left
            if not left:
                del self._by_region[region]
        return eased
