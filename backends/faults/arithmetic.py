"""Faults in integer and float operations, each of a kind that a real backend has shipped."""

from __future__ import annotations

from typing import Any

import numpy as np

from lanediff.reference.language import nodes as n
from lanediff.reference.language.nodes import apply, cast, const
from lanediff.reference.language.ops import Op
from lanediff.reference.types import BOOL, F32, F64, U32, U64

from .rules import fault, once


def _is(node: Any, *ops: Op) -> bool:
    return isinstance(node, n.Apply) and node.op in ops


def _where(condition: n.Expr, then: n.Expr, otherwise: n.Expr) -> n.Expr:
    return apply(Op.SELECT, condition, then, otherwise)


def _is_zero(value: n.Expr) -> n.Expr:
    return apply(Op.EQ, value, n.Const(value.type, 0))


def _is_integer_cast(node: Any) -> bool:
    return _is(node, Op.CAST) and node.type.is_integer and node.args[0].type.is_integer


def _unsigned(node: n.Apply) -> n.Expr:
    return cast(node.type, apply(node.op, *(cast(node.type.unsigned, arg) for arg in node.args)))


@fault("narrowing-ignored")
def _(node: Any, kernel: n.Kernel) -> Any:
    """a narrowing cast leaves the high bits in the register"""
    if _is_integer_cast(node) and _is_integer_cast(inner := node.args[0]) and inner.type.bits < inner.args[0].type.bits:
        return cast(node.type, inner.args[0])
    return None


@fault("widening-fills-zeros")
def _(node: Any, kernel: n.Kernel) -> Any:
    """a signed value is widened with zeros"""
    widens = _is_integer_cast(node) and node.type.bits > node.args[0].type.bits
    return cast(node.type, cast(node.args[0].type.unsigned, node.args[0])) if widens else None


@fault("high-word-lost")
def _(node: Any, kernel: n.Kernel) -> Any:
    """a cast from u64 to f32 loses the high word"""
    if _is(node, Op.CAST) and (node.args[0].type, node.type) == (U64, F32):
        return cast(F32, cast(U32, node.args[0]))
    return None


@fault("remainder-unsigned")
def _(node: Any, kernel: n.Kernel) -> Any:
    """a signed remainder is done unsigned"""
    return _unsigned(node) if _is(node, Op.REM) and node.type.is_signed else None


@fault("division-unsigned")
def _(node: Any, kernel: n.Kernel) -> Any:
    """a signed division is done unsigned"""
    return _unsigned(node) if _is(node, Op.DIV) and node.type.is_signed else None


@fault("zero-divisor-is-one")
def _(node: Any, kernel: n.Kernel) -> Any:
    """an integer divisor of 0 is treated as 1"""
    if _is(node, Op.DIV) and node.type.is_integer:
        return once(node.args, lambda a, b: apply(Op.DIV, a, _where(_is_zero(b), const(b.type, 1), b)))
    return None


@fault("self-division-folded")
def _(node: Any, kernel: n.Kernel) -> Any:
    """x / x is folded to 1"""
    return const(node.type, 1) if _is(node, Op.DIV) and node.args[0] == node.args[1] else None


@fault("shift-not-reduced")
def _(node: Any, kernel: n.Kernel) -> Any:
    """a shift count is not taken modulo the width"""

    def clamped(value: n.Expr, count: n.Expr) -> n.Expr:
        far = apply(node.op, apply(node.op, value, const(U32, node.type.bits - 1)), const(U32, 1))
        return _where(apply(Op.LT, cast(U32, count), const(U32, node.type.bits)), apply(node.op, value, count), far)

    return once(node.args, clamped) if _is(node, Op.SHL, Op.SHR) else None


@fault("shifts-merged")
def _(node: Any, kernel: n.Kernel) -> Any:
    """two shifts by constants are merged, and their sum is capped"""
    if _is(node, Op.SHL, Op.SHR) and _is(inner := node.args[0], node.op):
        counts, bits = [x.bits for x in (node.args[1], inner.args[1]) if isinstance(x, n.Const)], node.type.bits
        if len(counts) == 2:
            return apply(node.op, inner.args[0], const(U32, min(sum(count % bits for count in counts), bits - 1)))
    return None


@fault("cast-not-saturated")
def _(node: Any, kernel: n.Kernel) -> Any:
    """a float that is NaN or too large for an integer gives the top bit"""

    def unsaturated(x: n.Expr) -> n.Expr:
        fits = apply(Op.LT, x, const(x.type, float(node.type.highest + 1)))
        return _where(fits, cast(node.type, x), n.Const(node.type, 1 << node.type.bits - 1))

    float_to_integer = _is(node, Op.CAST) and node.args[0].type.is_float and node.type.is_integer
    return once(node.args, unsaturated) if float_to_integer else None


@fault("nan-test-folded")
def _(node: Any, kernel: n.Kernel) -> Any:
    """x != x is folded to false for floats"""
    return n.Const(BOOL, 0) if _is(node, Op.NE) and node.args[0] == node.args[1] else None


@fault("fma-zero-folded")
def _(node: Any, kernel: n.Kernel) -> Any:
    """fma(0, b, c) is folded to c, even where b is infinite or NaN"""
    if _is(node, Op.FMA):
        return once(node.args, lambda a, b, c: _where(_is_zero(a), c, apply(Op.FMA, a, b, c)))
    return None


@fault("fma-rounded-twice")
def _(node: Any, kernel: n.Kernel) -> Any:
    """fma is done as a product and a sum in f64"""
    if not _is(node, Op.FMA):
        return None
    a, b, c = (cast(F64, arg) for arg in node.args)
    return cast(node.type, apply(Op.ADD, apply(Op.MUL, a, b), c))


@fault("multiply-add-contracted")
def _(node: Any, kernel: n.Kernel) -> Any:
    """a * b + c is contracted to fma"""
    contracts = _is(node, Op.ADD) and node.type.is_float and _is(node.args[0], Op.MUL)
    return apply(Op.FMA, *node.args[0].args, node.args[1]) if contracts else None


@fault("subnormals-flushed")
def _(node: Any, kernel: n.Kernel) -> Any:
    """float arithmetic flushes subnormal results to zero"""

    def flushed(x: n.Expr) -> n.Expr:
        tiny = apply(Op.LT, apply(Op.ABS, x), const(x.type, float(np.finfo(x.type.dtype).smallest_normal)))
        return _where(tiny, apply(Op.MUL, x, const(x.type, 0)), x)

    return once((node,), flushed) if _is(node, Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.FMA) and node.type.is_float else None


@fault("round-ties-away")
def _(node: Any, kernel: n.Kernel) -> Any:
    """round takes ties away from zero"""

    def away(x: n.Expr) -> n.Expr:
        part = apply(Op.SUB, x, apply(Op.TRUNC, x))
        return _where(apply(Op.EQ, apply(Op.ABS, part), const(x.type, 0.5)), apply(Op.ADD, x, part), apply(Op.ROUND, x))

    return once(node.args, away) if _is(node, Op.ROUND) else None


@fault("min-returns-nan")
def _(node: Any, kernel: n.Kernel) -> Any:
    """min returns a NaN operand"""
    if _is(node, Op.MIN) and node.type.is_float:
        return once(node.args, lambda a, b: _where(apply(Op.ISNAN, a), a, apply(Op.MIN, a, b)))
    return None
