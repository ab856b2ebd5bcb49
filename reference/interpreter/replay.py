"""Runs atomics as a device's log says they went, and checks that some order could have given that log.

When lanes meet on a cell, a program has many legal results, and far too many to list. So the device logs what each such
atomic returned, lane by lane. The reference then runs the program again, and gives each of those atomics the lane's
next value from the log instead of the cell's. Everything else that a lane does follows from those values, so this
yields the one result that the device may have produced, whatever order it took.

That leaves the log itself to be checked. Each lane must use exactly the values that it logged. And each atomic is
recorded as a step from the value that it saw to the one that it must have left. When a launch ends, or a tile for
shared memory, `chains` checks that the steps of each cell fit together in some order.

The cell's final value needs no order either. Along any legal order each step starts where the last one ended, so the
final value is the first plus the sum of `new - old` over the steps, taken on the bits and wrapping.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from lanediff.reference.errors import LanediffError
from lanediff.reference.language import nodes as n
from lanediff.reference.language.ops import Op
from lanediff.reference.launch.plan import Launch
from lanediff.reference.races import Kind
from lanediff.reference.types import Array, Type

from .atomics import NEW_VALUE, in_lane_order
from .chains import Break, BreakKind, Steps, find_break
from .floats import flushed_sum, sum_meets_subnormal
from .state import Access, Memory, Observer, Tile
from .values import Value

NO_CHAIN = 0


class FloatMemory(NamedTuple):
    """A device's `atomic_add` either flushes subnormals in all such memory, or in none of it."""

    type: Type
    shared: bool


Flushing: TypeAlias = frozenset[FloatMemory]  # where it does


class _Wording(NamedTuple):
    message: str
    fix: str


BREAKS = {
    BreakKind.REPEATED: _Wording(
        "{lane} and {other_lane} both replaced the value {old} in {element}, which held it less often than that",
        "an update was lost or a value handed out twice: the read and the write of `{op}` must be one step.",
    ),
    BreakKind.UNWRITTEN: _Wording(
        "{lane} got {old} from `{op}` on {element}, which no order of the other updates leaves there",
        "`{op}` must return the value from before its own update, and store exactly its result.",
    ),
    BreakKind.REORDERED: _Wording(
        "{lane} saw {old} in {element} and afterwards {other_old}, which the cell held earlier",
        "the atomics of one lane on one cell must take effect in program order: look for one hoisted or cached.",
    ),
    BreakKind.ACROSS_A_BARRIER: _Wording(
        "{lane} saw {old} in {element} before a barrier, and after it {other_lane} saw {other_old}, "
        "which the cell held earlier",
        "a barrier must order the atomics of its workgroup: look for one that is dropped, or an atomic moved past it.",
    ),
    BreakKind.NO_ORDER: _Wording(
        "the atomics on {element} returned values that fit no order which keeps program order and barriers",
        "look for an atomic that is hoisted, cached or moved past a barrier, or for a barrier that is dropped.",
    ),
}


class ImpossibleLog(LanediffError):
    """No order of atomics gives what the device logged."""


@dataclass(frozen=True)
class Log:
    """What each logged atomic returned. The records of one lane are in its program order."""

    logged: frozenset[str]  # the keys of the memory whose atomics are logged
    lanes: Array
    values: Array  # bit patterns


