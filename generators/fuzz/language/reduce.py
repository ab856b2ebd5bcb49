"""Shrinks a program while it stays well formed and keeps failing.

The search is greedy. A pass lists edits of the best program so far, without caring whether they make sense. An edited
program is a candidate only if it is smaller, prints and parses again, has not been tried, and does not loop for much
longer than the original. The caller then says which candidate still fails, and that one becomes the best. The passes
repeat until a whole round of them changes nothing, which must happen, since every step lessens the program's `Size`.

Asking the caller means compiling, which costs more than all the rest. So candidates go a few at a time, and the passes
that cut most come first: they replace code with the values that it computed, as the reference interpreter records them.
"""

from __future__ import annotations

import itertools
import string
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from lanediff.generators.step_budget import ends_within, step_budget
from lanediff.reference.errors import InputError
from lanediff.reference.language import nodes as n
from lanediff.reference.launch.code import Role
from lanediff.reference.launch.plan import Buffer

from .code_passes import drop_statements, drop_unread, hoist_operands, merge_statements, store_sooner, unwrap
from .data_passes import drop_lanes, isolate, simplify_inputs, use_constants, use_inputs
from .edits import Pass, tidied
from .program import Program
from .size import Size, size_of

# Given some candidates, the position of the first that is valid and fails as the original did.
FirstFailing: TypeAlias = Callable[[Sequence[Program]], int | None]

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
CANDIDATES_AT_ONCE = 4  # compiled as one module; more would be wasted whenever an early one is taken
PLAIN_NAMES = {"xs": ("xs", "ys", "zs", "ws"), "out": ("out",)}  # by the stem of the names that the passes give


def reduce(program: Program, first_failing: FirstFailing, seconds: float) -> Program:
    reduction = _Reduction(program, first_failing, deadline=time.monotonic() + seconds)
    reduction.run()
    return _plainly_named(reduction.best)


class _Candidate(NamedTuple):
    position: int  # of its edit, among those of the pass
    program: Program


class _Reduction:
    def __init__(self, program: Program, first_failing: FirstFailing, deadline: float) -> None:
        self.best = program.with_source()
        self.first_failing = first_failing
        self.deadline = deadline
        self.steps = step_budget(self.best.plan)  # an edit can make a loop endless
        self.rejected: set[int] = set()

    def run(self) -> None:
        before = None
        while before is not self.best:
            before = self.best
            for edits in PASSES:
                if self._is_late():
                    return
                self._run_pass(edits)

    def _is_late(self) -> bool:
        return time.monotonic() > self.deadline

    def _run_pass(self, edits: Pass) -> None:
        position = 0
        while True:
            batch = self._next_candidates(edits, position)
            if not batch or self._is_late():
                return
            programs = [candidate.program for candidate in batch]
            found = self.first_failing(programs)
            if found is None:
                self.rejected.update(map(_identity, programs))
                position = batch[-1].position + 1
            else:
                self.rejected.update(map(_identity, programs[:found]))
                self.best = programs[found]
                # The list of edits is now new, but those before this position have mostly been tried.
                position = batch[found].position

    def _next_candidates(self, edits: Pass, start: int) -> list[_Candidate]:
        limit = size_of(self.best)
        batch = []
        for position, edit in itertools.islice(enumerate(edits(self.best)), start, None):
            program = self._worth_trying(edit(), limit)
            if program:
                batch.append(_Candidate(position, program))
            if len(batch) == CANDIDATES_AT_ONCE:
                break
        return batch

    def _worth_trying(self, edited: Program, limit: Size) -> Program | None:
        """The program as it parses, or None. The cheaper tests come first."""
        edited = tidied(edited)
        if size_of(edited) >= limit:
            return None
        try:
            parsed = tidied(edited.with_source())
        except InputError:
            return None
        if _identity(parsed) in self.rejected or size_of(parsed) >= limit:
            return None
        if not ends_within(parsed.plan, self.steps):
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
