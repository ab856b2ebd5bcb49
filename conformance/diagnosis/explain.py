"""Turns a verdict into the failure that people read: what differs, whose fault it is, and what to do."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from contextlib import suppress

from lanediff.backends.descriptor import Place
from lanediff.backends.spec import BackendSpec
from lanediff.generators.casefile.case import Case
from lanediff.oracle.compare import Mismatch
from lanediff.oracle.judge import Judge
from lanediff.oracle.oracle import Oracle
from lanediff.oracle.verdict import Verdict
from lanediff.reference.errors import FailureKind, LanediffError
from lanediff.reference.launch.plan import Plan
from lanediff.reports.records import Blame, Diff, Failure, Status

from .blame import ADVICE, DISPUTED, DISPUTED_NOTE, OWN_REPORT, REPORT, assign_blame
from .diffs import describe_mismatch
from .digests import outline_digest, verdict_digest
from .first_step import first_wrong_step

BUFFERS_SHOWN = 4
MAX_CODE = 1 << 17  # characters of PTX kept with a failure
NOT_ABOUT_VALUES = (FailureKind.BUDGET, FailureKind.CONTRACT)
SOLE_REQUIREMENT = "a budget or contract of "  # as the reason of an expectation, this can mean only one failure


def command_for(selector: Sequence[str], spec: BackendSpec, settings: Sequence[str] = ()) -> str:
    if not selector:
        return ""
    options = [*spec.options(), *settings]
    if any(word.startswith("-") for word in selector):
        return shlex.join(["lanediff", "run", *options, "--", *selector])
    return shlex.join(["lanediff", "run", *selector, *options])


def source_of(plan: Plan) -> str:
    return plan.kernels[0].source.text


def explain(judge: Judge, oracle: Oracle, verdict: Verdict) -> Failure:
    case = oracle.case
    failure = Failure("", "", kind=str(verdict.kind), command=command_for(case.selector, judge.spec))
    lines = []
    hints = []
    for mismatch in _one_for_each_buffer(verdict.mismatches)[:BUFFERS_SHOWN]:
        diff, hint = describe_mismatch(case, verdict.prediction, mismatch)
        failure.diffs.append(diff)
        lines.append(_summary(diff, mismatch))
        hints.append(hint)
    _show_source(failure, oracle, verdict)

    fixes = [error.fix for error in verdict.errors]
    if not verdict.fails:
        failure.cause = verdict.errors[0].message
    elif not failure.diffs and all(error.kind in NOT_ABOUT_VALUES for error in verdict.errors):
        failure.cause = requirement_cause(case, verdict.errors)
    elif case.rehearsal:  # a rare outcome that another backend happens not to show clears no stage
        failure.cause = case.id.split("[")[0]
    elif verdict.status is not Status.TIMEOUT:  # each rerun of a hang would cost the whole timeout
        failure.blame = assign_blame(judge, oracle)
    if failure.blame and verdict.status is Status.DIVERGED:
        fixes = _advice(oracle, failure.blame, hints) + fixes
        if step := first_wrong_step(judge, case):
            lines.append(step)
    if verdict.fails:
        failure.digest = verdict_digest(oracle, verdict, is_repeatable=judge.backend.place is Place.INTERPRETER)
        failure.outline = outline_digest(verdict)
        with suppress(LanediffError):
            failure.code = judge.runner.code(judge.spec, case.subject)[:MAX_CODE]

    first, *rest = dict.fromkeys(fixes)
    failure.fix = " ".join([first, *(fix[:1].upper() + fix[1:] for fix in rest)])
    failure.message = "\n".join([*lines, *(error.located for error in verdict.errors)])
    return failure


def requirement_cause(case: Case, breaches: Sequence[LanediffError]) -> str:
    requirements = len(case.budget)
    for contract in case.contracts:
        requirements += max(1, sum(map(len, contract.facts.values())))
    matrix = case.id.split("[")[0]
    if requirements == 1 and len(breaches) == 1:
        return SOLE_REQUIREMENT + matrix
    return f"the budgets and contracts of {matrix}"


def _summary(diff: Diff, mismatch: Mismatch) -> str:
    origin = mismatch.check.origin or "the reference"
    return f"{diff.differing:,} of {diff.compared:,} words of `{diff.buffer}` differ from {origin}"


def _show_source(failure: Failure, oracle: Oracle, verdict: Verdict) -> None:
    """Wrong words are traced to lines of the specification, and errors to lines of the subject."""
    case = oracle.case
    written = {word.line for diff in failure.diffs for word in diff.words if word.line}
    if written and case.specification:
        failure.source = source_of(case.specification)
        failure.lines = sorted(written)
    else:
        failure.source = source_of(case.subject)
        failure.lines = sorted({line for error in verdict.errors for line in error.lines})


def _one_for_each_buffer(mismatches: list[Mismatch]) -> list[Mismatch]:
    """The reference, a known answer and a read would all show the same wrong words. Final contents say the most."""
    chosen: dict[str, Mismatch] = {}
    for mismatch in sorted(mismatches, key=lambda found: found.check.read is not None):
        chosen.setdefault(mismatch.check.buffer, mismatch)
    return list(chosen.values())


def _advice(oracle: Oracle, blame: Blame, hints: list[str]) -> list[str]:
    # A backend may name a stage of its own.
    advice = [ADVICE.get(blame.stage, ADVICE["backend"]).format(tool=blame.tool)]
    if oracle.case.subject.is_own:  # which cannot be reduced
        advice = [advice[0].replace(REPORT, OWN_REPORT)]
    if blame.stage in ("optimiser", "driver"):  # nobody can act on a pattern inside NVIDIA's compiler
        if DISPUTED in oracle.edges:
            advice.append(DISPUTED_NOTE)
    elif any(hints):
        advice.append(f"{next(filter(None, hints))}.")
    return advice
