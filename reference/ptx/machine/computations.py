"""Runs the instructions that only compute, and works out the taint of their results."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from functools import reduce

import numpy as np

from lanediff.reference.ptx.isa.forms import Value
from lanediff.reference.ptx.isa.meanings import Computation, Fusion
from lanediff.reference.ptx.syntax.nodes import width

from . import taint
from .operands import bind
from .program import Program
from .registers import RAW
from .state import Frame, Step
from .statement import Statement
from .taint import Origins, Taint


def computation_step(statement: Statement, meaning: Computation, program: Program) -> Step:
    writers, readers, _ = bind(statement, program.widths)
    compute = meaning.compute
    own_taint = _own_taint(statement, meaning, program)
    has_several_results = len(meaning.results) > 1

    def step(frame: Frame) -> None:
        origins = frame.machine.origins
        values, stains = zip(*[read(frame) for read in readers], strict=True)
        stain = taint.merge(own_taint, _inherited(origins, meaning, values, stains))
        if meaning.unspecified:
            origin = origins.taint(f"the ISA leaves {meaning.unspecified_case} unspecified", statement.code)
            stain = taint.merge(stain, taint.where(meaning.unspecified(*values), origin))
        results = compute(*values) if has_several_results else [compute(*values)]
        for write, result in zip(writers, results, strict=False):
            write(frame, result, stain)

    if has_several_results or meaning.unspecified or len(readers) > 3:
        return step
    [write] = writers
    first = readers[0]
    middle = readers[len(readers) // 2]
    last = readers[-1]
    is_plain = not meaning.ignores

    # These do the same with less ado, for most instructions on most runs.
    def unary_step(frame: Frame) -> None:
        a, a_taint = first(frame)
        if a_taint is None:
            write(frame, compute(a), own_taint)
        elif is_plain and _is_mild(a_taint):
            write(frame, compute(a), taint.merge(own_taint, a_taint))
        else:
            step(frame)

    def binary_step(frame: Frame) -> None:
        a, a_taint = first(frame)
        b, b_taint = last(frame)
        if a_taint is None and b_taint is None:
            write(frame, compute(a, b), own_taint)
        elif is_plain and _is_mild(a_taint) and _is_mild(b_taint):
            write(frame, compute(a, b), taint.merge(own_taint, taint.merge(a_taint, b_taint)))
        else:
            step(frame)

    def ternary_step(frame: Frame) -> None:
        a, a_taint = first(frame)
        b, b_taint = middle(frame)
        c, c_taint = last(frame)
        if a_taint is None and b_taint is None and c_taint is None:
            write(frame, compute(a, b, c), own_taint)
        else:
            step(frame)

    return (unary_step, binary_step, ternary_step)[len(readers) - 1]


def _is_mild(stain: Taint) -> bool:
    """Whether it is only flags, and the same in all lanes."""
    return stain is None or (not stain.ndim and stain <= taint.FLAGS)


def _own_taint(statement: Statement, meaning: Computation, program: Program) -> Taint:
    if meaning.approximate:
        return taint.APPROXIMATE
    if meaning.fusion is Fusion.SUM and not program.products.isdisjoint(statement.reads):
        return taint.FUSABLE
    return None


def _inherited(origins: Origins, meaning: Computation, values: Sequence[Value], stains: Sequence[Taint]) -> Taint:
    if meaning.copies:
        return stains[0]
    if meaning.ignores and any(stain is not None for stain in stains):
        stains = _without_ignored(meaning.ignores(*values), stains)
    total = reduce(taint.merge, stains)
    if meaning.bitwise and taint.has_origin(total):
        bits = _undefined_bits(origins, meaning, values, stains)
        return origins.with_bits(total, bits, width(meaning.results[0]))
    return origins.whole(total)


def _without_ignored(ignored: Sequence[Value], stains: Sequence[Taint]) -> list[Taint]:
    kept = []
    for position, stain in enumerate(stains):
        if stain is not None:
            # The last operand, or for the last the first, is the one that makes this one irrelevant.
            decider = stains[0] if position == len(stains) - 1 else stains[-1]
            is_decided = taint.or_clean(decider) <= taint.FLAGS
            stain = taint.present(np.where(ignored[position] & is_decided, taint.CLEAN, stain))
        kept.append(stain)
    return kept


def _undefined_bits(origins: Origins, meaning: Computation, values: Sequence[Value], stains: Sequence[Taint]) -> Value:
    """Those of the result that change when the undefined bits of the operands are all cleared or all set."""
    choices = []
    spoilt: Value = False  # where an operand that steers it is undefined
    for position, (value, stain, kind) in enumerate(zip(values, stains, meaning.sources, strict=True)):
        if position in meaning.bitwise and taint.has_origin(stain):
            bits = origins.undefined_bits(stain, width(kind)).astype(RAW[width(kind)])
            raw = value.view(bits.dtype)
            choices.append([(raw & ~bits).view(value.dtype), (raw | bits).view(value.dtype)])
        else:
            choices.append([value])
            spoilt = spoilt | (taint.or_clean(stain) > taint.FLAGS)
    raw_result = RAW[width(meaning.results[0])]
    first, *others = (meaning.compute(*operands).view(raw_result) for operands in itertools.product(*choices))
    changing = reduce(np.bitwise_or, [(first ^ other).astype(np.uint64) for other in others], np.uint64(0))
    return np.where(spoilt, np.uint64(taint.ALL_BITS), changing)
