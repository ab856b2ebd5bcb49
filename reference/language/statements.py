"""Reads Python statements into typed nodes, inlining helpers and checking that variables are assigned."""

from __future__ import annotations

import ast
import itertools
from dataclasses import replace

from lanediff.reference.types import BOOL, Type

from . import nodes as n
from .expressions import FALSE, TRUE, Expressions, has_effects
from .ops import ATOMICS
from .scope import Memory, Scope

MAX_SHARED_BYTES = 48 * 1024


class Statements:
    def __init__(self, scope: Scope) -> None:
        self.scope, self.unit, self.error = scope, scope.unit, scope.unit.error
        self.values = Expressions(scope, self._inline_value)

    def block(self, body: list[ast.stmt]) -> n.Block:
        block: list[n.Stmt] = []
        for node in body:
            reachable = self.scope.assigned is not None
            with self.unit.nested(node):
                statements = self._statement(node)
            if reachable:
                block += [replace(statement, line=node.lineno) for statement in statements]
        return tuple(block)

    def _statement(self, node: ast.stmt) -> list[n.Stmt]:
        helpers = self.unit.helpers
        match node:
            case ast.Pass() | ast.Expr(value=ast.Constant(value=str())):
                return []
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Call(func=ast.Name(id="shared"), args=args)) if (
                "shared" not in helpers
            ):
                self._declare_shared(node, name, args)
                return []
            case ast.Assign(targets=[target], value=value):
                return [self._assign(target, value)]
            case ast.AnnAssign(target=ast.Name(id=name) as target, annotation=annotation, value=ast.expr() as value):
                assigned = self.values.typed(value, self.unit.type_named(annotation), f"`{name}`")
                self.scope.define(target, name, assigned.type)
                return [n.Assign(name, assigned)]
            case ast.AugAssign():
                return self._update(node)
            case ast.Expr(value=ast.Call(func=ast.Name(id=name), keywords=[]) as call) if name in helpers:
                return [n.Evaluate(self._inline(call, name)[0])]
            case ast.Expr(value=ast.Call(func=ast.Name(id="barrier"), args=[], keywords=[])):
                return [n.Barrier()]
            case ast.Expr(value=value):
                return [n.Evaluate(self.values.read(value))]
            case ast.If():
                return [self._branch(node)]
            case ast.For(orelse=[]):
                return [self._for(node)]
            case ast.While(test=test, body=body, orelse=[]):
                condition = self.values.typed(test, BOOL, "a condition")
                return [n.While(condition, self._loop(body, None if condition == TRUE else self.scope.assigned))]
            case ast.Break() | ast.Continue():
                return [self._jump(node)]
            case ast.Return():
                return [self._return(node)]
        raise self.error(node, "the language does not have this kind of statement", "see docs/language.md.")

    def _assign(self, target: ast.expr, value: ast.expr) -> n.Stmt:
        match target:
            case ast.Name(id=name):
                assigned = self.values.read(value, self.scope.types.get(name))
                self.scope.define(target, name, assigned.type)
                return n.Assign(name, assigned)
            case ast.Subscript(value=buffer, slice=index):
                memory = self.scope.buffer(buffer, writing=True)
                stored = self.values.typed(value, memory.type, f"a value stored to `{memory.name}`")
                return n.Store(memory.name, self.values.integer(index, "an index"), stored)
        raise self.error(target, "only a variable or an element can be assigned", "assign one at a time.")

    def _update(self, node: ast.AugAssign) -> list[n.Stmt]:
        target, hoisted = node.target, list[n.Stmt]()
        if isinstance(target, ast.Subscript) and self._index_may_change(target, node):
            names = (f"index_{number}" for number in itertools.count(len(self.scope.types)))
            index = ast.copy_location(ast.Name(next(name for name in names if name not in self.unit.source.text)), node)
            hoisted.append(self._assign(index, target.slice))
            target = ast.copy_location(ast.Subscript(target.value, index), node)
        return [*hoisted, self._assign(target, ast.copy_location(ast.BinOp(target, node.op, node.value), node))]

    def _index_may_change(self, target: ast.Subscript, node: ast.AugAssign) -> bool:
        """An update uses its index twice, once on each side of its value."""
        index = self.values.integer(target.slice, "an index")
        loads = any(isinstance(part, n.Load) for part in n.walk([index]))
        called = (
            part.func.id
            for part in ast.walk(node.value)
            if isinstance(part, ast.Call) and isinstance(part.func, ast.Name)
        )
        return has_effects([index]) or (loads and any(name in self.unit.helpers or name in ATOMICS for name in called))

    def _declare_shared(self, node: ast.stmt, name: str, args: list[ast.expr]) -> None:
        count = constant(args[1]) if len(args) == 2 else None
        if not count or count < 0:
            raise self.error(node, "`shared` takes a type and a constant count", "write `tile = shared(u32, 256)`.")
        if self.scope.in_helper or self.unit.depth > 1:
            raise self.error(
                node, "shared memory is declared in a block or helper", "move it to the kernel's top level."
            )
        if name in self.scope.memory or name in self.scope.types:
            raise self.error(node, f"`{name}` is already in use", "give the shared array another name.")
        kind = self.unit.type_named(args[0])
        self.unit.shared[name] = n.Shared(name, kind, count)
        self.scope.memory[name] = Memory(name, kind, writable=True)
        if sum(-(-array.count * array.type.size // 8) * 8 for array in self.unit.shared.values()) > MAX_SHARED_BYTES:
            raise self.error(node, f"the kernel has over {MAX_SHARED_BYTES:,} bytes of shared memory", "use less.")

    def _branch(self, node: ast.If) -> n.Stmt:
        condition, before = self.values.typed(node.test, BOOL, "a condition"), self.scope.assigned
        then = self.block(node.body)
        after_then, self.scope.assigned = self.scope.assigned, before
        otherwise = self.block(node.orelse)
        self.scope.join([after_then, self.scope.assigned])
        return n.If(condition, then, otherwise)

    def _for(self, node: ast.For) -> n.Stmt:
        match node.target, node.iter:
            case ast.Name(id=name), ast.Call(func=ast.Name(id="range"), args=args, keywords=[]) if 0 < len(args) <= 3:
                zero, one = (ast.copy_location(ast.Constant(value), node) for value in (0, 1))
                start, stop, step = [zero, args[0], one] if len(args) == 1 else [*args, one][:3]
            case _:
                raise self.error(node, "a `for` loop runs over a range", "write `for i in range(start, stop, step)`.")
        stride = self.values.number(step)
        if stride == 0:
            raise self.error(node, "the step of this range is 0", "use a step that moves toward the stop.")
        downward = isinstance(stride, int) and stride < 0
        if downward and isinstance(step, ast.UnaryOp):
            step = step.operand
        first, last, size = self.values.alike([start, stop, step], self.scope.types.get(name), "a bound of the range")
        if not first.type.is_integer:
            raise self.error(node, f"a range counts in integers, not {first.type}", "cast its bounds.")
        skipped = self.scope.assigned
        self.scope.define(node, name, first.type)
        return n.For(name, first, last, size, self._loop(node.body, skipped), downward)

    def _loop(self, body: list[ast.stmt], skipped: set[str] | None) -> n.Block:
        self.scope.breaks.append([skipped])
        block = self.block(body)
        self.scope.join(self.scope.breaks.pop())
        return block

    def _jump(self, node: ast.Break | ast.Continue) -> n.Stmt:
        if not self.scope.breaks:
            raise self.error(node, "this is outside any loop", "use `return` to leave the function.")
        if isinstance(node, ast.Break):
            self.scope.breaks[-1].append(self.scope.assigned)
        self.scope.assigned = None
        return n.Break() if isinstance(node, ast.Break) else n.Continue()

    def _return(self, node: ast.Return) -> n.Stmt:
        if node.value and not self.scope.in_helper:
            raise self.error(node, "a kernel returns no value", "store it to an Out buffer.")
        value = None
        if node.value:
            result = self.scope.result
            value = self.values.typed(node.value, result, "the result") if result else self.values.read(node.value)
            self.scope.result = value.type
        self.scope.assigned = None
        return n.Return(value)

    def _inline_value(self, call: ast.Call, name: str) -> n.Expr:
        inlined, result = self._inline(call, name)
        if result is None:
            raise self.error(call, f"`{name}` returns no value", "call it as a statement, or return a value from it.")
        return inlined

    def _inline(self, call: ast.Call, name: str) -> tuple[n.Call, Type | None]:
        helper = self.unit.helpers[name]
        if name in self.unit.calling:
            raise self.error(call, f"`{name}` calls itself, and helpers are inlined", "use a loop.")
        if len(call.args) != len(helper.args.args):
            wanted = len(helper.args.args)
            raise self.error(call, f"`{name}` takes {wanted} argument(s), not {len(call.args)}", "pass each of them.")
        inner = Scope(self.unit, in_helper=True)
        if helper.returns and not (isinstance(helper.returns, ast.Constant) and helper.returns.value is None):
            inner.result = self.unit.type_named(helper.returns)
        scalars = self._bind(helper, call, inner)
        self.unit.calling.append(name)
        body = Statements(inner).block(helper.body)
        self.unit.calling.pop()
        if inner.result and (inner.assigned is not None or n.Return() in n.returns_of(body)):
            raise self.error(helper, f"`{name}` does not return a value on every path", "end each path with one.")
        kind = inner.result or FALSE.type
        return n.Call(kind, name, tuple(scalars), tuple(scalars.values()), body, line=call.lineno), inner.result

    def _bind(self, helper: ast.FunctionDef, call: ast.Call, inner: Scope) -> dict[str, n.Expr]:
        scalars: dict[str, n.Expr] = {}
        for param, arg in zip(helper.args.args, call.args, strict=True):
            kind, role = self.unit.annotation(param.annotation) if param.annotation else (None, None)
            if role is not n.Role.SCALAR and (role or (isinstance(arg, ast.Name) and arg.id in self.scope.memory)):
                memory = self.scope.buffer(arg, writing=role in (n.Role.OUT, n.Role.INOUT))
                if kind and kind is not memory.type:
                    raise self.error(arg, f"`{param.arg}` holds {kind}, not {memory.type}", f"pass a buffer of {kind}.")
                inner.memory[param.arg] = replace(memory, writable=memory.writable and role is not n.Role.IN)
            else:
                scalars[param.arg] = self.values.typed(arg, kind, f"`{param.arg}`") if kind else self.values.read(arg)
                inner.define(param, param.arg, scalars[param.arg].type)
        return scalars


def constant(node: ast.expr, depth: int = 8) -> int | None:
    """A size written with integer literals, `+`, `-` and `*`."""
    match node:
        case ast.Constant(value=int(value)) if not isinstance(value, bool):
            return value
        case ast.BinOp(left=left, op=ast.Add() | ast.Sub() | ast.Mult() as operator, right=right) if depth:
            a, b = constant(left, depth - 1), constant(right, depth - 1)
            if a is not None and b is not None:
                return {ast.Add: a + b, ast.Sub: a - b, ast.Mult: a * b}[type(operator)]
    return None
