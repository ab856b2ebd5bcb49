"""Holds what a run cost, by the backend's own counts, against the budget of its case."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping

from lanediff.backends.engine import Observation
from lanediff.generators.casefile.case import COUNTERS, Case, Limit
from lanediff.reference.errors import FailureKind, LanediffError, Unsupported

from .oracle import Oracle

WORDS = "words_compared"  # the one counter that is lanediff's own
UNCOUNTED_FIX = 'give the backend a `run` that reports it; see "Resident buffers" in docs/own-backend.md.'
RELATIONS = {"=": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
FIXES = {
    "readback_bytes": "read only the ranges that the host needs, and only once the work is done.",
    "upload_bytes": "upload once, and keep the data resident between launches.",
    "param_upload_bytes": "keep values that do not change in a resident buffer, not in scalar arguments.",
    "sync_points": "move `read` out of the loop, with `until_clear` to test convergence; a backend must add no waits.",
    "kernel_launches": "merge kernels, or shorten the window.",
    "live_allocations": "the backend must free all that it allocates for a plan.",
    "words_compared": "check the sizes of the writable buffers, and what the order of atomics reaches.",
}


class OverBudget(LanediffError):
    """The values may be right, but the cost is not."""

    kind = FailureKind.BUDGET


def counts_of(observation: Observation) -> dict[str, int]:
    """A counter that is missing is unknown."""
    if not observation.counts_everything:
        return observation.telemetry
    return {counter: 0 for counter in COUNTERS if counter != WORDS} | observation.telemetry


def uncounted_budget(case: Case, telemetry: Mapping[str, int]) -> Unsupported | None:
    for limit in case.budget:
        if unknown := _unknown(limit, telemetry):
            message = f"the backend does not count `{unknown[0]}`, so the budget is unchecked; the values are right"
            return Unsupported(message, UNCOUNTED_FIX)
    return None


def _unknown(limit: Limit, telemetry: Mapping[str, int]) -> list[str]:
    return [counter for counter in (limit.counter, limit.per) if counter not in ("", WORDS, *telemetry)]


def overspending(oracle: Oracle, telemetry: Mapping[str, int]) -> Iterator[OverBudget]:
    if leaked := telemetry.get("live_allocations"):
        yield OverBudget(f"{leaked} allocation(s) were not freed", FIXES["live_allocations"])
    if oracle.case.budget:
        counts = {**telemetry, WORDS: oracle.coverage().compared}
        limits = [limit for limit in oracle.case.budget if not _unknown(limit, telemetry)]
        yield from filter(None, (_breach(limit, counts) for limit in limits))


def _breach(limit: Limit, counts: Mapping[str, int]) -> OverBudget | None:
    spent = counts[limit.counter]
    allowed = limit.amount
    formula = ""
    if limit.per:
        allowed *= counts[limit.per]
        formula = f" ({limit.amount} * {limit.per})"
    if RELATIONS[limit.relation](spent, allowed):
        return None
    message = f"`{limit.counter}` is {spent:,}, and the budget is {limit.relation} {allowed:,}{formula}"
    fix = FIXES[limit.counter] if spent >= allowed else f"if less is fine, write `<= {allowed}`."
    return OverBudget(message, fix, limit.where)
