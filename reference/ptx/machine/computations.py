"""Runs the instructions that only compute, and works out the taint of their results."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lanediff.reference.ptx.isa.forms import Value
from lanediff.reference.ptx.isa.meanings import Computation, Fusion

from . import taint
from .operands import bind
from .program import Program, Statement
from .state import Frame, Step
from .taint import Taint


def computation_step(statement: Statement, meaning: Computation, program: Program) -> Step:
    writers, readers, _ = bind(statement, program.widths)
    compute = meaning.compute
    own_taint = _own_taint(statement, meaning, program)
    has_several_results = len(meaning.results) > 1

    def step(frame: Frame) -> None:
        values, stains = zip(*[read(frame) for read in readers], strict=True)
        stain = taint.merge(own_taint, _inherited(meaning, values, stains))
        if meaning.unspecified:
            reason = f"the ISA leaves {meaning.unspecified_case} unspecified"
            origin = frame.machine.origins.taint(reason, statement.code)
            stain = taint.merge(stain, taint.where(meaning.unspecified(*values), origin))
        results = compute(*values) if has_several_results else [compute(*values)]
        for write, result in zip(writers, results, strict=False):
            write(frame, result, stain)

    if has_several_results or meaning.unspecified or len(readers) > 2:
        return step
    [write] = writers
    first = readers[0]
    last = readers[-1]

    # These two do the same with less ado, for most instructions on most runs.
    def unary_step(frame: Frame) -> None:
        a, a_taint = first(frame)
        if a_taint is None:
            write(frame, compute(a), own_taint)
        else:
            step(frame)

    def binary_step(frame: Frame) -> None:
        a, a_taint = first(frame)
        b, b_taint = last(frame)
        if a_taint is None and b_taint is None:
            write(frame, compute(a, b), own_taint)
        else:
            step(frame)

    return unary_step if len(readers) == 1 else binary_step


def _own_taint(statement: Statement, meaning: Computation, program: Program) -> Taint:
    if meaning.approximate:
        return taint.APPROXIMATE
    if meaning.fusion is Fusion.SUM and not program.products.isdisjoint(statement.reads):
        return taint.FUSABLE
    return None


def _inherited(meaning: Computation, values: Sequence[Value], stains: Sequence[Taint]) -> Taint:
    if all(stain is None for stain in stains):
        return None
    ignored = meaning.ignores(*values) if meaning.ignores else None
    total = None
    for position, stain in enumerate(stains):
        if ignored and stain is not None:
            # The last operand, or for the last the first, is the one that makes this one irrelevant.
            decider = stains[0] if position == len(stains) - 1 else stains[-1]
            is_decided = taint.or_clean(decider) <= taint.FLAGS
            stain = np.where(ignored[position] & is_decided, taint.CLEAN, stain)
        total = taint.merge(total, stain)
    return taint.present(total)
