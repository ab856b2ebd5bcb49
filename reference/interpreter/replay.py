"""Runs atomics as a device's log says they went, and checks that some order could have given that log."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field, replace

import numpy as np

from lanediff.reference.errors import LanediffError
from lanediff.reference.language.ops import Op
from lanediff.reference.launch.plan import Launch
from lanediff.reference.races import Kind
from lanediff.reference.types import Array, Type

from .atomics import NEW_VALUE, in_lane_order
from .chains import Break, Steps, find_break
from .floats import flushed, is_subnormal
from .state import Access, Memory, Observer, Tile

Flushing = frozenset[tuple[Type, bool]]  # the float types, in shared memory or not, whose atomic add flushes

BREAKS = {
    "repeated": (
        "{lane} and {other_lane} both replaced the value {old} in {element}, which held it less often than that",
        "an update was lost or a value handed out twice: the read and the write of `{op}` must be one step.",
    ),
    "unwritten": (
        "{lane} got {old} from `{op}` on {element}, which no order of the other updates leaves there",
        "`{op}` must return the value from before its own update, and store exactly its result.",
    ),
    "reordered": (
        "{lane} saw {old} in {element} and afterwards {other_old}, which the cell held earlier",
        "the atomics of one lane on one cell must take effect in program order: look for one hoisted or cached.",
    ),
}


class ImpossibleLog(LanediffError):
    """No order of atomics gives what the device logged."""


@dataclass(frozen=True)
class Log:
    """What each logged atomic returned. The records of one lane are in its program order."""

    logged: frozenset[str]
    lanes: Array
    values: Array  # bit patterns


@dataclass
class _History:
    chain: Array  # for each cell, the chain that it is on
    start: Array
    steps: list[tuple[Array, ...]] = field(default_factory=list)
    accesses: list[Access] = field(default_factory=list)
    chains: int = 0


class Replay(Observer):
    def __init__(self, log: Log, lanes: int, flushing: Flushing) -> None:
        self.logged, self.flushing = log.logged, flushing
        self.flushable: set[tuple[Type, bool]] = set()
        if len(log.lanes) and log.lanes.max() >= lanes:
            message = f"the log of atomics names lane {log.lanes.max()} of {lanes}"
            raise ImpossibleLog(message, "the log is filled by `atomic_add` and plain stores: test those alone.")
        self._values = log.values[np.argsort(log.lanes, kind="stable")]
        counts = np.bincount(log.lanes, minlength=lanes).astype(np.int32)
        self._end = np.cumsum(counts, dtype=np.int32)
        self._next = self._end - counts
        self._histories: dict[Memory, _History] = {}

    def launch(self, launch: Launch) -> None:
        self._verify()

    def tile(self, tile: Tile) -> None:
        self._verify(only_shared=True)

    def finish(self) -> None:
        self._verify()
        if (surplus := np.flatnonzero(self._next != self._end)).size:
            message = f"lane {surplus[0]} ran more atomics than the values they returned allow"
            raise ImpossibleLog(message, "check the branch or loop that tests an atomic's result.")

    def access(self, access: Access) -> None:
        if access.kind is Kind.WRITE and (history := self._histories.get(access.memory)):
            history.chain[access.index] = 0

    def atomics(self, access: Access, op: Op, operands: list[Array], used: bool) -> Array | None:
        memory, index, kind = access.memory, access.index, access.memory.type
        if memory.key not in self.logged:
            return in_lane_order(access, op, operands, used)
        lanes = (access.lanes + access.tile.first_lane).astype(np.int32)
        slots = self._next[lanes]
        if (short := np.flatnonzero(slots >= self._end[lanes])).size:
            message = f"lane {lanes[short[0]]} skipped an `{op}` that the values before it call for"
            raise _at(access, message, "check the branch or loop around it, and that no atomic is merged or dropped.")
        self._next[lanes] += 1
        old: Array = self._values[slots].astype(kind.raw).view(kind.dtype)
        new = self._float_sum(memory, old, operands[0]) if kind.is_float else NEW_VALUE[op](old, *operands)
        history = self._history(memory, index)
        before, after = _bits(kind, old), _bits(kind, new)
        history.steps.append((history.chain[index], history.start[index], before, after, lanes))
        history.accesses.append(replace(access, index=index.astype(np.int32), lanes=lanes))
        # Along any trail the differences telescope to the last value, so the trail itself need not be found.
        np.add.at(memory.data.view(kind.raw), index, after - before)
        return old

    def _float_sum(self, memory: Memory, old: Array, value: Array) -> Array:
        if (is_subnormal(old) | is_subnormal(value) | is_subnormal(old + value)).any():
            self.flushable.add((memory.type, memory.shared))
        total: Array = (
            flushed(flushed(old) + flushed(value)) if (memory.type, memory.shared) in self.flushing else old + value
        )
        return total

    def _history(self, memory: Memory, index: Array) -> _History:
        if memory not in self._histories:
            cells = len(memory.data)
            self._histories[memory] = _History(np.zeros(cells, np.int32), np.zeros(cells, memory.type.raw))
        history = self._histories[memory]
        fresh = index[history.chain[index] == 0]
        history.chain[fresh] = history.chains + 1 + np.arange(len(fresh))
        history.chains += len(fresh)
        memory.data.view(memory.type.raw)[fresh] = history.start[fresh] = _bits(memory.type, memory.data[fresh])
        return history

    def _verify(self, only_shared: bool = False) -> None:
        for memory in [memory for memory in self._histories if memory.shared or not only_shared]:
            history = self._histories.pop(memory)
            steps = Steps(*map(np.concatenate, zip(*history.steps, strict=True)))
            history.steps.clear()
            if found := find_break(steps):
                raise _describe(found, steps, history.accesses)


def flushing_choices(flushable: set[tuple[Type, bool]]) -> list[Flushing]:
    sizes = range(1, len(flushable) + 1)
    return [frozenset(choice) for size in sizes for choice in itertools.combinations(sorted(flushable), size)]


def _bits(kind: Type, values: Array) -> Array:
    """Any NaN equals any NaN."""
    return (np.where(np.isnan(values), kind.dtype.type(np.nan), values) if kind.is_float else values).view(kind.raw)


def _at(access: Access, message: str, fix: str) -> ImpossibleLog:
    return ImpossibleLog(*access.tile.invalid(access.node, message, fix).args)


def _describe(found: Break, steps: Steps, accesses: list[Access]) -> ImpossibleLog:
    ends = np.cumsum([len(access.index) for access in accesses])
    which = int(np.searchsorted(ends, found.step, side="right"))
    access, other = accesses[which], found.step if found.other is None else found.other
    kind = access.memory.type
    facts = {
        "op": getattr(access.node, "op", ""),
        "element": access.element(access.index[found.step - ends[which]]),
        "lane": f"lane {steps.lane[found.step]}",
        "other_lane": f"lane {steps.lane[other]}",
        "old": kind.show(int(steps.old[found.step])),
        "other_old": kind.show(int(steps.old[other])),
    }
    message, fix = BREAKS[found.kind]
    return _at(access, message.format(**facts), fix.format(**facts))
