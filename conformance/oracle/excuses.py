"""Lets a result differ where the backend's target leaves it open, and nowhere else."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np

from lanediff.backends.protocol import BrokenProtocol
from lanediff.isolation.runner import Ending
from lanediff.reference.errors import (
    CompilerCrash,
    CompilerTimeout,
    Crash,
    HostFailure,
    InternalError,
    InvalidProgram,
    LanediffError,
    Timeout,
    Unsupported,
)
from lanediff.reference.interpreter.edges import edges_of
from lanediff.reference.interpreter.leeway import OPEN_FIX, Leeway, beyond_judging, find_leeway
from lanediff.reference.interpreter.meaning import MEANINGS
from lanediff.reference.interpreter.replay import ImpossibleLog, Log
from lanediff.reference.interpreter.values import Value
from lanediff.reference.language import nodes as n
from lanediff.reference.language.ops import Op
from lanediff.reference.language.support import HARMLESS_EDGES, Edge, Support
from lanediff.reference.ptx.checks.findings import UNDEFINED
from lanediff.reference.types import Array

from .compare import Check, Mismatch
from .oracle import Coverage, Oracle

DECIDED_BY_THE_LAST = (Op.DIV, Op.REM, Op.SHL, Op.SHR)  # operand, whether these are on an edge
# The PTX interpreter reports the use of a quotient that is on one of these, as a hazard that quotes the division.
EDGES_OF_QUOTIENTS = {Edge.DIVISION_BY_ZERO, Edge.SIGNED_OVERFLOW}
_UNDEFINED_QUOTIENT = re.compile(rf"{UNDEFINED}: .*\b(?:div|rem)\.[us]\d")


def may_leave_open(oracle: Oracle, support: Support) -> bool:
    """Whether any run of the case could need excusing. It costs no run to tell."""
    plan = oracle.case.specification
    if not plan:
        return False
    lacking = set(Edge) - support.edges
    if lacking - HARMLESS_EDGES:
        return True
    values = (node for kernel in plan.kernels_of(n.Kernel) for node in kernel.nodes if isinstance(node, n.Expr))
    return bool(lacking or support.loosens_floats) and any(value.type.is_float for value in values)


def leeway_of(oracle: Oracle, support: Support) -> Leeway | None:
    """None if nothing is left open. Raises Unsupported if so much is that the case cannot be judged."""
    if support not in oracle.leeways:
        oracle.leeways[support] = _found(oracle, support)
    return oracle.leeways[support]


def _found(oracle: Oracle, support: Support) -> Leeway | None:
    plan = oracle.case.specification
    if not plan or not may_leave_open(oracle, support):
        return None
    if not support.loosens_floats and oracle.edges <= support.edges:
        return None
    leeway = find_leeway(plan, support)
    loose = [name for name, slack in leeway.slack.buffers.items() if slack.any()]
    if not leeway.checks_a_write and loose:
        reason = min(leeway.undefined, default="floats beyond what it promises")
        raise Unsupported(f"the backend leaves every result open, through {reason}", OPEN_FIX)
    rules = oracle.case.rules
    if any(name in rules and rules[name].unordered for name in loose):
        raise beyond_judging("a buffer that is compared in any order")
    if loose and any(rule.check for rule in rules.values()):
        raise beyond_judging("what a `compare` function is given")
    return leeway


def leeway_in_order(oracle: Oracle, support: Support, log: Log) -> Leeway | None:
    """For a run whose atomics logged this. It may have met edges that the reference's own order does not."""
    if not may_leave_open(oracle, support):
        return None
    try:
        return find_leeway(oracle.case.subject, support, log)
    except (ImpossibleLog, InvalidProgram):
        return None  # before any doubt reached an atomic, so it is for the replay to report


