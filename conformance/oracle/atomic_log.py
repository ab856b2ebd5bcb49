"""Rewrites a plan so that its order-dependent atomics record what they return."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lanediff.backends.engine import Observation
from lanediff.reference.interpreter.replay import Log
from lanediff.reference.interpreter.state import memory_key
from lanediff.reference.language import nodes as n
from lanediff.reference.language.ops import Op
from lanediff.reference.launch.plan import Buffer, Launch, Plan, Pointer
from lanediff.reference.types import U32, U64, Type

MAX_RECORDS = 1 << 26


@dataclass(frozen=True)
class LoggedPlan:
    plan: Plan
    logged: frozenset[str]
    names: tuple[str, ...]  # of the log's buffers: its length, its lanes, its values

    @property
    def capacity(self) -> int:
        return len(self.plan.buffers[self.names[1]].data)

    def _final(self, outcome: Observation, name: str) -> Any:
        return outcome.changed.get(name, self.plan.buffers[name].data)

    def records(self, outcome: Observation) -> int:
        """How many the run wanted to write, which may be more than fit."""
        return int(self._final(outcome, self.names[0])[0])

    def log(self, outcome: Observation) -> Log:
        lanes, values = (self._final(outcome, name)[: self.records(outcome)] for name in self.names[1:])
        return Log(self.logged, lanes, values)


def first_capacity(steps: int) -> int:
    """A device may retry more often than the reference, which took this many steps."""
    return steps + min(steps, 1 << 20) + 1024


def with_log(plan: Plan, logged: frozenset[str], capacity: int) -> LoggedPlan:
    taken = {*plan.buffers, *(name for kernel in plan.kernels_of(n.Kernel) for name in kernel.declared)}
    prefix = "log"
    while any(name.startswith(prefix) for name in taken):
        prefix += "x"
    names = tuple(f"{prefix}_{part}" for part in ("length", "lanes", "values"))
    wide = any(
        isinstance(x, n.Atomic) and x.type.bits == 64 for kernel in plan.kernels_of(n.Kernel) for x in kernel.nodes
    )
    kinds = (U32, U32, U64 if wide else U32)
    kernels: dict[tuple[int, frozenset[str]], n.Kernel] = {}

    def logging(launch: Launch) -> Launch:
        kernel = launch.kernel
        assert isinstance(kernel, n.Kernel)
        used = {node.buffer for node in kernel.of_type(n.Atomic)}
        if not (chosen := frozenset(name for name in used if memory_key(launch, name) in logged)):
            return launch

        def rule(node: n.Node) -> n.Node | None:
            return (
                _recorded(node, kernel, names, kinds[2])
                if isinstance(node, n.Atomic) and node.buffer in chosen
                else None
            )

        if (id(kernel), chosen) not in kernels:
            params = (
                *kernel.params,
                *(n.Param(name, kind, n.Role.INOUT) for name, kind in zip(names, kinds, strict=True)),
            )
            kernels[id(kernel), chosen] = replace(kernel, params=params, body=n.rewrite(kernel.body, rule))
        return Launch(
            kernels[id(kernel), chosen], launch.groups, {**launch.args, **{name: Pointer(name) for name in names}}
        )

    counts = (1, capacity, capacity)
    log = {
        name: Buffer(kind, np.zeros(count, kind.storage))
        for name, kind, count in zip(names, kinds, counts, strict=True)
    }
    return LoggedPlan(replace(plan.map_launches(logging), buffers={**plan.buffers, **log}), logged, names)


def _recorded(atomic: n.Atomic, kernel: n.Kernel, names: tuple[str, ...], word: Type) -> n.Call:
    length, lanes, values = names
    old, slot = n.Var(atomic.type, "old"), n.Var(U32, "slot")
    record = (
        n.Store(lanes, slot, n.lane_number(kernel.workgroup)),
        n.Store(values, slot, n.cast(word, n.bitcast(atomic.type.unsigned, old))),
    )
    body = (
        n.Assign(slot.name, n.Atomic(U32, Op.ATOMIC_ADD, length, n.const(U32, 0), (n.const(U32, 1),))),
        n.If(n.apply(Op.LT, slot, n.Len(U32, lanes)), record),
        n.Return(old),
    )
    marked = n.rewrite(body, lambda node: replace(node, line=n.HARNESS_LINE))
    return n.Call(atomic.type, "logged", (old.name,), (atomic,), marked, line=n.HARNESS_LINE)
