"""Reads program text into kernels. The text is parsed with `ast` and never executed."""

from __future__ import annotations

import ast
import textwrap
import warnings
from dataclasses import replace

from lanediff.reference.errors import InputError
from lanediff.reference.launch.shapes import WORKGROUP_FIX, dim3, is_workgroup
from lanediff.reference.source import Source

from . import nodes as n
from .literals import constant_size
from .scope import MAX_DEPTH, Memory, Scope, Unit
from .statements import Statements

MAX_PARAMS = 200


def parse(source: Source | str) -> dict[str, n.Kernel]:
    """Every kernel of a program, by name."""
    source = _normalised(source)
    functions = _functions(source)
    helpers = {name: node for name, node in functions.items() if not node.decorator_list}
    kernels = {}
    size = 0  # the limit is on all the kernels together
    for name, node in functions.items():
        if name not in helpers:
            unit = Unit(source, helpers, size=size)
            kernels[name] = _kernel(unit, node)
            size = unit.size
    if not kernels:
        raise InputError("the program has no kernel", "put `@kernel(workgroup=128)` above its `def`.", source.where(1))
    return kernels


def parse_kernel(source: Source | str) -> n.Kernel:
    """The only kernel of a program."""
    first, *others = parse(source).values()
    if others:
        fix = "keep one, or run them with `steps:`."
        raise InputError("the program has several kernels", fix, first.source.where(1))
    return first


def _normalised(source: Source | str) -> Source:
    if isinstance(source, str):
        source = Source(source)
    text = source.text.replace("\r\n", "\n").replace("\r", "\n")
    return replace(source, text=textwrap.dedent(text))


def _syntax(source: Source) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source.text)
    except (SyntaxError, ValueError) as problem:
        line = getattr(problem, "lineno", None) or 1
        message = getattr(problem, "msg", str(problem))
        fix = "kernels use Python's syntax; `lanediff show ID` prints the program after templating."
        raise InputError(message, fix, source.where(line), (line,)) from None
    except (RecursionError, MemoryError):
        message = f"the program nests more than {MAX_DEPTH} deep"
        raise InputError(message, "assign parts of it to variables.", source.where(1)) from None


def _functions(source: Source) -> dict[str, ast.FunctionDef]:
    """The kernels and the helpers, by name."""
    unit = Unit(source, helpers={})
    functions: dict[str, ast.FunctionDef] = {}
    for node in _syntax(source).body:
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            continue  # a docstring
        if not isinstance(node, ast.FunctionDef):
            raise unit.error(node, "a program holds only kernels and helpers", "move this into a `def`.")
        if node.name in functions:
            raise unit.error(node, f"`{node.name}` is defined twice", "rename one of them.")
        _check_parameters(unit, node)
        functions[node.name] = node
    return functions


def _check_parameters(unit: Unit, node: ast.FunctionDef) -> None:
    signature = node.args
    if signature.posonlyargs or signature.kwonlyargs or signature.vararg or signature.kwarg or signature.defaults:
        raise unit.error(node, f"`{node.name}` has a default, `*` or `/` among its parameters", "use plain ones.")
    names = [param.arg for param in signature.args]
    if len(set(names)) < len(names):
        raise unit.error(node, f"`{node.name}` has two parameters of one name", "rename one of them.")
    if len(names) > MAX_PARAMS:
        raise unit.error(node, f"`{node.name}` has more than {MAX_PARAMS} parameters", "pass values in a buffer.")


def _kernel(unit: Unit, node: ast.FunctionDef) -> n.Kernel:
    workgroup = _workgroup(unit, node)
    scope = Scope(unit)
    params = tuple(_declare_parameter(scope, param) for param in node.args.args)
    body = Statements(scope).block(node.body)
    return n.Kernel(node.name, workgroup, params, body, tuple(unit.shared.values()), unit.source)


def _workgroup(unit: Unit, node: ast.FunctionDef) -> n.Dim3:
    match node.decorator_list:
        case [ast.Call(func=ast.Name(id="kernel"), args=[], keywords=[ast.keyword(arg="workgroup", value=value)])]:
            written = value.elts if isinstance(value, ast.Tuple | ast.List) else [value]
            sizes = [constant_size(size) or 0 for size in written]
            if not is_workgroup(sizes):
                raise unit.error(value, "this is not a workgroup that a GPU can launch", WORKGROUP_FIX)
            return dim3(sizes)
    fix = "write `@kernel(workgroup=128)` or `@kernel(workgroup=(8, 8, 1))`."
    raise unit.error(node.decorator_list[0], "this is not the kernel decorator", fix)


def _declare_parameter(scope: Scope, param: ast.arg) -> n.Param:
    name = param.arg
    if param.annotation is None:
        raise scope.unit.error(param, f"`{name}` has no type", f"write `{name}: u32` or `{name}: In[u32]`.")
    kind, role = scope.unit.annotation(param.annotation)
    if role is n.Role.SCALAR:
        scope.define(param, name, kind)
    else:
        scope.memory[name] = Memory(name, kind, writable=role is not n.Role.IN)
    return n.Param(name, kind, role)
