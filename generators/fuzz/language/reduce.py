"""Shrinks a program while it stays well formed and keeps failing."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lanediff.generators.step_budget import ends_within, step_budget
from lanediff.reference.errors import InputError
from lanediff.reference.language import nodes as n
from lanediff.reference.launch.plan import Buffer
from lanediff.reference.types import Type

from .edits import FEW_LANES, PASSES, Edit, plainness, tidied
from .program import Program

# Given some candidates, the position of the first that is valid and fails as the original did.
FirstFailing = Callable[[Sequence[Program]], int | None]
PLAIN_NAMES = {"xs": ("xs", "ys", "zs", "ws"), "out": ("out",)}
BULK_WEIGHT = 999  # the weight of a word in a long buffer: more than the `plainness` of any number
CANDIDATES_AT_ONCE = 4  # compiled as one module; more would be wasted whenever an early one is taken


def size_of(program: Program) -> tuple[int, ...]:
    """What a step must lessen, the weightiest first: code, lanes, dimensions, constants and data."""
    kernel = program.kernel
    return (
        sum(map(_weight, kernel.nodes)),
        program.lanes,
        sum(extent > 1 for extent in kernel.workgroup + program.groups),
        sum(plainness(node.type, node.bits) for node in kernel.of_type(n.Const)),
        sum(_data_weight(param.type, program.args[param.name]) for param in kernel.params),
    )


def _weight(node: n.Node) -> int:
    if isinstance(node, n.Apply | n.Atomic | n.Stmt):
        return 3
    return 1 if isinstance(node, n.Const) else 2


def _data_weight(kind: Type, value: Any) -> int:
    if isinstance(value, Buffer) and value.blank:
        return 0
    raw = np.atleast_1d(value.data if isinstance(value, Buffer) else value).view(kind.raw)
    if len(raw) > FEW_LANES:
        return BULK_WEIGHT * int(np.count_nonzero(raw))
    return sum(plainness(kind, bits) for bits in raw.tolist())


def reduce(program: Program, first_failing: FirstFailing, seconds: float) -> Program:
    deadline, best, tried = time.monotonic() + seconds, program.with_source(), set[int]()
    steps = step_budget(best.plan)  # an edit can make a loop endless
    before = None
    while before is not best:
        before = best
        for edits in PASSES:
            position = 0
            while batch := _next_candidates(best, edits(best), position, tried, steps):
                if time.monotonic() > deadline:
                    return plainly_named(best)
                found = first_failing([candidate for _, candidate in batch])
                tried.update(_identity(candidate) for _, candidate in batch[:found])
                # After a success the list of edits is new, but those before this position have mostly been tried.
                position, best = (batch[-1][0] + 1, best) if found is None else batch[found]
    return plainly_named(best)


def plainly_named(program: Program) -> Program:
    """Buffers that the reducer added have numbered names. Names are only labels in generated code."""
    kernel, taken = program.kernel, program.names
    names: dict[str, str] = {}
    for stem, choices in PLAIN_NAMES.items():
        added = [x.name for x in kernel.params if x.name.rstrip("0123456789") == stem and x.role is not n.Role.SCALAR]
        free = [name for name in choices if name not in taken - {*added}]
        names.update(zip(added, free, strict=False) if len(added) <= len(free) else ())

    def renamed(node: Any) -> Any:
        return replace(node, buffer=names[node.buffer]) if getattr(node, "buffer", "") in names else None

    params = tuple(replace(param, name=names.get(param.name, param.name)) for param in kernel.params)
    args = {names.get(name, name): value for name, value in program.args.items()}
    rules = {names.get(name, name): rule for name, rule in program.rules.items()}
    return Program(replace(kernel, params=params, body=n.rewrite(kernel.body, renamed)), program.groups, args, rules)


def _identity(program: Program) -> int:
    data = tuple((x.data if isinstance(x, Buffer) else x).tobytes() for x in program.args.values())
    return hash((program.kernel.source.text, program.groups, data))


def _next_candidates(
    best: Program, edits: Iterator[Edit], position: int, tried: set[int], steps: int
) -> list[tuple[int, Program]]:
    """A few new, smaller and well-formed programs, from the edits at `position` and after, each with its position."""
    limit, batch = size_of(best), []
    for at, edit in itertools.islice(enumerate(edits), position, None):
        if size_of(edited := tidied(edit())) >= limit:
            continue
        try:
            candidate = tidied(edited.with_source())
        except InputError:
            continue
        if _identity(candidate) not in tried and size_of(candidate) < limit and ends_within(candidate.plan, steps):
            batch.append((at, candidate))
        if len(batch) == CANDIDATES_AT_ONCE:
            break
    return batch
