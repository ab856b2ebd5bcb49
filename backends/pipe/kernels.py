"""A kernel as JSON. Other people store and parse this form, so it does not follow the tree when that changes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct

from lanediff.reference.language import nodes as n
from lanediff.reference.language.ops import Op
from lanediff.reference.launch.code import Dim3, Role
from lanediff.reference.types import Type

Bits: TypeAlias = Annotated[str, Meta(pattern="^0x[0-9a-f]+$", description="A value's bits, as an unsigned number.")]


class Node(Struct, tag_field="node", tag=str.lower):
    pass


class Const(Node):
    type: Type
    bits: Bits


class Var(Node):
    type: Type
    name: str


class Id(Node):
    type: Type
    name: Literal["global_id", "local_id", "group_id", "group_count", "lane_id"]
    axis: int


class Len(Node):
    """The elements of a buffer."""

    type: Type
    buffer: str


class Load(Node):
    type: Type
    buffer: str
    index: Expression


class Apply(Node):
    """`type` is the result's. All the operands are evaluated, from the first."""

    type: Type
    op: Op
    args: list[Expression]


class Atomic(Node):
    """Evaluates its index and then its operands, and gives the value from before."""

    type: Type
    op: Op
    buffer: str
    index: Expression
    args: list[Expression]


class Choose(Node):
    """Evaluates one side only."""

    type: Type
    condition: Expression
    then: Expression
    otherwise: Expression


class Call(Node):
    """An inlined helper. Its variables are its own, and a `return` in it leaves only the helper."""

    type: Type
    params: list[str]
    args: list[Expression]
    body: list[Statement]


class Assign(Node):
    name: str
    value: Expression


class Store(Node):
    """Evaluates its value before its index."""

    buffer: str
    value: Expression
    index: Expression


class Evaluate(Node):
    value: Expression


class If(Node):
    condition: Expression
    then: list[Statement]
    otherwise: list[Statement]


class For(Node):
    """The bounds are evaluated once, and the counter never wraps. `step` is a magnitude."""

    name: str
    start: Expression
    stop: Expression
    step: Expression
    downward: bool
    body: list[Statement]


class While(Node):
    condition: Expression
    body: list[Statement]


class Break(Node):
    pass


class Continue(Node):
    pass


class Return(Node):
    value: Expression | None


class Barrier(Node):
    pass


Expression: TypeAlias = Const | Var | Id | Len | Load | Apply | Atomic | Choose | Call
Statement: TypeAlias = Assign | Store | Evaluate | If | For | While | Break | Continue | Return | Barrier
FORMS = {form.__name__: form for form in Node.__subclasses__()}


class Param(Struct):
    name: str
    type: Type
    role: Role


class Shared(Struct):
    name: str
    type: Type
    count: int


class Kernel(Struct):
    """A launch has an argument for each of `params`, and then a u32 length for each buffer in `measured`."""

    name: str
    workgroup: Dim3
    params: list[Param]
    measured: list[str]
    shared: list[Shared]
    body: list[Statement]


def encoded_kernel(kernel: n.Kernel) -> Kernel:
    return Kernel(
        name=kernel.name,
        workgroup=kernel.workgroup,
        params=[Param(param.name, param.type, param.role) for param in kernel.params],
        measured=list(kernel.measured),
        shared=[Shared(array.name, array.type, array.count) for array in kernel.shared],
        body=_encoded_all(kernel.body),  # type: ignore[arg-type]
    )


def _encoded_all(parts: Iterable[object]) -> list[object]:
    return [_encoded(part) for part in parts]


def _encoded(part: object) -> object:
    """A node becomes the form of the same name, which takes from it the fields that it lists."""
    match part:
        case n.Const():
            return Const(part.type, hex(part.bits))
        case n.Node():
            form = FORMS[type(part).__name__]
            return form(*_encoded_all(getattr(part, name) for name in form.__struct_fields__))
        case tuple():
            return _encoded_all(part)
    return part
