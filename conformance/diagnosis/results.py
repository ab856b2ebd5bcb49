"""From cases to results: each is checked against the backend's support, run, and judged."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence

from lanediff.backends.spec import BackendSpec
from lanediff.generators.casefile.case import COUNTERS, Case
from lanediff.oracle.contracts import broken_contracts
from lanediff.oracle.oracle import Oracle
from lanediff.oracle.verdict import Judge, Verdict, status_of
from lanediff.reference.errors import InvalidProgram, LanediffError, Unsupported
from lanediff.reference.language.nodes import Kernel
from lanediff.reference.language.support import EVERYTHING
from lanediff.reports.records import Failure, Result, Status

from .explain import command_for, explain, source_of

SEEDS_AT_ONCE = 25


def refusal(
    case_id: str, selector: Sequence[str], spec: BackendSpec, error: LanediffError, case: Case | None = None
) -> Result:
    """The result of a case that this backend did not get to run."""
    failure = Failure(error.located, error.fix, f"{error.where} {error.message}", command=command_for(selector, spec))
    if case:
        failure.source, failure.lines = source_of(case, own=True), list(error.lines)
    return Result(case_id, spec.label, status_of(error), failure=failure, required=bool(case and case.subject.is_own))


def obstacle(judge: Judge, oracle: Oracle) -> LanediffError | None:
    """Why this backend cannot judge this case, if it cannot."""
    case, spec = oracle.case, judge.spec
    if case.subject.is_own and not judge.runner.runs_own_kernels(spec):
        return Unsupported(f"`{spec.name}` cannot run CUDA kernels", "use a CUDA backend, or `cpu`.")
    if spec.name.endswith("cpu") and oracle.self_referential and not case.checks_only and not oracle.coverage(True)[0]:
        fix = "add a `program`, `model` or `expect`, or ask for the race and memory checks alone with `compare: none`."
        return InvalidProgram("on the PTX interpreter this kernel would be compared only with itself", fix, case.where)
    if (support := judge.runner.support(spec)) != EVERYTHING:
        plan = oracle.logged.plan if oracle.logged else case.subject
        lacking = next(filter(None, map(support.lacking, plan.kernels_of(Kernel))), "")
        if lacking or (
            support.edges != EVERYTHING.edges and (lacking := min(oracle.edges - support.edges, default=""))
        ):
            return Unsupported(
                f"`{spec.name}` does not support {lacking}", "implement it, and add it to the backend's `support`."
            )
    return None


def results_for(judge: Judge, oracles: Sequence[Oracle], repeat: int = 1) -> Iterator[Result]:
    """One for each case, though not in their order."""
    if judge.spec.name == "reference":
        yield from (_validated(oracle, judge.spec) for oracle in oracles)
        return
    runnable = []
    for oracle in oracles:
        if error := obstacle(judge, oracle):
            yield refusal(oracle.case.id, oracle.case.selector, judge.spec, error, oracle.case)
        else:
            runnable.append(oracle)
    if not runnable:
        return
    started, verdicts = time.perf_counter(), [list[Verdict]() for _ in runnable]
    for first in range(0, repeat, SEEDS_AT_ONCE):
        for kept, more in zip(
            verdicts, judge.verdicts(runnable, range(first, min(first + SEEDS_AT_ONCE, repeat))), strict=True
        ):
            kept += more
    seconds = (time.perf_counter() - started) / len(runnable)
    for oracle, found in zip(runnable, verdicts, strict=True):
        result = result_of(judge, oracle, found)
        result.seconds = round(seconds, 4)
        yield result


def _validated(oracle: Oracle, spec: BackendSpec) -> Result:
    case = oracle.case
    if broken := broken_contracts(case):
        return refusal(case.id, case.selector, spec, broken[0], case)
    return Result(case.id, spec.label, Status.PASS, oracle.coverage(independent_only=True)[0])


def result_of(judge: Judge, oracle: Oracle, verdicts: list[Verdict]) -> Result:
    case, spec = oracle.case, judge.spec
    verdicts[0].errors += broken_contracts(case)
    failed = [verdict for verdict in verdicts if verdict.status is not Status.PASS]
    compared, skipped = oracle.coverage(independent_only=oracle.self_referential and spec.name.endswith("cpu"))
    spent = verdicts[0].telemetry
    telemetry = {counter: 0 for counter in COUNTERS if counter != "words_compared"} | spent if spent else {}
    orders = len({verdict.order for verdict in verdicts if verdict.order})
    result = Result(
        case.id,
        spec.label,
        Status.PASS,
        compared,
        skipped,
        orders,
        telemetry=telemetry,
        required=bool(case.subject.is_own),
    )
    if not failed:
        return result
    result.status, result.failure = failed[0].status, explain(judge, oracle, failed[0])
    if not failed[0].telemetry:
        result.words_compared = 0
    if (blame := result.failure.blame) and (len(failed) < len(verdicts) or not blame.steady):
        blame.steady, result.failure.digest = False, ""
        if result.status is Status.DIVERGED:
            result.status = Status.FLAKY
            result.failure.fix += " It passes on some runs, so look for a missing barrier or atomic, or a bad GPU."
    return result