class _History:
    """The steps taken on one piece of memory since it was last verified."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._chain = np.zeros(len(memory.data), np.int32)  # for each cell, the one that it is on, or NO_CHAIN
        self._start = np.zeros(len(memory.data), memory.type.raw)  # for each cell, the first value of that chain
        self._chains_begun = 0
        self._batches: list[Steps] = []
        self._accesses: list[Access] = []  # one for each batch, to describe a break

    def end_chains(self, index: Array) -> None:
        self._chain[index] = NO_CHAIN

    def record(self, access: Access, lanes: Array, old: Array, new: Array) -> None:
        """Notes the steps, and applies them to the memory."""
        index = access.index
        kind = self._memory.type
        self._begin_chains(index[self._chain[index] == NO_CHAIN])
        barriers = access.tile.barriers.astype(np.int32)[access.tile.group[access.lanes]]
        steps = Steps(self._chain[index], self._start[index], _bits(kind, old), _bits(kind, new), lanes, barriers)
        self._batches.append(steps)
        self._accesses.append(replace(access, index=index.astype(np.int32), lanes=lanes))  # narrow, to save memory
        np.add.at(self._memory.data.view(kind.raw), index, steps.new - steps.old)

    def _begin_chains(self, cells: Array) -> None:
        data = self._memory.data
        kind = self._memory.type
        self._chain[cells] = self._chains_begun + 1 + np.arange(len(cells))
        self._chains_begun += len(cells)
        first_values = _bits(kind, data[cells])
        self._start[cells] = first_values
        data.view(kind.raw)[cells] = first_values  # so that a NaN has the bits that the steps start from

    def verify(self) -> bool:
        """False if the search for an order gave up."""
        steps = Steps.joined(self._batches)
        self._batches.clear()
        found = find_break(steps, self._accesses[0].tile.group_size)
        if found and found.kind is not BreakKind.UNDECIDED:
            raise _describe(found, steps, self._accesses)
        return not found


class Replay(Observer):
    """Serves a run both as an observer and as its atomics. Call `finish` when the run ends."""

    def __init__(self, log: Log, lanes: int, flushing: Flushing) -> None:
        if len(log.lanes) and log.lanes.max() >= lanes:
            message = f"the log of atomics names lane {log.lanes.max()} of {lanes}"
            raise ImpossibleLog(message, "the log is filled by `atomic_add` and plain stores: test those alone.")
        self.logged = log.logged
        self.flushing = flushing
        self.flushable: set[FloatMemory] = set()  # where the run has met a subnormal
        self.is_order_undecided = False  # some chain may break program order or a barrier
        self._histories: dict[Memory, _History] = {}

        # The values are sorted by lane, and each lane has a cursor into its own stretch of them.
        self._values = log.values[np.argsort(log.lanes, kind="stable")]
        counts = np.bincount(log.lanes, minlength=lanes).astype(np.int32)
        self._end = np.cumsum(counts, dtype=np.int32)
        self._cursor = self._end - counts

    def launch(self, launch: Launch) -> None:
        self._verify(list(self._histories))

    def tile(self, tile: Tile) -> None:
        self._verify([memory for memory in self._histories if memory.shared])

    def access(self, access: Access) -> None:
        if access.kind is Kind.WRITE and access.memory in self._histories:
            self._histories[access.memory].end_chains(access.index)

    def finish(self) -> None:
        self._verify(list(self._histories))
        with_values_left = np.flatnonzero(self._cursor != self._end)
        if with_values_left.size:
            message = f"lane {with_values_left[0]} ran more atomics than the values they returned allow"
            raise ImpossibleLog(message, "check the branch or loop that tests an atomic's result.")

    def atomics(self, access: Access, op: Op, operands: list[Array], used: bool) -> Array | None:
        memory = access.memory
        if memory.key not in self.logged:
            return in_lane_order(access, op, operands, used)
        lanes = (access.lanes + access.tile.first_lane).astype(np.int32)
        old = self._next_values(access, op, lanes)
        new = self._new_values(memory, op, old, operands)
        if memory not in self._histories:
            self._histories[memory] = _History(memory)
        self._histories[memory].record(access, lanes, old, new)
        return old

    def _next_values(self, access: Access, op: Op, lanes: Array) -> Array:
        cursors = self._cursor[lanes]
        exhausted = np.flatnonzero(cursors >= self._end[lanes])
        if exhausted.size:
            message = f"lane {lanes[exhausted[0]]} skipped an `{op}` that the values before it call for"
            fix = "check the branch or loop around it, and that no atomic is merged or dropped."
            raise _impossible(access, message, fix)
        self._cursor[lanes] += 1
        kind = access.memory.type
        bits: Array = self._values[cursors].astype(kind.raw)
        return bits.view(kind.dtype)

    def _new_values(self, memory: Memory, op: Op, old: Array, operands: list[Array]) -> Value:
        kind = memory.type
        if kind.is_float:  # whose only atomic is the sum
            where = FloatMemory(kind, memory.shared)
            if sum_meets_subnormal(kind, old, operands[0]).any():
                self.flushable.add(where)
            if where in self.flushing:
                return flushed_sum(kind, old, operands[0])
        return NEW_VALUE[op](old, *operands)

    def _verify(self, memories: list[Memory]) -> None:
        for memory in memories:
            if not self._histories.pop(memory).verify():
                self.is_order_undecided = True


def flushing_choices(flushable: set[FloatMemory]) -> list[Flushing]:
    """Every subset but the empty one, smallest first."""
    choices: list[Flushing] = []
    for size in range(1, len(flushable) + 1):
        choices += map(frozenset, itertools.combinations(sorted(flushable), size))
    return choices


def _bits(kind: Type, values: Array) -> Array:
    """Every NaN gets the same bits, since any NaN equals any NaN."""
    if kind.is_float:
        values = np.where(np.isnan(values), kind.dtype.type(np.nan), values)
    return values.view(kind.raw)


def _impossible(access: Access, message: str, fix: str) -> ImpossibleLog:
    return access.tile.invalid(access.node, message, fix).recast(ImpossibleLog)


def _describe(found: Break, steps: Steps, accesses: list[Access]) -> ImpossibleLog:
    position = found.step
    for access in accesses:
        if position < len(access.index):
            break
        position -= len(access.index)
    assert isinstance(access.node, n.Atomic)

    kind = access.memory.type
    facts = {
        "op": access.node.op,
        "element": access.element(access.index[position]),
        "lane": f"lane {steps.lane[found.step]}",
        "other_lane": f"lane {steps.lane[found.other]}",
        "old": kind.show(int(steps.old[found.step])),
        "other_old": kind.show(int(steps.old[found.other])),
    }
    wording = BREAKS[found.kind]
    return _impossible(access, wording.message.format(**facts), wording.fix.format(**facts))
