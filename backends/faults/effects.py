"""Faults in control flow, memory, atomics and warps, each of a kind that a real backend has shipped."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from lanediff.reference.language import nodes as n
from lanediff.reference.language.nodes import apply, cast, const
from lanediff.reference.language.ops import WARP, Op
from lanediff.reference.types import TYPES, U32

from .rules import fault, once

PLAIN = {
    Op.ATOMIC_ADD: Op.ADD,
    Op.ATOMIC_AND: Op.AND,
    Op.ATOMIC_OR: Op.OR,
    Op.ATOMIC_XOR: Op.XOR,
    Op.ATOMIC_MIN: Op.MIN,
    Op.ATOMIC_MAX: Op.MAX,
}


def _is_shared(kernel: n.Kernel, buffer: str) -> bool:
    return any(array.name == buffer for array in kernel.shared)


def _stray_store(node: Any, kernel: n.Kernel, index: Callable[[str], n.Expr]) -> Any:
    match node:
        case n.If(condition=n.Apply(op=Op.LT, args=(_, n.Len())), then=(*_, n.Store() as store), otherwise=()):
            if not _is_shared(kernel, store.buffer):
                return replace(
                    node, otherwise=(n.Store(store.buffer, index(store.buffer), n.Const(store.value.type, 0)),)
                )
    return None


@fault("guarded-store-hits-first")
def _(node: Any, kernel: n.Kernel) -> Any:
    """a lane that a length guard turns away stores to element 0"""
    return _stray_store(node, kernel, lambda buffer: const(U32, 0))


@fault("guarded-store-overruns")
def _(node: Any, kernel: n.Kernel) -> Any:
    """a lane that a length guard turns away stores past the end"""
    return _stray_store(node, kernel, lambda buffer: n.Len(U32, buffer))


@fault("return-dropped")
def _(node: Any, kernel: n.Kernel) -> Any:
    """a `return` inside a branch is dropped"""
    if isinstance(node, n.If) and node.then[-1:] == (n.Return(),) and not node.otherwise:
        return replace(node, then=node.then[:-1])
    return None


def _new_value(op: Op, old: n.Expr, *values: n.Expr) -> n.Expr:
    if op is Op.ATOMIC_CAS:
        return apply(Op.SELECT, apply(Op.EQ, old, values[0]), values[1], old)
    return apply(PLAIN[op], old, *values) if op in PLAIN else values[0]


def _updates(node: Any) -> bool:
    return isinstance(node, n.Atomic) and node.op is not Op.ATOMIC_LOAD


@fault("atomic-returns-new")
def _(node: Any, kernel: n.Kernel) -> Any:
    """an atomic returns the new value"""

    def new(index: n.Expr, *values: n.Expr) -> n.Expr:
        return once(
            (replace(node, index=index, args=values), *values), lambda *operands: _new_value(node.op, *operands)
        )

    return once((node.index, *node.args), new) if _updates(node) else None


@fault("atomic-min-wrong-sign")
def _(node: Any, kernel: n.Kernel) -> Any:
    """atomic_min compares with the wrong sign"""
    if not (_updates(node) and node.op is Op.ATOMIC_MIN):
        return None
    other = TYPES[f"{'u' if node.type.is_signed else 'i'}{node.type.bits}"]
    return cast(node.type, replace(node, type=other, args=(cast(other, node.args[0]),)))


@fault("lost-update")
def _(node: Any, kernel: n.Kernel) -> Any:
    """an atomic is done as a load, a change and a store"""
    if not _updates(node):
        return None
    old = n.Var(node.type, "old")

    def effects(index: n.Expr, *values: n.Expr) -> n.Block:
        load = n.Assign(old.name, n.Load(node.type, node.buffer, index))
        return load, n.Store(node.buffer, index, _new_value(node.op, old, *values))

    return once((node.index, *node.args), lambda *_: old, effects)


@fault("reduction-only-in-lane-0")
def _(node: Any, kernel: n.Kernel) -> Any:
    """a warp reduction is right only in lane 0"""
    steps = {Op.WARP_SUM: Op.ADD, Op.WARP_MIN: Op.MIN, Op.WARP_MAX: Op.MAX}
    if not (isinstance(node, n.Apply) and node.op in steps):
        return None

    def downward(value: n.Var) -> n.Block:
        lower = (apply(Op.SHUFFLE_DOWN, value, const(U32, WARP >> halvings)) for halvings in range(1, 6))
        return tuple(n.Assign(value.name, apply(steps[node.op], value, other)) for other in lower)

    return once(node.args, lambda value: value, downward)


@fault("barrier-dropped")
def _(node: Any, kernel: n.Kernel) -> Any:
    """a barrier is dropped"""
    return () if isinstance(node, n.Barrier) else None


@fault("shared-by-global-id")
def _(node: Any, kernel: n.Kernel) -> Any:
    """a store to shared memory is indexed by the global id"""
    if not (isinstance(node, n.Store) and _is_shared(kernel, node.buffer)):
        return None
    first_lane = apply(Op.MUL, n.Id(U32, "group_id"), const(U32, kernel.workgroup[0]))
    return replace(node, index=apply(Op.ADD, cast(U32, node.index), first_lane))


def _later_in_block(node: Any, kernel: n.Kernel) -> list[n.Stmt]:
    blocks = [kernel.body, *(getattr(x, part) for x in kernel.nodes for part in x.parts)]
    for block in (block for block in blocks if isinstance(block, tuple)):
        for at, statement in enumerate(block):
            if statement == node and statement.line == node.line:
                return list(block[at + 1 :])
    return []


@fault("live-store-removed")
def _(node: Any, kernel: n.Kernel) -> Any:
    """a store is removed because a later one overwrites it, though that one reads it first"""
    if not isinstance(node, n.Store):
        return None
    element = n.Load(node.value.type, node.buffer, node.index)
    later = [x for x in _later_in_block(node, kernel) if isinstance(x, n.Store) and x.index == node.index]
    return () if any(x.buffer == node.buffer and element in n.walk([x.value]) for x in later) else None


@fault("stale-load-forwarded")
def _(node: Any, kernel: n.Kernel) -> Any:
    """a second load of an element reuses the first, across a store to it"""
    if not (isinstance(node, n.Assign) and isinstance(load := node.value, n.Load)):
        return None
    for at, first in enumerate(kernel.body):
        if first == node and first.line == node.line:
            break
        between = kernel.body[at + 1 :]
        stored = any(
            isinstance(x, n.Store) and x.buffer == load.buffer and node in _later_in_block(x, kernel) for x in between
        )
        if isinstance(first, n.Assign) and first.value == load and stored:
            return replace(node, value=n.Var(load.type, first.name))
    return None


def _with_inner_loops(node: Any, change: Callable[[n.For], n.Stmt]) -> Any:
    if not isinstance(node, n.For):
        return None
    return replace(node, body=tuple(change(x) if isinstance(x, n.For) and not x.downward else x for x in node.body))


@fault("unrolled-value-reused")
def _(node: Any, kernel: n.Kernel) -> Any:
    """an inner loop, unrolled by two, reuses the counter of the trip before"""

    def stale(loop: n.For) -> n.Stmt:
        counter = n.Var(loop.start.type, loop.name)
        odd = apply(Op.AND, apply(Op.SUB, counter, loop.start), const(counter.type, 1))
        return replace(loop, body=(n.Assign(loop.name, apply(Op.SUB, counter, odd)), *loop.body))

    return _with_inner_loops(node, stale)


@fault("loop-loses-trip")
def _(node: Any, kernel: n.Kernel) -> Any:
    """an inner loop loses its first trip"""
    return _with_inner_loops(node, lambda loop: replace(loop, start=apply(Op.ADD_SAT, loop.start, loop.step)))
