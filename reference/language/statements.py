"""Reads Python statements into typed nodes, inlining helpers and checking that variables are assigned."""

from __future__ import annotations

import ast
from dataclasses import replace
from typing import NamedTuple

from lanediff.reference.types import BOOL

from . import nodes as n
from .expressions import TRUE, Expressions, has_effects
from .literals import constant_size, number_of
from .ops import ATOMICS
from .scope import Annotation, Assigned, Memory, Scope, name_of

MAX_SHARED_BYTES = 48 * 1024
SHARED_ALIGNMENT = 8


class _Range(NamedTuple):
    variable: str
    start: ast.expr
    stop: ast.expr
    step: ast.expr


class Statements:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.unit = scope.unit
        self.error = scope.unit.error
        self.values = Expressions(scope, self._inline_for_value)

    def block(self, body: list[ast.stmt]) -> n.Block:
        """A statement that no path reaches is checked, and then left out."""
        block: list[n.Stmt] = []
        for node in body:
            reachable = self.scope.is_reachable
            with self.unit.nested(node):
                statements = self._statement(node)
            if reachable:
                block += [replace(statement, line=node.lineno) for statement in statements]
        return tuple(block)

    def _statement(self, node: ast.stmt) -> list[n.Stmt]:
        match node:
            case ast.Pass() | ast.Expr(value=ast.Constant(value=str())):
                return []
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Call() as call) if self._declares_shared(call):
                self._declare_shared(node, name, call.args)
                return []
            case ast.Assign(targets=[target]):
                return [self._assign(target, node.value)]
            case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value):
                assigned = self.values.typed(value, self.unit.type_named(node.annotation), f"`{name}`")
                self.scope.define(node.target, name, assigned.type)
                return [n.Assign(name, assigned)]
            case ast.AugAssign():
                return self._update(node)
            case ast.Expr():
                return [self._evaluate(node.value)]
            case ast.If():
                return [self._if(node)]
            case ast.For(orelse=[]):
                return [self._for(node)]
            case ast.While(orelse=[]):
                return [self._while(node)]
            case ast.Break() | ast.Continue():
                return [self._jump(node)]
            case ast.Return():
                return [self._return(node)]
        raise self.error(node, "the language does not have this kind of statement", "see docs/language.md.")

    def _evaluate(self, node: ast.expr) -> n.Stmt:
        match node:
            case ast.Call(func=ast.Name(id=name), keywords=[]) if name in self.unit.helpers:
                return n.Evaluate(self._inline(node, name, needs_value=False))
            case ast.Call(func=ast.Name(id="barrier"), args=[], keywords=[]):
                return n.Barrier()
        return n.Evaluate(self.values.read(node))

    # Assignments

    def _assign(self, target: ast.expr, value: ast.expr) -> n.Stmt:
        match target:
            case ast.Name(id=name):
                assigned = self.values.read(value, self.scope.types.get(name))
                self.scope.define(target, name, assigned.type)
                return n.Assign(name, assigned)
            case ast.Subscript():
                memory = self.scope.buffer(target.value, writing=True)
                stored = self.values.typed(value, memory.type, f"a value stored to `{memory.name}`")
                return n.Store(memory.name, self.values.integer(target.slice, "an index"), stored)
        raise self.error(target, "only a variable or an element can be assigned", "assign one at a time.")

    def _update(self, node: ast.AugAssign) -> list[n.Stmt]:
        """`a[i] += v` becomes `a[i] = a[i] + v`, after putting `i` in a variable if that is needed."""
        statements = []
        target = node.target
        if isinstance(target, ast.Subscript) and self._index_may_change(target.slice, node.value):
            index = ast.copy_location(ast.Name(self._unused_name()), node)
            statements.append(self._assign(index, target.slice))
            target = ast.copy_location(ast.Subscript(target.value, index), node)
        combined = ast.copy_location(ast.BinOp(target, node.op, node.value), node)
        statements.append(self._assign(target, combined))
        return statements

    def _index_may_change(self, position: ast.expr, value: ast.expr) -> bool:
        """An update uses its index twice, once on each side of its value."""
        index = self.values.integer(position, "an index")
        if has_effects([index]):
            return True
        if not any(isinstance(part, n.Load) for part in n.walk([index])):
            return False
        called = [name_of(part.func) for part in ast.walk(value) if isinstance(part, ast.Call)]
        return any(name in self.unit.helpers or name in ATOMICS for name in called)

    def _unused_name(self) -> str:
        number = len(self.scope.types)
        while f"index_{number}" in self.unit.source.text:
            number += 1
        return f"index_{number}"

    # Shared memory

    def _declares_shared(self, call: ast.Call) -> bool:
        return name_of(call.func) == "shared" and "shared" not in self.unit.helpers

    def _declare_shared(self, node: ast.stmt, name: str, args: list[ast.expr]) -> None:
        count = constant_size(args[1]) if len(args) == 2 else None
        if count is None or count <= 0:
            raise self.error(node, "`shared` takes a type and a constant count", "write `tile = shared(u32, 256)`.")
        if self.scope.in_helper or self.unit.depth > 1:
            message = "shared memory is declared in a block or helper"
            raise self.error(node, message, "move it to the kernel's top level.")
        if self.scope.has(name):
            raise self.error(node, f"`{name}` is already in use", "give the shared array another name.")

        kind = self.unit.type_named(args[0])
        self.unit.shared[name] = n.Shared(name, kind, count)
        self.scope.memory[name] = Memory(name, kind, writable=True)
        if sum(map(_padded_bytes, self.unit.shared.values())) > MAX_SHARED_BYTES:
            raise self.error(node, f"the kernel has over {MAX_SHARED_BYTES:,} bytes of shared memory", "use less.")

    # Control flow

    def _if(self, node: ast.If) -> n.Stmt:
        condition = self.values.condition(node.test)
        before = self.scope.assigned
        then = self.block(node.body)
        after_then = self.scope.assigned

        self.scope.assigned = before
        otherwise = self.block(node.orelse)
        self.scope.join([after_then, self.scope.assigned])
        return n.If(condition, then, otherwise)

    def _while(self, node: ast.While) -> n.Stmt:
        condition = self.values.condition(node.test)
        if condition == TRUE:
            return n.While(condition, self._loop_body(node.body, if_skipped=None))
        return n.While(condition, self._loop_body(node.body, if_skipped=self.scope.assigned))

    def _for(self, node: ast.For) -> n.Stmt:
        variable, start, stop, step = self._range(node)
        literal_step = number_of(self.scope, step)
        if literal_step == 0:
            raise self.error(node, "the step of this range is 0", "use a step that moves toward the stop.")
        downward = isinstance(literal_step, int) and literal_step < 0
        if downward and isinstance(step, ast.UnaryOp):
            step = step.operand

        hint = self.scope.types.get(variable)
        first, limit, stride = self.values.alike([start, stop, step], hint, "a bound of the range")
        if not first.type.is_integer:
            raise self.error(node, f"a range counts in integers, not {first.type}", "cast its bounds.")

        before = self.scope.assigned
        self.scope.define(node, variable, first.type)
        return n.For(variable, first, limit, stride, self._loop_body(node.body, if_skipped=before), downward)

    def _range(self, node: ast.For) -> _Range:
        zero = ast.copy_location(ast.Constant(0), node)
        one = ast.copy_location(ast.Constant(1), node)
        variable = name_of(node.target)
        match node.iter:
            case ast.Call(func=ast.Name(id="range"), args=[stop], keywords=[]) if variable:
                return _Range(variable, zero, stop, one)
            case ast.Call(func=ast.Name(id="range"), args=[start, stop], keywords=[]) if variable:
                return _Range(variable, start, stop, one)
            case ast.Call(func=ast.Name(id="range"), args=[start, stop, step], keywords=[]) if variable:
                return _Range(variable, start, stop, step)
        raise self.error(node, "a `for` loop runs over a range", "write `for i in range(start, stop, step)`.")

    def _loop_body(self, body: list[ast.stmt], if_skipped: Assigned) -> n.Block:
        """After a loop, a variable is assigned if it is at each `break`, and also when the loop runs no trip."""
        self.scope.loop_exits.append([if_skipped])
        block = self.block(body)
        self.scope.join(self.scope.loop_exits.pop())
        return block

    def _jump(self, node: ast.Break | ast.Continue) -> n.Stmt:
        if not self.scope.loop_exits:
            raise self.error(node, "this is outside any loop", "use `return` to leave the function.")
        assigned = self.scope.assigned
        self.scope.assigned = None
        if isinstance(node, ast.Continue):
            return n.Continue()
        self.scope.loop_exits[-1].append(assigned)
        return n.Break()

    def _return(self, node: ast.Return) -> n.Stmt:
        value = None
        if node.value:
            value = self._result(node, node.value)
        self.scope.assigned = None
        return n.Return(value)

    def _result(self, statement: ast.Return, node: ast.expr) -> n.Expr:
        """Unless the helper is annotated, its first `return` decides the type of the others."""
        if not self.scope.in_helper:
            raise self.error(statement, "a kernel returns no value", "store it to an Out buffer.")
        if self.scope.result:
            return self.values.typed(node, self.scope.result, "the result")
        value = self.values.read(node)
        self.scope.result = value.type
        return value

    # Helpers

    def _inline_for_value(self, call: ast.Call, name: str) -> n.Expr:
        return self._inline(call, name, needs_value=True)

    def _inline(self, call: ast.Call, name: str, needs_value: bool) -> n.Call:
        helper = self.unit.helpers[name]
        if name in self.unit.calling:
            raise self.error(call, f"`{name}` calls itself, and helpers are inlined", "use a loop.")
        self.values.check_count(call, name, call.args, len(helper.args.args), "pass each of them.")

        callee = Scope(self.unit, in_helper=True)
        if helper.returns and not _is_none(helper.returns):
            callee.result = self.unit.type_named(helper.returns)
        scalars = self._pass_arguments(helper, call, callee)
        self.unit.calling.append(name)
        body = Statements(callee).block(helper.body)
        self.unit.calling.pop()

        if callee.result and (callee.is_reachable or n.Return() in n.returns_of(body)):
            raise self.error(helper, f"`{name}` does not return a value on every path", "end each path with one.")
        if needs_value and not callee.result:
            raise self.error(call, f"`{name}` returns no value", "call it as a statement, or return a value from it.")
        kind = callee.result or BOOL  # every node has a type, though nothing reads this one
        return n.Call(kind, name, tuple(scalars), tuple(scalars.values()), body, line=call.lineno)

    def _pass_arguments(self, helper: ast.FunctionDef, call: ast.Call, callee: Scope) -> dict[str, n.Expr]:
        """Gives the scalars, by parameter. A buffer needs no node, since the callee just has another name for it."""
        scalars: dict[str, n.Expr] = {}
        for param, arg in zip(helper.args.args, call.args, strict=True):
            name = param.arg
            declared = self.unit.annotation(param.annotation) if param.annotation else None
            if declared and declared.role is not n.Role.SCALAR:
                callee.memory[name] = self._buffer_argument(name, declared, arg)
            elif declared:
                scalars[name] = self.values.typed(arg, declared.type, f"`{name}`")
            elif name_of(arg) in self.scope.memory:
                callee.memory[name] = self.scope.buffer(arg)
            else:
                scalars[name] = self.values.read(arg)
            if name in scalars:
                callee.define(param, name, scalars[name].type)
        return scalars

    def _buffer_argument(self, name: str, declared: Annotation, arg: ast.expr) -> Memory:
        writable = declared.role is not n.Role.IN
        memory = self.scope.buffer(arg, writing=writable)
        if declared.type is not memory.type:
            fix = f"pass a buffer of {declared.type}."
            raise self.error(arg, f"`{name}` holds {declared.type}, not {memory.type}", fix)
        return replace(memory, writable=writable)


def _padded_bytes(array: n.Shared) -> int:
    size = array.count * array.type.size
    return (size + SHARED_ALIGNMENT - 1) // SHARED_ALIGNMENT * SHARED_ALIGNMENT


def _is_none(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value is None
