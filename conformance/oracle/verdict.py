"""Runs cases on one backend and decides whether what happened is allowed."""

from __future__ import annotations

import hashlib
import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from lanediff.backends.engine import Observation
from lanediff.backends.spec import BackendSpec
from lanediff.isolation.runner import Ending, Runner
from lanediff.reference.errors import (
    Crash,
    InputError,
    InvalidProgram,
    LanediffError,
    Timeout,
    Unavailable,
    Unsupported,
)
from lanediff.reference.interpreter.execute import unconverged
from lanediff.reference.interpreter.oracle import Prediction, replay
from lanediff.reference.interpreter.replay import ImpossibleLog
from lanediff.reference.launch.plan import Read
from lanediff.reports.records import Status

from .atomic_log import MAX_RECORDS, LoggedPlan, with_log
from .compare import Mismatch
from .oracle import Oracle

STATUSES: dict[type[LanediffError], Status] = {
    InputError: Status.INVALID,
    InvalidProgram: Status.INVALID,
    Unsupported: Status.UNSUPPORTED,
    Unavailable: Status.CRASHED,
    Crash: Status.CRASHED,
    Timeout: Status.TIMEOUT,
}
RELATIONS = {"=": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
BUDGET_FIXES = {
    "readback_bytes": "read only the ranges that the host needs, and only once the work is done.",
    "upload_bytes": "upload once, and keep the data resident between launches.",
    "param_upload_bytes": "keep values that do not change in a resident buffer, not in scalar arguments.",
    "sync_points": "move `read` out of the loop, and let `until_clear` test convergence on the device.",
    "kernel_launches": "merge kernels, or shorten the window.",
    "live_allocations": "the backend must free all that it allocates for a plan.",
    "words_compared": "check the sizes of the writable buffers, and what the order of atomics reaches.",
}


LOWERING_FIX = "the program is valid, so look for a guard, barrier, atomic or rounding that was lost in lowering it."


class OverBudget(LanediffError):
    """The values may be right, but the cost is not."""


@dataclass
class Verdict:
    """On one run of a case, with its logged pass if it has one."""

    errors: list[LanediffError] = field(default_factory=list)
    mismatches: list[Mismatch] = field(default_factory=list)
    prediction: Prediction | None = None  # what the mismatches were found against
    telemetry: dict[str, int] = field(default_factory=dict)
    order: bytes = b""  # identifies the order that the atomics took
    overruns: Sequence[tuple[str, int]] = ()
    unexplained: tuple[LoggedPlan, Observation] | None = None  # a logged pass that no replay gives

    @property
    def status(self) -> Status:
        if self.errors:
            return status_of(self.errors[0])
        return Status.DIVERGED if self.mismatches else Status.PASS


def status_of(error: LanediffError) -> Status:
    return next((status for kind, status in STATUSES.items() if isinstance(error, kind)), Status.DIVERGED)


@dataclass(frozen=True)
class Judge:
    runner: Runner
    spec: BackendSpec
    timeout: float

    def verdicts(self, oracles: Sequence[Oracle], seeds: Sequence[int] = (0,)) -> Iterator[list[Verdict]]:
        """For each case, a verdict for each seed. All the kernels are compiled together."""
        plans = [[x.case.subject, *([x.logged.plan] if x.logged else [])] for x in oracles]
        attempts = [(plan, seed) for pair in plans for seed in seeds for plan in pair]
        endings = self.runner.run(self.spec, attempts, self.timeout)[::-1]
        for oracle in oracles:
            verdicts, logged = [], oracle.logged
            for seed in seeds:
                verdict = self._unlogged(oracle, endings.pop())
                if logged:
                    self._logged(oracle, logged, endings.pop(), seed, verdict)
                verdicts.append(verdict)
            yield verdicts

    def verdict(self, oracle: Oracle) -> Verdict:
        return next(self.verdicts([oracle]))[0]

    def _unlogged(self, oracle: Oracle, ending: Ending) -> Verdict:
        if isinstance(ending, LanediffError):
            return Verdict([ending])
        actual = oracle.observed(ending)
        verdict = Verdict(
            accidents(ending, bool(oracle.case.subject.is_own)),
            oracle.mismatches(oracle.checks, actual),
            oracle.prediction,
            ending.telemetry,
            overruns=ending.overruns,
        )
        if not verdict.errors and not verdict.mismatches:
            verdict.errors += _unconverged(oracle, ending)
        if verdict.status is not Status.INVALID:
            fix = (
                "compare the result with what the function asks of it; `--backend reference` shows that it can be met."
            )
            try:
                verdict.errors += [LanediffError(objection, fix) for objection in oracle.objections(actual)]
            except InputError as error:
                if not oracle.case.specification:
                    raise
                # It ran on the reference's result, so it is this result that it cannot make sense of.
                verdict.errors.append(LanediffError(error.message, fix, error.where))
        verdict.errors += _over_budget(oracle, ending.telemetry)
        return verdict

    def _logged(self, oracle: Oracle, logged: LoggedPlan, ending: Ending, seed: int, verdict: Verdict) -> None:
        while isinstance(ending, Observation) and not ending.hazards and logged.records(ending) > logged.capacity:
            if logged.capacity >= MAX_RECORDS:
                ending = Unsupported(
                    f"the atomics would log over {MAX_RECORDS:,} values", "use fewer lanes on each cell."
                )
                break
            oracle.logged = logged = with_log(
                oracle.case.subject, logged.logged, min(2 * logged.records(ending), MAX_RECORDS)
            )
            [ending] = self.runner.run(self.spec, [(logged.plan, seed)], self.timeout)
        if isinstance(ending, LanediffError) or accidents(ending, bool(oracle.case.subject.is_own)):
            verdict.errors = verdict.errors or (
                [ending] if isinstance(ending, LanediffError) else accidents(ending, bool(oracle.case.subject.is_own))
            )
            return
        log, actual, closest = logged.log(ending), oracle.observed(ending), None
        verdict.order = hashlib.sha256(log.values[np.argsort(log.lanes, kind="stable")].tobytes()).digest()
        try:
            for prediction in replay(oracle.case.subject, log):
                if not (found := oracle.mismatches(list(oracle.reference_checks(prediction)), actual)):
                    return
                closest = closest or (found, prediction)
        except (ImpossibleLog, InvalidProgram) as error:
            verdict.errors.append(error)
        verdict.unexplained = logged, ending
        if closest and not verdict.mismatches:
            verdict.mismatches, verdict.prediction = closest


def accidents(outcome: Observation, own: bool) -> list[LanediffError]:
    """In an own kernel a hazard is the case's fault. In a program that the reference passed, it is the lowering's."""
    errors = [InvalidProgram(*x.args) if own else LanediffError(x.message, LOWERING_FIX) for x in outcome.hazards]
    for name, index in outcome.overruns:
        fix = "a lane that a guard should turn away is storing: check the branch around the store."
        errors.append(LanediffError(f"a store to {name}[{index}] landed in the guard words outside the buffer", fix))
    return errors


def _unconverged(oracle: Oracle, outcome: Observation) -> list[LanediffError]:
    """Order may decide how soon a window converges. One that did not is never reported as a result."""
    steps = [(label, x) for label, x in oracle.case.subject.actions() if isinstance(x, Read) for _ in x.spans]
    pairs = zip(steps, outcome.reads, strict=True)
    return [unconverged(label, step.spans[0].buffer) for (label, step), data in pairs if step.is_flag and data.any()]


def _over_budget(oracle: Oracle, telemetry: Mapping[str, int]) -> list[LanediffError]:
    errors: list[LanediffError] = []
    if leaked := telemetry.get("live_allocations"):
        errors.append(OverBudget(f"{leaked} allocation(s) were not freed", BUDGET_FIXES["live_allocations"]))
    counts = {**telemetry, "words_compared": oracle.coverage(False)[0]} if oracle.case.budget else {}
    for limit in oracle.case.budget:
        spent, allowed = counts.get(limit.counter, 0), limit.amount * (counts.get(limit.per, 0) if limit.per else 1)
        if not RELATIONS[limit.relation](spent, allowed):
            terms = f"{limit.relation} {allowed:,}" + (f" ({limit.amount} * {limit.per})" if limit.per else "")
            fix = BUDGET_FIXES[limit.counter] if spent >= allowed else f"if less is fine, write `<= {allowed}`."
            errors.append(OverBudget(f"`{limit.counter}` is {spent:,}, and the budget is {terms}", fix, limit.where))
    return errors
