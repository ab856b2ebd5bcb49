"""What is left of a reduced program is what its bug needs."""

from __future__ import annotations

from lanediff.diagnosis.features import name_of
from lanediff.reference.language import nodes as n
from lanediff.reference.language.ops import Op
from lanediff.reference.types import BOOL, Type

WIDTH_MARK = "~"  # starts a trait that is a width, not an operation or a construct
# Operations that an optimiser treats alike, and that one bug therefore shows through.
ALIKE = {
    **dict.fromkeys((Op.EQ, Op.NE, Op.LT, Op.LE, Op.GT, Op.GE), "a comparison"),
    **dict.fromkeys((Op.MIN, Op.MAX), "`min` or `max`"),
    **dict.fromkeys((Op.ROTL, Op.ROTR), "a rotation"),
    **dict.fromkeys((Op.ADD, Op.SUB), "a sum"),
    **dict.fromkeys((Op.ADD_SAT, Op.SUB_SAT), "a saturating sum"),
    **dict.fromkeys((Op.DIV, Op.REM), "a division"),
}
ORDERING = (Op.LT, Op.LE, Op.GT, Op.GE, Op.MIN, Op.MAX)
CONSTRUCTS = {n.For: "a loop", n.While: "a loop", n.Barrier: "a barrier", n.If: "a branch", n.Choose: "a branch"}


def traits_of(kernel: n.Kernel) -> frozenset[str]:
    indexes = [node.index for node in kernel.nodes if isinstance(node, n.Load | n.Store)]
    addressing = {id(node) for node in n.walk(indexes)}
    traits = set()
    signs_ordered = set()
    for node in kernel.nodes:
        if id(node) in addressing:
            continue
        if isinstance(node, n.Apply | n.Atomic) and node.op not in (Op.CAST, Op.BITCAST):
            op = Op.NEG if _is_taken_from_zero(node) else node.op
            kind = node.operand_type if isinstance(node, n.Apply) else node.type
            traits.add(ALIKE.get(op) or name_of(op))
            if kind is not BOOL:
                traits.add(WIDTH_MARK + _width(kind))
            if op in ORDERING and kind.is_integer:
                signs_ordered.add(kind.is_signed)
        elif isinstance(node, n.Apply) and node.type.is_float != node.args[0].type.is_float:
            traits.add("a float conversion")
        elif type(node) in CONSTRUCTS:
            traits.add(CONSTRUCTS[type(node)])
    if len(signs_ordered) > 1:
        traits.add("signed and unsigned order")
    return frozenset(traits)


def title_of(traits: frozenset[str]) -> str:
    widths = sorted(trait.removeprefix(WIDTH_MARK) for trait in traits if trait.startswith(WIDTH_MARK))
    parts = sorted(trait for trait in traits if not trait.startswith(WIDTH_MARK))
    title = ", ".join(parts) or "loads, stores and casts"
    return f"{title}; {', '.join(widths)}" if widths else title


def _is_taken_from_zero(node: n.Apply | n.Atomic) -> bool:
    match node:
        case n.Apply(op=Op.SUB, args=(n.Const(bits=0), _)):
            return True
    return False


def _width(kind: Type) -> str:
    if kind.is_float:
        return str(kind)
    return f"{kind.bits}-bit" if kind.bits > 16 else "narrow"
