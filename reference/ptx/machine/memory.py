"""Memory, as regions in the state spaces. Every variable and buffer is a region of its own."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np

from lanediff.reference.launch.address_space import AddressSpace, Allocation
from lanediff.reference.types import Array

from . import taint
from .taint import Origins

GLOBAL_START = 0x7F00_0000_0000
GLOBAL_GAP = 1 << 34
WINDOW_GAP = 1 << 20
# No two start alike, so that an address which is used in the wrong space finds nothing there.
WINDOW_STARTS = {"shared": 1 << 20, "local": 1 << 29, "const": 2 << 29, "param": 3 << 29}
WIDEST_ACCESS = 32


class Owner(Enum):
    """Who has a copy of a region."""

    LAUNCH = auto()
    WORKGROUP = auto()
    LANE = auto()


@dataclass(eq=False, kw_only=True)
class Region(Allocation):
    """Bytes and their taint. One taint covers a cell, and cells shrink to the narrowest element accessed."""

    space: str
    data: Array  # of bytes; the copies of a tile lie end to end
    element: int = 1  # in bytes, for naming a place in it
    writable: bool = True
    owner: Owner = Owner.LAUNCH
    is_dynamic: bool = False  # shared memory whose size the launch gives
    is_freed: bool = False
    alignment: int = WIDEST_ACCESS  # all that its declaration promises
    lead: int = 0  # unused bytes before each copy, so that its data is aligned as its address is
    gaps: Array | None = None  # for each byte of a buffer, whether it is none of the array's elements
    cell: int = field(init=False)
    doubts: np.uint16 = taint.CLEAN  # flags that hold for it as a whole
    _uniform: np.uint16 | None = None
    _is_surveyed: bool = False
    taint: Array | None = None

    def __post_init__(self) -> None:
        self.cell = self.element

    @property
    def stride(self) -> int:
        """From one copy to the next."""
        used = self.lead + self.size
        return used + -used % WIDEST_ACCESS

    @property
    def cell_count(self) -> int:
        return len(self.data) // self.cell

    @property
    def is_contended(self) -> bool:
        """Whether one lane can change what another reads."""
        return self.writable and self.space in ("global", "shared")

    @property
    def flags(self) -> np.uint16:
        """Those that any of its cells has."""
        return self.doubts if self.taint is None else self.doubts | np.bitwise_or.reduce(self.taint) & taint.FLAGS

    def make_unwritten(self) -> None:
        self.cell = self.element
        self.taint = np.full(self.cell_count, taint.UNWRITTEN)
        self.taint_changed()

    def written_elements(self) -> Array:
        if self.taint is None:
            return np.ones(self.size // self.element, bool)
        cells = self.taint.reshape(-1, self.element // self.cell)
        written: Array = (cells != taint.UNWRITTEN).all(axis=1)
        return written

    def words(self, size: int) -> Array:
        return self.data[: len(self.data) // size * size].view(f"u{size}")

    def overwrite(self, start: int, data: Array) -> None:
        """A write by the host, of whole elements."""
        self.data[start : start + len(data)] = data
        if self.taint is not None:
            self.taint[start // self.cell : (start + len(data)) // self.cell] = taint.CLEAN

    def uniform_taint(self, budget: int) -> np.uint16 | None:
        """For shared or local memory, the flags that every cell has, if looking at so many cells can tell."""
        if self._is_surveyed or self.owner is Owner.LAUNCH or self.taint is None or len(self.taint) > budget:
            return self._uniform
        copies = self.taint.reshape(-1, self.stride // self.cell)
        found = taint.or_clean(
            taint.present(copies[:, self.lead // self.cell : -(-(self.lead + self.size) // self.cell)])
        )
        self._uniform = None if found.ndim or found > taint.FLAGS else found
        self._is_surveyed = True
        return self._uniform

    def taint_changed(self) -> None:
        self._uniform = None
        self._is_surveyed = False

    def restore(self, saved: Region) -> None:
        """From a deep copy of it."""
        self.data[:] = saved.data
        self.taint = None if saved.taint is None else saved.taint.copy()
        self.cell = saved.cell
        self.doubts = saved.doubts

    def touch(self, start: int, offsets: Array) -> None:
        """Is told where each access begins."""

    def narrow(self, size: int, origins: Origins) -> None:
        """Makes its cells no wider than this."""
        if size >= self.cell:
            return
        if self.taint is not None:
            self.taint = origins.split(self.taint, self.cell // size, 8 * size).ravel()
        self.cell = size

    def describe(self, offset: int, access_size: int) -> str:
        """PTX does not say what the elements of a variable are, so they are taken to have the size of the access."""
        element = self.element if self.space == "global" else access_size
        place = f"{self.name}[{offset // element}]"
        return f"shared {place}" if self.space == "shared" else place


def window(space: str) -> AddressSpace[Region]:
    return AddressSpace(WINDOW_STARTS[space], WINDOW_GAP)


class DeviceMemory:
    """What outlives a launch: the buffers, the global and constant variables of each module, and what was printed."""

    def __init__(self) -> None:
        self.spaces = {"global": AddressSpace[Region](GLOBAL_START, GLOBAL_GAP), "const": window("const")}
        self.variables: dict[str, Region] = {}
        self.origins = Origins()
        self.printed = bytearray()

    def add_buffer(self, name: str, data: Array, element: int, blank: bool = False) -> Region:
        region = Region(name, len(data), space="global", data=data, element=element)
        if blank:
            region.make_unwritten()
        return self.spaces["global"].add(region)

    def add_variable(self, symbol: str, space: str, name: str, data: Array, element: int) -> Region:
        """A variable of the module that the host has set, so that its initialiser is not used."""
        region = Region(name, len(data), space=space, data=data, element=element, writable=space == "global")
        self.variables[symbol] = self.spaces[space].add(region)
        return region
