"""Smaller versions of a program. They need not be valid or equivalent: the reducer tries each."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lanediff.reference.interpreter.execute import Execution
from lanediff.reference.interpreter.lanes import Conditions
from lanediff.reference.language import nodes as n
from lanediff.reference.language.ops import Op
from lanediff.reference.launch.plan import Buffer, groups_for
from lanediff.reference.types import BOOL, U32, Type

from .program import Program

Edit = Callable[[], Program]  # made only when tried, since most never are
Pass = Callable[[Program], Iterator[Edit]]
LANE = n.Id(U32, "global_id")
FEW_LANES = 4  # at which single inputs are worth simplifying


def _substituted(node: Any, changes: dict[int, Any]) -> Any:
    """By identity, since equal nodes may stand in several places."""
    if isinstance(node, tuple):
        parts = (_substituted(item, changes) for item in node)
        return tuple(x for part in parts for x in (part if isinstance(part, tuple) else (part,)))
    if id(node) in changes:
        return changes[id(node)]
    return node and replace(node, **{name: _substituted(getattr(node, name), changes) for name in node.parts})


def _changing(program: Program, changes: dict[int, Any]) -> Edit:
    return lambda: replace(program, kernel=replace(program.kernel, body=_substituted(program.kernel.body, changes)))


def tidied(program: Program) -> Program:
    """Without the parameters and shared arrays that nothing names, and their rules, which a namesake would inherit."""
    kernel = program.kernel
    named = {getattr(node, "buffer", None) or getattr(node, "name", None) for node in kernel.nodes}
    params = tuple(param for param in kernel.params if param.name in named)
    kernel = replace(kernel, params=params, shared=tuple(array for array in kernel.shared if array.name in named))
    args = {param.name: program.args[param.name] for param in params}
    return Program(kernel, program.groups, args, {name: rule for name, rule in program.rules.items() if name in args})


def _blocks(kernel: n.Kernel) -> list[n.Block]:
    inner = (getattr(node, name) for node in kernel.nodes for name in node.parts)
    return [kernel.body, *(part for part in inner if isinstance(part, tuple) and part and isinstance(part[0], n.Stmt))]


def drop_statements(program: Program) -> Iterator[Edit]:
    """From the end, where a statement has no later uses to break."""
    for block in _blocks(program.kernel):
        for size in (size for size in (16, 8, 4, 2, 1) if size < len(block) or size == 1):
            for stop in range(len(block), 0, -size):
                yield _changing(program, {id(statement): () for statement in block[max(stop - size, 0) : stop]})


def drop_unread(program: Program) -> Iterator[Edit]:
    read = {node.name for node in program.kernel.of_type(n.Var)}
    unread = [node for node in program.kernel.nodes if isinstance(node, n.Assign) and node.name not in read]
    yield _changing(program, {id(node): () for node in unread})


def unwrap(program: Program) -> Iterator[Edit]:
    for node in program.kernel.nodes:
        match node:
            case n.If():
                flipped = (n.If(n.apply(Op.NOT, node.condition), node.otherwise),) if not node.then else node.then
                yield from (_changing(program, {id(node): side}) for side in (node.then, node.otherwise, flipped))
            case n.For():
                yield _changing(program, {id(node): (n.Assign(node.name, node.start), *node.body)})
            case n.While():
                yield _changing(program, {id(node): node.body})
            case n.Assign(value=n.Atomic() as atomic):
                yield _changing(program, {id(node): n.Evaluate(atomic)})
            case n.Call() if node.body[-1:] and isinstance(last := node.body[-1], n.Return) and last.value:
                yield from _inlined(program, node, last.value)


def _inlined(program: Program, call: n.Call, result: n.Expr) -> Iterator[Edit]:
    def renamed(node: Any) -> Any:
        return replace(node, name=f"{call.name}_{node.name}") if isinstance(node, n.Var | n.Assign | n.For) else None

    *body, value = n.rewrite((*call.body[:-1], result), renamed)
    steps = [*(n.Assign(f"{call.name}_{name}", arg) for name, arg in zip(call.params, call.args, strict=True)), *body]
    for statement in program.kernel.nodes:
        if isinstance(statement, n.Assign | n.Store) and any(node is call for node in n.walk([statement])):
            yield _changing(program, {id(statement): (*steps, _substituted(statement, {id(call): value}))})


def store_sooner(program: Program) -> Iterator[Edit]:
    """Shows a value as soon as it is made, which frees all that follows to be dropped."""
    body = program.kernel.body
    for at, statement in enumerate(body):
        assigned = (node for node in n.walk([statement]) if isinstance(node, n.Assign))
        for name, kind in {node.name: node.value.type for node in assigned}.items():
            yield _ending_with(program, body[: at + 1], n.Var(kind, name))


def _ending_with(program: Program, body: n.Block, value: n.Expr) -> Edit:
    def edit() -> Program:
        extended, name = _with_buffer(program, "out", n.Role.OUT, Buffer.unwritten(value.type, program.lanes))
        return replace(extended, kernel=replace(extended.kernel, body=(*body, n.Store(name, _lane(program), value))))

    return edit


def _lane(program: Program) -> n.Expr:
    return LANE if program.is_linear else n.lane_number(program.kernel.workgroup)


def _with_buffer(program: Program, stem: str, role: n.Role, buffer: Buffer) -> tuple[Program, str]:
    taken = program.names
    name = next(name for number in itertools.count() if (name := f"{stem}{number or ''}") not in taken)
    kernel = replace(program.kernel, params=(*program.kernel.params, n.Param(name, buffer.type, role)))
    return replace(program, kernel=kernel, args={**program.args, name: buffer}), name


def _expressions(program: Program) -> list[n.Expr]:
    return [node for node in program.kernel.nodes if isinstance(node, n.Expr)]


def hoist_operands(program: Program) -> Iterator[Edit]:
    for node in _expressions(program):
        below = [x for child in n.children(node) for x in (child, *n.children(child)) if isinstance(x, n.Expr)]
        if not isinstance(node, n.Load):
            yield from (_changing(program, {id(node): n.cast(node.type, operand)}) for operand in below)
        if node.parts and node.type is U32:
            yield _changing(program, {id(node): LANE})


def use_constants(program: Program) -> Iterator[Edit]:
    for node in _expressions(program):
        options = _simpler(node.type, node.bits) if isinstance(node, n.Const) else [0, node.type.to_bits(1)]
        if isinstance(node, n.Var) and isinstance(scalar := program.args.get(node.name), np.generic):
            options.append(int(scalar.view(node.type.raw)))
        yield from (_changing(program, {id(node): n.Const(node.type, bits)}) for bits in options)


def _simpler(kind: Type, bits: int) -> list[int]:
    if kind.is_float or kind is BOOL:
        return [0, kind.to_bits(1)]
    lowest = bits & -bits
    options = [0, 1, 2, kind.mask, lowest, bits - lowest, bits & 0xFF, bits >> 1, bits - 1, 1 << bits.bit_length() >> 1]
    return [x for x in dict.fromkeys(options) if x >= 0 and plainness(kind, x) < plainness(kind, bits)]


def plainness(kind: Type, bits: int) -> int:
    """Smaller for numbers that are easier to read."""
    if kind.is_float:
        return {0: 0, kind.to_bits(1): 1}.get(bits, 2)
    magnitude = min(bits, kind.mask + 1 - bits)
    return 2 * min(magnitude, 16 + magnitude.bit_length() + 2 * magnitude.bit_count()) + (magnitude != bits)


def use_inputs(program: Program) -> Iterator[Edit]:
    """Replaces an expression with a load of the values that it had, which cuts off all that it depended on."""
    for node in _expressions(program):
        if node.parts and not (isinstance(node, n.Load) and node.index == LANE):
            yield partial(_as_input, program, node)


def _loading(program: Program, node: n.Expr) -> tuple[Program, n.Load]:
    """The program with a new input, which holds the last value that the node had in each lane, and a load of it."""
    kind, lane, seen = node.type, _lane(program), n.Var(node.type, "seen")
    probed, name = _with_buffer(program, "xs", n.Role.INOUT, Buffer(kind, np.zeros(program.lanes, kind.storage)))
    probe = n.Call(kind, "probe", (seen.name,), (node,), (n.Store(name, lane, seen), n.Return(seen)))
    values = Execution(_changing(probed, {id(node): probe})().plan, Conditions()).run().buffers[name]
    extended, name = _with_buffer(program, "xs", n.Role.IN, Buffer(kind, values))
    return extended, n.Load(kind, name, lane)


def _as_input(program: Program, node: n.Expr) -> Program:
    extended, load = _loading(program, node)
    return _changing(extended, {id(node): load})()


def isolate(program: Program) -> Iterator[Edit]:
    """Keeps one computation alone, on the values that its variables had."""
    for statement in program.kernel.nodes:
        value = getattr(statement, "value", None) or getattr(statement, "condition", None)
        if isinstance(statement, n.Stmt) and isinstance(value, n.Apply):
            yield partial(_isolated, program, value)


def _isolated(program: Program, value: n.Expr) -> Program:
    loads = []
    for name, variable in {node.name: node for node in n.walk([value]) if isinstance(node, n.Var)}.items():
        program, load = _loading(program, variable)
        loads.append(n.Assign(name, load))
    return _ending_with(program, tuple(loads), value)()


def merge_statements(program: Program) -> Iterator[Edit]:
    """Moves a value into the one later statement of its block that reads it, or renames a copy away."""
    for block in _blocks(program.kernel):
        for at, statement in enumerate(block):
            if not isinstance(statement, n.Assign):
                continue
            uses: list[n.Node] = []
            for later in block[at + 1 :]:
                uses += [node for node in n.walk([later]) if isinstance(node, n.Var) and node.name == statement.name]
                if isinstance(later, n.Assign) and later.name == statement.name:
                    break
            # A loaded input keeps its own line, which reads better.
            if not statement.value.parts or (len(uses) == 1 and not isinstance(statement.value, n.Load)):
                yield _changing(program, {id(statement): (), **{id(use): statement.value for use in uses}})


def drop_lanes(program: Program) -> Iterator[Edit]:
    """Keeps a window of the lanes, with their share of each buffer whose size goes with theirs."""
    lanes, size = program.lanes, program.kernel.group_size
    for kept in dict.fromkeys(count for count in (lanes // 64, lanes // 8, lanes // 2, 32, 1) if 0 < count < lanes):
        firsts = range(0, lanes - kept + 1, kept)
        for first in firsts if len(firsts) <= 8 else ():
            yield partial(_window, program, first, kept, min(size, kept))
    if not program.is_linear:
        yield partial(_window, program, 0, lanes, size)


def _window(program: Program, first: int, lanes: int, size: int) -> Program:
    accesses = (node for node in program.kernel.nodes if isinstance(node, n.Load | n.Store))
    plainly_indexed = {node.buffer for node in accesses if not isinstance(node.index, n.Apply)}
    args = dict(program.args)
    for name, buffer in args.items():
        count = len(buffer.data) if isinstance(buffer, Buffer) else 0
        if count > program.lanes or (count == program.lanes and name in plainly_indexed):
            share = count // program.lanes
            args[name] = replace(buffer, data=buffer.data[first * share : (first + lanes) * share])
    kernel = replace(program.kernel, workgroup=(size, 1, 1))
    return replace(program, kernel=kernel, groups=groups_for(lanes, kernel), args=args)


def simplify_inputs(program: Program) -> Iterator[Edit]:
    def having(name: str, value: Any) -> Edit:
        return lambda: replace(program, args={**program.args, name: value})

    for param in program.kernel.params:
        kind, value = param.type, program.args[param.name]
        if not isinstance(value, Buffer):
            yield from (having(param.name, kind.from_bits(bits)) for bits in _simpler(kind, int(value.view(kind.raw))))
        elif not value.blank:
            raw = value.data.view(kind.raw)
            yield having(param.name, Buffer(kind, np.zeros_like(value.data)))
            for at in range(len(raw)) if len(raw) <= FEW_LANES else ():
                for bits in _simpler(kind, int(raw[at])):
                    data = np.where(np.arange(len(raw)) == at, kind.raw.type(bits), raw)
                    yield having(param.name, Buffer(kind, data.view(kind.storage)))


PASSES: list[Pass] = [
    isolate, store_sooner, drop_statements, drop_unread, unwrap, use_inputs, drop_unread, hoist_operands,
    merge_statements, drop_lanes, use_constants, simplify_inputs,
]  # fmt: skip
