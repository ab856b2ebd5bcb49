"""From cases to results: each is checked against the backend's support, run, judged and explained."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from lanediff.backends.descriptor import Place
from lanediff.backends.registry import INTERPRETER
from lanediff.backends.spec import BackendSpec
from lanediff.generators.casefile.case import Case
from lanediff.oracle.budgets import uncounted_budget
from lanediff.oracle.contracts import check_contracts
from lanediff.oracle.judge import Judge
from lanediff.oracle.oracle import Oracle
from lanediff.oracle.verdict import STATUSES, Verdict
from lanediff.reference.errors import LanediffError
from lanediff.reports.records import FAILING, UNJUDGED, Failure, Result, Status

from .citations import cite_ptx, moments_of, show_source_of_errors
from .commands import command_for
from .digests import errors_digest
from .explain import explain
from .hazards import distinct_hazards, unsafe_result
from .skips import skip_reasons

SEEDS_AT_ONCE = 25
# One run's known wrong values must not hide another's crash, nor a run that was not judged hide either.
MILDNESS = {Status.DIVERGED: 1, Status.INVALID: 2, Status.UNSUPPORTED: 3}
FLAKE_ADVICE = " It passes on some runs, so look for a missing barrier or atomic, or a bad GPU."


def refusal(case_id: str, spec: BackendSpec, error: LanediffError, case: Case | None = None) -> Result:
    """The result of a case that this backend did not get to run."""
    failure = Failure(error.located, error.fix, cause=f"{error.where} {error.message}", kind=str(error.kind))
    result = Result(case_id, spec.label, STATUSES[error.kind], failure=failure)
    if result.status in FAILING:
        failure.digest = errors_digest([error])
    if case:
        failure.command = command_for(case.selector, spec)
        show_source_of_errors(failure, case, [error])
        result.required = case.subject.is_own
    failure.moments = moments_of([error])
    cite_ptx(failure, [error])
    return result


def results_for(
    judge: Judge, oracles: Sequence[Oracle], repeat: int = 1, expected: Mapping[str, Collection[str]] | None = None
) -> Iterator[Result]:
    """One for each case, though not in their order. `expected` has the digests of each case's known hazards."""
    unmet = {oracle.case.id: why for oracle in oracles if (why := judge.unmet(oracle.case.needs))}
    yield from (refusal(case_id, judge.spec, why) for case_id, why in unmet.items())
    oracles = [oracle for oracle in oracles if oracle.case.id not in unmet]
    if judge.backend.place is Place.NOWHERE:
        yield from (_validated(oracle, judge) for oracle in oracles if not oracle.case.subject.is_own)
        # Only the PTX interpreter can hold an own kernel to its answers.
        own = [oracle for oracle in oracles if oracle.case.subject.is_own]
        for result in results_for(judge.on(INTERPRETER), own, repeat, expected):
            yield replace(result, backend=judge.spec.label)
        return
    runnable = []
    for oracle in oracles:
        if oracle.hazards:
            yield _despite_hazards(judge, oracle, repeat, (expected or {}).get(oracle.case.id, ()))
        elif error := judge.obstacle(oracle):
            yield refusal(oracle.case.id, judge.spec, error, oracle.case)
        else:
            runnable.append(oracle)
    if not runnable:
        return
    started = time.perf_counter()
    all_verdicts = _repeated(judge, runnable, repeat)
    seconds = round((time.perf_counter() - started) / len(runnable), 4)
    for oracle, verdicts in zip(runnable, all_verdicts, strict=True):
        result = result_of(judge, oracle, verdicts)
        result.seconds = seconds
        yield result


