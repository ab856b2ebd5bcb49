"""Where lanes wait for each other. They may meet from different places in the code, if the form is the same."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lanediff.reference.types import Array

from . import marks
from .collectives import LANE_BITS, collective, packed
from .forms import Unknown, dtype
from .hazards import Hazard
from .ordering import WARP
from .registers import Frame, Reader, Writer, pick, reader, writer
from .syntax import Group, Immediate, Instruction

if TYPE_CHECKING:
    from .machine import Machine

NOWHERE = -1


class Site(NamedTuple):
    code: Instruction
    readers: list[Reader]
    writers: list[Writer]


class Meeting:
    """The lanes that wait at instructions of one form, with the operands that they brought.

    Two-dimensional arrays have a row for each warp, or for a barrier, each workgroup.
    """

    def __init__(self, machine: Machine, code: Instruction) -> None:
        self.machine, self.meaning = machine, collective(code.form)
        self.kinds = self.meaning.sources + ["b32"] * (not self.meaning.whole_group)
        self.width = machine.slots if self.meaning.whole_group else WARP
        self.block = np.full(machine.size, NOWHERE, np.int32)  # where each lane waits
        self.operands = [np.zeros(machine.size, dtype(kind)) for kind in self.kinds]
        self.marks: Array | None = None
        self.sites: dict[int, Site] = {}  # by block
        self.waiting = 0

    def _decode(self, code: Instruction) -> Site:
        widths, has_result = self.machine.program.widths, bool(self.meaning.results)
        sources = code.operands[has_result:]
        if len(sources) != len(self.kinds) or (self.meaning.whole_group and not isinstance(sources[0], Immediate)):
            raise Unknown(code.text)
        first = code.operands[0]
        targets = first.items if isinstance(first, Group) else (first,)
        readers = [reader(x, kind, widths) for x, kind in zip(sources, self.kinds, strict=True)]
        writers = [writer(x, kind, widths) for x, kind in zip(targets, self.meaning.results, strict=False)]
        return Site(code, readers, writers)

    def arrive(self, frame: Frame, number: int, code: Instruction) -> None:
        if number not in self.sites:
            self.sites[number] = self._decode(code)
        lanes = slice(None) if frame.selection is None else frame.lanes
        self.block[lanes], marked = number, None
        self.waiting += len(frame.lanes)
        for staged, read in zip(self.operands, self.sites[number].readers, strict=True):
            staged[lanes], mark = read(frame)
            marked = marks.merge(marked, mark)
        if marked is not None and self.marks is None:
            self.marks = np.zeros(self.machine.size, np.uint16)
        if self.marks is not None:
            self.marks[lanes] = marks.or_zero(marked)

    def code_at(self, lane: Any) -> Instruction:
        return self.sites[int(self.block[lane])].code

    def first_waiting(self) -> int:
        return int(np.argmax(self.block != NOWHERE))

    def _rows(self, values: Array) -> Array:
        return values.reshape(-1, self.width)

    def release(self) -> Iterator[tuple[int, Array]]:
        """Completes the instruction for lanes that have all they wait for. Gives them by the block they were in."""
        here, alive = self._rows(self.block != NOWHERE), self._rows(self.machine.alive)
        operands = [self._rows(operand) for operand in self.operands]
        if self.meaning.whole_group:
            members, ready = here, here & (here == alive).all(axis=1, keepdims=True)
        else:
            members = operands.pop() & packed(alive)
            ready = here & (members & ~self._companions(here, members) == 0)
        lanes = np.flatnonzero(ready)
        if not len(lanes):
            return
        if self.meaning.whole_group:
            self._pass_barrier(ready)
        else:
            self._pass_warp(ready, members, lanes)
        results, mark = (self._shuffled if self.meaning.shuffles else self._combined)(members, operands, ready)
        blocks = self.block[lanes]
        self.block[lanes], self.waiting = NOWHERE, self.waiting - len(lanes)
        for number in np.unique(blocks).tolist() if np.count_nonzero(blocks != blocks[0]) else [int(blocks[0])]:
            frame = Frame(self.machine, lanes[blocks == number])
            # The second result, a predicate, does not depend on the values that lanes exchange.
            for write, result, own in zip(self.sites[number].writers, results, (mark, None), strict=False):
                flat = np.broadcast_to(result, here.shape).ravel()
                write(frame, pick(flat, frame.selection), marks.present(pick(own, frame.selection)))
            frame.save(set(frame.values))
            yield number, frame.lanes

    def _companions(self, here: Array, members: Array) -> Array:
        """For each lane, the mask of those that wait with the same member mask as it does."""
        if not np.count_nonzero(members != members[:, :1]):
            return packed(here)
        alike = (members[:, :, None] == members[:, None, :]) & here[:, None, :]
        return packed(alike.reshape(-1, WARP)).reshape(here.shape)

    def _shuffled(self, members: Array, operands: list[Array], ready: Array) -> tuple[tuple[Any, ...], Any]:
        source, inside = self.meaning.compute(members, *operands)
        absent = members >> source.astype(np.uint32) & 1 == 0
        what = "a shuffle reads a lane that is not taking part"
        origin = self.machine.reporter.origin(what, self.code_at(ready.argmax()))
        moved = None if self.marks is None else np.take_along_axis(self._rows(self.marks), source, axis=1)
        mark = marks.merge(moved, marks.where(absent & ready, origin))
        return (np.take_along_axis(operands[0], source, axis=1), inside), None if mark is None else mark.ravel()

    def _combined(self, members: Array, operands: list[Array], ready: Array) -> tuple[tuple[Any, ...], Any]:
        results = self.meaning.compute(members, *operands)
        if self.marks is None:
            return results, None
        brought = self._rows(self.marks) * ready
        if self.meaning.whole_group:
            return results, marks.merge_rows(brought).repeat(self.width)
        heard = np.where(members[:, :, None] & LANE_BITS, brought[:, None, :], np.uint16(0))
        return results, marks.merge_rows(heard.reshape(-1, WARP))

    def _pass_barrier(self, ready: Array) -> None:
        if len(self.sites) > 1:
            self._require_same(self.operands[0], ready, self.width)  # the barrier's number
            if self.meaning.aligned:
                self._require_same(self.block, ready, WARP)
        self.machine.pass_barrier(np.flatnonzero(ready.any(axis=1)))

    def _require_same(self, values: Array, ready: Array, unit: int) -> None:
        rows, taking = values.reshape(-1, unit), ready.reshape(-1, unit)
        leaders = taking.argmax(axis=1) + np.arange(len(rows)) * unit
        if len(odd := np.flatnonzero(taking & (rows != values[leaders, None]))):
            raise self.split(leaders[odd[0] // unit], self, odd[0])

    def _pass_warp(self, ready: Array, members: Array, lanes: Array) -> None:
        machine = self.machine
        if len(strangers := np.flatnonzero(ready & (members & LANE_BITS == 0))):
            message = f"{machine.name(strangers[0])} runs a warp instruction whose mask leaves it out"
            raise machine.reporter.at(self.code_at(strangers[0]), message, "pass a mask of all the lanes that run it.")
        if not self.meaning.sources:
            machine.clocks.pass_warp_sync(lanes, members.ravel()[lanes])

    def split(self, lane: Any, other: Meeting, other_lane: Any) -> Hazard:
        machine, first, second = self.machine, self.code_at(lane), other.code_at(other_lane)
        waits = [
            f"  {machine.name(waiter)} waits at {machine.reporter.place(code)}"
            for waiter, code in dict.fromkeys([(lane, first), (other_lane, second)])
        ]
        if other is self and first == second:
            message, fix = "lanes that must meet pass different masks", "give all the lanes of a mask that same mask."
        else:
            message = "lanes that must meet wait at different places"
            fix = "move the barrier or warp instruction out of the branch, so that all its lanes reach the same one."
        return machine.reporter.hazard("\n".join([message, *waits]), fix, first, second)
