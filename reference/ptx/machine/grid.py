"""One launch of a program, with its parameters and variables placed in memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from lanediff.reference.errors import Unsupported
from lanediff.reference.ptx.isa.spaces import SPACES, WINDOW_SHIFT, WINDOWS
from lanediff.reference.ptx.syntax.nodes import Immediate, Name, Operand, Variable, names_in, source_name, width

from .literals import literal
from .memory import DeviceMemory, Owner, Region, window
from .program import Program, spread
from .registers import RAW
from .taint import Origins
from .tile import Shape, Tile

TILE_LANES = 1 << 14
TILE_BYTES = 1 << 24  # of shared and local memory
MAX_GROUP_BYTES = 16 * TILE_BYTES
PRIVATE_ELEMENT = 4  # until a narrower access is made


class Grid:
    def __init__(self, program: Program, shape: Shape, args: Sequence[bytes], memory: DeviceMemory) -> None:
        self.program = program
        self.shape = shape
        self.origins = Origins()
        self.spaces = memory.spaces | {space: window(space) for space in ("shared", "local", "param")}
        self.regions: dict[str, Region] = {}  # by symbol
        for param, arg in zip(program.entry.params, args, strict=True):
            region = Region(param.name, len(arg), space="param", data=np.frombuffer(arg, np.uint8), writable=False)
            self.regions[param.name] = self.spaces["param"].add(region)
        self._place_variables(memory.variables)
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

    def tiles(self) -> Iterator[Tile]:
        """Each finds its shared and local memory unwritten."""
        group_bytes = sum(map(self._group_bytes, self._copied))
        if group_bytes > MAX_GROUP_BYTES:
            raise Unsupported(f"a workgroup needs {group_bytes:,} bytes of shared and local memory", "use less.")
        most = max(1, min(TILE_LANES // self.shape.slots, TILE_BYTES // (group_bytes or 1)))
        for first in range(0, self.shape.group_count, most):
            tile = Tile(self.shape, first, min(most, self.shape.group_count - first))
            for region in self._copied:
                region.data = np.zeros(tile.groups * self._group_bytes(region), np.uint8)
                region.make_unwritten()
            yield tile

    def _group_bytes(self, region: Region) -> int:
        copies = self.shape.slots if region.owner is Owner.LANE else 1
        return copies * region.stride

    def _needed_variables(self) -> list[str]:
        """Those that the code names, and those that their initial values point to."""
        variables = self.program.variables
        named = self.program.names_read & (variables.keys() - self.regions.keys())
        pointers = (([name], names_in(*variable.initial or ())) for name, variable in variables.items())
        return sorted(spread(named, pointers) & variables.keys())

    def _place_variables(self, lasting: dict[str, Region]) -> None:
        fresh = []
        for name in self._needed_variables():
            variable = self.program.variables[name]
            if variable.space not in ("global", "const"):
                self.regions[name] = self._private_region(name, variable)
                continue
            if name not in lasting:
                data = np.zeros(variable.size, np.uint8)
                is_global = variable.space == "global"
                region = Region(source_name(name), variable.size, space=variable.space, data=data, writable=is_global)
                lasting[name] = self.spaces[variable.space].add(region)
                fresh.append(name)
            self.regions[name] = lasting[name]
        for name in fresh:
            self._initialise(self.regions[name], self.program.variables[name])

    def _private_region(self, name: str, variable: Variable) -> Region:
        """Its bytes come with each tile. All `extern __shared__` arrays are one."""
        label = "a local array" if name.startswith("__local_depot") else source_name(name)
        region = Region(label, variable.size, space="local", data=np.zeros(0, np.uint8), element=PRIVATE_ELEMENT)
        region.owner = Owner.LANE
        if variable.space == "shared":
            region.space = "shared"
            region.owner = Owner.WORKGROUP
        if variable.space == "shared" and not variable.size:
            for other in self.spaces["shared"].allocations:
                if other.is_dynamic:
                    return other
            region.size = self.shape.shared_bytes
            region.is_dynamic = True
        return self.spaces[region.space].add(region)

    def _initialise(self, region: Region, variable: Variable) -> None:
        bits = width(variable.type)
        places = range(8 * variable.size // bits)
        for place, item in zip(places, map(self._resolved, variable.initial or ()), strict=False):
            if not isinstance(item, Immediate) or bits > 64:
                fix = "fill it in the kernel, or run the case on a GPU against a `program`, a `model` or `expect`."
                raise Unsupported(f"the PTX interpreter cannot initialise `{region.name}`", fix)
            value = literal(item, variable.type if item.float_bits else f"b{bits}")
            region.words(bits // 8)[place] = value.view(RAW[bits])

    def _resolved(self, item: Operand) -> Operand:
        if isinstance(item, Name) and (target := self.regions.get(item.name)):
            return Immediate(target.address + WINDOWS[target.space] + item.offset)
        return item
