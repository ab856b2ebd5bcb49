"""Holds what a run cost against the budget of its case."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping

from lanediff.generators.casefile.case import Limit
from lanediff.reference.errors import FailureKind, LanediffError

from .oracle import Oracle

RELATIONS = {"=": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
FIXES = {
    "readback_bytes": "read only the ranges that the host needs, and only once the work is done.",
    "upload_bytes": "upload once, and keep the data resident between launches.",
    "param_upload_bytes": "keep values that do not change in a resident buffer, not in scalar arguments.",
    "sync_points": "move `read` out of the loop, and let `until_clear` test convergence on the device.",
    "kernel_launches": "merge kernels, or shorten the window.",
    "live_allocations": "the backend must free all that it allocates for a plan.",
    "words_compared": "check the sizes of the writable buffers, and what the order of atomics reaches.",
}


class OverBudget(LanediffError):
    """The values may be right, but the cost is not."""

    kind = FailureKind.BUDGET


def overspending(oracle: Oracle, telemetry: Mapping[str, int]) -> Iterator[OverBudget]:
    if leaked := telemetry.get("live_allocations"):
        yield OverBudget(f"{leaked} allocation(s) were not freed", FIXES["live_allocations"])
    if oracle.case.budget:
        counts = {**telemetry, "words_compared": oracle.coverage().compared}
        yield from filter(None, (_breach(limit, counts) for limit in oracle.case.budget))


def _breach(limit: Limit, counts: Mapping[str, int]) -> OverBudget | None:
    spent = counts.get(limit.counter, 0)
    allowed = limit.amount
    formula = ""
    if limit.per:
        allowed *= counts.get(limit.per, 0)
        formula = f" ({limit.amount} * {limit.per})"
    if RELATIONS[limit.relation](spent, allowed):
        return None
    message = f"`{limit.counter}` is {spent:,}, and the budget is {limit.relation} {allowed:,}{formula}"
    fix = FIXES[limit.counter] if spent >= allowed else f"if less is fine, write `<= {allowed}`."
    return OverBudget(message, fix, limit.where)
