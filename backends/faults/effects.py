"""The rules of faults in control flow, memory, atomics and warps. `named.py` says what each stands for."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeGuard

from lanediff.reference.language import nodes
from lanediff.reference.language.nodes import Block, Expr, Kernel, Node, Stmt, apply, cast, const
from lanediff.reference.language.ops import Op
from lanediff.reference.types import I32, I64, U32, U64

from .rules import once

PLAIN_UPDATES = {
    Op.ATOMIC_ADD: Op.ADD,
    Op.ATOMIC_AND: Op.AND,
    Op.ATOMIC_OR: Op.OR,
    Op.ATOMIC_XOR: Op.XOR,
    Op.ATOMIC_MIN: Op.MIN,
    Op.ATOMIC_MAX: Op.MAX,
}
REDUCTION_STEPS = {Op.WARP_SUM: Op.ADD, Op.WARP_MIN: Op.MIN, Op.WARP_MAX: Op.MAX}
REDUCTION_DISTANCES = (16, 8, 4, 2, 1)
OTHER_SIGN = {U32: I32, I32: U32, U64: I64, I64: U64}


# Guards and branches


def _is_shared(kernel: Kernel, buffer: str) -> bool:
    return any(array.name == buffer for array in kernel.shared)


def _with_stray_store(node: Node, kernel: Kernel, index_in: Callable[[str], Expr]) -> Stmt | None:
    """Gives an `else` to an `if i < len(...)` that ends in a store to a buffer."""
    if not isinstance(node, nodes.If) or node.otherwise:
        return None
    match node.condition, node.then:
        case nodes.Apply(op=Op.LT, args=(_, nodes.Len())), (*_, nodes.Store() as store):
            if not _is_shared(kernel, store.buffer):
                stray = nodes.Store(store.buffer, index_in(store.buffer), nodes.Const(store.value.type, 0))
                return replace(node, otherwise=(stray,))
    return None


def guarded_store_hits_first(node: Node, kernel: Kernel) -> Stmt | None:
    return _with_stray_store(node, kernel, lambda buffer: const(U32, 0))


def guarded_store_overruns(node: Node, kernel: Kernel) -> Stmt | None:
    return _with_stray_store(node, kernel, lambda buffer: nodes.Len(U32, buffer))


def return_dropped(node: Node, kernel: Kernel) -> Stmt | None:
    match node:
        case nodes.If(then=(*before, nodes.Return(value=None)), otherwise=()):
            return replace(node, then=tuple(before))
    return None


# Atomics


def _is_update(node: Node) -> TypeGuard[nodes.Atomic]:
    return isinstance(node, nodes.Atomic) and node.op is not Op.ATOMIC_LOAD


def _new_value(op: Op, old: Expr, *values: Expr) -> Expr:
    """What an atomic leaves in its cell."""
    if op is Op.ATOMIC_EXCHANGE:
        return values[0]
    if op is Op.ATOMIC_CAS:
        expected, desired = values
        return apply(Op.SELECT, apply(Op.EQ, old, expected), desired, old)
    return apply(PLAIN_UPDATES[op], old, *values)


def atomic_returns_new(node: Node, kernel: Kernel) -> Expr | None:
    if not _is_update(node):
        return None
    atomic = node

    def updated(index: Expr, *values: Expr) -> Expr:
        old = replace(atomic, index=index, args=values)
        return once((old, *values), lambda *operands: _new_value(atomic.op, *operands))

    return once((atomic.index, *atomic.args), updated)


def atomic_min_wrong_sign(node: Node, kernel: Kernel) -> Expr | None:
    if not (_is_update(node) and node.op is Op.ATOMIC_MIN):
        return None
    other = OTHER_SIGN[node.type]
    return cast(node.type, replace(node, type=other, args=(cast(other, node.args[0]),)))


def lost_update(node: Node, kernel: Kernel) -> Expr | None:
    if not _is_update(node):
        return None
    atomic = node
    old = nodes.Var(atomic.type, "old")

    def load_and_store(index: Expr, *values: Expr) -> Block:
        load = nodes.Assign(old.name, nodes.Load(atomic.type, atomic.buffer, index))
        store = nodes.Store(atomic.buffer, index, _new_value(atomic.op, old, *values))
        return (load, store)

    return once((atomic.index, *atomic.args), lambda *operands: old, load_and_store)


# Warps and workgroups


def reduction_only_in_lane_0(node: Node, kernel: Kernel) -> Expr | None:
    if not (isinstance(node, nodes.Apply) and node.op in REDUCTION_STEPS):
        return None
    step = REDUCTION_STEPS[node.op]

    def fold_downward(value: nodes.Var) -> Block:
        others = [apply(Op.SHUFFLE_DOWN, value, const(U32, distance)) for distance in REDUCTION_DISTANCES]
        return tuple(nodes.Assign(value.name, apply(step, value, other)) for other in others)

    return once(node.args, lambda value: value, fold_downward)


def barrier_dropped(node: Node, kernel: Kernel) -> Block | None:
    if isinstance(node, nodes.Barrier):
        return ()
    return None


def shared_by_global_id(node: Node, kernel: Kernel) -> Stmt | None:
    if not (isinstance(node, nodes.Store) and _is_shared(kernel, node.buffer)):
        return None
    first_lane = apply(Op.MUL, nodes.Id(U32, "group_id"), const(U32, kernel.workgroup[0]))
    return replace(node, index=apply(Op.ADD, cast(U32, node.index), first_lane))


# Loads and stores


def _is_same_statement(one: Stmt, other: Stmt) -> bool:
    """Nodes are equal wherever they were written, so the line tells them apart."""
    return one.line == other.line and one == other


def _blocks(kernel: Kernel) -> Iterator[Block]:
    yield kernel.body
    for node in kernel.nodes:
        if isinstance(node, nodes.If):
            yield node.then
            yield node.otherwise
        elif isinstance(node, nodes.For | nodes.While | nodes.Call):
            yield node.body


def _later_in_block(statement: Stmt, kernel: Kernel) -> Block:
    for block in _blocks(kernel):
        for at, candidate in enumerate(block):
            if _is_same_statement(candidate, statement):
                return block[at + 1 :]
    return ()


def _stores_to(buffer: str, block: Block) -> list[nodes.Store]:
    return [statement for statement in block if isinstance(statement, nodes.Store) and statement.buffer == buffer]


def live_store_removed(node: Node, kernel: Kernel) -> Block | None:
    if not isinstance(node, nodes.Store):
        return None
    element = nodes.Load(node.value.type, node.buffer, node.index)
    for later in _stores_to(node.buffer, _later_in_block(node, kernel)):
        if later.index == node.index and element in nodes.walk([later.value]):
            return ()
    return None


def stale_load_forwarded(node: Node, kernel: Kernel) -> Stmt | None:
    if not (isinstance(node, nodes.Assign) and isinstance(node.value, nodes.Load)):
        return None
    load = node.value
    for at, earlier in enumerate(kernel.body):
        if _is_same_statement(earlier, node):
            return None
        if isinstance(earlier, nodes.Assign) and earlier.value == load:
            stores = _stores_to(load.buffer, kernel.body[at + 1 :])
            if any(node in _later_in_block(store, kernel) for store in stores):
                return replace(node, value=nodes.Var(load.type, earlier.name))
    return None


# Loops


def _with_inner_loops(node: Node, change: Callable[[nodes.For], Stmt]) -> Stmt | None:
    """Changes each upward `for` that stands directly in a `for`."""
    if not isinstance(node, nodes.For):
        return None
    body = list(node.body)
    for at, statement in enumerate(body):
        if isinstance(statement, nodes.For) and not statement.downward:
            body[at] = change(statement)
    return replace(node, body=tuple(body))


def unrolled_value_reused(node: Node, kernel: Kernel) -> Stmt | None:
    return _with_inner_loops(node, _with_stale_odd_trips)


def _with_stale_odd_trips(loop: nodes.For) -> Stmt:
    counter = nodes.Var(loop.start.type, loop.name)
    parity = apply(Op.AND, apply(Op.SUB, counter, loop.start), const(counter.type, 1))
    step_back = nodes.Assign(loop.name, apply(Op.SUB, counter, parity))
    return replace(loop, body=(step_back, *loop.body))


def loop_loses_trip(node: Node, kernel: Kernel) -> Stmt | None:
    return _with_inner_loops(node, _without_first_trip)


def _without_first_trip(loop: nodes.For) -> Stmt:
    return replace(loop, start=apply(Op.ADD_SAT, loop.start, loop.step))
