"""Shrinks a program in the language while it stays well formed and keeps failing.

An edited program is a candidate only if it is smaller, prints and parses again, and does not loop for much longer than
the original. The passes that cut most come first: they replace code with the values that it computed, as the reference
interpreter records them.
"""

from __future__ import annotations

import string
from dataclasses import replace
from functools import partial

from lanediff.generators.fuzz.search import FirstFailing, Search
from lanediff.generators.step_budget import ends_within, step_budget
from lanediff.reference.errors import InputError
from lanediff.reference.language import nodes as n
from lanediff.reference.launch.code import Role
from lanediff.reference.launch.plan import Buffer

from .code_passes import drop_statements, drop_unread, hoist_operands, merge_statements, store_sooner, unwrap
from .data_passes import drop_lanes, isolate, simplify_inputs, use_constants, use_inputs
from .edits import Pass, tidied
from .program import Program
from .size import size_of

PASSES: list[Pass] = [
    isolate,
    store_sooner,
    drop_statements,
    drop_unread,
    unwrap,
    use_inputs,
    drop_unread,
    hoist_operands,
    merge_statements,
    drop_lanes,
    use_constants,
    simplify_inputs,
]
PLAIN_NAMES = {"xs": ("xs", "ys", "zs", "ws"), "out": ("out",)}  # by the stem of the names that the passes give


def reduce(program: Program, first_failing: FirstFailing[Program], seconds: float) -> Program:
    program = program.with_source()
    admit = partial(_candidate, steps=step_budget(program.plan))  # an edit can make a loop endless
    return _plainly_named(Search(program, admit, _identity, first_failing).run(PASSES, seconds))


def _candidate(edited: Program, best: Program, steps: int) -> Program | None:
    """The program as it parses, or None. The cheaper tests come first."""
    limit = size_of(best)
    edited = tidied(edited)
    if size_of(edited) >= limit:
        return None
    try:
        parsed = tidied(edited.with_source())
    except InputError:
        return None
    if size_of(parsed) >= limit or not ends_within(parsed.plan, steps):
        return None
    return parsed


def _identity(program: Program) -> int:
    arrays = [value.data if isinstance(value, Buffer) else value for value in program.args.values()]
    contents = tuple(array.tobytes() for array in arrays)
    return hash((program.kernel.source.text, program.groups, contents))


def _plainly_named(program: Program) -> Program:
    """Buffers that the reducer added have numbered names. Names are only labels in generated code."""
    names = _plain_names(program)

    def renamed(node: n.Node) -> n.Node | None:
        if isinstance(node, n.Load | n.Store | n.Atomic | n.Len) and node.buffer in names:
            return replace(node, buffer=names[node.buffer])
        return None

    kernel = program.kernel
    params = tuple(replace(param, name=names.get(param.name, param.name)) for param in kernel.params)
    return Program(
        kernel=replace(kernel, params=params, body=n.rewrite(kernel.body, renamed)),
        groups=program.groups,
        args={names.get(name, name): value for name, value in program.args.items()},
        rules={names.get(name, name): rule for name, rule in program.rules.items()},
    )


def _plain_names(program: Program) -> dict[str, str]:
    """A new name for each numbered buffer of a stem, if there are enough for them all."""
    buffers = [param.name for param in program.kernel.params if param.role is not Role.SCALAR]
    names: dict[str, str] = {}
    for stem, plain_names in PLAIN_NAMES.items():
        numbered = [name for name in buffers if name.rstrip(string.digits) == stem]
        taken = program.names.difference(numbered)
        free = [name for name in plain_names if name not in taken]
        if len(numbered) <= len(free):
            names.update(zip(numbered, free, strict=False))
    return names
