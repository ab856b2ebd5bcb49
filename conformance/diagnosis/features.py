"""What a kernel uses: the operations and constructs on which a fault could hang."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from lanediff.reference.interpreter.order import sensitive_buffers
from lanediff.reference.language import nodes as n
from lanediff.reference.language.ops import SIGNATURES, Op
from lanediff.reference.launch.plan import Plan
from lanediff.reference.types import Type

STORES_EXAMINED = 64
STATEMENTS = {
    n.While: "`while`",
    n.Break: "`break`",
    n.Continue: "`continue`",
    n.Barrier: "`barrier`",
    n.Call: "helpers",
    n.Choose: "short-circuit evaluation",
    n.For: "`for`",
    n.If: "`if`",
}
SHIFTS = (Op.SHL, Op.SHR)
FLOAT_ARITHMETIC = (Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.FMA)
FAMILIES = {
    **dict.fromkeys(SHIFTS, "shifts"),
    **dict.fromkeys((Op.WARP_SUM, Op.WARP_MIN, Op.WARP_MAX), "warp reductions"),
    **dict.fromkeys((Op.SHUFFLE, Op.SHUFFLE_UP, Op.SHUFFLE_DOWN, Op.SHUFFLE_XOR), "shuffles"),
}


class Feature(NamedTuple):
    what: str
    detail: str = ""  # such as the types that it is used on


def features_of(plan: Plan) -> frozenset[Feature]:
    return frozenset(feature for kernel in plan.kernels_of(n.Kernel) for feature in _of_kernel(kernel))


def name_of(op: Op) -> str:
    symbol = SIGNATURES[op].symbol.strip()
    return f"unary `{symbol}`" if op is Op.NEG else f"`{symbol or op}`"


def _of_kernel(kernel: n.Kernel) -> Iterator[Feature]:
    # Most kernels compute an index. Counted with the rest, that would hide a fault in `+` among their passes.
    indexing = {id(node) for node in n.walk(access.index for access in kernel.accesses)}
    for node in kernel.nodes:
        if type(node) in STATEMENTS:
            yield Feature(STATEMENTS[type(node)])
        match node:
            case n.Apply(op=Op.ADD | Op.SUB | Op.MUL) if id(node) in indexing:
                yield Feature("index arithmetic")
            case n.Apply(op=Op.CAST):
                yield from (Feature("casts", detail) for detail in _cast_details(node))
            case n.Apply():
                yield from _of_operation(node)
            case n.Atomic():
                yield Feature("atomics")
                yield from _typed(f"`{node.op}`", node.type)
            case n.If() | n.For():
                yield from map(Feature, _block_shapes(node))
    yield from map(Feature, _memory_patterns(kernel))
    if sensitive_buffers(kernel):  # either the kernel reads old values, or the pass that logs its atomics does
        yield Feature("the value that an atomic returns")


def _class(kind: Type) -> str:
    if kind.is_float:
        return "floats"
    return "signed integers" if kind.is_signed else "unsigned integers"


def _typed(what: str, kind: Type) -> list[Feature]:
    """From the most general form to the most specific."""
    groups = [str(kind)]
    if kind.is_integer:
        groups += [_class(kind), "integers"]
    elif kind.is_float:
        groups.append(_class(kind))
    return [Feature(what), *(Feature(what, f"on {types}") for types in groups)]


def _of_operation(node: n.Apply) -> Iterator[Feature]:
    name = name_of(node.op)
    kind = node.operand_type
    first = node.args[0]
    inner_op = first.op if isinstance(first, n.Apply) else None
    yield from _typed(name, kind)
    if any(isinstance(arg, n.Const) for arg in node.args):
        yield from (Feature(name, f"{feature.detail} with a literal".strip()) for feature in _typed(name, kind))
    if node.op in FAMILIES:
        yield Feature(FAMILIES[node.op])
    if node.op in FLOAT_ARITHMETIC and kind.is_float:
        yield Feature("float arithmetic")
    if len(node.args) == 2 and first == node.args[1]:
        yield from _typed(f"{name} of a value with itself", kind)
    if node.op in SHIFTS and inner_op is node.op:
        yield Feature("a shift of a shift")
    if node.op is Op.ADD and inner_op is Op.MUL and kind.is_float:
        yield Feature("a float `*` that feeds a `+`")


def _cast_details(node: n.Apply) -> Iterator[str]:
    inner = node.args[0]
    source = inner.type
    target = node.type
    yield ""
    yield f"from {source} to {target}"
    if source.is_float != target.is_float:
        yield "from floats to integers" if source.is_float else "from integers to floats"
    if source.is_integer and target.is_integer and target.bits != source.bits:
        yield f"that widen {_class(source)}" if target.bits > source.bits else "that narrow"
        if isinstance(inner, n.Apply) and inner.op is Op.CAST and inner.args[0].type.bits > source.bits:
            yield "that narrow and then widen"


def _block_shapes(node: n.If | n.For) -> Iterator[str]:
    match node:
        case n.For(body=body) if any(isinstance(statement, n.For) for statement in body):
            yield "nested loops"
        case n.If(then=(*_, n.Return())):
            yield "`return` inside a branch"
        case n.If(condition=n.Apply(op=Op.LT, args=(_, n.Len())), then=(*_, n.Store())):
            yield "a store behind a length guard"


def _memory_patterns(kernel: n.Kernel) -> Iterator[str]:
    shared = {array.name for array in kernel.shared}
    if any(access.buffer in shared for access in kernel.accesses):
        yield "shared memory"
    stored = [(store.buffer, store.index) for store in kernel.of_type(n.Store) if store.buffer not in shared]
    loaded = Counter((load.buffer, load.index) for load in kernel.of_type(n.Load))
    for place in stored[:STORES_EXAMINED]:
        if place in loaded:
            yield "a load of an element that is also stored"
            if stored.count(place) > 1:
                yield "an element stored twice, with a load of it"
    written = {buffer for buffer, _ in stored}
    if any(count > 1 and buffer in written for (buffer, _), count in loaded.items()):
        yield "an element loaded twice, with a store that may hit it"
