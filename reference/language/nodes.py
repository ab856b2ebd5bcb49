"""The typed program tree. Nodes are immutable, and equal when they mean the same wherever they were written."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, ClassVar, TypeAlias, TypeVar

from lanediff.reference.launch.code import CodeKind
from lanediff.reference.launch.code import Dim3 as Dim3
from lanediff.reference.launch.code import Param as Param
from lanediff.reference.launch.code import Role as Role
from lanediff.reference.source import Source
from lanediff.reference.types import U32, Type

from .ops import SIGNATURES, Op

AXES = "xyz"
HARNESS_LINE = -1  # marks nodes that lanediff added to a program for its own purposes
GRID_IDS = ("global_id", "local_id", "group_id", "group_count")


@dataclass(frozen=True)
class Node:
    parts: ClassVar[tuple[str, ...]] = ()  # the fields that hold nodes, in the order of evaluation
    line: int = field(default=0, compare=False, repr=False, kw_only=True)


@dataclass(frozen=True)
class Expr(Node):
    type: Type


@dataclass(frozen=True)
class Const(Expr):
    bits: int


@dataclass(frozen=True)
class Var(Expr):
    name: str


@dataclass(frozen=True)
class Id(Expr):
    name: str  # one of GRID_IDS, or lane_id
    axis: int = 0


@dataclass(frozen=True)
class Len(Expr):
    buffer: str


@dataclass(frozen=True)
class Load(Expr):
    parts = ("index",)
    buffer: str
    index: Expr


@dataclass(frozen=True)
class Apply(Expr):
    parts = ("args",)
    op: Op
    args: tuple[Expr, ...]

    @property
    def operand_type(self) -> Type:
        """The T of the operation's signature."""
        return self.args[self.op is Op.SELECT].type


@dataclass(frozen=True)
class Atomic(Expr):
    parts = ("index", "args")
    op: Op
    buffer: str
    index: Expr
    args: tuple[Expr, ...]


@dataclass(frozen=True)
class Choose(Expr):
    """`a if c else b`, which evaluates one side only. `and` and `or` are written with it."""

    parts = ("condition", "then", "otherwise")
    condition: Expr
    then: Expr
    otherwise: Expr


@dataclass(frozen=True)
class Call(Expr):
    """A helper, inlined: `body` has its own variables, and names buffers as the kernel does."""

    parts = ("args", "body")
    name: str
    params: tuple[str, ...]
    args: tuple[Expr, ...]
    body: Block


@dataclass(frozen=True)
class Stmt(Node):
    pass


Block: TypeAlias = tuple[Stmt, ...]


@dataclass(frozen=True)
class Assign(Stmt):
    parts = ("value",)
    name: str
    value: Expr


@dataclass(frozen=True)
class Store(Stmt):
    parts = ("value", "index")
    buffer: str
    index: Expr
    value: Expr


@dataclass(frozen=True)
class Evaluate(Stmt):
    parts = ("value",)
    value: Expr


@dataclass(frozen=True)
class If(Stmt):
    parts = ("condition", "then", "otherwise")
    condition: Expr
    then: Block
    otherwise: Block = ()


@dataclass(frozen=True)
class For(Stmt):
    """Python's `range`: the bounds are evaluated once and the counter never wraps. `step` is a magnitude."""

    parts = ("start", "stop", "step", "body")
    name: str
    start: Expr
    stop: Expr
    step: Expr
    body: Block
    downward: bool = False


@dataclass(frozen=True)
class While(Stmt):
    parts = ("condition", "body")
    condition: Expr
    body: Block


@dataclass(frozen=True)
class Break(Stmt):
    pass


@dataclass(frozen=True)
class Continue(Stmt):
    pass


@dataclass(frozen=True)
class Return(Stmt):
    parts = ("value",)
    value: Expr | None = None


@dataclass(frozen=True)
class Barrier(Stmt):
    pass


@dataclass(frozen=True)
class Shared:
    name: str
    type: Type
    count: int


