"""Which operation a Python operator, or the name of a function, stands for."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from typing import NamedTuple

from lanediff.reference.errors import suggest

from .ops import SIGNATURES, Family, Op
from .scope import Unit

OPERATORS: dict[type[ast.AST], Op] = {
    ast.Add: Op.ADD,
    ast.Sub: Op.SUB,
    ast.Mult: Op.MUL,
    ast.Div: Op.DIV,
    ast.Mod: Op.REM,
    ast.BitAnd: Op.AND,
    ast.BitOr: Op.OR,
    ast.BitXor: Op.XOR,
    ast.LShift: Op.SHL,
    ast.RShift: Op.SHR,
    ast.USub: Op.NEG,
    ast.Invert: Op.INVERT,
    ast.Not: Op.NOT,
    ast.Eq: Op.EQ,
    ast.NotEq: Op.NE,
    ast.Lt: Op.LT,
    ast.LtE: Op.LE,
    ast.Gt: Op.GT,
    ast.GtE: Op.GE,
}
FUNCTIONS = {op.value: op for op, row in SIGNATURES.items() if not row.symbol and row.family is not Family.CONVERSION}
# Names that people bring from CUDA C++ and Python, for which the nearest spelling would mislead.
FOREIGN_NAMES = {
    "threadIdx": "local_id",
    "blockIdx": "group_id",
    "gridDim": "group_count",
    "__syncthreads": "barrier()",
    "float": "f32(x)",
    "double": "f64(x)",
    "int": "i32(x)",
    "exp": "exp2(x * 1.442695)",
    "log": "log2(x) * 0.693147",
}


class Operation(NamedTuple):
    op: Op
    operands: list[ast.expr]


def operation_of(unit: Unit, node: ast.expr) -> Operation | None:
    """None unless the node is an operator or a built-in function. Comparisons chain, so they are read elsewhere."""
    match node:
        case ast.BinOp():
            return Operation(op_of(unit, node, node.op), [node.left, node.right])
        case ast.UnaryOp():
            return Operation(op_of(unit, node, node.op), [node.operand])
        case ast.Call(func=ast.Name(id=name), keywords=[]) if name in FUNCTIONS and name not in unit.helpers:
            return Operation(FUNCTIONS[name], node.args)
    return None


def op_of(unit: Unit, node: ast.AST, operator: ast.AST) -> Op:
    if type(operator) in OPERATORS:
        return OPERATORS[type(operator)]
    match operator:
        case ast.FloorDiv():
            message = "`//` floors in Python, but integer division on a GPU truncates"
            raise unit.error(node, message, "write `/`, which truncates.")
        case ast.Pow():
            raise unit.error(node, "the language has no `**`", "multiply, shift, or call `exp2`.")
    raise unit.error(node, "the language does not have this operator", "see docs/language.md for those it has.")


def spelling(op: Op) -> str:
    """Its symbol, or else its name."""
    return SIGNATURES[op].symbol.strip() or op


def suggest_name(name: str, known: Iterable[str]) -> str:
    if name in FOREIGN_NAMES:
        return f"write `{FOREIGN_NAMES[name]}`."
    return suggest(name, known)
