"""The allocations of a program, in the interpreter's global space, and the host's own memory beside them."""

from __future__ import annotations

import bisect
import mmap
import os
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from lanediff.reference.errors import Unsupported
from lanediff.reference.launch.address_space import AddressSpace
from lanediff.reference.ptx.isa.spaces import WINDOWS
from lanediff.reference.ptx.machine import taint
from lanediff.reference.ptx.machine.memory import DeviceMemory, Region
from lanediff.reference.types import Array

from .mistakes import Code, Declined, Mistake
from .peer import Peer
from .sites import Site

# Linux puts nothing here. The odd digits keep a pair of small integers from looking like a pointer.
ADDRESSES = range(0x2A5D_9E30_0000, 0x5000_0000_0000)
GAP = 1 << 28
WORD = 4
# In memory that nothing has written. It is huge as any type, and no NaN, which `fabs(x - y) > limit` would let pass.
POISON = np.uint32(0xFA5C7B3E)
PHYSICAL_BYTES = os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE
H100_BYTES = 80 << 30
CAPACITY = min(PHYSICAL_BYTES // 4, H100_BYTES)  # the checks take several bytes for each of the program's


class Home(StrEnum):
    DEVICE = "device"
    MANAGED = "managed"
    PINNED = "pinned"
    REGISTERED = "registered"  # the host's own memory, of which a launch gets a copy


@dataclass(eq=False, kw_only=True)
class Block(Region):
    home: Home
    freed_at: Site = field(default_factory=Site)
    flags_given: int = 0
    is_stale: bool = False  # the host may have written it since its taint was worked out

    def describe(self, offset: int, access_size: int) -> str:
        return f"{self.name}[{offset // access_size}]"

    def touch(self, start: int, offsets: Array) -> None:
        self.refresh()

    def refresh(self) -> None:
        """The host writes shared memory unseen, so a word counts as unwritten for as long as it holds the poison."""
        if not self.is_stale:
            return
        self.is_stale = False
        is_unwritten = self.words(WORD) == POISON
        self.taint = None
        self.cell = self.element
        if is_unwritten.any():
            self.taint = np.zeros(self.cell_count, np.uint16)
            cells = is_unwritten.repeat(WORD // self.cell)
            self.taint[: len(cells)][cells] = taint.UNWRITTEN

    def restore(self, saved: Region) -> None:
        super().restore(saved)
        self.is_stale = isinstance(saved, Block) and saved.is_stale


def home_of(region: Region | None) -> Home | None:
    """None stands for pageable memory."""
    if region is None:
        return None
    return region.home if isinstance(region, Block) else Home.DEVICE


def is_shared(region: Region | None) -> bool:
    return home_of(region) in (Home.MANAGED, Home.PINNED)


def address_of(region: Region) -> int:
    return WINDOWS[region.space] + region.address


class Memory:
    def __init__(self, device: DeviceMemory, peer: Peer) -> None:
        self.device = device
        self.peer = peer
        self.space = AddressSpace[Region](ADDRESSES.start, GAP)
        device.spaces["global"] = self.space
        self.live: dict[int, Block] = {}  # by address
        self.has_given_back_poison = False  # so the host's own memory may hold some

    @property
    def used(self) -> int:
        return sum(block.size for block in self.live.values() if block.home is not Home.REGISTERED)

    def allocate(self, name: str, size: int, home: Home, site: Site) -> Block:
        if self.used + size > H100_BYTES:
            raise Declined(Code.MEMORY_ALLOCATION)
        if self.used + size > CAPACITY:  # a GPU would have room, so the program must not be blamed for a failure
            message = f"the program allocates {self.used + size:,} bytes, and lanediff has room for {CAPACITY:,} here"
            raise Unsupported(message, "use a smaller size, or a machine with more memory.", site.where)
        element = WORD if size % WORD == 0 else 1
        block = Block(name, size, space="global", data=np.zeros(0, np.uint8), element=element, home=home)
        self.space.add(block)
        block.data = self.peer.share(block.address, size) if is_shared(block) else np.zeros(size, np.uint8)
        block.words(WORD)[:] = POISON
        if home is Home.DEVICE:
            block.make_unwritten()
        self.live[block.address] = block
        return block

    def register(self, name: str, address: int, size: int) -> Block:
        data = np.frombuffer(self.peer.read(address, size), np.uint8).copy()
        block = Block(name, size, address, space="global", data=data, home=Home.REGISTERED)
        bisect.insort(self.space.allocations, block, key=lambda region: region.address)
        self.live[address] = block
        return block

    def free(self, block: Block, site: Site) -> None:
        """Its address is never used again, so that a later use is known for what it is."""
        del self.live[block.address]
        block.is_freed = True
        block.freed_at = site
        block.data = np.zeros(0, np.uint8)
        block.taint = None
        if is_shared(block):
            self.peer.unshare(block.address, block.size)
        if block.home is Home.REGISTERED:
            self.space.allocations.remove(block)

    def before_a_launch(self) -> None:
        for block in self.live.values():
            block.is_stale = is_shared(block)
            if block.home is Home.REGISTERED:
                block.data[:] = np.frombuffer(self.peer.read(block.address, block.size), np.uint8)

    def near(self, address: int) -> Region | None:
        """What an address is in or beside. None for the host's own memory, unless that is registered."""
        if address >= WINDOWS["const"]:
            return self.device.spaces["const"].nearest(address - WINDOWS["const"])
        region = self.space.nearest(address)
        if region and home_of(region) is Home.REGISTERED and region.distance(address) > 0:
            return None
        return region

    def locate(self, address: int, size: int, deed: str) -> Region | None:
        """Refuses a range that is not wholly inside a live allocation. `deed` is `reads` or `writes`."""
        region = self.near(address)
        if not region:
            return None
        offset = address - address_of(region)
        if isinstance(region, Block) and region.is_freed:
            message = f"{deed} `{region.name}`, which was freed{region.freed_at.at}"
            raise Mistake("use after free", message, "free it only after its last use.")
        if not 0 <= offset <= region.size - size:
            message = f"{deed} {size:,} bytes from byte {offset:,} of `{region.name}`, which has {region.size:,}"
            fix = "correct the size, which is in bytes, or allocate more."
            raise Mistake("out of bounds", f"{message}: out of bounds", fix)
        return region

    def read(self, address: int, size: int) -> bytes:
        """As the host would, but past any guard."""
        region = self.near(address)
        if region and is_shared(region) and self.locate(address, size, "reads"):
            return region.data[address - region.address :][:size].tobytes()
        return self.peer.read(address, size)

    def write(self, address: int, data: bytes) -> None:
        region = self.near(address)
        if region and is_shared(region) and self.locate(address, len(data), "writes"):
            region.data[address - region.address :][: len(data)] = np.frombuffer(data, np.uint8)
        else:
            self.peer.write(address, data)
