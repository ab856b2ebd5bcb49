"""Finds the region in which each lane's address falls, and tells of those that stray."""

from __future__ import annotations

import numpy as np

from lanediff.reference.ptx.isa.forms import Unknown, Value
from lanediff.reference.ptx.isa.meanings import MemoryOperation
from lanediff.reference.ptx.isa.spaces import RANK_MASK, RANK_SHIFT, WINDOW_SHIFT, WINDOWS
from lanediff.reference.ptx.syntax.nodes import Address, Immediate, Instruction, Name, Operand
from lanediff.reference.races import Kind
from lanediff.reference.types import Array

from .access import Access
from .events import Stray, StrayAccess
from .grid import Grid
from .memory import Region
from .operands import reader
from .program import Program
from .registers import pick
from .spreads import Owners, Part, Placed, Spread, place
from .state import Frame, Machine
from .taint import Taint, Tainted


class Addressing:
    """For one address of one instruction."""

    def __init__(self, code: Instruction, operation: MemoryOperation, address: Address, program: Program) -> None:
        self._bits = program.widths.get(address.base, 64)
        if self._bits < 32:
            raise Unknown
        base: Operand = Name(address.base) if address.base else Immediate(0)
        self.code = code
        self.operation = operation
        self.address = address
        self._read_base = reader(base, f"u{self._bits}", program.widths)
        self._symbol = address.base if address.base in program.variables else ""
        self._recent: tuple[Grid, Region, int] | None = None
        self._last_spread: Spread | None = None
        is_plain = operation.kind is not Kind.UPDATE and not operation.is_mbarrier
        self._takes_parts = is_plain and operation.space == "shared" and address.base in program.widths

    def _base(self, frame: Frame) -> Tainted:
        base, stain = self._read_base(frame)
        return base, frame.machine.require_defined(frame.lanes, stain, "an address", self.code)

    def _displaced(self, base: Value) -> Array:
        addresses: Array = (base + np.int64(self.address.offset).astype(base.dtype)).astype(np.int64)
        return addresses

    def addresses(self, frame: Frame) -> tuple[Array, Taint]:
        """Each lane's, and their flags."""
        base, flags = self._base(frame)
        return frame.spread(self._displaced(base)), flags

    def accesses(self, frame: Frame, size: int) -> list[Access]:
        """One for each region that the frame's lanes reach."""
        machine = frame.machine
        if (part := self._part(frame)) and (access := self._whole(machine, part, size, self.address.offset)):
            return [access]
        base, flags = self._base(frame)
        if not machine.grid.maps_addresses or self.operation.space == "global":
            placed = self._placed(frame, base)
            if access := self._whole(machine, placed, size, self.address.offset):
                access.address_flags = flags
                return [access]
        return self.at(machine, frame.lanes, frame.spread(self._displaced(base)), size, flags)

    def _placed(self, frame: Frame, base: Value) -> Placed:
        known, placed = frame.spreads.get(self.address.base, (None, None))
        if placed is None or known is not base:
            placed = (
                frame.repeats.once(self._place, base, frame.owners) if base.ndim else self._place(base, frame.owners)
            )
            placed.spread.uses += 1
            frame.spreads[self.address.base] = base, placed
        return placed

    def _place(self, base: Value, owners: Owners) -> Placed:
        placed = place(base, owners, self._last_spread)
        self._last_spread = placed.spread
        return placed

    def _part(self, frame: Frame) -> Placed | None:
        """If all the lanes have used this base register, those of a frame can go by that."""
        machine = frame.machine
        name = self.address.base
        if frame.selection is None or not self._takes_parts or name in frame.values or name not in machine.spreads:
            return None
        known, (lowest, whole) = machine.spreads[name]
        base, stain = machine.registers.whole(name)
        if known is not base or stain is not None or frame.repeats.is_steady(frame.lanes):
            return None
        return Placed(lowest, Part(whole, frame.owners))

    def of_some(self, frame: Frame, chosen: Array, size: int) -> list[Access]:
        """The same, if only some lanes give addresses."""
        base, stain = self._read_base(frame)
        lanes = frame.lanes[chosen]
        flags = frame.machine.require_defined(lanes, pick(stain, chosen), "an address", self.code)
        return self.at(frame.machine, lanes, frame.spread(self._displaced(base))[chosen], size, flags)

    def at(self, machine: Machine, lanes: Array, addresses: Array, size: int, flags: Taint = None) -> list[Access]:
        """The same for addresses that an instruction works out from its own."""
        groups, addresses, left = self._in_cluster(machine, lanes, addresses, size)
        if left.all():
            placed = place(addresses, Owners(lanes, machine.tile.slots, groups))
            if access := self._whole(machine, placed, size):
                access.address_flags = flags
                return [access]
        accesses = []
        while left.any():
            chosen = self._first_region(machine, lanes, addresses, size, left)
            if len(chosen):
                placed = place(addresses[chosen], Owners(lanes[chosen], machine.tile.slots, groups[chosen]))
                access = self._whole(machine, placed, size)
                assert access
                access.chosen = chosen
                access.address_flags = pick(flags, chosen)
                accesses.append(access)
        return accesses

    def _locate(self, grid: Grid, address: int) -> tuple[Region, int] | None:
        named = grid.regions.get(self._symbol)
        return (named, named.address) if named else grid.locate(self.operation.space, address)

    def _whole(self, machine: Machine, placed: Placed, size: int, displacement: int = 0) -> Access | None:
        """None unless every lane's access is a good one, and to the same region."""
        spread = placed.spread
        lowest = (placed.lowest + displacement) % 2**self._bits if displacement else placed.lowest
        grid, region, first = self._recent or (None, None, 0)
        if region is None or grid is not machine.grid or not 0 <= lowest - first < region.size:
            found = self._locate(machine.grid, lowest)
            if not found or self._forbidden(found[0]):
                return None
            region, first = found
            self._recent = machine.grid, region, first
        offset = lowest - first
        if not 0 <= offset <= region.size - size - spread.reach or (spread.bits | lowest) & size - 1:
            return None
        region.touch(offset, spread.offsets)
        return Access(self.code, self.operation, region, spread, region.lead + offset, size)

    def _forbidden(self, region: Region) -> Stray | None:
        if region.is_freed:
            return Stray.FREED
        return Stray.READ_ONLY if self.operation.kind is not Kind.READ and not region.writable else None

    def _first_region(self, machine: Machine, lanes: Array, addresses: Array, size: int, left: Array) -> Array:
        """Takes from those that are left the first, and all that go with it. Gives them, unless they stray."""
        position = int(left.argmax())
        found = self._locate(machine.grid, int(addresses[position]))
        region, first = found or (None, 0)
        offsets = addresses - first
        inside = left & (offsets >= 0) & (offsets <= (region.size if region else 0) - size)
        aligned = addresses & size - 1 == 0
        if not region:
            how: Stray | None = Stray.WILD
            taken = left & ~machine.grid.are_mapped(self.operation.space, addresses)
        elif not inside[position]:
            how = Stray.OUT_OF_BOUNDS
            taken = left & ~inside & ~machine.grid.are_mapped(self.operation.space, addresses)
        else:
            how = self._forbidden(region) or (None if aligned[position] else Stray.MISALIGNED)
            taken = inside & (aligned == aligned[position])
        left &= ~taken
        left[position] = False
        if how:
            address = int(offsets[position]) + (region.address if region else 0)
            machine.strayed(StrayAccess(how, self.code, self.operation, size, lanes[position], address, region))
        return np.flatnonzero(taken) if not how else np.zeros(0, np.intp)

    def _in_cluster(self, machine: Machine, lanes: Array, addresses: Array, size: int) -> tuple[Array, Array, Array]:
        """The workgroup that each address is in, the address there, and whether this instruction can reach it."""
        groups = machine.tile.group[lanes]
        if not machine.grid.maps_addresses or self.operation.space not in ("", "shared"):
            return groups, addresses, np.ones(len(lanes), bool)
        marks = addresses >> RANK_SHIFT & RANK_MASK
        if not self.operation.space:
            marks = np.where(addresses >> WINDOW_SHIFT == WINDOWS["shared"] >> WINDOW_SHIFT, marks, 0)
        cluster_size = machine.tile.shape.cluster_size
        targets = np.where(marks, groups - groups % cluster_size + marks - 1, groups)
        reachable = marks <= cluster_size if self.operation.remote else targets == groups
        if not reachable.all():
            first = reachable.argmin()
            rank = int(marks[first]) - 1
            machine.strayed(StrayAccess(Stray.OUTSIDE_CLUSTER, self.code, self.operation, size, lanes[first], rank))
        return targets, addresses - (marks << RANK_SHIFT), reachable
