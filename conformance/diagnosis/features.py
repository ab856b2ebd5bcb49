"""What a kernel uses: the operations and constructs on which a fault could hang."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from lanediff.reference.interpreter.order import sensitive_buffers
from lanediff.reference.language import nodes as n
from lanediff.reference.language.ops import SIGNATURES, Op
from lanediff.reference.types import Type

Feature = tuple[str, str]  # what, and on which types

_STATEMENTS = {
    n.While: "`while`",
    n.Break: "`break`",
    n.Continue: "`continue`",
    n.Barrier: "`barrier`",
    n.Call: "helpers",
    n.Choose: "short-circuit evaluation",
    n.For: "`for`",
    n.If: "`if`",
}
_FAMILIES = {
    "shifts": (Op.SHL, Op.SHR),
    "float arithmetic": (Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.FMA),
    "warp reductions": (Op.WARP_SUM, Op.WARP_MIN, Op.WARP_MAX),
    "shuffles": (Op.SHUFFLE, Op.SHUFFLE_UP, Op.SHUFFLE_DOWN, Op.SHUFFLE_XOR),
}


def features_of(kernel: n.Kernel) -> frozenset[Feature]:
    shared = {array.name for array in kernel.shared}
    accesses = kernel.accesses
    # Most kernels compute an index. Counted with the rest, that would hide a fault in `+` among their passes.
    indexing = {id(node) for node in n.walk(access.index for access in accesses)}
    found = {(_STATEMENTS[type(node)], "") for node in kernel.nodes if type(node) in _STATEMENTS}
    for node in kernel.nodes:
        if isinstance(node, n.Apply) and node.op in (Op.ADD, Op.SUB, Op.MUL) and id(node) in indexing:
            found.add(("index arithmetic", ""))
        elif isinstance(node, n.Apply):
            found.update(_of_cast(node) if node.op is Op.CAST else _of_operation(node))
        elif isinstance(node, n.Atomic):
            found.update(_typed(f"`{node.op}`", node.type), [("atomics", "")])
        elif isinstance(node, n.If | n.For):
            found.update((construct, "") for construct in _of_block(node))
    if any(access.buffer in shared for access in accesses):
        found.add(("shared memory", ""))
    if sensitive_buffers(kernel):  # either the kernel reads old values, or the pass that logs its atomics does
        found.add(("the value that an atomic returns", ""))
    return frozenset(found | {(construct, "") for construct in _of_memory(kernel, shared)})


def _class(kind: Type) -> str:
    return "floats" if kind.is_float else "signed integers" if kind.is_signed else "unsigned integers"


def _typed(what: str, kind: Type) -> list[Feature]:
    classes = [_class(kind), "integers"] if kind.is_integer else [_class(kind)] * kind.is_float
    return [(what, ""), *((what, f"on {types}") for types in (*classes, kind))]


def name_of(op: Op) -> str:
    symbol = SIGNATURES[op].symbol.strip()
    return f"unary `{symbol}`" if op is Op.NEG else f"`{symbol or op}`"


def _of_operation(node: n.Apply) -> Iterator[Feature]:
    name, kind, first = name_of(node.op), node.operand_type, node.args[0]
    yield from _typed(name, kind)
    if any(isinstance(arg, n.Const) for arg in node.args):
        yield from ((what, f"{types} with a literal".strip()) for what, types in _typed(name, kind))
    for family, members in _FAMILIES.items():
        if node.op in members and (kind.is_float or "float" not in family):
            yield family, ""
    if len(node.args) == 2 and first == node.args[1]:
        yield from _typed(f"{name} of a value with itself", kind)
    if isinstance(first, n.Apply) and node.op is first.op and node.op in _FAMILIES["shifts"]:
        yield "a shift of a shift", ""
    if isinstance(first, n.Apply) and (node.op, first.op) == (Op.ADD, Op.MUL) and kind.is_float:
        yield "a float `*` that feeds a `+`", ""


def _of_cast(node: n.Apply) -> Iterator[Feature]:
    source, target, inner = node.args[0].type, node.type, node.args[0]
    yield from (("casts", detail) for detail in ("", f"from {source} to {target}"))
    if source.is_float != target.is_float:
        yield "casts", "from floats to integers" if source.is_float else "from integers to floats"
    if source.is_integer and target.is_integer and target.bits != source.bits:
        yield "casts", f"that widen {_class(source)}" if target.bits > source.bits else "that narrow"
        if isinstance(inner, n.Apply) and inner.op is Op.CAST and inner.args[0].type.bits > source.bits:
            yield "casts", "that narrow and then widen"


def _of_block(node: n.If | n.For) -> Iterator[str]:
    match node:
        case n.For(body=body) if any(isinstance(statement, n.For) for statement in body):
            yield "nested loops"
        case n.If(then=(*_, n.Return())):
            yield "`return` inside a branch"
        case n.If(condition=n.Apply(op=Op.LT, args=(_, n.Len())), then=(*_, n.Store())):
            yield "a store behind a length guard"


def _of_memory(kernel: n.Kernel, shared: set[str]) -> Iterator[str]:
    stores = [node for node in kernel.nodes if isinstance(node, n.Store) and node.buffer not in shared]
    loads = [(node.buffer, node.index) for node in kernel.of_type(n.Load)]
    places = [(store.buffer, store.index) for store in stores]
    for place in places[:64]:
        if place in loads:
            yield "a load of an element that is also stored"
        if place in loads and places.count(place) > 1:
            yield "an element stored twice, with a load of it"
    written = {store.buffer for store in stores}
    if any(count > 1 and buffer in written for (buffer, _), count in Counter(loads).items()):
        yield "an element loaded twice, with a store that may hit it"
