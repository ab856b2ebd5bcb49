"""The address space. Every variable and buffer is a region of its own, far from the next, so overruns land nowhere."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lanediff.reference.races import Shadow
from lanediff.reference.types import Array

from . import marks

SPACES = ("global", "shared", "local", "const", "param")
SPACE_NAMES = {name: name.partition("::")[0] for name in (*SPACES, "shared::cta", "param::entry", "param::func")}
WINDOW_SHIFT = 48
WINDOWS = {
    space: number << WINDOW_SHIFT for number, space in enumerate(SPACES)
}  # where each lies among generic addresses
GLOBAL_START, GLOBAL_GAP, WINDOW_GAP = 0x7F00_0000_0000, 1 << 34, 1 << 20
ALIGNMENT = 16


class Storage:
    """Bytes and their marks. A mark covers one cell, and cells shrink to the narrowest access made."""

    def __init__(self, name: str, data: Array, element: int, blank: bool = False, writable: bool = True) -> None:
        self.name, self.data, self.element, self.writable = name, data, element, writable
        self.cell = element
        self.marks: Array | None = np.full(len(data) // element, marks.UNWRITTEN, np.uint16) if blank else None

    @property
    def cells(self) -> int:
        return len(self.data) // self.cell

    def words(self, size: int) -> Array:
        return self.data[: len(self.data) // size * size].view(f"u{size}")

    def overwrite(self, start: int, data: Array) -> None:
        self.data[start : start + len(data)] = data
        if self.marks is not None:
            self.marks[start // self.cell : (start + len(data)) // self.cell] = 0

    @property
    def flags(self) -> int:
        return 0 if self.marks is None else int(np.bitwise_or.reduce(self.marks)) & marks.FLAGS


@dataclass(eq=False)
class Region:
    space: str
    base: int  # within its space
    size: int
    storage: Storage
    copies: str = ""  # "group" or "lane" if each has its own, `stride` bytes apart
    stride: int = 0
    is_dynamic: bool = False  # shared memory whose size the launch gives
    shadow: Shadow | None = None
    atomic_users: dict[str, Array] = field(default_factory=dict)

    @property
    def is_contended(self) -> bool:
        """Whether one lane can change what another reads."""
        return self.storage.writable and self.space in ("global", "shared")

    def is_near(self, offset: int) -> bool:
        """Whether an access there is better described as an overrun of this region than as a wild address."""
        return abs(offset) <= max(4 * self.size, (GLOBAL_GAP if self.space == "global" else WINDOW_GAP) // 2)

    def cells(self, offset: Any, size: int) -> Array:
        """The cells under each access, a row for each."""
        storage = self.storage
        if size < storage.cell:
            parts, storage.cell = storage.cell // size, size
            storage.marks = None if storage.marks is None else storage.marks.repeat(parts)
            self.atomic_users = {name: users.repeat(parts) for name, users in self.atomic_users.items()}
            if self.shadow:
                self.shadow.split(parts)
        first: Array = (offset >> storage.cell.bit_length() - 1)[:, None]
        return first if size == storage.cell else first + np.arange(size // storage.cell)

    def describe(self, offset: int, size: int = 0) -> str:
        element = size if size and self.space != "global" else self.storage.element
        return f"{'shared ' * (self.space == 'shared')}{self.storage.name}[{offset // element}]"


class AddressSpace:
    def __init__(self) -> None:
        self.regions: list[Region] = []
        self._next = {True: GLOBAL_START, False: WINDOW_GAP}

    def add(self, space: str, storage: Storage, size: int, copies: str = "") -> Region:
        is_global = space == "global"
        region = Region(space, self._next[is_global], size, storage, copies, -(-size // ALIGNMENT) * ALIGNMENT)
        self._next[is_global] += GLOBAL_GAP if is_global else WINDOW_GAP * (1 + 2 * size // WINDOW_GAP)
        self.regions.append(region)
        return region

    def nearest(self, space: str, address: int) -> tuple[Region, int] | None:
        """The region that an address is in or closest to, and its base as this space sees it ("" is generic)."""
        placed = [(x, x.base + (0 if space else WINDOWS[x.space])) for x in self.regions if space in ("", x.space)]
        return min(placed, key=lambda pair: max(pair[1] - address, address - pair[1] - pair[0].size + 1), default=None)
