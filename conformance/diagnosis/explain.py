"""Turns a verdict into the failure that people read: what differs, whose fault it is, and what to do."""

from __future__ import annotations

import hashlib
import shlex
from collections.abc import Sequence
from contextlib import suppress

from lanediff.backends.spec import BackendSpec
from lanediff.generators.casefile.case import Case
from lanediff.oracle.compare import Mismatch
from lanediff.oracle.contracts import BrokenContract
from lanediff.oracle.oracle import Oracle
from lanediff.oracle.verdict import Judge, OverBudget, Verdict
from lanediff.reference.errors import LanediffError
from lanediff.reports.records import FAILING, Blame, Failure, Status

from .blame import ADVICE, DISPUTED, DISPUTED_NOTE, assign_blame
from .diffs import describe_mismatch
from .first_step import first_wrong_step

BUFFERS_SHOWN = 4
MAX_CODE = 1 << 17  # characters of PTX kept with a failure


def command_for(selector: Sequence[str], spec: BackendSpec, settings: Sequence[str] = ()) -> str:
    options = [*spec.options(), *settings]
    words = [*options, "--", *selector] if any(x.startswith("-") for x in selector) else [*selector, *options]
    return shlex.join(["lanediff", "run", *words]) if selector else ""


def source_of(case: Case, own: bool) -> str:
    return ((case.subject if own else case.specification) or case.subject).kernels[0].source.text


def explain(judge: Judge, oracle: Oracle, verdict: Verdict) -> Failure:
    case, errors, status = oracle.case, verdict.errors, verdict.status
    shown = _one_for_each_buffer(verdict.mismatches)[:BUFFERS_SHOWN]
    described = [describe_mismatch(oracle, verdict.prediction, mismatch) for mismatch in shown]
    diffs, fixes = [diff for diff, _ in described], [error.fix for error in errors]
    lines = [
        f"{diff.differing:,} of {diff.compared:,} words of `{diff.buffer}` differ from "
        + (mismatch.check.origin or "the reference")
        for diff, mismatch in zip(diffs, shown, strict=True)
    ]
    failure = Failure("", "", diffs=diffs, command=command_for(case.selector, judge.spec))
    written = {word.line for diff in diffs for word in diff.words if word.line}
    failure.source = source_of(case, own=not written)
    failure.lines = sorted(written or {line for error in errors for line in error.lines})
    if status not in FAILING:
        failure.cause = errors[0].message
    elif not diffs and all(isinstance(error, OverBudget | BrokenContract) for error in errors):
        failure.cause = f"a budget or contract of {case.id.split('[')[0]}"
    elif status is not Status.TIMEOUT:  # each rerun of a hang would cost the whole timeout
        failure.blame = assign_blame(judge, oracle)
        if status is Status.DIVERGED:
            fixes = _advice(oracle, failure.blame, [hint for _, hint in described]) + fixes
            lines += filter(None, [first_wrong_step(judge, oracle)])
    if status in FAILING:
        failure.digest = _digest(oracle, verdict)
        with suppress(LanediffError):
            failure.code = judge.runner.code(judge.spec, case.subject)[:MAX_CODE]
    first, *rest = dict.fromkeys(fixes)
    failure.fix = " ".join([first, *(fix[:1].upper() + fix[1:] for fix in rest)])
    failure.message = "\n".join([*lines, *(error.located for error in errors)])
    return failure


def _one_for_each_buffer(mismatches: list[Mismatch]) -> list[Mismatch]:
    """The reference, a known answer and a read would all show the same wrong words. Final contents say the most."""
    chosen: dict[str, Mismatch] = {}
    for mismatch in sorted(mismatches, key=lambda x: x.check.read is not None):
        chosen.setdefault(mismatch.check.buffer, mismatch)
    return list(chosen.values())


def _advice(oracle: Oracle, blame: Blame, hints: list[str]) -> list[str]:
    advice = [ADVICE[blame.stage].format(tool=blame.tool)]
    if blame.stage in ("optimiser", "driver"):
        # Nobody can act on a pattern inside NVIDIA's compiler.
        return advice + [DISPUTED_NOTE] * (DISPUTED in oracle.edges)
    return advice + [f"{hint}." for hint in hints if hint][:1]


def _digest(oracle: Oracle, verdict: Verdict) -> str:
    """Empty where the wrong values could differ from run to run."""
    if not verdict.mismatches or oracle.logged or verdict.errors:
        return ""
    digest = hashlib.sha256()
    for mismatch in verdict.mismatches:
        digest.update(mismatch.check.buffer.encode())
        digest.update(mismatch.wrong.astype("<i8").tobytes())
        digest.update(mismatch.actual[mismatch.wrong].tobytes())
    return digest.hexdigest()[:12]
