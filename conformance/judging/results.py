"""From cases to results: validate, run, judge, and explain each failure."""

from __future__ import annotations

import hashlib
import shlex
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from lanediff.backends.spec import BackendSpec
from lanediff.generators.casefile.case import COUNTERS, Case
from lanediff.reference.language.errors import InvalidProgram, LanediffError, Unsupported
from lanediff.reference.language.support import EVERYTHING
from lanediff.reports.records import FAILING, Failure, Result, Status

from .blame import ADVICE, assign_blame
from .contracts import BrokenContract, broken_contracts
from .diffs import describe_mismatch
from .first_step import first_wrong_step
from .standard import Standard
from .verdict import Judge, OverBudget, Verdict, status_of

BUFFERS_SHOWN = 4
MAX_CODE = 1 << 17  # characters of PTX kept with a failure
SEEDS_AT_ONCE = 25


def command_for(selector: Sequence[str], spec: BackendSpec) -> str:
    return shlex.join(["lanediff", "run", *selector, *spec.options()]) if selector else ""


def refusal(
    case_id: str, selector: Sequence[str], spec: BackendSpec, error: LanediffError, case: Case | None = None
) -> Result:
    """The result of a case that this backend did not get to run."""
    failure = Failure(error.located, error.fix, f"{error.where} {error.message}", command=command_for(selector, spec))
    if case:
        failure.source, failure.lines = _source(case, own=True), list(error.lines)
    return Result(case_id, spec.label, status_of(error), failure=failure, required=bool(case and case.own))


def _source(case: Case, own: bool) -> str:
    return ((case.subject if own else case.plan) or case.subject).kernels[0].source.text


def obstacle(judge: Judge, standard: Standard) -> LanediffError | None:
    """Why this backend cannot judge this case, if it cannot."""
    case, spec = standard.case, judge.spec
    if case.own and not judge.runner.runs_own_kernels(spec):
        return Unsupported(f"`{spec.name}` cannot run CUDA kernels", "use a CUDA backend, or `cpu`.")
    if (
        spec.name.endswith("cpu")
        and standard.self_referential
        and not case.checks_only
        and not standard.coverage(True)[0]
    ):
        fix = "add a `program`, `model` or `expect`, or ask for the race and memory checks alone with `compare: none`."
        return InvalidProgram("on the PTX interpreter this kernel would be compared only with itself", fix, case.where)
    if (support := judge.runner.support(spec)) != EVERYTHING:
        plan = standard.logged.plan if standard.logged else case.subject
        lacking = next(filter(None, map(support.lacking, plan.programs)), "")
        if lacking or (
            support.edges != EVERYTHING.edges and (lacking := min(standard.edges - support.edges, default=""))
        ):
            return Unsupported(
                f"`{spec.name}` does not support {lacking}", "implement it, and add it to the backend's `support`."
            )
    return None


def results_for(judge: Judge, standards: Sequence[Standard], repeat: int = 1) -> Iterator[Result]:
    """One for each case, though not in their order."""
    if judge.spec.name == "reference":
        yield from (_validated(standard, judge.spec) for standard in standards)
        return
    runnable = []
    for standard in standards:
        if error := obstacle(judge, standard):
            yield refusal(standard.case.id, standard.case.selector, judge.spec, error, standard.case)
        else:
            runnable.append(standard)
    if not runnable:
        return
    started, verdicts = time.perf_counter(), [list[Verdict]() for _ in runnable]
    for first in range(0, repeat, SEEDS_AT_ONCE):
        for kept, more in zip(
            verdicts, judge.verdicts(runnable, range(first, min(first + SEEDS_AT_ONCE, repeat))), strict=True
        ):
            kept += more
    seconds = (time.perf_counter() - started) / len(runnable)
    for standard, found in zip(runnable, verdicts, strict=True):
        result = result_of(judge, standard, found)
        result.seconds = round(seconds, 4)
        yield result


def _validated(standard: Standard, spec: BackendSpec) -> Result:
    case = standard.case
    if broken := broken_contracts(case):
        return refusal(case.id, case.selector, spec, broken[0], case)
    return Result(case.id, spec.label, Status.PASS, standard.coverage(independent_only=True)[0])


