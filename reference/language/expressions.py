"""Reads Python expressions into typed nodes.

Types flow up from variables and buffers. Only literals need one from above, so `read` takes a hint that they use.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence

from lanediff.reference.errors import InputError, suggest
from lanediff.reference.types import ARGUMENT_TYPES, BOOL, TYPES, U32, Number, Type

from . import nodes as n
from .literals import default_type, number_of, type_inside_bitcast, type_inside_cast, typed_literal, untyped_numbers
from .ops import ATOMICS, FIXED_OPERANDS, SIGNATURES, WARP_OPS, Op, Signature
from .scope import Scope
from .spellings import FOREIGN_NAMES, FUNCTIONS, Operation, op_of, operation_of, spelling, suggest_name

TRUE = n.Const(BOOL, 1)
FALSE = n.Const(BOOL, 0)


class Expressions:
    def __init__(self, scope: Scope, inline: Callable[[ast.Call, str], n.Expr]) -> None:
        self.scope = scope
        self.unit = scope.unit
        self.error = scope.unit.error
        self.inline = inline  # reads a call of the named helper

    def read(self, node: ast.expr, hint: Type | None = None) -> n.Expr:
        """`hint` is the type that literals take if nothing nearer decides it."""
        with self.unit.nested(node):
            number = number_of(self.scope, node)
            if number is not None:
                return typed_literal(self.unit, node, number, hint or default_type([number]))
            operation = operation_of(self.unit, node)
            if operation is None:
                return self._construct(node, hint)
            if operation.op in ATOMICS:
                return self._atomic(node, operation)
            return self._apply(node, operation, hint)

    def typed(self, node: ast.expr, kind: Type, what: str) -> n.Expr:
        """An expression that must have this type. `what` names it in the error."""
        value = self.read(node, kind)
        if value.type is kind:
            return value
        message = f"{what} must be {kind}, and this is {value.type}"
        if kind is BOOL:
            raise self.error(node, message, "compare it, as in `x != 0`.")
        raise self.error(node, message, f"nothing converts by itself: write `{kind}(...)`.")

    def condition(self, node: ast.expr) -> n.Expr:
        return self.typed(node, BOOL, "a condition")

    def integer(self, node: ast.expr, what: str) -> n.Expr:
        value = self.read(node)
        if not value.type.is_integer:
            raise self.error(node, f"{what} must be an integer, and this is {value.type}", "write `u32(...)`.")
        return value

    def alike(self, operands: Sequence[ast.expr], hint: Type | None, what: str) -> list[n.Expr]:
        """Operands of one type, which the first that is not made of literals alone decides."""
        numbers: list[Number] = []
        self_typed: list[ast.expr] = []
        for operand in operands:
            untyped = untyped_numbers(self.scope, operand)
            if untyped is None:
                self_typed.append(operand)
            else:
                numbers += untyped
        if not self_typed:
            kind = hint or default_type(numbers)
            return [self.typed(operand, kind, what) for operand in operands]

        deciding = self.read(self_typed[0])
        values = []
        for operand in operands:
            if operand is self_typed[0]:
                values.append(deciding)
            else:
                values.append(self.typed(operand, deciding.type, what))
        return values

    def check_count(self, node: ast.expr, name: str, args: Sequence[ast.expr], wanted: int, fix: str = "") -> None:
        if len(args) != wanted:
            message = f"`{name}` takes {wanted} argument(s), not {len(args)}"
            raise self.error(node, message, fix or "see docs/language.md.")

    def _check_type(self, node: ast.AST, op: Op, kind: Type) -> None:
        types = SIGNATURES[op].types
        if kind not in types:
            fix = f"use a type that it takes: {' '.join(types)}."
            raise self.error(node, f"`{spelling(op)}` does not take {kind}", fix)

    def _apply(self, node: ast.expr, operation: Operation, hint: Type | None) -> n.Expr:
        op = operation.op
        signature = SIGNATURES[op]
        self.check_count(node, op, operation.operands, len(signature.operands))
        what = f"an operand of `{spelling(op)}`"
        lettered = list(zip(operation.operands, signature.operands, strict=True))

        generic_operands = [operand for operand, letter in lettered if letter == "T"]
        generic = self.alike(generic_operands, _operand_hint(signature, hint), what)
        kind = generic[0].type
        self._check_type(node, op, kind)

        args = []
        for operand, letter in lettered:
            if letter == "T":
                args.append(generic.pop(0))
            elif letter == "N":
                args.append(self.integer(operand, "a shift count"))
            else:
                args.append(self.typed(operand, FIXED_OPERANDS[letter], what))
        return n.Apply(signature.result or kind, op, tuple(args), line=node.lineno)

    def _atomic(self, node: ast.expr, operation: Operation) -> n.Expr:
        op = operation.op
        wanted = 2 + len(SIGNATURES[op].operands)
        self.check_count(node, op, operation.operands, wanted, "give a buffer, an index and then any values.")
        buffer, position, *operands = operation.operands
        memory = self.scope.buffer(buffer, writing=op is not Op.ATOMIC_LOAD)
        self._check_type(node, op, memory.type)
        index = self.integer(position, "an index")
        values = tuple(self.typed(operand, memory.type, f"the value for `{op}`") for operand in operands)
        return n.Atomic(memory.type, op, memory.name, index, values, line=node.lineno)

    def _construct(self, node: ast.expr, hint: Type | None) -> n.Expr:
        """Any expression that is neither a number nor one operation."""
        match node:
            case ast.Name():
                return self._name(node)
            case ast.Constant(value=bool(value)):
                return n.Const(BOOL, int(value), line=node.lineno)
            case ast.Attribute():
                return self._grid_id(node)
            case ast.Subscript():
                memory = self.scope.buffer(node.value)
                return n.Load(memory.type, memory.name, self.integer(node.slice, "an index"), line=node.lineno)
            case ast.Compare():
                return self._comparison(node)
            case ast.BoolOp():
                terms = [self.typed(value, BOOL, "an operand of `and` or `or`") for value in node.values]
                return self._short_circuit(node, terms, conjunction=isinstance(node.op, ast.And))
            case ast.IfExp():
                then, otherwise = self.alike([node.body, node.orelse], hint, "the other side of `if ... else`")
                return n.Choose(then.type, self.condition(node.test), then, otherwise, line=node.lineno)
            case ast.Call(func=ast.Name(id=name), keywords=[]):
                return self._call(node, name)
            case ast.Call(func=ast.Attribute(attr=name)):
                raise self.error(node, "the language has no modules or methods", suggest_name(name, FUNCTIONS))
            case ast.Tuple():
                raise self.error(node, "the language has no tuples", "buffers are flat: write `a[y * width + x]`.")
        raise self.error(node, "the language does not have this kind of expression", "see docs/language.md.")

    def _name(self, node: ast.Name) -> n.Expr:
        name = node.id
        if name in self.scope.types:
            if self.scope.assigned is not None and name not in self.scope.assigned:
                message = f"`{name}` is not assigned on every path to here"
                raise self.error(node, message, "assign it before the branch.")
            return n.Var(self.scope.types[name], name, line=node.lineno)
        if name in self.scope.memory:
            raise self.error(node, f"`{name}` is a buffer, not a value", f"read an element, `{name}[i]`.")
        if name == "lane_id":
            return n.Id(U32, name, line=node.lineno)
        known = [*self.scope.types, "lane_id", *(f"{grid_id}.x" for grid_id in n.GRID_IDS)]
        raise self.error(node, f"`{name}` is not defined", suggest(name, known))

    def _grid_id(self, node: ast.Attribute) -> n.Expr:
        match node:
            case ast.Attribute(value=ast.Name(id=name), attr="x" | "y" | "z") if name in n.GRID_IDS:
                return n.Id(U32, name, n.AXES.index(node.attr), line=node.lineno)
            case ast.Attribute(value=ast.Name(id=name)) if name in FOREIGN_NAMES:
                raise self.error(node, f"`{name}` is not defined", suggest_name(name, n.GRID_IDS))
        raise self.error(node, "only ids have attributes", f"use .x, .y or .z of {', '.join(n.GRID_IDS)}.")

    def _comparison(self, node: ast.Compare) -> n.Expr:
        """`a < b < c` becomes `a < b and b < c`, so the lanes that pass the first link evaluate `b` again."""
        values = self.alike([node.left, *node.comparators], None, "the other side of the comparison")
        middle = values[1:-1]
        repeated = n.walk(middle)
        self.unit.size += len(repeated)
        if has_effects(middle) or any(isinstance(part, n.Apply) and part.op in WARP_OPS for part in repeated):
            message = "the middle of this comparison has an atomic, a warp operation or a helper"
            raise self.error(node, message, "assign it to a variable first.")

        links: list[n.Expr] = []
        for operator, left, right in zip(node.ops, values[:-1], values[1:], strict=True):
            op = op_of(self.unit, node, operator)
            self._check_type(node, op, left.type)
            links.append(n.Apply(BOOL, op, (left, right), line=node.lineno))
        return self._short_circuit(node, links, conjunction=True)

    def _short_circuit(self, node: ast.expr, terms: list[n.Expr], conjunction: bool) -> n.Expr:
        """The terms joined by `and`, or else by `or`."""
        *earlier, last = terms
        if not earlier:
            return last
        with self.unit.nested(node):
            so_far = self._short_circuit(node, earlier, conjunction)
        if conjunction:
            return n.Choose(BOOL, so_far, last, FALSE, line=node.lineno)
        return n.Choose(BOOL, so_far, TRUE, last, line=node.lineno)

    def _call(self, node: ast.Call, name: str) -> n.Expr:
        if name in self.unit.helpers:
            return self.inline(node, name)
        if name in ARGUMENT_TYPES:
            return self._cast(node, self.unit.type_named(node.func))
        if name == "bitcast":
            return self._bitcast(node)
        if name == "len":
            return self._length(node)
        raise self._unknown_function(node, name)

    def _unknown_function(self, node: ast.Call, name: str) -> InputError:
        if name in ("barrier", "shared"):
            fix = "write it as a statement of its own."
        else:
            fix = suggest_name(name, [*FUNCTIONS, *TYPES, "bitcast", "len", *self.unit.helpers])
        return self.error(node, f"`{name}` is not a function that gives a value", fix)

    def _length(self, node: ast.Call) -> n.Expr:
        self.check_count(node, "len", node.args, 1)
        buffer = self.scope.buffer(node.args[0]).name
        if buffer in self.unit.shared:
            return n.Const(U32, self.unit.shared[buffer].count, line=node.lineno)
        return n.Len(U32, buffer, line=node.lineno)

    def _cast(self, node: ast.Call, target: Type) -> n.Expr:
        self.check_count(node, target, node.args, 1)
        [operand] = node.args
        numbers = untyped_numbers(self.scope, operand) or []
        value = self.read(operand, type_inside_cast(target, numbers))
        return _conversion(node, Op.CAST, target, value)

    def _bitcast(self, node: ast.Call) -> n.Expr:
        self.check_count(node, "bitcast", node.args, 2)
        type_name, operand = node.args
        target = self.unit.type_named(type_name)
        numbers = untyped_numbers(self.scope, operand) or []
        value = self.read(operand, type_inside_bitcast(target, numbers))
        if value.type.bits != target.bits or BOOL in (target, value.type):
            message = f"cannot bitcast {value.type} to {target}"
            raise self.error(node, message, "cast to a number of the same width first.")
        return _conversion(node, Op.BITCAST, target, value)


def has_effects(values: Sequence[n.Expr]) -> bool:
    """Whether evaluating them may change memory."""
    return any(isinstance(node, n.Atomic | n.Call) for node in n.walk(values))


def _operand_hint(signature: Signature, result_hint: Type | None) -> Type | None:
    """The type for an operation's literals, given the one that is wanted of its result."""
    if signature.result is None and result_hint in signature.types:
        return result_hint
    if U32 in signature.types:
        return None  # their default type will do
    return signature.types[0]


def _conversion(node: ast.Call, op: Op, target: Type, value: n.Expr) -> n.Expr:
    if value.type is target:
        return value
    return n.Apply(target, op, (value,), line=node.lineno)
