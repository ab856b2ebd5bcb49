"""One launch of a program, with its parameters and variables placed in memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from lanediff.reference.errors import Unsupported
from lanediff.reference.ptx.isa.copies import BulkCopy
from lanediff.reference.ptx.isa.matrices import WarpgroupProduct
from lanediff.reference.ptx.isa.meanings import WARP
from lanediff.reference.ptx.isa.moves import ClusterAddress
from lanediff.reference.ptx.isa.spaces import SPACES, WINDOW_SHIFT, WINDOWS
from lanediff.reference.ptx.syntax.nodes import Variable, names_in, source_name
from lanediff.reference.types import Array

from .flows import ANYWHERE, spread
from .memory import DeviceMemory, Owner, Region, window
from .program import Program
from .repeats import Repeats
from .shared_layout import RESERVED_BYTES, RESERVED_OFFSETS, SharedLayout
from .special_registers import MULTIPROCESSORS, WARPS_IN_A_MULTIPROCESSOR
from .tile import Shape, Tile
from .variables import function_address, lasting_regions

TILE_LANES = 1 << 15
TILE_BYTES = 1 << 24  # of shared and local memory
MAX_GROUP_BYTES = 16 * TILE_BYTES
RESIDENT_LANES = MULTIPROCESSORS * WARPS_IN_A_MULTIPROCESSOR * WARP
PRIVATE_ELEMENT = 4  # until a narrower access is made
# Cooperative groups find the counter of their grid-wide barrier through these halves of an address.
WORKSPACE_HALVES = {"%envreg1": 32, "%envreg2": 0}
WORKSPACE_BYTES = 8
RESERVED = "%reserved"  # stands for that part of shared memory among the symbols
WORKSPACE_NAME = "the grid's barrier"


class Grid:
    def __init__(self, program: Program, shape: Shape, args: Sequence[bytes], memory: DeviceMemory) -> None:
        self.program = program
        self.shape = shape
        self.memory = memory
        self.repeats = Repeats()
        multicasts = any(copy.multicast for copy in program.meanings_of(BulkCopy))
        self.maps_addresses = multicasts or bool(program.meanings_of(ClusterAddress))
        self.shared = SharedLayout(is_tight=self.maps_addresses or bool(program.meanings_of(WarpgroupProduct)))
        self.spaces = memory.spaces | {"shared": self.shared.space, "local": window("local"), "param": window("param")}
        self.regions: dict[str, Region] = {}  # by symbol
        for param, arg in zip(program.entry.params, args, strict=True):
            region = Region(param.name, len(arg), space="param", data=np.frombuffer(arg, np.uint8), writable=False)
            self.regions[param.name] = self.spaces["param"].add(region)
        self._place_variables()
        self._copied = [*self.spaces["shared"].allocations, *self.spaces["local"].allocations]

    def locate(self, space: str, address: int) -> tuple[Region, int] | None:
        """The region that an address is in or near, and the address at which it starts, as this space sees it."""
        start = 0
        if not space:
            if not 0 <= address >> WINDOW_SHIFT < len(SPACES):
                return None
            space = SPACES[address >> WINDOW_SHIFT]
            start = WINDOWS[space]
        region = self.spaces[space].nearest(address - start)
        return (region, start + region.address) if region else None

    def are_mapped(self, space: str, addresses: Array) -> Array:
        """Whether each is inside some region."""
        windows = {space: 0} if space else WINDOWS
        spans = [(x.address + at, x.size) for name, at in windows.items() for x in self.spaces[name].allocations]
        starts, sizes = np.array([(-1, 0), *sorted(spans)], np.int64).T
        before = np.maximum(np.searchsorted(starts, addresses, "right") - 1, 0)
        mapped: Array = (addresses >= 0) & (addresses - starts[before] < sizes[before])
        return mapped

    def constant(self, name: str) -> int | None:
        """The value of a symbol or a special register that is the same for the whole launch."""
        if name in self.regions:
            return self.regions[name].address
        if name in RESERVED_OFFSETS:
            return self.regions[RESERVED].address + RESERVED_OFFSETS[name]
        if name in WORKSPACE_HALVES:
            return self._workspace.address >> WORKSPACE_HALVES[name] & 0xFFFFFFFF
        if name.startswith("%envreg"):
            return 0
        sizes = {"%total_smem_size": self.shared.bytes, "%aggr_smem_size": self.shared.bytes + RESERVED_BYTES}
        return sizes.get(name, function_address(self.program.module, name))

    @cached_property
    def _workspace(self) -> Region:
        return self.memory.add_buffer(WORKSPACE_NAME, np.zeros(WORKSPACE_BYTES, np.uint8), 4)

    @cached_property
    def written(self) -> list[Region]:
        """The regions in global memory that the launch may write, as far as its code shows."""
        everything = self.spaces["global"].allocations
        if ANYWHERE in self.program.written_pointers:
            return everything
        sources = [region for name, region in self.regions.items() if name in self.program.written_pointers]
        pointers = [word for region in sources if region.space == "param" for word in region.words(8).tolist()]
        targets = {*sources, *map(self.spaces["global"].nearest, pointers)}
        return [region for region in everything if region in targets]

    @property
    def may_wait_for_other_groups(self) -> bool:
        """A loop that only takes a lock does not, and would be slow with every lane in it."""
        return any(x.waits and not (x.update and not x.update.commutes) for x in self.program.operations)

    @cached_property
    def tiling(self) -> range:
        """The first workgroup of each tile. A tile has as many as one step covers."""
        shape = self.shape
        group_bytes = sum(map(self._group_bytes, self._copied))
        if group_bytes > MAX_GROUP_BYTES:
            raise Unsupported(f"a workgroup needs {group_bytes:,} bytes of shared and local memory", "use less.")
        most = min(TILE_LANES // shape.slots, TILE_BYTES // (group_bytes or 1))
        if shape.cooperative or (self.may_wait_for_other_groups and shape.group_count * shape.slots <= RESIDENT_LANES):
            most = shape.group_count
        most = max(shape.cluster_size, most - most % shape.cluster_size)
        return range(0, shape.group_count, most)

    def tiles(self, tiling: range) -> Iterator[Tile]:
        """Each finds its shared and local memory unwritten."""
        self.repeats.is_on = len(tiling) > 2
        for first in tiling:
            groups = min(abs(tiling.step), self.shape.group_count - first)
            for region in self._copied:
                region.data = np.zeros(groups * self._group_bytes(region), np.uint8)
                if region is not self.regions.get(RESERVED):  # the system's, which libraries set bit by bit
                    region.make_unwritten()
            yield Tile(self.shape, first, groups)

    def _group_bytes(self, region: Region) -> int:
        copies = self.shape.slots if region.owner is Owner.LANE else 1
        return copies * region.stride

    def _needed_variables(self) -> dict[str, Variable]:
        """Those that the code names, and those that their initial values point to, in the order declared."""
        variables = self.program.variables
        named = self.program.names_read & (variables.keys() - self.regions.keys())
        needed = spread(named, (([name], names_in(*variable.initial or ())) for name, variable in variables.items()))
        return {name: variable for name, variable in variables.items() if name in needed}

    def _place_variables(self) -> None:
        needed = self._needed_variables()
        lasting = {name: variable for name, variable in needed.items() if variable.space in ("global", "const")}
        self.regions |= lasting_regions(self.program.module, lasting, self.memory)
        if not self.program.names_read.isdisjoint(RESERVED_OFFSETS):
            self.regions[RESERVED] = self.shared.add_reserved()
        shared = {name: variable for name, variable in needed.items() if variable.space == "shared"}
        self.regions |= self.shared.add_variables(shared, self.shape.shared_bytes)
        for name in sorted(needed.keys() - lasting.keys() - shared.keys()):
            label = "a local array" if name.startswith("__local_depot") else source_name(name)
            region = Region(
                label, needed[name].size, space="local", data=np.zeros(0, np.uint8), element=PRIVATE_ELEMENT
            )
            region.owner = Owner.LANE
            self.regions[name] = self.spaces["local"].add(region)