def excused(oracle: Oracle, leeway: Leeway | None, ending: Ending) -> Ending:
    """Without the accidents that the target's leeway explains. Unsupported if one of them kept it from finishing."""
    if not leeway:
        return ending
    if isinstance(ending, LanediffError):
        return _excused_failure(oracle, leeway, ending)
    ending.overruns = [(name, index) for name, index in ending.overruns if name not in leeway.anywhere]
    if leeway.undefined and ending.halted:
        return _unfinished(leeway)
    if leeway.undefined & EDGES_OF_QUOTIENTS:
        ending.hazards = [hazard for hazard in ending.hazards if not _UNDEFINED_QUOTIENT.match(hazard.detail)]
    return ending


def _excused_failure(oracle: Oracle, leeway: Leeway, error: LanediffError) -> LanediffError:
    """A target may trap on what it leaves undefined, and an open value may keep a loop going."""
    if isinstance(error, HostFailure | InternalError | BrokenProtocol):
        return error
    if isinstance(error, CompilerCrash | CompilerTimeout):  # a compiler has not seen the data
        operations = (node for kernel in oracle.case.subject.kernels_of(n.Kernel) for node in kernel.of_type(n.Apply))
        could_refuse = any(leeway.undefined.intersection(_edges_in_the_text(node)) for node in operations)
        return _unfinished(leeway) if could_refuse else error
    if leeway.undefined and isinstance(error, Crash | Timeout):
        return _unfinished(leeway)
    if leeway.may_not_end and error.kind is Timeout.kind:
        return beyond_judging("when a loop ends")
    return error


def _unfinished(leeway: Leeway) -> Unsupported:
    return Unsupported(f"the backend does not support {min(leeway.undefined)}, and did not finish", OPEN_FIX)


def _edges_in_the_text(node: n.Apply) -> list[Edge]:
    """Those that its literals put it on, as in `x / 0`."""
    operands = [_literal_value(arg) for arg in node.args]
    if node.op in DECIDED_BY_THE_LAST and operands[0] is None:
        operands[0] = node.args[0].type.from_bits(0)
    result = _folded(node, operands)
    return [] if result is None else edges_of(node, result, operands, np.True_)


def _literal_value(node: n.Expr) -> Value | None:
    match node:
        case n.Const():
            return node.type.from_bits(node.bits)
        case n.Apply():
            return _folded(node, [_literal_value(arg) for arg in node.args])
    return None


def _folded(node: n.Apply, operands: list[Value | None]) -> Value | None:
    if node.op not in MEANINGS or any(operand is None for operand in operands):
        return None
    with np.errstate(all="ignore"):
        return MEANINGS[node.op](node.type, *operands)


def slack_of(oracle: Oracle, leeway: Leeway, check: Check) -> Array:
    view = oracle.views[check.buffer, check.read]
    return view.of(leeway.slack)[view.part(check.start, len(check.expected))]


def is_within(expected: Array, actual: Array, slack: Array) -> Array:
    with np.errstate(all="ignore"):
        near: Array = (slack > 0) & (abs(expected.astype(np.float64) - actual.astype(np.float64)) <= slack)
    return near


def unexcused(oracle: Oracle, leeway: Leeway | None, mismatches: list[Mismatch]) -> list[Mismatch]:
    if not leeway:
        return mismatches
    left = []
    for mismatch in mismatches:
        slack = slack_of(oracle, leeway, mismatch.check)
        wrong = mismatch.wrong
        is_excused = np.isinf(slack[wrong]) | is_within(mismatch.expected[wrong], mismatch.actual[wrong], slack[wrong])
        if not is_excused.all():
            left.append(replace(mismatch, wrong=wrong[~is_excused]))
    return left


def open_words(oracle: Oracle, leeway: Leeway | None) -> int:
    if not leeway:
        return 0
    return sum(int(np.count_nonzero(np.isinf(view.of(leeway.slack)))) for view in oracle.views.values())


def without_open_words(oracle: Oracle, leeway: Leeway | None, coverage: Coverage) -> Coverage:
    """An open word counts as skipped."""
    if not leeway:
        return coverage
    count = open_words(oracle, leeway)
    words = coverage.compared if oracle.logged else coverage.compared + coverage.skipped
    return Coverage(max(coverage.compared - count, 0), min(coverage.skipped + count, words))
