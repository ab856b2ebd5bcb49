"""Turns a verdict into the failure that people read: what differs, whose fault it is, and what to do."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from lanediff.backends.descriptor import FrontEnd, Place
from lanediff.backends.engine import Observation, Probe
from lanediff.backends.execute import Attempt
from lanediff.generators.casefile.case import Case
from lanediff.oracle.compare import Mismatch
from lanediff.oracle.judge import Judge
from lanediff.oracle.oracle import Oracle
from lanediff.oracle.verdict import Verdict
from lanediff.reference.errors import FailureKind, LanediffError
from lanediff.reference.launch.authors import Authors
from lanediff.reports.records import Blame, Diff, Failure, Status, without_axes

from .blame import ADVICE, DISPUTED, DISPUTED_NOTE, OWN_REPORT, REPORT, assign_blame
from .citations import cite_ptx, cites_ptx, lines_in, moments_of, show_source, show_source_of_errors
from .commands import command_for
from .diffs import describe_mismatch
from .digests import outline_digest, verdict_digest
from .first_step import first_wrong_step

BUFFERS_SHOWN = 4
MAX_CODE = 1 << 17  # characters of PTX kept with a failure
NOT_ABOUT_VALUES = (FailureKind.BUDGET, FailureKind.CONTRACT)
SOLE_REQUIREMENT = "a budget or contract of "  # as the reason of an expectation, this can mean only one failure


def explain(judge: Judge, oracle: Oracle, verdict: Verdict) -> Failure:
    case = oracle.case
    errors = _as_if_alone(judge, oracle, verdict)
    failure = Failure("", "", kind=str(verdict.kind), command=command_for(case.selector, judge.spec))
    failure.moments = moments_of(errors)
    lines = []
    hints = []
    mismatches = _one_for_each_buffer(verdict.mismatches)[:BUFFERS_SHOWN]
    authors = _own_authors(judge, oracle, mismatches)
    for mismatch in mismatches:
        diff, hint = describe_mismatch(case, verdict.prediction, mismatch, authors.get(mismatch.check.buffer))
        failure.diffs.append(diff)
        lines.append(_summary(diff, mismatch))
        hints.append(hint)
    _show_source(failure, case, errors)

    fixes = [error.fix for error in errors]
    if not verdict.fails:
        failure.cause = verdict.errors[0].message
    elif not failure.diffs and all(error.kind in NOT_ABOUT_VALUES for error in verdict.errors):
        failure.cause = requirement_cause(case, verdict.errors)
    elif case.rehearsal:  # a rare outcome that another backend happens not to show clears no stage
        failure.cause = without_axes(case.id)
    elif verdict.status is not Status.TIMEOUT:  # each rerun of a hang would cost the whole timeout
        failure.blame = assign_blame(judge, oracle)
    if failure.blame and verdict.status is Status.DIVERGED:
        fixes = _advice(oracle, failure.blame, hints) + fixes
        if step := first_wrong_step(judge, case):
            lines.append(step)
    if verdict.fails:
        failure.digest = verdict_digest(oracle, verdict, is_repeatable=judge.backend.place is Place.INTERPRETER)
        failure.outline = outline_digest(verdict)
        failure.code = _code_of(judge, case, verdict)

    first, *rest = dict.fromkeys(fixes)
    failure.fix = " ".join([first, *(fix[:1].upper() + fix[1:] for fix in rest)])
    failure.message = "\n".join([*lines, *(error.located for error in errors)])
    is_what_was_compiled = len(case.subject.kernels) == 1 and not oracle.logged and ".entry" in failure.code
    cite_ptx(failure, errors, failure.code if is_what_was_compiled else "")
    return failure


def _code_of(judge: Judge, case: Case, verdict: Verdict) -> str:
    is_made_by_the_backend = judge.backend.front_end in (FrontEnd.CHOSEN, FrontEnd.NONE)
    if verdict.kind is FailureKind.COMPILER_TIMEOUT and is_made_by_the_backend:
        return ""  # asking would hang again, for far longer than the timeout
    try:
        return judge.runner.code(judge.spec, case.subject)[:MAX_CODE]
    except LanediffError:
        return ""


def requirement_cause(case: Case, breaches: Sequence[LanediffError]) -> str:
    requirements = len(case.budget)
    for contract in case.contracts:
        requirements += max(1, sum(map(len, contract.facts.values())))
    matrix = without_axes(case.id)
    if requirements == 1 and len(breaches) == 1:
        return SOLE_REQUIREMENT + matrix
    return f"the budgets and contracts of {matrix}"


def _summary(diff: Diff, mismatch: Mismatch) -> str:
    origin = mismatch.check.origin or "the reference"
    return f"{diff.differing:,} of {diff.compared:,} words of `{diff.buffer}` differ from {origin}"


def _as_if_alone(judge: Judge, oracle: Oracle, verdict: Verdict) -> list[LanediffError]:
    """A compiler makes one module of a whole batch, but the lines that a user can find again are those of one case."""
    is_compiled = judge.backend.front_end is not FrontEnd.EMITTER or oracle.case.subject.is_own
    was_alone = verdict.status is Status.TIMEOUT
    if was_alone or not is_compiled or not any(map(cites_ptx, verdict.errors)):
        return verdict.errors
    alone = judge.verdict(oracle).without_hazards()
    return alone.errors if alone.kind is verdict.kind and alone.errors else verdict.errors


def _own_authors(judge: Judge, oracle: Oracle, mismatches: list[Mismatch]) -> dict[str, Authors]:
    """Which lanes and lines of an own kernel write each buffer, as one more run on the interpreter shows."""
    plan = oracle.case.subject
    is_large = any(buffer.sparse for buffer in plan.buffers.values())
    if not mismatches or not plan.is_own or is_large or oracle.unchecked:
        return {}
    with suppress(LanediffError):
        [ending] = judge.interpret([Attempt(plan, probe=Probe.WRITERS)])
        if isinstance(ending, Observation):
            return ending.authors
    return {}


def _show_source(failure: Failure, case: Case, errors: list[LanediffError]) -> None:
    if written := [word.line for diff in failure.diffs for word in diff.words if word.line]:
        source = case.subject.kernels[0].source
        show_source(failure, source, written + lines_in(source, errors))
    else:
        show_source_of_errors(failure, case, errors)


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
