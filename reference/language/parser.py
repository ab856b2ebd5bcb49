"""Reads program text into kernels. The text is parsed with `ast` and never executed."""

from __future__ import annotations

import ast
import math
import textwrap
import warnings
from dataclasses import replace

from lanediff.reference.errors import InputError
from lanediff.reference.source import Source

from . import nodes as n
from .scope import MAX_DEPTH, Memory, Scope, Unit
from .statements import Statements, constant

MAX_GROUP_SIZE = 1024
MAX_WORKGROUP: n.Dim3 = (1024, 1024, 64)
MAX_PARAMS = 200
WORKGROUP_FIX = f"use 1 to {MAX_GROUP_SIZE} lanes in all, and at most {MAX_WORKGROUP[2]} in z."


def parse(source: Source | str) -> dict[str, n.Kernel]:
    """Every kernel of a program, by name."""
    source = Source(source) if isinstance(source, str) else source
    source = replace(source, text=textwrap.dedent(source.text.replace("\r\n", "\n").replace("\r", "\n")))
    top = Unit(source, {})
    functions: dict[str, ast.FunctionDef] = {}
    for node in _syntax(source).body:
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            continue
        if not isinstance(node, ast.FunctionDef):
            raise top.error(node, "a program holds only kernels and helpers", "move this into a `def`.")
        if node.name in functions:
            raise top.error(node, f"`{node.name}` is defined twice", "rename one of them.")
        _check_parameters(top, node)
        functions[node.name] = node
    helpers = {name: node for name, node in functions.items() if not node.decorator_list}
    kernels, unit = {}, top
    for name in (name for name in functions if name not in helpers):
        unit = Unit(source, helpers, size=unit.size)
        kernels[name] = _kernel(unit, functions[name])
    if not kernels:
        raise InputError("the program has no kernel", "put `@kernel(workgroup=128)` above its `def`.", source.where(1))
    return kernels


def parse_kernel(source: Source | str) -> n.Kernel:
    first, *others = parse(source).values()
    if others:
        raise InputError(
            "the program has several kernels", "keep one, or run them with `steps:`.", first.source.where(1)
        )
    return first


def is_workgroup(sizes: list[int]) -> bool:
    within = all(1 <= size <= limit for size, limit in zip(sizes, MAX_WORKGROUP, strict=False))
    return 1 <= len(sizes) <= 3 and within and math.prod(sizes) <= MAX_GROUP_SIZE


def dim3(sizes: list[int]) -> n.Dim3:
    x, y, z = (*sizes, 1, 1)[:3]
    return x, y, z


def _syntax(source: Source) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source.text)
    except (SyntaxError, ValueError) as problem:
        line = getattr(problem, "lineno", None) or 1
        fix = "kernels use Python's syntax; `lanediff show ID` prints the program after templating."
        raise InputError(getattr(problem, "msg", str(problem)), fix, source.where(line), (line,)) from None
    except (RecursionError, MemoryError):
        message = f"the program nests more than {MAX_DEPTH} deep"
        raise InputError(message, "assign parts of it to variables.", source.where(1)) from None


def _check_parameters(unit: Unit, node: ast.FunctionDef) -> None:
    args = node.args
    if args.posonlyargs or args.kwonlyargs or args.vararg or args.kwarg or args.defaults:
        raise unit.error(node, f"`{node.name}` has a default, `*` or `/` among its parameters", "use plain ones.")
    if len({arg.arg for arg in args.args}) < len(args.args):
        raise unit.error(node, f"`{node.name}` has two parameters of one name", "rename one of them.")
    if len(args.args) > MAX_PARAMS:
        raise unit.error(node, f"`{node.name}` has more than {MAX_PARAMS} parameters", "pass values in a buffer.")


def _workgroup(unit: Unit, node: ast.FunctionDef) -> n.Dim3:
    match node.decorator_list:
        case [ast.Call(func=ast.Name(id="kernel"), args=[], keywords=[ast.keyword(arg="workgroup", value=value)])]:
            sizes = [
                constant(size) or 0 for size in (value.elts if isinstance(value, ast.Tuple | ast.List) else [value])
            ]
            if not is_workgroup(sizes):
                raise unit.error(value, "this is not a workgroup that a GPU can launch", WORKGROUP_FIX)
            return dim3(sizes)
    fix = "write `@kernel(workgroup=128)` or `@kernel(workgroup=(8, 8, 1))`."
    raise unit.error(node.decorator_list[0], "this is not the kernel decorator", fix)


def _kernel(unit: Unit, node: ast.FunctionDef) -> n.Kernel:
    workgroup, scope, params = _workgroup(unit, node), Scope(unit), []
    for arg in node.args.args:
        if arg.annotation is None:
            raise unit.error(arg, f"`{arg.arg}` has no type", f"write `{arg.arg}: u32` or `{arg.arg}: In[u32]`.")
        kind, role = unit.annotation(arg.annotation)
        params.append(n.Param(arg.arg, kind, role))
        if role is n.Role.SCALAR:
            scope.define(arg, arg.arg, kind)
        else:
            scope.memory[arg.arg] = Memory(arg.arg, kind, writable=role is not n.Role.IN)
    body = Statements(scope).block(node.body)
    return n.Kernel(node.name, workgroup, tuple(params), body, tuple(unit.shared.values()), unit.source)
