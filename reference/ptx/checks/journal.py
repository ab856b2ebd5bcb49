"""The latest synchronisation that lanes have run, so that a report can say what lay between two accesses."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

from lanediff.reference.ptx.isa.barriers import Barrier, MbarrierUpdate, MbarrierWait
from lanediff.reference.ptx.isa.copies import Commit, GroupWait
from lanediff.reference.ptx.isa.meanings import Collective, Fence, Meaning, Order, ProxyFence
from lanediff.reference.ptx.machine.access import Access
from lanediff.reference.ptx.machine.events import Observer
from lanediff.reference.ptx.machine.statement import Statement
from lanediff.reference.ptx.syntax.nodes import Instruction
from lanediff.reference.types import Array

from .ordering import Ordering

RUNS_KEPT = 16  # of each instruction
Synchronising = Barrier | Collective | Commit | Fence | GroupWait | MbarrierUpdate | MbarrierWait | ProxyFence


class Entry(NamedTuple):
    time: int
    code: Instruction
    meaning: Meaning
    first_lane: int  # of its tile, in the launch
    lanes: Array


class Journal(Observer):
    def __init__(self, ordering: Ordering) -> None:
        self._ordering = ordering
        self._entries: dict[int, deque[Entry]] = {}  # by the identity of an instruction

    def ran(self, statement: Statement, lanes: Array) -> None:
        if isinstance(statement.meaning, Synchronising):
            self._add(statement.code, statement.meaning, lanes)

    def accessed(self, access: Access) -> None:
        if access.operation.order is not Order.WEAK and not access.operation.is_mbarrier:
            self._add(access.code, access.operation, access.lanes)

    def _add(self, code: Instruction, meaning: Meaning, lanes: Array) -> None:
        entries = self._entries.setdefault(id(code), deque(maxlen=RUNS_KEPT))
        entries.append(Entry(self._ordering.tick(), code, meaning, self.tile.first_group * self.tile.slots, lanes))

    def since(self, time: int, group: int, local: int | None = None) -> list[Entry]:
        """What one lane, or any of a workgroup, has run after a time. Each instruction comes once, in order."""
        start = group * self.tile.slots + (local or 0)
        stop = start + (self.tile.slots if local is None else 1)
        found = []
        for entries in self._entries.values():
            for entry in entries:
                lanes = entry.lanes + entry.first_lane
                if entry.time > time and ((lanes >= start) & (lanes < stop)).any():
                    found.append(entry)
                    break
        return sorted(found, key=lambda entry: (entry.time, entry.code.line))
