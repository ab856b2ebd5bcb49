"""Finds what the order of atomics can reach, and which atomics must therefore be logged.

Most atomics hide their order: a histogram comes out the same however its additions fall. The search narrows in steps.

1. From the kernel's text. A buffer is *sensitive* unless all its atomics are one commuting integer operation whose
   result is thrown away.
2. From the reference's own run. Sensitive memory is *contended* if different lanes did meet on a cell, and one updated
   it. What those atomics return then depends on order. A cell is also *unsettled* if its final value does, as after an
   exchange, a float sum or two different operations.
3. From `taint`, which follows those values to all the memory that they may affect.

Sensitive memory that is contended or affected is *logged*: the device records what its atomics return, and `replay`
then predicts the result exactly. The *reach* says which elements of each buffer may differ from the reference's own
result.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from lanediff.reference.language import nodes as n
from lanediff.reference.language.ops import ATOMICS, Op
from lanediff.reference.launch.plan import Launch, Plan
from lanediff.reference.races import Kind
from lanediff.reference.types import Array

from .atomics import COMMUTING, in_lane_order
from .execute import Execution
from .floats import sum_meets_subnormal
from .lanes import Conditions
from .progress_check import SuspectPicker, require_progress
from .state import Access, Memory, Observer, Tile, kernel_of, memory_key
from .taint import Sources, Taint, trace_taint

# A set of updating operations is a byte, with one of these bits for each.
UPDATE_BITS = {op: 1 << bit for bit, op in enumerate(sorted(ATOMICS - {Op.ATOMIC_LOAD}))}
# By that byte, whether order can change the final value of an integer cell.
UNSETTLING = ~np.isin(np.arange(256), [0, *(UPDATE_BITS[op] for op in COMMUTING)])

# A cell's user is one of these, or else its only lane's number plus 1.
UNUSED = 0
SEVERAL = -1


@dataclass
class Order:
    logged: frozenset[str] = frozenset()  # keys of the memory whose atomics are logged
    reach: dict[str, Array] = field(default_factory=dict)  # by buffer, the elements that order can change
    steps: int = 0  # how many records the reference's own order would log


def sensitive_buffers(kernel: n.Kernel) -> set[str]:
    """Those whose atomics would show their order if lanes met on a cell."""
    thrown_away = {id(node.value) for node in kernel.of_type(n.Evaluate)}
    sensitive: set[str] = set()
    first_ops: dict[str, Op] = {}
    for node in kernel.of_type(n.Atomic):
        first_op = first_ops.setdefault(node.buffer, node.op)
        commutes = node.op is first_op and node.op in COMMUTING and node.type.is_integer
        if not commutes or id(node) not in thrown_away:
            sensitive.add(node.buffer)
    return sensitive


def _sensitive_memory(plan: Plan) -> set[str]:
    return {memory_key(launch, name) for launch in plan.launches for name in sensitive_buffers(kernel_of(launch))}


class _Usage:
    """For each cell of one piece of memory, who has used it and with which updates."""

    def __init__(self, cells: int) -> None:
        self.users = np.zeros(cells, np.int32)
        self.updates = np.zeros(cells, np.uint8)

    def note(self, access: Access, op: Op) -> None:
        index = access.index
        users = access.lanes + (access.tile.first_lane + 1)
        earlier = self.users[index]
        self.users[index] = users  # of the lanes that share a cell, only one is kept
        met_now = self.users[index] != users
        met_earlier = (earlier != UNUSED) & (earlier != users)
        self.users[index[met_now | met_earlier]] = SEVERAL
        if op is not Op.ATOMIC_LOAD:
            self.updates[index] |= UPDATE_BITS[op]

    def contended_cells(self) -> Array:
        return np.flatnonzero((self.users == SEVERAL) & (self.updates != 0))


class Contention(Observer):
    """Notes the cells on which different lanes meet. It also runs the atomics, to see the values they handle."""

    def __init__(self, plan: Plan) -> None:
        self.sensitive = _sensitive_memory(plan)
        self.contended: set[str] = set()
        self.unsettled: dict[str, Array] = {}  # a flag for each cell
        self.steps: Counter[str] = Counter()
        self._usage: dict[Memory, _Usage] = {}  # in this launch, or for shared memory in this tile

    def launch(self, launch: Launch) -> None:
        self.finish()

    def tile(self, tile: Tile) -> None:
        self._conclude([memory for memory in self._usage if memory.shared])

    def finish(self) -> None:
        self._conclude(list(self._usage))

    def atomics(self, access: Access, op: Op, operands: list[Array], used: bool) -> Array | None:
        memory = access.memory
        if memory.key not in self.sensitive:
            return in_lane_order(access, op, operands, used)
        self.steps[memory.key] += len(access.index)
        if memory not in self._usage:
            self._usage[memory] = _Usage(len(memory.data))
        self._usage[memory].note(access, op)
        if not memory.type.is_float:
            return in_lane_order(access, op, operands, used)

        # A device may flush subnormals, which like order is for the log to reveal.
        old = in_lane_order(access, op, operands, used=True)
        assert old is not None
        self._unsettle(memory, access.index[sum_meets_subnormal(memory.type, old, operands[0])])
        return old

    def _conclude(self, memories: list[Memory]) -> None:
        for memory in memories:
            usage = self._usage.pop(memory)
            cells = usage.contended_cells()
            if not len(cells):
                continue
            self.contended.add(memory.key)
            if memory.type.is_integer:
                cells = cells[UNSETTLING[usage.updates[cells]]]
            self._unsettle(memory, cells)

    def _unsettle(self, memory: Memory, cells: Array) -> None:
        if len(cells):
            flags = self.unsettled.setdefault(memory.key, np.zeros(memory.count, bool))
            flags[cells % memory.count] = True


class _TaintedWrites(Observer):
    """Adds to the reach every element that an uncertain value is written to."""

    def __init__(self, taint: Taint, reach: dict[str, Array]) -> None:
        self._writes = taint.writes
        self._reach = reach

    def access(self, access: Access) -> None:
        if access.kind is not Kind.READ and id(access.node) in self._writes and access.memory.key in self._reach:
            self._reach[access.memory.key][access.index] = True


def trace_order(plan: Plan, contention: Contention, written: Mapping[str, Array]) -> Order:
    """Takes what the reference's own run saw. Also refuses a plan in which a lane waits for another."""
    contention.finish()
    if not contention.contended and not contention.unsettled:
        return Order()
    taint = trace_taint(plan, Sources(atomic_results=contention.contended, contents=contention.unsettled))
    logged = frozenset(contention.sensitive & {*contention.contended, *taint.steered, *taint.memory})

    reach = _reach_without_writes(plan, taint, contention)
    already_seen = _written_only_with_taint(plan, taint) & reach.keys() & written.keys()
    for name in already_seen:
        reach[name] |= written[name]

    # Another run is needed only to pick suspects, or to see where the rest of the tainted writes land.
    if taint.loops or reach.keys() - taint.anywhere - already_seen:
        picker = SuspectPicker(plan, taint.loops)
        Execution(plan, Conditions([_TaintedWrites(taint, reach), picker])).run()
        for suspect in picker.suspects:
            require_progress(plan, suspect)
    return Order(logged, reach, sum(contention.steps[key] for key in logged))


def _reach_without_writes(plan: Plan, taint: Taint, contention: Contention) -> dict[str, Array]:
    """For each tainted buffer: all of it if the writes may land anywhere, and else its unsettled cells."""
    reach = {}
    for name, buffer in plan.buffers.items():
        if name in taint.memory:
            reach[name] = np.full(len(buffer.data), name in taint.anywhere)
            if name in contention.unsettled:
                reach[name] |= contention.unsettled[name]
    return reach


def _written_only_with_taint(plan: Plan, taint: Taint) -> set[str]:
    """The buffers to which every write is tainted. Only a plan of one step is looked at."""
    if len(plan.steps) != 1:
        return set()
    buffers = set(plan.buffers)
    for launch in plan.launches:
        kernel = kernel_of(launch)
        writes: list[n.Store | n.Atomic] = [*kernel.of_type(n.Store), *kernel.of_type(n.Atomic)]
        buffers -= {memory_key(launch, node.buffer) for node in writes if id(node) not in taint.writes}
    return buffers
