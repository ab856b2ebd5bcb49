"""Finds what the order of atomics can reach, and which atomics must therefore be logged."""

from __future__ import annotations

from collections import defaultdict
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
from .floats import is_subnormal
from .lanes import Conditions
from .progress_check import Waiters, run_alone
from .state import Access, Memory, Observer, Tile, memory_key
from .taint import Taint

OP_BITS = {op: 1 << bit for bit, op in enumerate(sorted(ATOMICS - {Op.ATOMIC_LOAD}))}
UNSETTLING = ~np.isin(np.arange(256), [0, *(OP_BITS[op] for op in COMMUTING)])  # by the operations that met on a cell
SEVERAL = -1


@dataclass
class Order:
    logged: frozenset[str] = frozenset()  # keys of the memory whose atomics are logged
    reach: dict[str, Array] = field(default_factory=dict)  # by buffer, the elements that order can change
    steps: int = 0  # how many records the reference's own order would log


def sensitive_buffers(kernel: n.Kernel) -> set[str]:
    """Those whose atomics would show their order if lanes met on a cell."""
    sensitive: set[str] = set()
    unused = {id(node.value) for node in kernel.of_type(n.Evaluate)}
    ops: dict[str, Op] = {}
    for node in kernel.of_type(n.Atomic):
        commutes = node.op in COMMUTING and not node.type.is_float and ops.setdefault(node.buffer, node.op) is node.op
        if not commutes or id(node) not in unused:
            sensitive.add(node.buffer)
    return sensitive


def sensitive_memory(plan: Plan) -> set[str]:
    sensitive: set[str] = set()
    for launch in plan.launches:
        assert isinstance(launch.kernel, n.Kernel)
        sensitive.update(memory_key(launch, buffer) for buffer in sensitive_buffers(launch.kernel))
    return sensitive


class Contention(Observer):
    """Notes the cells on which different lanes meet. It also runs the atomics, to see the values they handle."""

    def __init__(self, plan: Plan) -> None:
        self.sensitive = sensitive_memory(plan)
        self.contended: set[str] = set()  # some atomic's old value depends on order
        self.unsettled: dict[str, Array] = {}  # the cells whose final value does
        self.steps: dict[str, int] = defaultdict(int)
        self._cells: dict[Memory, tuple[Array, Array]] = {}  # the lane that used each cell, and with which operations

    def launch(self, launch: Launch) -> None:
        self.settle()

    def tile(self, tile: Tile) -> None:
        self.settle(only_shared=True)

    def settle(self, only_shared: bool = False) -> None:
        for memory in [memory for memory in self._cells if memory.shared or not only_shared]:
            users, ops = self._cells.pop(memory)
            met = np.flatnonzero((users == SEVERAL) & (ops != 0))
            if len(met):
                self.contended.add(memory.key)
                self._unsettle(memory, met if memory.type.is_float else met[UNSETTLING[ops[met]]])

    def _unsettle(self, memory: Memory, cells: Array) -> None:
        if len(cells):
            self.unsettled.setdefault(memory.key, np.zeros(memory.count, bool))[cells % memory.count] = True

    def atomics(self, access: Access, op: Op, operands: list[Array], used: bool) -> Array | None:
        memory, index = access.memory, access.index
        if memory.key not in self.sensitive:
            return in_lane_order(access, op, operands, used)
        self.steps[memory.key] += len(index)
        if memory not in self._cells:
            self._cells[memory] = np.zeros(len(memory.data), np.int32), np.zeros(len(memory.data), np.uint8)
        users, ops = self._cells[memory]
        lanes, earlier = access.lanes + (access.tile.first_lane + 1), users[index]
        users[index] = lanes
        users[index[(users[index] != lanes) | ((earlier != 0) & (earlier != lanes))]] = SEVERAL
        ops[index] |= OP_BITS.get(op, 0)
        old = in_lane_order(access, op, operands, used or memory.type.is_float)
        if old is not None and memory.type.is_float:
            # A device may flush these, which like order is for the log to reveal.
            self._unsettle(
                memory, index[is_subnormal(old) | is_subnormal(operands[0]) | is_subnormal(old + operands[0])]
            )
        return old


class _TaintedWrites(Observer):
    def __init__(self, writes: set[int], reach: dict[str, Array]) -> None:
        self.writes, self.reach = writes, reach

    def access(self, access: Access) -> None:
        if access.kind is not Kind.READ and id(access.node) in self.writes and access.memory.key in self.reach:
            self.reach[access.memory.key][access.index] = True


def _writes(launch: Launch) -> list[n.Store | n.Atomic]:
    assert isinstance(launch.kernel, n.Kernel)
    return [*launch.kernel.of_type(n.Store), *launch.kernel.of_type(n.Atomic)]


def trace_order(plan: Plan, seen: Contention, written: Mapping[str, Array]) -> Order:
    """Also refuses a plan in which a lane waits for another."""
    seen.settle()
    if not seen.contended and not seen.unsettled:
        return Order()
    taint = Taint(plan, lambda node, key: key in seen.contended, seen.unsettled)
    logged = frozenset(seen.sensitive & (seen.contended | taint.steered | set(taint.memory)))
    reach = {
        name: np.full(len(buffer.data), name in taint.anywhere) | seen.unsettled.get(name, False)
        for name, buffer in plan.buffers.items()
        if name in taint.memory
    }
    # Where every write to a blank buffer is tainted, what was written is already known.
    clean = {memory_key(x, node.buffer) for x in plan.launches for node in _writes(x) if id(node) not in taint.writes}
    known = (reach.keys() & written.keys()) - clean if len(plan.steps) == 1 else set()
    reach |= {name: reach[name] | written[name] for name in known}
    if taint.loops or set(reach) - taint.anywhere - known:
        waiters = Waiters(plan, taint.loops)
        Execution(plan, Conditions([_TaintedWrites(taint.writes, reach), waiters])).run()
        for soloist in waiters.soloists:
            run_alone(plan, soloist)
    return Order(logged, reach, sum(seen.steps[key] for key in logged))
