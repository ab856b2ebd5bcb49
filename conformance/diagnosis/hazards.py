"""The result of an own kernel that has hazards: each of them, and what the kernel does apart from them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from lanediff.backends.spec import BackendSpec
from lanediff.generators.casefile.case import Case
from lanediff.reference.errors import FailureKind, LanediffError
from lanediff.reports.records import Failure, Hazard, Result, Status
from lanediff.reports.text import first_line

from .citations import cite_ptx, moments_of, show_source_of_errors
from .commands import command_for
from .digests import digest_of, errors_digest


def distinct_hazards(errors: Iterable[LanediffError]) -> list[Hazard]:
    hazards: dict[str, Hazard] = {}
    for error in errors:
        digest = errors_digest([error])
        hazard = Hazard(error.message, error.fix, digest, error.where, list(error.lines), moments=moments_of([error]))
        hazards.setdefault(digest, hazard)
    return list(hazards.values())


def unsafe_failure(hazards: list[Hazard], besides: Result | None) -> Failure:
    messages = [hazard.located for hazard in hazards]
    digests = sorted(hazard.digest for hazard in hazards)
    if besides and besides.failure:
        messages.append(besides.failure.message)
        digests.append(besides.failure.digest)
    return Failure(
        message="\n".join(messages),
        fix="\n".join(dict.fromkeys(hazard.fix for hazard in hazards)),
        cause="; ".join(map(first_line, messages)),
        digest=digest_of(digests),
        lines=sorted({line for hazard in hazards for line in hazard.lines}),
        kind=str(FailureKind.UNSAFE),
        hazards=hazards,
        besides=besides,
    )


def unsafe_result(
    case: Case, spec: BackendSpec, errors: Sequence[LanediffError], besides: Result | None = None
) -> Result:
    """`besides` is the result with the hazards left aside, if the backend got to run the kernel to its end."""
    hazards = distinct_hazards(errors)
    failure = unsafe_failure(hazards, besides)
    failure.command = command_for(case.selector, spec)
    shown = [error for error in errors if any(error.message == hazard.message for hazard in hazards)]
    show_source_of_errors(failure, case, shown)
    cite_ptx(failure, shown)
    result = Result(case.id, spec.label, Status.UNSAFE, failure=failure, required=True)
    if besides:
        result.words_compared = besides.words_compared
        result.words_skipped = besides.words_skipped
        result.skipped = besides.skipped
        result.seconds = besides.seconds
    return result
