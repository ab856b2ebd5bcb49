"""Where buffers lie. Each is far from the next, so that an overrun lands in none."""

from __future__ import annotations

import bisect
from dataclasses import dataclass
from typing import Generic, TypeVar


@dataclass(eq=False)
class Allocation:
    name: str
    size: int  # in bytes
    address: int = 0  # given by the space that it is added to

    def distance(self, address: int) -> int:
        """Not above 0 for an address inside it."""
        return max(self.address - address, address - self.address - self.size + 1)


Placed = TypeVar("Placed", bound=Allocation)


class AddressSpace(Generic[Placed]):
    """An allocation keeps its address for as long as the space lasts, so a stored pointer outlives its launch."""

    def __init__(self, start: int, gap: int) -> None:
        self.gap = gap
        self.allocations: list[Placed] = []  # in the order of their addresses
        self._next = start

    def add(self, allocation: Placed) -> Placed:
        allocation.address = self._next
        self._next += self.gap * (1 + 2 * allocation.size // self.gap)
        self.allocations.append(allocation)
        return allocation

    def nearest(self, address: int) -> Placed | None:
        """The allocation that an address is in, or that it can be said to overrun. None for a wild address."""
        after = bisect.bisect(self.allocations, address, key=lambda allocation: allocation.address)
        neighbours = self.allocations[max(after - 1, 0) : after + 1]
        found = min(neighbours, key=lambda allocation: allocation.distance(address), default=None)
        if found and abs(address - found.address) <= max(4 * found.size, self.gap // 2):
            return found
        return None