def _despite_hazards(judge: Judge, oracle: Oracle, repeat: int, expected: Collection[str]) -> Result:
    """The interpreter can run any kernel, but a device gets one only if all its hazards are expected."""
    case = oracle.case
    hazards = list(oracle.hazards)
    all_expected = all(hazard.digest in expected for hazard in distinct_hazards(hazards))
    if not all_expected and judge.backend.place is not Place.INTERPRETER:
        return unsafe_result(case, judge.spec, hazards)
    try:
        if error := judge.obstacle(replace(oracle, hazards=())):
            raise error
        [verdicts] = _repeated(judge, [oracle], repeat)
        hazards = _all_hazards(oracle, verdicts)
        result = result_of(judge, oracle, verdicts)
    except LanediffError as error:
        besides = refusal(case.id, judge.spec, error, case)
        result = unsafe_result(case, judge.spec, hazards, besides)
    if not result.besides or result.besides.status not in UNJUDGED:
        return result
    # The values could not be judged. That is the finding once no hazard is new, and until then it may be their effect.
    if all(hazard.digest in expected for hazard in result.hazards):
        return result.besides
    return unsafe_result(case, judge.spec, hazards)


def _repeated(judge: Judge, oracles: Sequence[Oracle], repeat: int) -> list[list[Verdict]]:
    all_verdicts: list[list[Verdict]] = [[] for _ in oracles]
    for first in range(0, repeat, SEEDS_AT_ONCE):
        seeds = range(first, min(first + SEEDS_AT_ONCE, repeat))
        for verdicts, more in zip(all_verdicts, judge.verdicts(oracles, seeds), strict=True):
            verdicts += more
    return all_verdicts


def _validated(oracle: Oracle, judge: Judge) -> Result:
    compared = oracle.coverage(independent_only=True).compared
    return _breach_of_contract(oracle.case, judge) or Result(oracle.case.id, judge.spec.label, Status.PASS, compared)


def _breach_of_contract(case: Case, judge: Judge) -> Result | None:
    """Contracts can be checked with nothing run."""
    broken, _ = check_contracts(case, judge)
    if not broken:
        return None
    result = refusal(case.id, judge.spec, broken[0], case)
    assert result.failure
    result.failure.message = "\n".join(error.located for error in broken)
    result.failure.digest = errors_digest(broken)
    return result


def _all_hazards(oracle: Oracle, verdicts: list[Verdict]) -> list[LanediffError]:
    return [*oracle.hazards, *(hazard for verdict in verdicts for hazard in verdict.hazards)]


def result_of(judge: Judge, oracle: Oracle, verdicts: list[Verdict]) -> Result:
    hazards = _all_hazards(oracle, verdicts)
    if not hazards:
        return _ending(judge, oracle, verdicts)
    finished = [verdict.without_hazards() for verdict in verdicts if not verdict.halted]
    besides = _ending(judge, oracle, finished) if finished else _breach_of_contract(oracle.case, judge)
    return unsafe_result(oracle.case, judge.spec, hazards, besides)


def _ending(judge: Judge, oracle: Oracle, verdicts: list[Verdict]) -> Result:
    case = oracle.case
    broken, unchecked = check_contracts(case, judge)
    verdicts[0].errors += broken
    if all(verdict.status is Status.PASS for verdict in verdicts):  # a wrong result matters more
        uncounted = uncounted_budget(case, verdicts[0].telemetry)
        verdicts[0].errors += [uncounted] if uncounted else unchecked[:1]
    coverage = judge.coverage(oracle)
    result = Result(
        case.id,
        judge.spec.label,
        Status.PASS,
        words_compared=coverage.compared,
        words_skipped=coverage.skipped,
        orders=len({verdict.order for verdict in verdicts if verdict.order}),
        telemetry=verdicts[0].telemetry,
        required=case.subject.is_own,
    )
    for verdict in verdicts:
        for name, count in verdict.counts.items():
            result.counts[name] = result.counts.get(name, 0) + count
    result.skipped = skip_reasons(judge, oracle, result)
    failed = [verdict for verdict in verdicts if verdict.status is not Status.PASS]
    if not failed:
        return result

    worst = min(failed, key=lambda verdict: MILDNESS.get(verdict.status, 0))
    failure = explain(judge, oracle, worst)
    result.status = worst.status
    result.failure = failure
    if not worst.telemetry:  # it never finished
        result.words_compared = 0
    if failure.blame and (len(failed) < len(verdicts) or not failure.blame.steady):
        failure.blame.steady = False
        if result.status is Status.DIVERGED:
            result.status = Status.FLAKY
            failure.digest = failure.outline
            failure.fix += FLAKE_ADVICE
    return result
