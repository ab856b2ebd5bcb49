"""Rewrites a plan so that its order-dependent atomics record what they return."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from lanediff.backends.engine import Observation
from lanediff.reference.interpreter.replay import Log
from lanediff.reference.interpreter.state import memory_key
from lanediff.reference.language import nodes as n
from lanediff.reference.language.ops import Op
from lanediff.reference.launch.code import Param, Role
from lanediff.reference.launch.plan import Buffer, Launch, Plan, Pointer
from lanediff.reference.types import U32, U64, Array

MAX_RECORDS = 1 << 26


class LogParams(NamedTuple):
    """The buffers of the log. A record is a lane, and the bits that its atomic returned."""

    length: Param
    lanes: Param
    values: Param


@dataclass(frozen=True)
class LoggedPlan:
    plan: Plan
    logged: frozenset[str]
    params: LogParams

    @property
    def capacity(self) -> int:
        return len(self.plan.buffers[self.params.lanes.name].data)

    def _final(self, observation: Observation, param: Param) -> Array:
        return observation.changed.get(param.name, self.plan.buffers[param.name].data)

    def records(self, observation: Observation) -> int:
        """How many the run wanted to write, which may be more than fit."""
        return int(self._final(observation, self.params.length)[0])

    def log(self, observation: Observation) -> Log:
        count = self.records(observation)
        lanes = self._final(observation, self.params.lanes)[:count]
        values = self._final(observation, self.params.values)[:count]
        return Log(self.logged, lanes, values)


def first_capacity(steps: int) -> int:
    """A device may retry more often than the reference, which took this many steps."""
    return steps + min(steps, 1 << 20) + 1024


def with_log(plan: Plan, logged: frozenset[str], capacity: int) -> LoggedPlan:
    params = _log_params(plan)
    kernels = {id(kernel): kernel for kernel in plan.kernels_of(n.Kernel)}

    @cache
    def recording(kernel_id: int, buffers: frozenset[str]) -> n.Kernel:
        return _recording(kernels[kernel_id], buffers, params)

    def logging(launch: Launch) -> Launch:
        used = {atomic.buffer for atomic in kernels[id(launch.kernel)].of_type(n.Atomic)}
        chosen = frozenset(name for name in used if memory_key(launch, name) in logged)
        if not chosen:
            return launch
        pointers = {param.name: Pointer(param.name) for param in params}
        return Launch(recording(id(launch.kernel), chosen), launch.groups, {**launch.args, **pointers})

    buffers = dict(plan.buffers)
    for param, count in zip(params, (1, capacity, capacity), strict=True):
        buffers[param.name] = Buffer(param.type, np.zeros(count, param.type.storage))
    return LoggedPlan(replace(plan.map_launches(logging), buffers=buffers), logged, params)


def _log_params(plan: Plan) -> LogParams:
    kernels = plan.kernels_of(n.Kernel)
    taken = {*plan.buffers, *(name for kernel in kernels for name in kernel.declared)}
    prefix = "log"
    while any(name.startswith(prefix) for name in taken):
        prefix += "x"
    is_wide = any(atomic.type.bits == 64 for kernel in kernels for atomic in kernel.of_type(n.Atomic))
    return LogParams(
        Param(f"{prefix}_length", U32, Role.INOUT),
        Param(f"{prefix}_lanes", U32, Role.INOUT),
        Param(f"{prefix}_values", U64 if is_wide else U32, Role.INOUT),
    )


def _recording(kernel: n.Kernel, buffers: frozenset[str], params: LogParams) -> n.Kernel:
    def rule(node: n.Node) -> n.Node | None:
        if isinstance(node, n.Atomic) and node.buffer in buffers:
            return _recorded(node, kernel, params)
        return None

    return replace(kernel, params=(*kernel.params, *params), body=n.rewrite(kernel.body, rule))


def _recorded(atomic: n.Atomic, kernel: n.Kernel, params: LogParams) -> n.Call:
    old = n.Var(atomic.type, "old")
    slot = n.Var(U32, "slot")
    next_slot = n.Atomic(U32, Op.ATOMIC_ADD, params.length.name, n.const(U32, 0), (n.const(U32, 1),))
    record = (
        n.Store(params.lanes.name, slot, n.lane_number(kernel.workgroup)),
        n.Store(params.values.name, slot, n.cast(params.values.type, n.bitcast(atomic.type.unsigned, old))),
    )
    body = (
        n.Assign(slot.name, next_slot),
        n.If(n.apply(Op.LT, slot, n.Len(U32, params.lanes.name)), record),
        n.Return(old),
    )
    marked = n.rewrite(body, lambda node: replace(node, line=n.HARNESS_LINE))
    return n.Call(atomic.type, "logged", (old.name,), (atomic,), marked, line=n.HARNESS_LINE)
