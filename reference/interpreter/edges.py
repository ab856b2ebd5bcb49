"""Tells when a run meets an edge of the language, for backends that leave some undefined."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from lanediff.reference.language import nodes as n
from lanediff.reference.language.ops import Op
from lanediff.reference.language.support import Edge
from lanediff.reference.types import Type

from .floats import is_subnormal
from .meaning import MEANINGS

Test = Callable[..., Any]  # takes the result's type, the result and the operands

_OVERFLOWS: dict[Op, Test] = {
    Op.ADD: lambda kind, result, a, b: MEANINGS[Op.ADD_SAT](kind, a, b) != result,
    Op.SUB: lambda kind, result, a, b: MEANINGS[Op.SUB_SAT](kind, a, b) != result,
    Op.MUL: lambda kind, result, a, b: MEANINGS[Op.MULHI](kind, a, b) != result >> kind.bits - 1,
    **dict.fromkeys((Op.DIV, Op.REM), lambda kind, result, a, b: (a == kind.lowest) & (b == -1)),
    Op.NEG: lambda kind, result, a: a == kind.lowest,
    Op.ABS: lambda kind, result, a: a == kind.lowest,
}


def edges_of(node: n.Apply, result: Any, operands: list[Any]) -> dict[Edge, Any]:
    """For each edge that this operation has, the lanes that are on it."""
    op, kind, source, last = node.op, node.type, node.operand_type, operands[-1]
    found: dict[Edge, Any] = {}
    if kind.is_signed and op in _OVERFLOWS:
        found[Edge.SIGNED_OVERFLOW] = _OVERFLOWS[op](kind, result, *operands)
    if op is Op.ABS and kind.is_signed and kind.bits >= 32:
        found[Edge.ABS_OF_LOWEST] = last == kind.lowest
    if kind.is_integer and op in (Op.DIV, Op.REM):
        found[Edge.DIVISION_BY_ZERO] = last == 0
    if op in (Op.SHL, Op.SHR):
        found[Edge.WIDE_SHIFT] = (last < 0) | (last >= kind.bits)
    if op is Op.CAST and source.is_float and kind.is_integer:
        found[Edge.FLOAT_TO_INTEGER_RANGE] = ~_fits(kind, np.trunc(last.astype(np.float64)))
    if op in (Op.MIN, Op.MAX) and kind.is_float:
        first = operands[0]
        found[Edge.UNORDERED_MIN_MAX] = (
            np.isnan(first) | np.isnan(last) | ((first == last) & (np.signbit(first) != np.signbit(last)))
        )
    if op not in (Op.SELECT, Op.BITCAST):
        for value in (result, *operands):
            if value.dtype.kind == "f":
                found[Edge.SUBNORMALS] = found.get(Edge.SUBNORMALS, False) | is_subnormal(value)
    return found


def _fits(kind: Type, whole: Any) -> Any:
    return (whole >= float(kind.lowest)) & (whole < float(kind.highest + 1))
