"""The rules of faults in integer and float operations. `named.py` says what each stands for."""

from __future__ import annotations

from typing import TypeGuard

from lanediff.reference.language.nodes import Apply, Const, Expr, Kernel, Node, apply, cast, const
from lanediff.reference.language.ops import Op
from lanediff.reference.types import BOOL, F32, F64, HALVES, U32, U64

from .rules import once


def _is(node: Node, *ops: Op) -> TypeGuard[Apply]:
    return isinstance(node, Apply) and node.op in ops


def _is_integer_cast(node: Node) -> TypeGuard[Apply]:
    return _is(node, Op.CAST) and node.type.is_integer and node.operand_type.is_integer


def _where(condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    return apply(Op.SELECT, condition, then, otherwise)


def _is_zero(value: Expr) -> Expr:
    return apply(Op.EQ, value, Const(value.type, 0))


def _done_unsigned(node: Apply) -> Expr:
    operands = [cast(node.type.unsigned, arg) for arg in node.args]
    return cast(node.type, apply(node.op, *operands))


def narrowing_ignored(node: Node, kernel: Kernel) -> Expr | None:
    if not _is_integer_cast(node):
        return None
    [inner] = node.args
    if _is_integer_cast(inner) and inner.type.bits < inner.operand_type.bits:
        return cast(node.type, inner.args[0])
    return None


def widening_fills_zeros(node: Node, kernel: Kernel) -> Expr | None:
    if _is_integer_cast(node) and node.type.bits > node.operand_type.bits:
        return cast(node.type, cast(node.operand_type.unsigned, node.args[0]))
    return None


def high_word_lost(node: Node, kernel: Kernel) -> Expr | None:
    if _is(node, Op.CAST) and node.operand_type is U64 and node.type is F32:
        return cast(F32, cast(U32, node.args[0]))
    return None


def remainder_unsigned(node: Node, kernel: Kernel) -> Expr | None:
    if _is(node, Op.REM) and node.type.is_signed:
        return _done_unsigned(node)
    return None


def division_unsigned(node: Node, kernel: Kernel) -> Expr | None:
    if _is(node, Op.DIV) and node.type.is_signed:
        return _done_unsigned(node)
    return None


def zero_divisor_is_one(node: Node, kernel: Kernel) -> Expr | None:
    if _is(node, Op.DIV) and node.type.is_integer:
        return once(node.args, _divided_by_nonzero)
    return None


def _divided_by_nonzero(dividend: Expr, divisor: Expr) -> Expr:
    return apply(Op.DIV, dividend, _where(_is_zero(divisor), const(divisor.type, 1), divisor))


def self_division_folded(node: Node, kernel: Kernel) -> Expr | None:
    if _is(node, Op.DIV) and node.args[0] == node.args[1]:
        return const(node.type, 1)
    return None


def shift_not_reduced(node: Node, kernel: Kernel) -> Expr | None:
    if not _is(node, Op.SHL, Op.SHR):
        return None
    shift = node.op

    def clamped(value: Expr, count: Expr) -> Expr:
        width = value.type.bits
        all_but_one = apply(shift, value, const(U32, width - 1))
        by_the_width = apply(shift, all_but_one, const(U32, 1))
        in_range = apply(Op.LT, cast(U32, count), const(U32, width))
        return _where(in_range, apply(shift, value, count), by_the_width)

    return once(node.args, clamped)


def shifts_merged(node: Node, kernel: Kernel) -> Expr | None:
    if not _is(node, Op.SHL, Op.SHR):
        return None
    match node.args:
        case (Apply(op=node.op, args=(value, Const() as first)), Const() as second):
            width = node.type.bits
            total = first.bits % width + second.bits % width
            return apply(node.op, value, const(U32, min(total, width - 1)))
    return None


def cast_not_saturated(node: Node, kernel: Kernel) -> Expr | None:
    if not (_is(node, Op.CAST) and node.operand_type.is_float and node.type.is_integer):
        return None
    target = node.type

    def unsaturated(value: Expr) -> Expr:
        wide = cast(F32, value) if value.type in HALVES else value  # an f16 cannot hold most of the limits
        fits = apply(Op.LT, wide, const(wide.type, float(target.highest + 1)))
        top_bit = Const(target, 1 << (target.bits - 1))
        return _where(fits, cast(target, value), top_bit)

    return once(node.args, unsaturated)


def nan_test_folded(node: Node, kernel: Kernel) -> Expr | None:
    if _is(node, Op.NE) and node.args[0] == node.args[1]:
        return Const(BOOL, 0)
    return None


def fma_zero_folded(node: Node, kernel: Kernel) -> Expr | None:
    if _is(node, Op.FMA):
        return once(node.args, lambda a, b, c: _where(_is_zero(a), c, apply(Op.FMA, a, b, c)))
    return None


def fma_rounded_twice(node: Node, kernel: Kernel) -> Expr | None:
    if not _is(node, Op.FMA):
        return None
    a, b, c = (cast(F64, arg) for arg in node.args)
    return cast(node.type, apply(Op.ADD, apply(Op.MUL, a, b), c))


def multiply_add_contracted(node: Node, kernel: Kernel) -> Expr | None:
    if not (_is(node, Op.ADD) and node.type.is_float):
        return None
    product, addend = node.args
    if _is(product, Op.MUL):
        return apply(Op.FMA, *product.args, addend)
    return None


def subnormals_flushed(node: Node, kernel: Kernel) -> Expr | None:
    if _is(node, Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.FMA) and node.type.is_float:
        return once((node,), _flushed)
    return None


def _flushed(value: Expr) -> Expr:
    smallest_normal = const(value.type, value.type.float_format.smallest_normal)
    is_tiny = apply(Op.LT, apply(Op.ABS, value), smallest_normal)
    signed_zero = apply(Op.MUL, value, const(value.type, 0))
    return _where(is_tiny, signed_zero, value)


def round_ties_away(node: Node, kernel: Kernel) -> Expr | None:
    if _is(node, Op.ROUND):
        return once(node.args, _rounded_away)
    return None


def _rounded_away(value: Expr) -> Expr:
    fraction = apply(Op.SUB, value, apply(Op.TRUNC, value))
    is_tie = apply(Op.EQ, apply(Op.ABS, fraction), const(value.type, 0.5))
    return _where(is_tie, apply(Op.ADD, value, fraction), apply(Op.ROUND, value))


def min_returns_nan(node: Node, kernel: Kernel) -> Expr | None:
    if _is(node, Op.MIN) and node.type.is_float:
        return once(node.args, lambda a, b: _where(apply(Op.ISNAN, a), a, apply(Op.MIN, a, b)))
    return None
