"""Lets a result differ where the backend's target leaves it open, and nowhere else."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lanediff.reference.errors import (
    Crash,
    HostFailure,
    InternalError,
    InvalidProgram,
    LanediffError,
    Timeout,
    Unsupported,
)
from lanediff.reference.interpreter.leeway import OPEN_FIX, Leeway, beyond_judging, find_leeway
from lanediff.reference.interpreter.replay import ImpossibleLog, Log
from lanediff.reference.language import nodes as n
from lanediff.reference.language.support import HARMLESS_EDGES, Edge, Support
from lanediff.reference.types import Array

from .compare import Check, Mismatch
from .oracle import Coverage, Oracle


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


def excused_failure(leeway: Leeway | None, error: LanediffError) -> LanediffError:
    """A target may trap on what it leaves undefined, and an open value may keep a loop going."""
    if not leeway or isinstance(error, HostFailure | InternalError):
        return error
    if leeway.undefined and isinstance(error, Crash | Timeout):
        return Unsupported(f"the backend does not support {min(leeway.undefined)}, and did not finish", OPEN_FIX)
    if leeway.may_not_end and error.kind is Timeout.kind:
        return beyond_judging("when a loop ends")
    return error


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
