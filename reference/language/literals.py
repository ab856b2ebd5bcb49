"""Numbers in a program's text. A literal has no type of its own, and takes the one that its context needs."""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable
from fractions import Fraction

from lanediff.reference.types import ALL_TYPES, BOOL, F32, HALVES, I32, MAX_NUMBER_LENGTH, U32, Number, Type

from .nodes import Const
from .ops import ATOMICS, SIGNATURES
from .scope import Scope, Unit
from .spellings import operation_of

NAMED_FLOATS = {"inf": math.inf, "nan": math.nan}
SIZE_OPERATORS: dict[type[ast.operator], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
}
MAX_SIZE_DEPTH = 8

_BY_CATEGORY_AND_WIDTH = {(kind.category, kind.bits): kind for kind in ALL_TYPES if kind not in HALVES}


def number_of(scope: Scope, node: ast.expr) -> Number | None:
    """The exact value of a literal, with its sign. None for anything else."""
    match node:
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant() | ast.Name()):
            magnitude = number_of(scope, node.operand)
            if magnitude is not None:
                return -magnitude
        case ast.Name(id=name) if name in NAMED_FLOATS and not scope.has(name):
            return NAMED_FLOATS[name]
        case ast.Constant(value=int(value)) if not isinstance(value, bool):
            return value
        case ast.Constant(value=float(value)):
            return _exact_decimal(scope.unit, node, value)
    return None


def _exact_decimal(unit: Unit, node: ast.Constant, rounded: float) -> Number:
    """Reads the digits again. Python has rounded them to f64, and rounding that to f32 would round twice."""
    if math.isinf(rounded):
        raise unit.error(node, "this number is too large for any float", "write `inf` if you mean infinity.")
    digits = unit.source.encoded_lines[node.lineno - 1][node.col_offset : node.end_col_offset]
    if len(digits) > MAX_NUMBER_LENGTH:
        raise unit.error(node, f"this number has over {MAX_NUMBER_LENGTH:,} digits", "round it.")
    if rounded == 0:
        return rounded  # a Fraction could not be negated to -0.0
    return Fraction(digits.decode().replace("_", ""))


def untyped_numbers(scope: Scope, node: ast.expr) -> list[Number] | None:
    """The literals of an expression such as `1 << 40`, whose type only its context can decide. None for any other."""
    number = number_of(scope, node)
    if number is not None:
        return [number]
    operands = _operands_of_same_type(scope.unit, node)
    if operands is None:
        return None
    numbers: list[Number] = []
    for operand in operands:
        with scope.unit.nested(operand):
            scope.unit.size -= 1  # it is counted when it is read
            inner = untyped_numbers(scope, operand)
        if inner is None:
            return None
        numbers += inner
    return numbers


def _operands_of_same_type(unit: Unit, node: ast.expr) -> list[ast.expr] | None:
    """The operands that give an expression its type. None if it gets its type some other way."""
    if isinstance(node, ast.IfExp):
        return [node.body, node.orelse]
    operation = operation_of(unit, node)
    if operation is None or operation.op in ATOMICS:
        return None
    signature = SIGNATURES[operation.op]
    if signature.result:
        return None
    return [operand for operand, letter in zip(operation.operands, signature.operands, strict=False) if letter == "T"]


def default_type(numbers: list[Number]) -> Type:
    """The type of literals that have no context."""
    if not all(isinstance(number, int) for number in numbers):
        return F32
    if any(number < 0 for number in numbers):
        return I32
    return U32


def type_inside_cast(target: Type, numbers: list[Number]) -> Type | None:
    """The target itself, unless the cast has work to do, as in `u32(1.5)` or `bool(2)`."""
    if target is BOOL:
        return None
    if target.is_integer and default_type(numbers).is_float:
        return None
    return target


def type_inside_bitcast(target: Type, numbers: list[Number]) -> Type | None:
    """Their default type, at the width of the target."""
    return _BY_CATEGORY_AND_WIDTH.get((default_type(numbers).category, target.bits))


def typed_literal(unit: Unit, node: ast.expr, number: Number, kind: Type) -> Const:
    mismatch = f"this literal is not of type {kind}, which is needed here"
    if kind is BOOL:
        raise unit.error(node, mismatch, "write True or False, or a comparison.")
    if kind.is_integer and not isinstance(number, int):
        raise unit.error(node, mismatch, "write it without a point, or cast.")
    try:
        return Const(kind, kind.to_bits(number), line=node.lineno)
    except ValueError as problem:
        fix = "give it a type that holds it, as in `u64(...)`, and cast that if you mean its low bits."
        raise unit.error(node, f"this literal does not fit: {problem}", fix) from None


def constant_size(node: ast.expr, depth: int = MAX_SIZE_DEPTH) -> int | None:
    """A size written with integer literals, `+`, `-` and `*`. None for anything else."""
    match node:
        case ast.Constant(value=int(value)) if not isinstance(value, bool):
            return value
        case ast.BinOp() if type(node.op) in SIZE_OPERATORS and depth > 0:
            left = constant_size(node.left, depth - 1)
            right = constant_size(node.right, depth - 1)
            if left is not None and right is not None:
                return SIZE_OPERATORS[type(node.op)](left, right)
    return None
