"""The reducer's passes that turn code into data, or make the data and the launch smaller."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from lanediff.generators.fuzz.plainness import simpler_bits
from lanediff.reference.interpreter.execute import Execution
from lanediff.reference.interpreter.lanes import Conditions
from lanediff.reference.language import nodes as n
from lanediff.reference.language.ops import WARP
from lanediff.reference.launch.code import Role
from lanediff.reference.launch.plan import Buffer, groups_for
from lanediff.reference.types import Array, Type

from .edits import GLOBAL_ID, Edit, changed, ending_with, expressions_of, lane_of, replacing, with_buffer
from .program import Program, Value
from .size import FEW_LANES

MAX_WINDOWS = 8  # of one width; narrower ones wait until there are fewer lanes


def use_constants(program: Program) -> Iterator[Edit]:
    for node in expressions_of(program):
        for bits in _constants_for(program, node):
            yield replacing(program, node, n.Const(node.type, bits))


def _constants_for(program: Program, node: n.Expr) -> list[int]:
    if isinstance(node, n.Const):
        return simpler_bits(node.type, node.bits)
    options = [0, node.type.to_bits(1)]
    if isinstance(node, n.Var):
        argument = program.args.get(node.name)
        if isinstance(argument, np.generic):
            options.append(int(argument.view(node.type.raw)))
    return options


def use_inputs(program: Program) -> Iterator[Edit]:
    """Replaces an expression with a load of the values that it had, which cuts off all that it depended on."""
    for node in expressions_of(program):
        is_input = isinstance(node, n.Load) and node.index == GLOBAL_ID
        if node.parts and not is_input:
            yield partial(_as_input, program, node)


def _as_input(program: Program, node: n.Expr) -> Program:
    recorded = _record(program, node)
    return changed(recorded.program, {id(node): recorded.load})


def isolate(program: Program) -> Iterator[Edit]:
    """Keeps one computation alone, on the values that its variables had."""
    for node in program.kernel.nodes:
        match node:
            case n.Assign() | n.Store() | n.Evaluate() | n.Return() if isinstance(node.value, n.Apply):
                yield partial(_isolated, program, node.value)
            case n.If() | n.While() if isinstance(node.condition, n.Apply):
                yield partial(_isolated, program, node.condition)


def _isolated(program: Program, value: n.Expr) -> Program:
    variables = {node.name: node for node in n.walk([value]) if isinstance(node, n.Var)}
    loads = []
    for name, variable in variables.items():
        recorded = _record(program, variable)
        program = recorded.program
        loads.append(n.Assign(name, recorded.load))
    return ending_with(program, tuple(loads), value)


class _Recorded(NamedTuple):
    program: Program  # with a new input
    load: n.Load  # of the lane's element of it


def _record(program: Program, node: n.Expr) -> _Recorded:
    """Makes an input of the values that an expression had."""
    extended = with_buffer(program, "xs", Role.IN, Buffer(node.type, _last_values(program, node)))
    return _Recorded(extended.program, n.Load(node.type, extended.buffer, lane_of(program)))


def _last_values(program: Program, node: n.Expr) -> Array:
    """Runs the program with a probe around an expression, and gives the last value that each lane saw."""
    kind = node.type
    extended = with_buffer(program, "xs", Role.INOUT, Buffer(kind, np.zeros(program.lanes, kind.storage)))
    seen = n.Var(kind, "seen")
    probe = n.Call(
        type=kind,
        name="probe",
        params=(seen.name,),
        args=(node,),
        body=(n.Store(extended.buffer, lane_of(program), seen), n.Return(seen)),
    )
    probed = changed(extended.program, {id(node): probe})
    return Execution(probed.plan, Conditions()).run().buffers[extended.buffer]


def drop_lanes(program: Program) -> Iterator[Edit]:
    """Keeps a window of the lanes, with their share of each buffer whose size goes with theirs."""
    lanes = program.lanes
    widths = [width for width in (lanes // 64, lanes // 8, lanes // 2, WARP, 1) if 0 < width < lanes]
    for width in dict.fromkeys(widths):
        if lanes // width <= MAX_WINDOWS:
            for first in range(0, lanes - width + 1, width):
                yield partial(_window, program, first, width)
    if not program.is_linear:
        yield partial(_window, program, 0, lanes)


def _window(program: Program, first: int, width: int) -> Program:
    """The program on a linear launch of some of its lanes."""
    accesses = [node for node in program.kernel.nodes if isinstance(node, n.Load | n.Store)]
    plainly_indexed = {access.buffer for access in accesses if not isinstance(access.index, n.Apply)}
    args = dict(program.args)
    for name, value in program.args.items():
        if not isinstance(value, Buffer):
            continue
        count = len(value.data)
        if count > program.lanes or (count == program.lanes and name in plainly_indexed):
            share = count // program.lanes
            args[name] = replace(value, data=value.data[first * share : (first + width) * share])
    kernel = replace(program.kernel, workgroup=(min(program.kernel.group_size, width), 1, 1))
    return replace(program, kernel=kernel, groups=groups_for(width, kernel), args=args)


def simplify_inputs(program: Program) -> Iterator[Edit]:
    for param in program.kernel.params:
        for value in _simpler_values(param.type, program.args[param.name]):
            yield partial(program.with_argument, param.name, value)


def _simpler_values(kind: Type, value: Value) -> Iterator[Value]:
    if not isinstance(value, Buffer):
        yield from map(kind.from_bits, simpler_bits(kind, int(value.view(kind.raw))))
        return
    if value.blank:
        return
    yield Buffer(kind, np.zeros_like(value.data))
    if len(value.data) > FEW_LANES:
        return
    raw = value.data.view(kind.raw)
    for index, old_bits in enumerate(raw.tolist()):
        for bits in simpler_bits(kind, old_bits):
            simpler = raw.copy()
            simpler[index] = bits
            yield Buffer(kind, simpler.view(kind.storage))
