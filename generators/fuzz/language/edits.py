"""What the reducer's passes are made of. An edit need not keep a program valid, nor keep its meaning."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from lanediff.reference.language import nodes as n
from lanediff.reference.launch.code import Param, Role
from lanediff.reference.launch.plan import Buffer
from lanediff.reference.types import U32

from .program import Program

Edit: TypeAlias = Callable[[], Program]  # made only when tried, since most never are
Pass: TypeAlias = Callable[[Program], Iterator[Edit]]
# What takes each node's place. The key is the node's `id`, since equal nodes may stand in several places.
Changes: TypeAlias = Mapping[int, n.Node | n.Block]

GLOBAL_ID = n.Id(U32, "global_id")
NOTHING: n.Block = ()  # in place of a statement, it drops that statement


def substituted(nodes: tuple[n.SomeNode, ...], changes: Changes) -> tuple[n.SomeNode, ...]:
    result: list[Any] = []  # a caller keeps statements as statements and expressions as expressions
    for node in nodes:
        new = changes.get(id(node))
        if new is None:
            result.append(_with_parts_substituted(node, changes))
        elif isinstance(new, tuple):
            result += new
        else:
            result.append(new)
    return tuple(result)


def _with_parts_substituted(node: n.Node, changes: Changes) -> n.Node:
    if not node.parts:
        return node
    parts: dict[str, Any] = {}
    for name in node.parts:
        part = getattr(node, name)
        if isinstance(part, tuple):
            parts[name] = substituted(part, changes)
        elif part is not None:
            [parts[name]] = substituted((part,), changes)
    return replace(node, **parts)


def changed(program: Program, changes: Changes) -> Program:
    return program.with_body(substituted(program.kernel.body, changes))


def changing(program: Program, changes: Changes) -> Edit:
    return partial(changed, program, changes)


def replacing(program: Program, old: n.Node, new: n.Node | n.Block) -> Edit:
    return changing(program, {id(old): new})


def expressions_of(program: Program) -> list[n.Expr]:
    return [node for node in program.kernel.nodes if isinstance(node, n.Expr)]


def lane_of(program: Program) -> n.Expr:
    """An index that differs in each lane."""
    if program.is_linear:
        return GLOBAL_ID
    return n.lane_number(program.kernel.workgroup)


class Extended(NamedTuple):
    program: Program
    buffer: str  # the name of its new parameter


def with_buffer(program: Program, stem: str, role: Role, buffer: Buffer) -> Extended:
    """The new parameter is named by the stem, with a number after it if that name is taken."""
    taken = program.names
    numbers = itertools.count(1)
    name = stem
    while name in taken:
        name = f"{stem}{next(numbers)}"
    kernel = replace(program.kernel, params=(*program.kernel.params, Param(name, buffer.type, role)))
    return Extended(replace(program, kernel=kernel).with_argument(name, buffer), name)


def ending_with(program: Program, body: n.Block, value: n.Expr) -> Program:
    """The program with another body, after which each lane stores a value to a new output."""
    extended = with_buffer(program, "out", Role.OUT, Buffer.unwritten(value.type, program.lanes))
    store = n.Store(extended.buffer, lane_of(program), value)
    return extended.program.with_body((*body, store))


def tidied(program: Program) -> Program:
    """Without the parameters and shared arrays that nothing names, and their rules, which a namesake would inherit."""
    kernel = program.kernel
    named = {getattr(node, "buffer", None) or getattr(node, "name", None) for node in kernel.nodes}
    params = tuple(param for param in kernel.params if param.name in named)
    shared = tuple(array for array in kernel.shared if array.name in named)
    args = {param.name: program.args[param.name] for param in params}
    return Program(
        kernel=replace(kernel, params=params, shared=shared),
        groups=program.groups,
        args=args,
        rules={name: rule for name, rule in program.rules.items() if name in args},
    )
