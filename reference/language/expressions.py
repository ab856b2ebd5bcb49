"""Reads Python expressions into typed nodes."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction

from lanediff.reference.errors import suggest
from lanediff.reference.types import BOOL, F32, I32, MAX_NUMBER_LENGTH, TYPES, U32, Type

from . import nodes as n
from .ops import ATOMICS, FIXED_OPERANDS, SIGNATURES, WARP_OPS, Family, Op
from .scope import Scope

OPERATORS: dict[type[ast.AST], Op] = {
    ast.Add: Op.ADD, ast.Sub: Op.SUB, ast.Mult: Op.MUL, ast.Div: Op.DIV, ast.Mod: Op.REM,
    ast.BitAnd: Op.AND, ast.BitOr: Op.OR, ast.BitXor: Op.XOR, ast.LShift: Op.SHL, ast.RShift: Op.SHR,
    ast.USub: Op.NEG, ast.Invert: Op.INVERT, ast.Not: Op.NOT,
    ast.Eq: Op.EQ, ast.NotEq: Op.NE, ast.Lt: Op.LT, ast.LtE: Op.LE, ast.Gt: Op.GT, ast.GtE: Op.GE,
}  # fmt: skip
REFUSED_OPERATORS: dict[type[ast.AST], tuple[str, str]] = {
    ast.FloorDiv: ("`//` floors in Python, but integer division on a GPU truncates", "write `/`, which truncates."),
    ast.Pow: ("the language has no `**`", "multiply, shift, or call `exp2`."),
}
FUNCTIONS = {op.value: op for op, row in SIGNATURES.items() if not row.symbol and row.family is not Family.CONVERSION}
# Names that people bring from CUDA C++ and Python, for which the nearest spelling would mislead.
FOREIGN_NAMES = {
    "threadIdx": "local_id", "blockIdx": "group_id", "gridDim": "group_count", "__syncthreads": "barrier()",
    "float": "f32(x)", "double": "f64(x)", "int": "i32(x)", "exp": "exp2(x * 1.442695)", "log": "log2(x) * 0.693147",
}  # fmt: skip
NAMED_FLOATS = {"inf": math.inf, "nan": math.nan}
TRUE, FALSE = n.Const(BOOL, 1), n.Const(BOOL, 0)

Number = int | float | Fraction


class Expressions:
    def __init__(self, scope: Scope, inline: Callable[[ast.Call, str], n.Expr]) -> None:
        self.scope, self.unit, self.error, self.inline = scope, scope.unit, scope.unit.error, inline

    def read(self, node: ast.expr, hint: Type | None = None) -> n.Expr:
        """`hint` is the type that literals take if nothing nearer decides it."""
        with self.unit.nested(node):
            if (number := self.number(node)) is not None:
                return self._literal(node, number, hint or _default_type([number]))
            return self._compound(node, hint)

    def typed(self, node: ast.expr, kind: Type, what: str) -> n.Expr:
        value = self.read(node, kind)
        if value.type is not kind:
            fix = "compare it, as in `x != 0`." if kind is BOOL else f"nothing converts by itself: write `{kind}(...)`."
            raise self.error(node, f"{what} must be {kind}, and this is {value.type}", fix)
        return value

    def integer(self, node: ast.expr, what: str) -> n.Expr:
        value = self.read(node)
        if not value.type.is_integer:
            raise self.error(node, f"{what} must be an integer, and this is {value.type}", "write `u32(...)`.")
        return value

    def alike(self, operands: Sequence[ast.expr], hint: Type | None, what: str) -> list[n.Expr]:
        """Operands of one type, which the first that is not made of literals alone decides."""
        literals = [self._literals(operand) for operand in operands]
        if None not in literals:
            kind = hint or _default_type([number for found in literals for number in found or ()])
            return [self.typed(operand, kind, what) for operand in operands]
        lead = literals.index(None)
        first = self.read(operands[lead])
        return [first if at == lead else self.typed(operand, first.type, what) for at, operand in enumerate(operands)]

    def number(self, node: ast.expr) -> Number | None:
        """The exact value of a literal, with its sign."""
        match node:
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant() | ast.Name() as operand):
                magnitude = self.number(operand)
                return None if magnitude is None else -magnitude
            case ast.Name(id=name) if name not in self.scope.types and name not in self.scope.memory:
                return NAMED_FLOATS.get(name)
            case ast.Constant(value=int(value)) if not isinstance(value, bool):
                return value
            case ast.Constant(value=float(value)) if math.isinf(value):
                raise self.error(node, "this number is too large for any float", "write `inf` if you mean infinity.")
            case ast.Constant(value=float(value)):
                # Python has already rounded it to f64, and rounding that to f32 would round twice.
                digits = self.unit.source.encoded_lines[node.lineno - 1][node.col_offset : node.end_col_offset]
                if len(digits) > MAX_NUMBER_LENGTH:
                    raise self.error(node, f"this number has over {MAX_NUMBER_LENGTH:,} digits", "round it.")
                return value and Fraction(digits.decode().replace("_", ""))
        return None

    def _literals(self, node: ast.expr) -> list[Number] | None:
        """The literals of an expression whose type only its context can decide."""
        if (number := self.number(node)) is not None:
            return [number]
        if isinstance(node, ast.IfExp):
            operands = [node.body, node.orelse]
        elif (found := self._operation(node)) and not SIGNATURES[found[0]].result and found[0] not in ATOMICS:
            operands = [arg for arg, role in zip(found[1], SIGNATURES[found[0]].operands, strict=False) if role == "T"]
        else:
            return None
        numbers: list[Number] = []
        for operand in operands:
            with self.unit.nested(operand):
                self.unit.size -= 1
                inner = self._literals(operand)
            if inner is None:
                return None
            numbers += inner
        return numbers

    def _operation(self, node: ast.expr) -> tuple[Op, list[ast.expr]] | None:
        match node:
            case ast.BinOp(left=left, op=operator, right=right):
                return self.operator(node, operator), [left, right]
            case ast.UnaryOp(op=operator, operand=operand):
                return self.operator(node, operator), [operand]
            case ast.Call(func=ast.Name(id=name), args=args, keywords=[]) if name not in self.unit.helpers:
                return (FUNCTIONS[name], args) if name in FUNCTIONS else None
        return None

    def operator(self, node: ast.AST, operator: ast.AST) -> Op:
        if type(operator) not in OPERATORS:
            other = ("the language does not have this operator", "see docs/language.md for those it has.")
            raise self.error(node, *REFUSED_OPERATORS.get(type(operator), other))
        return OPERATORS[type(operator)]

    def _literal(self, node: ast.expr, number: Number, kind: Type) -> n.Const:
        if kind is BOOL or (kind.is_integer and not isinstance(number, int)):
            fix = "write True or False, or a comparison." if kind is BOOL else "write it without a point, or cast."
            raise self.error(node, f"this literal is not of type {kind}, which is needed here", fix)
        try:
            return n.Const(kind, kind.to_bits(number), line=node.lineno)
        except ValueError as problem:
            fix = "give it a type that holds it, as in `u64(...)`, and cast that if you mean its low bits."
            raise self.error(node, f"this literal does not fit: {problem}", fix) from None

    def _compound(self, node: ast.expr, hint: Type | None) -> n.Expr:
        line = node.lineno
        if found := self._operation(node):
            return self._atomic(node, *found) if found[0] in ATOMICS else self._apply(node, *found, hint)
        match node:
            case ast.Constant(value=bool(value)):
                return n.Const(BOOL, int(value), line=line)
            case ast.Name(id=name):
                return self._name(node, name)
            case ast.Attribute(value=ast.Name(id=name), attr="x" | "y" | "z" as axis) if name in n.GRID_IDS:
                return n.Id(U32, name, n.AXES.index(axis), line=line)
            case ast.Attribute(value=ast.Name(id=name)) if name in FOREIGN_NAMES:
                raise self.error(node, f"`{name}` is not defined", _suggest(name, n.GRID_IDS))
            case ast.Attribute():
                raise self.error(node, "only ids have attributes", f"use .x, .y or .z of {', '.join(n.GRID_IDS)}.")
            case ast.Subscript(value=buffer, slice=index):
                memory = self.scope.buffer(buffer)
                return n.Load(memory.type, memory.name, self.integer(index, "an index"), line=line)
            case ast.Compare():
                return self._comparison(node)
            case ast.BoolOp(op=operator, values=values):
                terms = [self.typed(value, BOOL, "an operand of `and` or `or`") for value in values]
                return self._short_circuit(node, terms, conjunction=isinstance(operator, ast.And))
            case ast.IfExp(test=test, body=body, orelse=orelse):
                then, otherwise = self.alike([body, orelse], hint, "the other side of `if ... else`")
                return n.Choose(then.type, self.typed(test, BOOL, "a condition"), then, otherwise, line=line)
            case ast.Call(func=ast.Name(id=name), keywords=[]):
                return self._call(node, name)
            case ast.Call(func=ast.Attribute(attr=name)):
                raise self.error(node, "the language has no modules or methods", _suggest(name, FUNCTIONS))
            case ast.Tuple():
                raise self.error(node, "the language has no tuples", "buffers are flat: write `a[y * width + x]`.")
        raise self.error(node, "the language does not have this kind of expression", "see docs/language.md.")

    def _name(self, node: ast.expr, name: str) -> n.Expr:
        if name in self.scope.types:
            if self.scope.assigned is not None and name not in self.scope.assigned:
                raise self.error(
                    node, f"`{name}` is not assigned on every path to here", "assign it before the branch."
                )
            return n.Var(self.scope.types[name], name, line=node.lineno)
        if name in self.scope.memory:
            raise self.error(node, f"`{name}` is a buffer, not a value", f"read an element, `{name}[i]`.")
        if name == "lane_id":
            return n.Id(U32, name, line=node.lineno)
        known = [*self.scope.types, "lane_id", *(f"{grid_id}.x" for grid_id in n.GRID_IDS)]
        raise self.error(node, f"`{name}` is not defined", suggest(name, known))

    def _count(self, node: ast.expr, name: str, args: Sequence[ast.expr], wanted: int) -> None:
        if len(args) != wanted:
            fix = "give a buffer, an index and then any values." if name in ATOMICS else "see docs/language.md."
            raise self.error(node, f"`{name}` takes {wanted} argument(s), not {len(args)}", fix)

    def _check_type(self, node: ast.AST, op: Op, kind: Type) -> None:
        row = SIGNATURES[op]
        if kind not in row.types:
            fix = f"use a type that it takes: {' '.join(row.types)}."
            raise self.error(node, f"`{row.symbol.strip() or op}` does not take {kind}", fix)

    def _apply(self, node: ast.expr, op: Op, operands: list[ast.expr], hint: Type | None) -> n.Expr:
        row = SIGNATURES[op]
        self._count(node, op, operands, len(row.operands))
        what = f"an operand of `{row.symbol.strip() or op}`"
        roles = list(zip(operands, row.operands, strict=True))
        if row.result or hint not in row.types:
            hint = row.types[0] if U32 not in row.types else None
        generic = self.alike([operand for operand, role in roles if role == "T"], hint, what)
        self._check_type(node, op, generic[0].type)
        result = row.result or generic[0].type
        readers: dict[str, Callable[[ast.expr, str], n.Expr]] = {
            "T": lambda operand, role: generic.pop(0),
            "N": lambda operand, role: self.integer(operand, "a shift count"),
            **dict.fromkeys(FIXED_OPERANDS, lambda operand, role: self.typed(operand, FIXED_OPERANDS[role], what)),
        }
        return n.Apply(result, op, tuple(readers[role](operand, role) for operand, role in roles), line=node.lineno)

    def _atomic(self, node: ast.expr, op: Op, args: list[ast.expr]) -> n.Expr:
        self._count(node, op, args, 2 + len(SIGNATURES[op].operands))
        memory = self.scope.buffer(args[0], writing=op is not Op.ATOMIC_LOAD)
        self._check_type(node, op, memory.type)
        index = self.integer(args[1], "an index")
        values = tuple(self.typed(arg, memory.type, f"the value for `{op}`") for arg in args[2:])
        return n.Atomic(memory.type, op, memory.name, index, values, line=node.lineno)

    def _comparison(self, node: ast.Compare) -> n.Expr:
        values = self.alike([node.left, *node.comparators], None, "the other side of the comparison")
        # A middle operand is evaluated again, by the lanes that passed the comparison before it.
        repeated = n.walk(values[1:-1])
        self.unit.size += len(repeated)
        if has_effects(values[1:-1]) or any(isinstance(x, n.Apply) and x.op in WARP_OPS for x in repeated):
            message = "the middle of this comparison has an atomic, a warp operation or a helper"
            raise self.error(node, message, "assign it to a variable first.")
        links: list[n.Expr] = []
        for operator, left, right in zip(node.ops, values, values[1:], strict=False):
            op = self.operator(node, operator)
            self._check_type(node, op, left.type)
            links.append(n.Apply(BOOL, op, (left, right), line=node.lineno))
        return self._short_circuit(node, links, conjunction=True)

    def _short_circuit(self, node: ast.expr, terms: list[n.Expr], conjunction: bool) -> n.Expr:
        if len(terms) == 1:
            return terms[0]
        with self.unit.nested(node):
            rest = self._short_circuit(node, terms[:-1], conjunction)
        sides = (terms[-1], FALSE) if conjunction else (TRUE, terms[-1])
        return n.Choose(BOOL, rest, *sides, line=node.lineno)

    def _call(self, node: ast.Call, name: str) -> n.Expr:
        if name in self.unit.helpers:
            return self.inline(node, name)
        if name not in (*TYPES, "bitcast", "len"):
            fix = "write it as a statement of its own." if name in ("barrier", "shared") else ""
            known = [*FUNCTIONS, *TYPES, "bitcast", "len", *self.unit.helpers]
            raise self.error(node, f"`{name}` is not a function that gives a value", fix or _suggest(name, known))
        self._count(node, name, node.args, 2 if name == "bitcast" else 1)
        if name == "len":
            buffer = self.scope.buffer(node.args[0]).name
            shared = self.unit.shared.get(buffer)
            return n.Const(U32, shared.count, line=node.lineno) if shared else n.Len(U32, buffer, line=node.lineno)
        op, kind = (Op.BITCAST, self.unit.type_named(node.args[0])) if name == "bitcast" else (Op.CAST, TYPES[name])
        value = self.read(node.args[-1], _conversion_hint(op, kind, self._literals(node.args[-1]) or []))
        if op is Op.BITCAST and (value.type.bits != kind.bits or BOOL in (kind, value.type)):
            raise self.error(
                node, f"cannot bitcast {value.type} to {kind}", "cast to a number of the same width first."
            )
        return value if value.type is kind else n.Apply(kind, op, (value,), line=node.lineno)


def _suggest(name: str, known: Iterable[str]) -> str:
    return f"write `{FOREIGN_NAMES[name]}`." if name in FOREIGN_NAMES else suggest(name, known)


def has_effects(values: Sequence[n.Expr]) -> bool:
    return any(isinstance(node, n.Atomic | n.Call) for node in n.walk(values))


def _default_type(numbers: list[Number]) -> Type:
    if not all(isinstance(number, int) for number in numbers):
        return F32
    return I32 if any(number < 0 for number in numbers) else U32


def _conversion_hint(op: Op, target: Type, literals: list[Number]) -> Type | None:
    natural = _default_type(literals)
    if op is Op.BITCAST:
        return TYPES.get(f"{natural[0]}{target.bits}")
    return None if target is BOOL or (natural.is_float and target.is_integer) else target
