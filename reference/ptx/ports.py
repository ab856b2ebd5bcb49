"""The address side of a memory instruction, with the checks on every access: bounds, alignment, races and marks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from lanediff.reference.races import MAX_SITE, Kind, Race, Shadow, cure
from lanediff.reference.types import Array

from . import marks
from .forms import Form, Unknown
from .hazards import Hazard
from .link import Program
from .memory import SPACE_NAMES, AddressSpace, Region
from .ordering import RELEASING
from .registers import Frame, pick, reader
from .syntax import Address, Immediate, Instruction, Name, Operand

if TYPE_CHECKING:
    from .machine import Machine

HINTS = r"ca|cg|cs|lu|cv|wb|wt|nc|weak|L1::\w+|L2::(evict_\w+|\d+B)|cta|gpu|sys|cluster"
ATOMIC_KINDS = {Kind.READ: Kind.PEEK, Kind.WRITE: Kind.UPDATE}
GUARD_FIX = "guard the access, or correct its index; lanes are rounded up to whole workgroups."
POINTER_FIX = "correct the pointer or its index, and give each pointer parameter a buffer, not a single `value`."
# For a store: the lanes that leave the value which was there, and those that agree with the others storing now.
Agreement = tuple[Callable[[], Any], Callable[[], Any]]


@dataclass(slots=True)
class Part:
    """The lanes of an access that fall in one region."""

    region: Region
    chosen: Array | None  # among the frame's lanes; None for all
    lanes: Array
    offset: Array  # in bytes, into the region's storage
    mark: Any  # the flags of the address


def gathered(frame: Frame, pieces: Sequence[tuple[Part, Any]]) -> Any:
    """One value for each lane of the frame, from one for each part."""
    known = [(part, value) for part, value in pieces if value is not None]
    if not known or known[0][0].chosen is None:
        return known[0][1] if known else None
    whole = np.zeros(len(frame.lanes), known[0][1].dtype)
    for part, value in known:
        whole[part.chosen] = value
    return whole


class Port:
    def __init__(self, code: Instruction, form: Form, address: Operand, size: int, program: Program) -> None:
        if not isinstance(address, Address) or program.widths.get(address.base, 64) < 32:
            raise Unknown
        self.code, self.size = code, size
        self.space = SPACE_NAMES.get(form.take(*SPACE_NAMES), "")
        self.strength = form.take("volatile", "relaxed", "acquire", "release", "acq_rel")
        self.releases = bool(RELEASING.match(code.form))
        form.skip(HINTS)
        base: Operand = Name(address.base) if address.base else Immediate(0)
        self.symbol = address.base if address.base in program.variables else ""
        self.base = reader(base, f"u{program.widths.get(address.base, 64)}", program.widths)
        self.displacement = address.offset
        self._recent: tuple[AddressSpace, Region, int] | None = None

    def parts(self, frame: Frame, kind: Kind) -> Iterator[Part]:
        machine = frame.machine
        base, mark = self.base(frame)
        mark = machine.require_defined(frame.lanes, mark, "an address", self.code)
        address = frame.spread((base + np.int64(self.displacement).astype(base.dtype)).astype(np.int64))
        if self.releases:
            machine.clocks.fence(frame.lanes)
        chosen: Array | None = None
        while True:
            lanes, wanted = pick(frame.lanes, chosen), pick(address, chosen)
            region, start = self._region(machine, int(wanted[0]), lanes[0], kind)
            offset = wanted - start
            outside = offset.view(np.uint64) > region.size - self.size
            rest = None
            if np.count_nonzero(outside):
                chosen = np.arange(len(lanes)) if chosen is None else chosen
                rest, chosen, lanes, offset = chosen[outside], chosen[~outside], lanes[~outside], offset[~outside]
            if np.count_nonzero(crooked := offset & self.size - 1):
                message = f"{machine.name(lanes[crooked.argmax()])} {kind} {self.size} bytes at a misaligned address"
                raise machine.reporter.at(self.code, message, f"make the address a multiple of {self.size}.")
            if region.copies:
                offset += (lanes // machine.slots if region.copies == "group" else lanes) * region.stride
            yield Part(region, chosen, lanes, offset, pick(mark, chosen))
            if rest is None:
                return
            chosen = rest

    def _region(self, machine: Machine, address: int, lane: int, kind: Kind) -> tuple[Region, int]:
        """Where one lane's access falls, and the address at which that starts."""
        if self._recent:
            memory, region, start = self._recent
            if memory is machine.memory and 0 <= address - start <= region.size - self.size:
                return region, start
        named = machine.regions.get(self.symbol)
        found = (named, named.base) if named else machine.memory.nearest(self.space, address)
        access = f"{machine.name(lane)} {kind}"
        if not found or not found[0].is_near(address - found[1]):
            raise machine.reporter.at(self.code, f"{access} {address:#x}, which is in no buffer", POINTER_FIX)
        region, start = found
        access += f" {region.describe(address - start, self.size)}"
        if not 0 <= address - start <= region.size - self.size:
            fix = f"raise `shared_bytes`, or {GUARD_FIX}" if region.is_dynamic else GUARD_FIX
            raise machine.reporter.at(self.code, f"{access}, out of bounds: it has {region.size} bytes", fix)
        if kind is not Kind.READ and not region.storage.writable:
            raise machine.reporter.at(self.code, f"{access}, which is read-only", "write to a copy of it.")
        self._recent = machine.memory, region, start
        return found

    def check_race(self, frame: Frame, part: Part, cells: Array, kind: Kind, same: Agreement | None = None) -> None:
        machine, region, width = frame.machine, part.region, cells.shape[1]
        if not region.is_contended or self.strength == "volatile":
            return
        if region.shadow is None:
            region.shadow = Shadow(region.storage.cells, machine.clocks)
        site = min(machine.sites.setdefault(self.code, len(machine.sites)), MAX_SITE)
        stamps = pick(machine.clocks.now, None if part.lanes is machine.everyone else part.lanes) | site

        def excused(first: Kind, earlier: Array, simultaneous: bool) -> Any:
            # Stores of one value leave that value in any order.
            agree = same[simultaneous]().repeat(width) if same and first is Kind.WRITE else False
            return agree if simultaneous else agree | machine.clocks.may_be_fenced(earlier)

        kind = ATOMIC_KINDS.get(kind, kind) if self.strength else kind
        if race := region.shadow.access(kind, cells.ravel(), stamps.repeat(width) if width > 1 else stamps, excused):
            machine.reporter.note(self._describe(machine, region, race))

    def _describe(self, machine: Machine, region: Region, race: Race) -> Hazard:
        sites = [list(machine.sites)[side.site] for side in (race.first, race.second)]
        offset = race.cell * region.storage.cell % region.stride
        lines = [f"data race on {region.describe(offset, self.size)}"]
        for side, site in zip((race.first, race.second), sites, strict=True):
            lane = f"lane {side.group * machine.group_size + side.local} (workgroup {side.group})"
            lines.append(f"  {lane} {side.kind} it at {machine.reporter.place(site)}")
        return machine.reporter.hazard("\n".join(lines), cure(race, "__syncthreads()"), *sites)

    def read_marks(self, frame: Frame, part: Part, cells: Array) -> Any:
        stored = part.region.storage.marks
        if stored is None or marks.present(found := stored[cells]) is None:
            return part.mark
        mark = marks.merge_rows(found)
        unwritten = mark & marks.ORIGIN == marks.UNWRITTEN
        if np.count_nonzero(unwritten):
            what = f"{part.region.storage.name} is read where nothing has written it"
            mark = np.where(unwritten, np.uint16(frame.machine.reporter.origin(what, self.code)), mark)
        return marks.merge(mark, part.mark)

    def write_marks(self, frame: Frame, part: Part, cells: Array, mark: Any) -> None:
        """An undefined value may rest in shared or local memory. It matters once it reaches a buffer."""
        machine, storage = frame.machine, part.region.storage
        if part.region.space == "global":
            mark = machine.require_defined(part.lanes, mark, "a store", self.code)
        mark = marks.merge(marks.merge(mark, part.mark), marks.present(pick(machine.steered, part.lanes)))
        if storage.marks is None and mark is not None:
            storage.marks = np.zeros(storage.cells, np.uint16)
        if storage.marks is not None:
            storage.marks[cells] = 0 if mark is None else mark[..., None]
