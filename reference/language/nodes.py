"""The typed program tree. Nodes are immutable, and equal when they mean the same wherever they were written."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import ClassVar, TypeAlias, TypeVar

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
        return _operand_type(self.op, self.args)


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


Loop: TypeAlias = For | While
MemoryAccess: TypeAlias = Load | Store | Atomic
SomeNode = TypeVar("SomeNode", bound=Node)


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

    def __getstate__(self) -> dict[str, object]:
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
    def _by_type(self) -> dict[type[Node], list[Node]]:
        found: dict[type[Node], list[Node]] = {}
        for node in self.nodes:
            found.setdefault(type(node), []).append(node)
        return found

    def of_type(self, kind: type[SomeNode]) -> list[SomeNode]:
        return self._by_type.get(kind, [])  # type: ignore[return-value]

    @property
    def accesses(self) -> list[MemoryAccess]:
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


# Gives a node's replacement, several statements in place of one, or None to keep it.
Rule: TypeAlias = Callable[[Node], Node | Block | None]


def rewrite(nodes: tuple[SomeNode, ...], rule: Rule) -> tuple[SomeNode, ...]:
    """Apply a rule to every node, children first. The rule must give statements for statements, and so on."""
    result: list[Node] = []
    for node in nodes:
        rebuilt = _rewrite_children(node, rule)
        replacement = rule(rebuilt)
        if replacement is None:
            result.append(rebuilt)
        elif isinstance(replacement, tuple):
            result += replacement
        else:
            result.append(replacement)
    return tuple(result)  # type: ignore[arg-type]


def _rewrite_children(node: Node, rule: Rule) -> Node:
    changes = {}
    for name in node.parts:
        part = getattr(node, name)
        if type(part) is tuple:
            changes[name] = rewrite(part, rule)
        elif part is not None:
            changes[name] = rewrite((part,), rule)[0]
    if not changes:
        return node
    return replace(node, **changes)  # type: ignore[arg-type]


def _operand_type(op: Op, args: tuple[Expr, ...]) -> Type:
    if op is Op.SELECT:
        return args[1].type  # the first is the condition
    return args[0].type


def apply(op: Op, *args: Expr) -> Apply:
    return Apply(SIGNATURES[op].result or _operand_type(op, args), op, args)


def cast(kind: Type, value: Expr) -> Expr:
    return _converted(Op.CAST, kind, value)


def bitcast(kind: Type, value: Expr) -> Expr:
    return _converted(Op.BITCAST, kind, value)


def _converted(op: Op, kind: Type, value: Expr) -> Expr:
    if value.type is kind:
        return value
    return Apply(kind, op, (value,))


def const(kind: Type, value: int | float) -> Const:
    return Const(kind, kind.to_bits(value))


def lane_number(workgroup: Dim3) -> Expr:
    """A lane's position in its launch: workgroup by workgroup, x fastest within each."""
    group = _linear("group_id", Id(U32, "group_count", 0), Id(U32, "group_count", 1))
    local = _linear("local_id", Const(U32, workgroup[0]), Const(U32, workgroup[1]))
    return _scaled_sum(group, Const(U32, math.prod(workgroup)), local)


def _linear(name: str, width: Expr, height: Expr) -> Expr:
    """`(z * height + y) * width + x`, of one of the ids."""
    x, y, z = (Id(U32, name, axis) for axis in range(3))
    return _scaled_sum(_scaled_sum(z, height, y), width, x)


def _scaled_sum(value: Expr, scale: Expr, offset: Expr) -> Expr:
    return apply(Op.ADD, apply(Op.MUL, value, scale), offset)