@dataclass(frozen=True)
class Kernel:
    name: str
    workgroup: Dim3
    params: tuple[Param, ...]
    body: Block
    shared: tuple[Shared, ...] = ()
    source: Source = field(default=Source(), compare=False, repr=False)

    @property
    def kind(self) -> CodeKind:
        return CodeKind.LANGUAGE

    @property
    def shared_bytes(self) -> int:
        return 0

    def __getstate__(self) -> dict[str, Any]:
        """What is cached is quicker to work out again than to send to a worker."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @cached_property
    def group_size(self) -> int:
        return math.prod(self.workgroup)

    @property
    def declared(self) -> list[str]:
        """The names of its parameters and shared arrays."""
        return [param.name for param in self.params] + [array.name for array in self.shared]

    @cached_property
    def nodes(self) -> list[Node]:
        return walk(self.body)

    @cached_property
    def _by_type(self) -> dict[type, list[Any]]:
        found: dict[type, list[Any]] = {}
        for node in self.nodes:
            found.setdefault(type(node), []).append(node)
        return found

    def of_type(self, kind: type[N]) -> list[N]:
        return self._by_type.get(kind, [])

    @property
    def accesses(self) -> list[Load | Store | Atomic]:
        return [*self.of_type(Load), *self.of_type(Store), *self.of_type(Atomic)]

    @cached_property
    def measured(self) -> tuple[str, ...]:
        """The buffers whose `len` is taken. Backends pass each length as a u32, after the declared parameters."""
        return tuple(dict.fromkeys(node.buffer for node in self.of_type(Len)))


def children(node: Node) -> list[Node]:
    found: list[Node] = []
    for name in node.parts:
        part = getattr(node, name)
        if type(part) is tuple:
            found += part
        elif part is not None:
            found.append(part)
    return found


def walk(roots: Iterable[Node]) -> list[Node]:
    """Every node under the roots, breadth first."""
    found = list(roots)
    for node in found:
        if node.parts:
            found += children(node)
    return found


def returns_of(body: Iterable[Node]) -> list[Return]:
    """A function's own `return` statements, without those of the helpers that it calls."""
    statements = list(body)
    for statement in statements:
        statements += [child for child in children(statement) if isinstance(child, Stmt)]
    return [statement for statement in statements if isinstance(statement, Return)]


N = TypeVar("N", bound=Node)
Rule: TypeAlias = Callable[[Any], "Node | Block | None"]


def rewrite(nodes: tuple[N, ...], rule: Rule) -> tuple[N, ...]:
    """Apply a rule to every node, children first. It returns a replacement, several statements, or None to keep."""
    result: list[Any] = []
    for node in nodes:
        changes: dict[str, Any] = {}
        for name in node.parts:
            part = getattr(node, name)
            if part is not None:
                changes[name] = rewrite(part, rule) if type(part) is tuple else rewrite((part,), rule)[0]
        rebuilt = replace(node, **changes) if changes else node
        new = rule(rebuilt)
        result += new if isinstance(new, tuple) else [new or rebuilt]
    return tuple(result)


def apply(op: Op, *args: Expr) -> Apply:
    return Apply(SIGNATURES[op].result or args[op is Op.SELECT].type, op, args)


def cast(kind: Type, value: Expr) -> Expr:
    return value if value.type is kind else Apply(kind, Op.CAST, (value,))


def bitcast(kind: Type, value: Expr) -> Expr:
    return value if value.type is kind else Apply(kind, Op.BITCAST, (value,))


def const(kind: Type, value: int | float) -> Const:
    return Const(kind, kind.to_bits(value))


def lane_number(workgroup: Dim3) -> Expr:
    """A lane's position in its launch: workgroup by workgroup, x fastest within each."""

    def linear(name: str, extents: list[Expr]) -> Expr:
        total: Expr = Id(U32, name, 2)
        for axis in (1, 0):
            total = apply(Op.ADD, apply(Op.MUL, total, extents[axis]), Id(U32, name, axis))
        return total

    group = linear("group_id", [Id(U32, "group_count", axis) for axis in range(2)])
    local = linear("local_id", [Const(U32, extent) for extent in workgroup])
    return apply(Op.ADD, apply(Op.MUL, group, Const(U32, math.prod(workgroup))), local)
