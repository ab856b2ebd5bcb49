"""Which operations of a program feed which, and the edits that keep a compiler from seeing that."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from lanediff.generators.fuzz.specimen import BRANCH, CALL, ID, LITERAL, LOAD, LOOP, PARAMETER, STORE, Link
from lanediff.generators.step_budget import ends_within, step_budget
from lanediff.reference.language import nodes as n
from lanediff.reference.language.ops import APPROXIMATE, Op
from lanediff.reference.launch.code import Param, Role
from lanediff.reference.types import U32, Type

from .program import Program

# Operations that an optimiser treats alike, and that one bug therefore shows through.
ALIKE = {
    **dict.fromkeys((Op.EQ, Op.NE, Op.LT, Op.LE, Op.GT, Op.GE), "compare"),
    **dict.fromkeys((Op.MIN, Op.MAX), "min/max"),
    **dict.fromkeys((Op.ROTL, Op.ROTR), "rotate"),
    **dict.fromkeys((Op.ADD, Op.SUB), "add/sub"),
    **dict.fromkeys((Op.ADD_SAT, Op.SUB_SAT), "add/sub.sat"),
    **dict.fromkeys((Op.DIV, Op.REM), "div/rem"),
}
CONSTRUCTS = {n.For: LOOP, n.While: LOOP, n.Barrier: "a barrier", n.If: BRANCH, n.Choose: BRANCH}
SOURCES = {n.Const: LITERAL, n.Load: LOAD, n.Id: ID, n.Len: PARAMETER, n.Choose: BRANCH, n.Call: CALL}
ZERO = n.Var(U32, "opaque_zero")


def label_of(op: Op, kind: Type) -> str:
    return f"{ALIKE.get(op, op)}.{f'i{kind.bits}' if kind.is_integer else kind}"


def _operation(node: n.Node) -> str:
    """Its label. A conversion that changes no bit has none."""
    match node:
        case n.Apply(op=Op.SUB, args=(n.Const(bits=0), _)):
            return label_of(Op.NEG, node.type)
        case n.Apply(op=Op.CAST | Op.BITCAST, args=(value,)):
            if value.type.is_integer and node.type.is_integer and value.type.bits == node.type.bits:
                return ""
            return label_of(node.op, node.type)
        case n.Apply():
            return label_of(node.op, node.operand_type)
        case n.Atomic():
            return label_of(node.op, node.type)
    return ""


def _computing(kernel: n.Kernel) -> list[n.Node]:
    """Its nodes, without those that only form addresses."""
    addressing = set(map(id, n.walk(access.index for access in kernel.accesses)))
    return [node for node in kernel.nodes if id(node) not in addressing]


def operations_of(kernel: n.Kernel) -> frozenset[str]:
    return frozenset(filter(None, map(_operation, _computing(kernel))))


def constructs_of(kernel: n.Kernel) -> frozenset[str]:
    return frozenset(CONSTRUCTS[type(node)] for node in kernel.nodes if type(node) in CONSTRUCTS)


class Flow:
    def __init__(self, kernel: n.Kernel) -> None:
        self._kernel = kernel
        self._assigned: dict[str, list[n.Expr]] = {}
        for assignment in kernel.of_type(n.Assign):
            self._assigned.setdefault(assignment.name, []).append(assignment.value)
        self._fixed = dict.fromkeys(kernel.declared, PARAMETER)
        self._fixed |= {loop.name: LOOP for loop in kernel.of_type(n.For)}

    def uses(self) -> Iterator[tuple[n.Node, n.Expr, set[Link]]]:
        """Each user with each of its operands, and the links between them."""
        # A helper cannot read the parameter that hides a link.
        in_helpers = {id(node) for call in self._kernel.of_type(n.Call) for node in n.walk(call.body)}
        for node in _computing(self._kernel):
            if id(node) in in_helpers:
                continue
            user, operands = _as_user(node)
            for operand in operands:
                if not (isinstance(operand, n.Apply) and operand.op in APPROXIMATE):  # which must be stored as it is
                    yield node, operand, {Link(source, user) for source in self._sources(operand, frozenset())}

    def _sources(self, value: n.Expr, followed: frozenset[str]) -> set[str]:
        if label := _operation(value) or SOURCES.get(type(value)):
            return {label}
        if isinstance(value, n.Apply):
            return self._sources(value.args[0], followed)
        assert isinstance(value, n.Var)
        if value.name not in self._assigned:
            return {self._fixed.get(value.name, CALL)}
        if value.name in followed:
            return set()
        return set().union(*(self._sources(each, followed | {value.name}) for each in self._assigned[value.name]))


def _as_user(node: n.Node) -> tuple[str, tuple[n.Expr, ...]]:
    match node:
        case n.Apply(op=Op.SUB, args=(n.Const(bits=0), negated)):
            return _operation(node), (negated,)
        case n.Apply() | n.Atomic() if _operation(node):
            return _operation(node), node.args
        case n.If() | n.Choose():
            return BRANCH, (node.condition,)
        case n.For():
            return LOOP, (node.start, node.stop)
        case n.Store():
            return STORE, (node.value,)
    return "", ()


def hiding(program: Program, links: Collection[Link]) -> Program:
    """Each such operand is selected by a parameter."""
    kernel = program.kernel
    hidden = {(id(user), id(value)) for user, value, own in Flow(kernel).uses() if own and own.issubset(links)}
    is_zero = n.apply(Op.EQ, ZERO, n.const(U32, 0))

    def part_of(user: n.Node, part: n.Node) -> n.Node:
        new = rebuilt(part)
        if isinstance(new, n.Expr) and (id(user), id(part)) in hidden:
            return n.apply(Op.SELECT, is_zero, new, n.cast(new.type, ZERO))
        return new

    def rebuilt(node: n.SomeNode) -> n.SomeNode:
        changes: dict[str, object] = {}
        for name in node.parts:
            part = getattr(node, name)
            if isinstance(part, tuple):
                changes[name] = tuple(part_of(node, each) for each in part)
            elif part is not None:
                changes[name] = part_of(node, part)
        return replace(node, **changes)  # type: ignore[arg-type]

    params = (*kernel.params, Param(ZERO.name, U32, Role.SCALAR))
    kernel = replace(kernel, params=params, body=tuple(map(rebuilt, kernel.body)))
    return replace(program, kernel=kernel).with_argument(ZERO.name, np.uint32(0))


def without(program: Program, operations: Collection[str]) -> Program:
    """As it was, if a loop needs them to end."""

    def stand_in(node: n.Node) -> n.Node | None:
        if not isinstance(node, n.Apply | n.Atomic) or _operation(node) not in operations:
            return None
        alike = [operand for operand in node.args if operand.type is node.type]
        return alike[0] if alike else n.const(node.type, 1)

    edited = program.with_body(n.rewrite(program.kernel.body, stand_in))
    return edited if ends_within(edited.plan, step_budget(program.plan)) else program