def result_of(judge: Judge, standard: Standard, verdicts: list[Verdict]) -> Result:
    case, spec = standard.case, judge.spec
    verdicts[0].errors += broken_contracts(case)
    failed = [verdict for verdict in verdicts if verdict.status is not Status.PASS]
    compared, skipped = standard.coverage(independent_only=standard.self_referential and spec.name.endswith("cpu"))
    spent = verdicts[0].telemetry
    telemetry = {counter: 0 for counter in COUNTERS if counter != "words_compared"} | spent if spent else {}
    orders = len({verdict.order for verdict in verdicts if verdict.order})
    result = Result(
        case.id, spec.label, Status.PASS, compared, skipped, orders, telemetry=telemetry, required=bool(case.own)
    )
    if not failed:
        return result
    result.status, result.failure = failed[0].status, _explain(judge, standard, failed[0])
    if not failed[0].telemetry:
        result.words_compared = 0
    if (blame := result.failure.blame) and (len(failed) < len(verdicts) or not blame.steady):
        blame.steady, result.failure.digest = False, ""
        if result.status is Status.DIVERGED:
            result.status = Status.FLAKY
            result.failure.fix += " It passes on some runs, so look for a missing barrier or atomic, or a bad GPU."
    return result


def _explain(judge: Judge, standard: Standard, verdict: Verdict) -> Failure:
    case, errors = standard.case, verdict.errors
    # A known answer and the reference would show the same wrong words twice.
    distinct = list({(x.check.buffer, x.check.read is None): x for x in reversed(verdict.mismatches)}.values())[::-1]
    shown = list({x.check.buffer: x for x in sorted(distinct, key=lambda x: x.check.read is None)}.values())
    described = [describe_mismatch(standard, verdict.prediction, mismatch) for mismatch in shown[:BUFFERS_SHOWN]]
    diffs = [diff for diff, _ in described]
    lines = [
        f"{diff.differing:,} of {diff.compared:,} words of `{diff.buffer}` differ from {mismatch.check.origin or 'the reference'}"
        for diff, mismatch in zip(diffs, shown, strict=False)
    ]
    failure = Failure("", " ".join(dict.fromkeys(error.fix for error in errors)), diffs=diffs)
    failure.command, failure.source = command_for(case.selector, judge.spec), _source(case, own=not diffs)
    failure.lines = sorted(
        {word.line for diff in diffs for word in diff.words if word.line} or {x for e in errors for x in e.lines}
    )
    if verdict.status in FAILING:
        failure.digest = _digest(standard, verdict)
        with suppress(LanediffError):
            failure.code = judge.runner.code(judge.spec, case.subject)[:MAX_CODE]
    if verdict.status in FAILING and (
        diffs or not all(isinstance(error, OverBudget | BrokenContract) for error in errors)
    ):
        if verdict.status is not Status.TIMEOUT:
            failure.blame = blame = assign_blame(judge, standard)
            if verdict.status is Status.DIVERGED:
                hint = next((f"{advice}." for _, advice in described if advice), "")
                advice = ADVICE[blame.stage].format(tool=blame.tool)
                first, *rest = filter(None, (advice, hint if blame.stage != "optimiser" else "", failure.fix))
                failure.fix = " ".join([first, *(part[0].upper() + part[1:] for part in rest)])
        if verdict.status is Status.DIVERGED:
            lines += filter(None, [first_wrong_step(judge, standard)])
    else:
        failure.cause = (
            errors[0].message if verdict.status not in FAILING else f"a budget or contract of {case.id.split('[')[0]}"
        )
    failure.message = "\n".join([*lines, *(error.located for error in errors)])
    return failure


def _digest(standard: Standard, verdict: Verdict) -> str:
    """Empty where the wrong values could differ from run to run."""
    if not verdict.mismatches or standard.logged or verdict.errors:
        return ""
    digest = hashlib.sha256()
    for mismatch in verdict.mismatches:
        digest.update(
            mismatch.check.buffer.encode()
            + mismatch.wrong.astype("<i8").tobytes()
            + mismatch.actual[mismatch.wrong].tobytes()
        )
    return digest.hexdigest()[:12]
