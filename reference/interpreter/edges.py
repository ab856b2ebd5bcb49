"""Tells when a run meets an edge of the language, for backends that leave some undefined."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from lanediff.reference.language import nodes as n
from lanediff.reference.language.ops import Op
from lanediff.reference.language.support import Edge
from lanediff.reference.types import Type

from .floats import is_subnormal
from .meaning import MEANINGS
from .values import Mask, Value


def _product_overflows(kind: Type, result: Value, a: Value, b: Value) -> Value:
    sign_extension = result >> (kind.bits - 1)
    return MEANINGS[Op.MULHI](kind, a, b) != sign_extension


def _quotient_overflows(kind: Type, result: Value, a: Value, b: Value) -> Value:
    return (a == kind.lowest) & (b == -1)


# Each takes a signed type, the result and the operands.
_OVERFLOWS: dict[Op, Callable[..., Value]] = {
    Op.ADD: lambda kind, result, a, b: MEANINGS[Op.ADD_SAT](kind, a, b) != result,
    Op.SUB: lambda kind, result, a, b: MEANINGS[Op.SUB_SAT](kind, a, b) != result,
    Op.MUL: _product_overflows,
    Op.DIV: _quotient_overflows,
    Op.REM: _quotient_overflows,
    Op.NEG: lambda kind, result, a: a == kind.lowest,
    Op.ABS: lambda kind, result, a: a == kind.lowest,
}


def edges_of(node: n.Apply, result: Value, operands: list[Value], active: Mask) -> list[Edge]:
    """Those that some active lane is on."""
    return [edge for edge, lanes in lanes_on_edges(node, result, operands) if np.any(lanes & active)]


def lanes_on_edges(node: n.Apply, result: Value, operands: list[Value]) -> Iterator[tuple[Edge, Value]]:
    """Each edge that the operation has, with the lanes that are on it."""
    kind = node.type
    if kind.is_signed and node.op in _OVERFLOWS:
        yield Edge.SIGNED_OVERFLOW, _OVERFLOWS[node.op](kind, result, *operands)

    match node.op:
        case Op.ABS if kind.is_signed and kind.bits >= 32:
            yield Edge.ABS_OF_LOWEST, operands[0] == kind.lowest
        case Op.DIV | Op.REM if kind.is_integer:
            yield Edge.DIVISION_BY_ZERO, operands[1] == 0
        case Op.SHL | Op.SHR:
            count = operands[1]
            yield Edge.WIDE_SHIFT, (count < 0) | (count >= kind.bits)
        case Op.CAST if node.operand_type.is_float and kind.is_integer:
            yield Edge.FLOAT_TO_INTEGER_RANGE, ~_fits(kind, operands[0])
        case Op.MIN | Op.MAX if kind.is_float:
            yield Edge.UNORDERED_MIN_MAX, _unordered(*operands)
        case Op.SELECT | Op.BITCAST:
            return  # they only move bits, so a subnormal is like any other value

    for expression, value in zip((node, *node.args), (result, *operands), strict=True):
        if expression.type.is_float:
            yield Edge.SUBNORMALS, is_subnormal(expression.type, value)


def _fits(target: Type, value: Value) -> Value:
    whole = np.trunc(value.astype(np.float64))
    return (whole >= float(target.lowest)) & (whole < float(target.highest + 1))


def _unordered(a: Value, b: Value) -> Value:
    opposite_zeros = (a == b) & (np.signbit(a) != np.signbit(b))
    return np.isnan(a) | np.isnan(b) | opposite_zeros
