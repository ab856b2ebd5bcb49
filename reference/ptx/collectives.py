"""Instructions that wait for other lanes. Lanes may meet from different places in the code, if the form is the same."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from ..language.types import Array
from . import marks
from .forms import Form, Unknown, dtype
from .ordering import WARP
from .registers import Frame, pick, reader, writer
from .syntax import Group, Immediate, Instruction

if TYPE_CHECKING:
    from .machine import Machine

LANE = np.arange(WARP)
BITS = (1 << LANE).astype(np.uint32)
REDUCERS: dict[str, np.ufunc] = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


@dataclass(frozen=True)
class Collective:
    sources: list[str]  # for a warp instruction, the member mask comes after these
    results: list[str]
    # Takes the members, then each source, all with a row for each warp or workgroup.
    compute: Callable[..., tuple[Any, ...]] = lambda members: ()
    whole_group: bool = False
    aligned: bool = False
    shuffles: bool = False  # `compute` then gives the lane to read, and whether it is in range


def _packed(flags: Array) -> Array:
    packed: Array = np.packbits(flags, axis=1, bitorder="little").view(np.uint32)
    return packed


def _shuffle(form: Form) -> Collective:
    mode = form.need("up", "down", "bfly", "idx")

    def compute(members: Array, value: Array, amount: Array, control: Array) -> tuple[Any, ...]:
        amount, segment = (amount & 31).astype(np.int32), (control >> 8 & 31).astype(np.int32)
        lowest = LANE & segment
        limit = lowest | (control & 31).astype(np.int32) & ~segment
        source = {"up": np.subtract, "down": np.add, "bfly": np.bitwise_xor}.get(
            mode, lambda lane, n: lowest | n & ~segment
        )(LANE, amount)
        inside = source >= limit if mode == "up" else source <= limit
        return np.where(inside, source, LANE), inside

    return Collective(["b32"] * 3, ["b32", "pred"], compute, shuffles=True)


def _vote(form: Form) -> Collective:
    votes: dict[str, Callable[[Array, Array], Any]] = {
        "ballot": lambda ayes, members: ayes,
        "any": lambda ayes, members: ayes != 0,
        "all": lambda ayes, members: ayes == members,
        "uni": lambda ayes, members: (ayes == 0) | (ayes == members),
    }
    count = votes[form.need(*votes)]
    return Collective(["pred"], [form.type], lambda members, vote: (count(_packed(vote) & members, members),))


def _reduce(form: Form) -> Collective:
    reducer = REDUCERS[name := form.need(*REDUCERS)]
    if form.type == "f32":
        raise Unknown

    def compute(members: Array, value: Array) -> tuple[Any, ...]:
        limits = np.iinfo(value.dtype)
        identity = {"min": limits.max, "max": limits.min, "and": ~value.dtype.type(0)}.get(name, 0)
        result = np.zeros_like(value)
        for mask in np.unique(members):
            taken = np.where(mask & BITS, value, value.dtype.type(identity))
            result = np.where(members == mask, reducer.reduce(taken, axis=1, keepdims=True, dtype=value.dtype), result)
        return (result,)

    return Collective([form.type], [form.type], compute)


def _match(form: Form) -> Collective:
    everyone = form.need("any", "all") == "all"

    def compute(members: Array, value: Array) -> tuple[Any, ...]:
        equal = _packed((value[:, :, None] == value[:, None, :]).reshape(-1, WARP)).reshape(value.shape) & members
        return (equal * (equal == members), equal == members) if everyone else (equal,)

    return Collective([form.type], ["b32", "pred"], compute)


def _barrier(form: Form) -> Collective:
    if form.take("warp"):
        return Collective([], [])
    form.take("cta")
    aligned = bool(form.take("aligned")) or form.opcode == "bar"
    if not form.take("red"):
        return Collective(["u32"], [], lambda members, number: (), whole_group=True, aligned=aligned)
    mode = form.need("popc", "and", "or")

    def compute(members: Array, number: Array, vote: Array) -> tuple[Any, ...]:
        ayes = (vote & members).sum(axis=1, keepdims=True, dtype=np.uint32)
        return ({"popc": ayes, "or": ayes > 0, "and": ayes == members.sum(axis=1, keepdims=True)}[mode],)

    return Collective(["u32", "pred"], [form.type], compute, whole_group=True, aligned=aligned)


DECODERS = {"shfl": _shuffle, "vote": _vote, "redux": _reduce, "match": _match, "bar": _barrier, "barrier": _barrier}


@cache
def collective(text: str) -> Collective:
    form = Form(text)
    if not form.take("sync") and ".red" not in text:
        raise Unknown
    decoded = DECODERS[form.opcode](form)
    form.finish()
    return decoded


class Meeting:
    """The lanes that wait at instructions of one form, with the operands that they brought."""

    def __init__(self, machine: Machine, code: Instruction) -> None:
        self.machine, self.meaning = machine, collective(code.form)
        self.kinds = self.meaning.sources + ["b32"] * (not self.meaning.whole_group)
        self.width = machine.slots if self.meaning.whole_group else WARP
        self.block = np.full(machine.size, -1, np.int32)  # where each lane waits
        self.operands = [np.zeros(machine.size, dtype(kind)) for kind in self.kinds]
        self.marks: Array | None = None
        self.sites: dict[int, tuple[Instruction, list[Any], list[Any]]] = {}
        self.waiting = 0

    def _site(self, number: int, code: Instruction) -> tuple[Instruction, list[Any], list[Any]]:
        if number not in self.sites:
            widths, has_result = self.machine.program.widths, bool(self.meaning.results)
            if len(code.operands) != has_result + len(self.kinds):
                raise Unknown
            if self.meaning.whole_group and not isinstance(code.operands[has_result], Immediate):
                raise Unknown
            first = code.operands[0]
            targets = first.items if isinstance(first, Group) else (first,)
            readers = [reader(x, kind, widths) for x, kind in zip(code.operands[has_result:], self.kinds, strict=True)]
            self.sites[number] = (
                code,
                readers,
                [writer(*pair, widths) for pair in zip(targets, self.meaning.results, strict=False)],
            )
        return self.sites[number]

    def arrive(self, frame: Frame, number: int, code: Instruction) -> None:
        lanes = slice(None) if frame.selection is None else frame.lanes
        self.block[lanes], marked = number, None
        self.waiting += len(frame.lanes)
        for staged, read in zip(self.operands, self._site(number, code)[1], strict=True):
            staged[lanes], mark = read(frame)
            marked = marks.merge(marked, mark)
        if marked is not None and self.marks is None:
            self.marks = np.zeros(self.machine.size, np.uint16)
        if self.marks is not None:
            self.marks[lanes] = marks.or_zero(marked)

    def code_at(self, lane: Any) -> Instruction:
        return self.sites[int(self.block[lane])][0]

    def release(self) -> Iterator[tuple[int, Array]]:
        """Completes the instruction for lanes that have all they wait for. Gives them by the block they were in."""
        machine, meaning = self.machine, self.meaning
        here, alive = (self.block >= 0).reshape(-1, self.width), machine.alive.reshape(-1, self.width)
        operands = [operand.reshape(-1, self.width) for operand in self.operands]
        if meaning.whole_group:
            complete = (here == alive).all(axis=1) & here.any(axis=1)
            members, ready = here, here & complete[:, None]
        else:
            members = operands.pop() & _packed(alive)
            ready = here & (members & ~_packed(here) == 0)
        lanes = np.flatnonzero(ready)
        if not len(lanes):
            return
        if meaning.whole_group:
            self._pass_barrier(ready, np.flatnonzero(complete))
        else:
            self._pass_warp(ready, members, lanes)
        results, mark = self._results(members, operands, here)
        blocks = self.block[lanes]
        self.block[lanes], self.waiting = -1, self.waiting - len(lanes)
        for number in np.unique(blocks).tolist() if np.count_nonzero(blocks != blocks[0]) else [int(blocks[0])]:
            frame = Frame(machine, lanes[blocks == number])
            # The second result, a predicate, does not depend on the values that lanes exchange.
            for write, result, own in zip(self.sites[number][2], results, (mark, None), strict=False):
                flat = np.broadcast_to(result, here.shape).ravel()
                write(frame, pick(flat, frame.selection), marks.present(pick(own, frame.selection)))
            frame.save(set(frame.values))
            yield number, frame.lanes

    def _results(self, members: Array, operands: list[Array], here: Array) -> tuple[tuple[Any, ...], Any]:
        results = self.meaning.compute(members, *operands)
        staged = None if self.marks is None else self.marks.reshape(-1, self.width)
        if self.meaning.shuffles:
            source = results[0]
            absent = members >> source.astype(np.uint32) & 1 == 0
            origin = self.machine.reporter.origin(
                "a shuffle reads a lane that is not taking part", self.code_at(here.argmax())
            )
            moved = None if staged is None else np.take_along_axis(staged, source, axis=1)
            mark = marks.merge(moved, marks.where(absent & here, origin))
            results = (np.take_along_axis(operands[0], source, axis=1), results[1])
        else:
            taken = None if staged is None else staged * here
            mark = (
                None
                if taken is None
                else (taken.max(axis=1) | np.bitwise_or.reduce(taken, axis=1) & marks.FLAGS).repeat(self.width)
            )
        return results, None if mark is None else mark.ravel()

    def _pass_barrier(self, ready: Array, groups: Array) -> None:
        machine = self.machine
        if len(self.sites) > 1:
            # An aligned barrier must be one instruction for a whole warp, and any barrier one number for a workgroup.
            tests = [(self.operands[0], self.width)] + [(self.block, WARP)] * self.meaning.aligned
            for values, unit in tests:
                rows, taking = values.reshape(-1, unit), ready.reshape(-1, unit)
                leader = taking.argmax(axis=1)
                if len(odd := np.flatnonzero(taking & (rows != rows[np.arange(len(rows)), leader][:, None]))):
                    raise self.split(odd[0] // unit * unit + leader[odd[0] // unit], self, odd[0])
        machine.pass_barrier(groups)

    def _pass_warp(self, ready: Array, members: Array, lanes: Array) -> None:
        machine = self.machine
        if len(strangers := np.flatnonzero(ready & (members & BITS == 0))):
            message = f"{machine.name(strangers[0])} runs a warp instruction whose mask leaves it out"
            raise machine.reporter.at(self.code_at(strangers[0]), message, "pass a mask of all the lanes that run it.")
        if not self.meaning.sources:
            machine.clocks.pass_warp_sync(lanes, members.ravel()[lanes])

    def split(self, lane: Any, other: Meeting, other_lane: Any) -> Exception:
        machine, first, second = self.machine, self.code_at(lane), other.code_at(other_lane)
        lines = ["lanes that must meet wait at different places"]
        lines += [
            f"  {machine.name(x)} waits at {machine.reporter.place(code)}"
            for x, code in ((lane, first), (other_lane, second))
        ]
        fix = "move the barrier or warp instruction out of the branch, so that all its lanes reach the same one."
        return machine.reporter.hazard("\n".join(lines), fix, first, second)
