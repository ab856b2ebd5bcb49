"""The address side of a memory instruction: where each lane's access falls, and the taint that it reads or leaves."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from lanediff.reference.ptx.isa.forms import Unknown, Value
from lanediff.reference.ptx.isa.meanings import MemoryOperation
from lanediff.reference.ptx.syntax.nodes import Address, Immediate, Instruction, Name, Operand
from lanediff.reference.races import Kind
from lanediff.reference.types import Array

from . import taint
from .events import Access, Halt, Stray, StrayAccess
from .grid import Grid
from .memory import Owner, Region
from .operands import reader
from .program import Program
from .registers import pick
from .state import Frame, Machine
from .taint import Taint


@dataclass(slots=True)
class Part:
    """The lanes of an access that fall in one region."""

    region: Region
    chosen: Array | None  # among the frame's lanes; None for all
    lanes: Array
    offset: Array  # in bytes, into the region's data
    address_flags: Taint


def gathered(frame: Frame, parts: Sequence[Part], pieces: Sequence[Value]) -> Value:
    """One value or taint for the frame's lanes, from one for each part."""
    if parts[0].chosen is None:
        return pieces[0]
    whole = None
    for part, piece in zip(parts, pieces, strict=True):
        if piece is not None:
            if whole is None:
                whole = np.zeros(len(frame.lanes), piece.dtype)
            whole[part.chosen] = piece
    return whole


class MemoryAccess:
    def __init__(
        self, code: Instruction, operation: MemoryOperation, address: Operand | None, program: Program
    ) -> None:
        if not isinstance(address, Address):
            raise Unknown
        address_bits = program.widths.get(address.base, 64)
        if address_bits < 32:
            raise Unknown
        base: Operand = Name(address.base) if address.base else Immediate(0)
        self.code = code
        self.operation = operation
        self.size = operation.size
        self.element_size = operation.element_size
        self.symbol = address.base if address.base in program.variables else ""
        self.displacement = address.offset
        self._read_base = reader(base, f"u{address_bits}", program.widths)
        self._recent: tuple[Grid, Region, int] | None = None

    def parts(self, frame: Frame) -> Iterator[Part]:
        """Takes the region of the first lane, then that of the first lane outside it, and so on."""
        machine = frame.machine
        base, stain = self._read_base(frame)
        flags = machine.require_defined(frame.lanes, stain, "an address", self.code)
        if self.displacement:
            base = base + np.int64(self.displacement).astype(base.dtype)
        address = frame.spread(base.astype(np.int64))
        chosen: Array | None = None
        while True:
            lanes = pick(frame.lanes, chosen)
            wanted = pick(address, chosen)
            region, start = self._region(machine, int(wanted[0]), lanes[0])
            offset = wanted - start
            outside = offset.view(np.uint64) > region.size - self.size
            if not np.count_nonzero(outside):
                yield self._part(machine, region, chosen, lanes, offset, flags)
                return
            if chosen is None:
                chosen = np.arange(len(lanes))
            inside = ~outside
            yield self._part(machine, region, chosen[inside], lanes[inside], offset[inside], flags)
            chosen = chosen[outside]

    def _part(
        self, machine: Machine, region: Region, chosen: Array | None, lanes: Array, offset: Array, flags: Taint
    ) -> Part:
        crooked = offset & self.size - 1
        if np.count_nonzero(crooked):
            first = crooked.argmax()
            self._stray(machine, Stray.MISALIGNED, lanes[first], 0, region, int(offset[first]))
        if region.owner is Owner.WORKGROUP:
            offset += lanes // machine.tile.slots * region.stride
        elif region.owner is Owner.LANE:
            offset += lanes * region.stride
        return Part(region, chosen, lanes, offset, pick(flags, chosen))

    def _region(self, machine: Machine, address: int, lane: int) -> tuple[Region, int]:
        """Where one lane's access falls, and the address at which that starts."""
        if self._recent:
            grid, region, start = self._recent
            if grid is machine.grid and 0 <= address - start <= region.size - self.size:
                return region, start
        named = machine.grid.regions.get(self.symbol)
        found = (named, named.address) if named else machine.grid.locate(self.operation.space, address)
        if not found:
            self._stray(machine, Stray.WILD, lane, address)
        region, start = found
        if not 0 <= address - start <= region.size - self.size:
            self._stray(machine, Stray.OUT_OF_BOUNDS, lane, address, region, address - start)
        if self.operation.kind is not Kind.READ and not region.writable:
            self._stray(machine, Stray.READ_ONLY, lane, address, region, address - start)
        self._recent = machine.grid, region, start
        return found

    def _stray(
        self, machine: Machine, how: Stray, lane: int, address: int, region: Region | None = None, offset: int = 0
    ) -> NoReturn:
        event = StrayAccess(how, self.code, self.operation, lane, address, region, offset)
        for observer in machine.observers:
            observer.strayed(event)
        raise Halt

    def element(self, part: Part, place: int = 0) -> Access:
        """The access to one element of a vector."""
        size = self.element_size
        offset = part.offset + place * size if place else part.offset
        cells = part.region.cells_under(offset, size)
        index = cells[:, 0] if cells.shape[1] == 1 else offset // size
        return Access(self.code, self.operation, part.region, part.lanes, cells, index)

    def read_taint(self, machine: Machine, part: Part, cells: Array) -> Taint:
        region = part.region
        found = None if region.taint is None else taint.present(region.taint[cells])
        if found is None:
            return part.address_flags
        stain = taint.merge_rows(found)
        unwritten = stain & ~taint.FLAGS == taint.UNWRITTEN
        if np.count_nonzero(unwritten):
            origin = machine.origins.taint(f"{region.name} is read where nothing has written it", self.code)
            stain = np.where(unwritten, origin, stain)
        return taint.merge(stain, part.address_flags)

    def write_taint(self, machine: Machine, part: Part, cells: Array, stain: Taint) -> None:
        """An undefined value may rest in shared or local memory. It matters once it reaches a buffer."""
        region = part.region
        if region.space == "global":
            stain = machine.require_defined(part.lanes, stain, "a store", self.code)
        stain = taint.merge(stain, part.address_flags)
        stain = taint.merge(stain, taint.present(pick(machine.steered, part.lanes)))
        if region.taint is None and stain is not None:
            region.taint = np.zeros(region.cell_count, np.uint16)
        if region.taint is not None:
            region.taint[cells] = taint.or_clean(stain)[..., None]
