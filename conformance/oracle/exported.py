"""A case with its answers, in the JSON form of the pipe, for a test runner that is not lanediff."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from lanediff.backends.pipe import messages
from lanediff.backends.pipe.kernels import encoded_kernel
from lanediff.backends.plugin_devices import script_of
from lanediff.reference.interpreter.leeway import Leeway
from lanediff.reference.language.nodes import Kernel
from lanediff.reference.launch.plan import Plan
from lanediff.reference.types import Array, Type

from .budgets import WORDS
from .compare import Check, in_order, ranks, tolerated
from .excuses import is_within, slack_of
from .oracle import Oracle


def exported_case(oracle: Oracle, leeway: Leeway | None) -> messages.Case:
    case = oracle.case
    exported = exported_plan(case.id, case.subject, [_answer(oracle, leeway, check) for check in oracle.checks])
    limits = [limit for limit in case.budget if WORDS not in (limit.counter, limit.per)]
    exported.budget = [messages.Limit(limit.counter, limit.relation, limit.amount, limit.per) for limit in limits]
    if oracle.logged:
        exported.omitted.append("the order of atomics")
    if any(rule.check for rule in case.rules.values()):
        exported.omitted.append("a `compare` function")
    if case.contracts:
        exported.omitted.append("a contract")
    if leeway:
        exported.may_not_finish = bool(leeway.undefined) or leeway.may_not_end
        exported.unguarded = sorted(leeway.anywhere.intersection(case.subject.buffers))
    return exported


def exported_plan(case_id: str, plan: Plan, answers: Sequence[messages.Answer]) -> messages.Case:
    script = script_of(plan)
    return messages.Case(
        protocol=messages.PROTOCOL,
        id=case_id,
        kernels=list(map(encoded_kernel, plan.kernels_of(Kernel))),
        buffers=messages.encoded_buffers(script.memories),
        steps=list(map(messages.encoded_step, script.steps)),
        answers=list(answers),
        budget=[],
        omitted=[],
    )


def _answer(oracle: Oracle, leeway: Leeway | None, check: Check) -> messages.Answer:
    expected = in_order(check.type, check.expected, check.rule.unordered) if check.rule.unordered else check.expected
    answer = messages.Answer(check.buffer, check.type, check.start, expected.tobytes(), check.read)
    answer.unordered = check.rule.unordered
    slack = slack_of(oracle, leeway, check) if leeway else np.zeros(len(expected))
    unchecked = np.isinf(slack)
    if check.skip is not None:
        unchecked |= check.skip
    if unchecked.any():
        answer.unchecked = unchecked.tobytes()

    def passes(actual: Array) -> Array:
        allowed: Array = tolerated(check, expected, actual, np.arange(len(actual))) | is_within(expected, actual, slack)
        return allowed & ~np.isnan(actual)

    if check.bounds or check.rule.is_tolerance or slack[~unchecked].any():
        with np.errstate(all="ignore"):
            lowest, highest = (_furthest(check.type, expected, passes, upward) for upward in (False, True))
        # A range that holds one zero would let the other pass too.
        is_single = (lowest.view(check.type.raw) == highest.view(check.type.raw)) & check.type.is_float
        answer.lowest = np.where(is_single, _nan_or_zero(check.type), lowest).tobytes()
        answer.highest = highest.tobytes()
    return answer


def _nan_or_zero(kind: Type) -> Array:
    return np.array(np.nan if kind.is_float else 0, kind.storage)


def _furthest(kind: Type, start: Array, passes: Callable[[Array], Array], upward: bool) -> Array:
    """Every rule allows one unbroken range around the answer, whose end is found bit by bit, by asking the rule."""
    reached = ranks(kind, start)
    for bit in reversed(range(kind.bits)):
        stride = kind.raw.type(1 << bit)
        tried = reached + stride if upward else reached - stride
        has_not_wrapped = (tried > reached) == upward
        reached = np.where(has_not_wrapped & passes(_of_rank(kind, tried)), tried, reached)
    return _of_rank(kind, reached)


def _of_rank(kind: Type, rank: Array) -> Array:
    top = kind.raw.type(1 << kind.bits - 1)
    bits = rank
    if kind.is_float:
        bits = np.where(rank >= top, rank ^ top, ~rank)
    elif kind.is_signed:
        bits = rank ^ top
    return bits.view(kind.storage)
