"""Loads and stores, with the checks on every access: bounds, alignment, races and undefined values."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..language.types import Array
from ..races import MAX_SITE, Kind, Race, Shadow, cure
from . import marks
from .forms import Form, Unknown, dtype
from .hazards import Hazard
from .link import Program
from .memory import SPACES, Region
from .registers import RAW, Frame, Step, pick, reader, writer
from .syntax import Address, Group, Immediate, Instruction, Name, Operand, width

HINTS = r"ca|cg|cs|lu|cv|wb|wt|nc|weak|L1::\w+|L2::(evict_\w+|\d+B)|cta|gpu|sys|cluster"
SPACE_NAMES = {
    **{space: space for space in SPACES},
    "shared::cta": "shared",
    "param::entry": "param",
    "param::func": "param",
}


@dataclass(slots=True)
class Part:
    """The lanes of an access that fall in one region."""

    region: Region
    chosen: Array | None  # among the frame's lanes; None for all
    lanes: Array
    offset: Array  # in bytes, into the region's storage
    mark: Any  # the flags of the address


class Port:
    """The address side of one instruction."""

    def __init__(self, code: Instruction, form: Form, address: Operand, size: int, program: Program) -> None:
        if not isinstance(address, Address):
            raise Unknown
        self.code, self.size = code, size
        self.space = SPACE_NAMES.get(form.take(*SPACE_NAMES), "")
        self.strength = form.take("volatile", "relaxed", "acquire", "release", "acq_rel")
        form.skip(HINTS)
        base: Operand = Name(address.base) if address.base else Immediate(0)
        self.symbol = address.base if address.base in program.variables else ""
        self.base = reader(base, f"u{program.widths.get(address.base, 64)}", program.widths)
        self.displacement = address.offset
        self.recent: tuple[Any, Region, int] | None = None

    def parts(self, frame: Frame, kind: Kind) -> Iterator[Part]:
        machine = frame.machine
        base, mark = self.base(frame)
        mark = machine.require_defined(frame.lanes, mark, "an address", self.code)
        address = frame.spread((base + np.int64(self.displacement).astype(base.dtype)).astype(np.int64))
        if self.strength in ("release", "acq_rel") or (self.strength == "volatile" and kind is Kind.WRITE):
            machine.clocks.fence(frame.lanes)
        chosen: Array | None = None
        while True:
            lanes, wanted = pick(frame.lanes, chosen), pick(address, chosen)
            region, start = self._region(frame, int(wanted[0]), lanes[0], kind)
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

    def _region(self, frame: Frame, address: int, lane: int, kind: Kind) -> tuple[Region, int]:
        machine = frame.machine
        if (
            self.recent
            and self.recent[0] is machine.memory
            and 0 <= address - self.recent[2] <= self.recent[1].size - self.size
        ):
            return self.recent[1:]
        own = machine.regions.get(self.symbol)
        found = (own, own.base) if own else machine.memory.nearest(self.space, address)
        fix = "guard the access, or correct its index; lanes are rounded up to whole workgroups."
        if not found or abs(address - found[1]) > max(
            found[0].size * 4, 1 << 19 if self.space != "global" else 1 << 33
        ):
            raise machine.reporter.at(
                self.code, f"{machine.name(lane)} {kind} {address:#x}, which is in no buffer", fix
            )
        region, start = found
        element = region.describe(address - start, self.size)
        if not 0 <= address - start <= region.size - self.size:
            message = f"{machine.name(lane)} {kind} {element}, out of bounds: it has {region.size} bytes"
            raise machine.reporter.at(self.code, message, fix)
        if kind in (Kind.WRITE, Kind.UPDATE) and not region.storage.writable:
            raise machine.reporter.at(self.code, f"{machine.name(lane)} {kind} {element}, which is read-only", fix)
        self.recent = machine.memory, region, start
        return found

    def check_race(
        self, frame: Frame, part: Part, cells: Array, kind: Kind, same: tuple[Any, Any] | None = None
    ) -> None:
        """For a store, `same` says where it leaves the value that was there, and where it agrees with other lanes."""
        machine, region = frame.machine, part.region
        if region.space not in ("global", "shared") or not region.storage.writable or self.strength == "volatile":
            return
        if self.strength and kind in (Kind.READ, Kind.WRITE):
            kind = Kind.PEEK if kind is Kind.READ else Kind.UPDATE
        if region.shadow is None:
            region.shadow = Shadow(len(region.storage.data) // region.storage.cell, machine.clocks)
        site = min(machine.sites.setdefault(self.code, len(machine.sites)), MAX_SITE)
        stamps = pick(machine.clocks.now, None if part.lanes is machine.everyone else part.lanes) | site

        def excused(first: Kind, earlier: Array, simultaneous: bool) -> Any:
            # Stores of one value leave that value in any order.
            agree = same[simultaneous]().repeat(cells.shape[1]) if same and first is Kind.WRITE else False
            return agree if simultaneous else agree | machine.clocks.may_be_fenced(earlier)

        index = cells.ravel()
        if race := region.shadow.access(
            kind, index, stamps if len(index) == len(stamps) else stamps.repeat(cells.shape[1]), excused
        ):
            machine.reporter.note(self._describe(frame, region, race))

    def _describe(self, frame: Frame, region: Region, race: Race) -> Hazard:
        machine = frame.machine
        sites = [list(machine.sites)[side.site] for side in (race.first, race.second)]
        lines = [f"data race on {region.describe(race.cell * region.storage.cell % region.stride, self.size)}"]
        for side, site in zip((race.first, race.second), sites, strict=True):
            lane = f"lane {side.group * machine.group_size + side.local} (workgroup {side.group})"
            lines.append(f"  {lane} {side.kind} it at {machine.reporter.place(site)}")
        return machine.reporter.hazard("\n".join(lines), cure(race, "__syncthreads()"), *sites)

    def read_marks(self, frame: Frame, part: Part, cells: Array) -> Any:
        stored = part.region.storage.marks
        if stored is None or marks.present(found := stored[cells]) is None:
            return part.mark
        mark = found.max(axis=1) | np.bitwise_or.reduce(found, axis=1) & marks.FLAGS
        fresh = mark >> marks.ORIGIN_SHIFT == 1
        if np.count_nonzero(fresh):
            what = f"{part.region.storage.name} is read where nothing has written it"
            mark = np.where(fresh, np.uint16(frame.machine.reporter.origin(what, self.code)), mark)
        return marks.merge(mark, part.mark)

    def write_marks(self, frame: Frame, part: Part, cells: Array, mark: Any) -> None:
        """An undefined value may rest in shared or local memory. It matters once it reaches a buffer."""
        machine, storage = frame.machine, part.region.storage
        if part.region.space == "global":
            mark = machine.require_defined(part.lanes, mark, "a store", self.code)
        mark = marks.merge(marks.merge(mark, part.mark), marks.present(pick(machine.steered, part.lanes)))
        if storage.marks is None and mark is not None:
            storage.marks = np.zeros(len(storage.data) // storage.cell, np.uint16)
        if storage.marks is not None:
            storage.marks[cells] = 0 if mark is None else mark[..., None]


def _shape(code: Instruction, values_at: int, program: Program) -> tuple[Port, str, tuple[Operand, ...]]:
    form = Form(code.form)
    count = int(form.take("v2", "v4", "v8")[1:] or 1)
    if len(code.operands) != 2 or width(form.type) not in RAW or form.type == "pred":
        raise Unknown
    values = code.operands[values_at]
    items = values.items if isinstance(values, Group) else (values,)
    port = Port(code, form, code.operands[1 - values_at], count * width(form.type) // 8, program)
    form.finish()
    if len(items) != count:
        raise Unknown
    return port, form.type, items


def gathered(frame: Frame, pieces: list[tuple[Part, Any]]) -> Any:
    """One value for each lane of the frame, from one for each part."""
    known = [(part, value) for part, value in pieces if value is not None]
    if not known or known[0][0].chosen is None:
        return known[0][1] if known else None
    whole = np.zeros(len(frame.lanes), known[0][1].dtype)
    for part, value in known:
        whole[part.chosen] = value
    return whole


def decode_load(code: Instruction, program: Program) -> Step:
    port, kind, targets = _shape(code, 0, program)
    size, writers = width(kind) // 8, [writer(target, kind, program.widths) for target in targets]

    def step(frame: Frame) -> None:
        region, start = frame.machine.regions.get(port.symbol), port.displacement
        if region and region.space == "param" and start % size == 0 and 0 <= start <= region.size - port.size:
            for place, write in enumerate(writers):
                write(frame, region.storage.words(size)[start // size + place].view(dtype(kind)), None)
            return
        parts = list(port.parts(frame, Kind.READ))
        for place, write in enumerate(writers):
            values, marked = [], []
            for part in parts:
                offset = part.offset + place * size if place else part.offset
                cells = part.region.cells(offset, size)
                port.check_race(frame, part, cells, Kind.READ)
                index = cells[:, 0] if cells.shape[1] == 1 else offset // size
                values.append((part, part.region.storage.words(size)[index]))
                marked.append((part, port.read_marks(frame, part, cells)))
            write(frame, gathered(frame, values).view(dtype(kind)), gathered(frame, marked))

    return step


def decode_store(code: Instruction, program: Program) -> Step:
    port, kind, sources = _shape(code, 1, program)
    size, readers = width(kind) // 8, [reader(source, kind, program.widths) for source in sources]

    def store(frame: Frame, part: Part, offset: Array, value: Any, mark: Any) -> None:
        cells, words = part.region.cells(offset, size), part.region.storage.words(size)
        index = cells[:, 0] if cells.shape[1] == 1 else offset // size
        before = words[index]
        words[index] = value
        port.check_race(frame, part, cells, Kind.WRITE, (lambda: before == value, lambda: words[index] == value))
        port.write_marks(frame, part, cells, mark)

    def step(frame: Frame) -> None:
        for part in port.parts(frame, Kind.WRITE):
            for place, read in enumerate(readers):
                value, mark = read(frame)
                offset = part.offset + place * size if place else part.offset
                store(frame, part, offset, pick(value.view(RAW[size * 8]), part.chosen), pick(mark, part.chosen))

    return step
