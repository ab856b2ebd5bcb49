"""Turns what was found in a program into results: one for its host code, and one for each kernel."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from lanediff.backends.registry import INTERPRETER
from lanediff.diagnosis.citations import cite_files, lines_in, show_source
from lanediff.diagnosis.digests import errors_digest
from lanediff.diagnosis.hazards import distinct_hazards, unsafe_failure
from lanediff.oracle.verdict import STATUSES
from lanediff.reference.errors import Hazard, LanediffError, Unsafe
from lanediff.reference.source import Source
from lanediff.reports.records import Failure, Result, Status

from .record import Record

HOST = "main"  # no kernel can have this name


def results_of(record: Record, program: str, ending: LanediffError | None, is_finished: bool) -> Iterator[Result]:
    """`ending` is how the program failed. If it was cut short for a kernel's sake, that kernel's result says why."""
    for name, kernel in record.kernels.items():
        if kernel.launches:
            result = _result(f"{program}/{name}", kernel.hazards.values(), kernel.failure, kernel.source)
            result.seconds = round(kernel.seconds, 4)
            result.telemetry = {"kernel_launches": kernel.launches}
            yield result
    if ending and record.hints:
        ending.message = "\n  ".join([ending.message, *record.hints])
    if is_finished or ending or record.hazards:
        yield _result(f"{program}/{HOST}", record.hazards.values(), ending)


def ended(result_id: str, backend: str, error: LanediffError | None, source: Source | None = None) -> Result:
    if not error:
        return Result(result_id, backend, Status.PASS, required=True)
    failure = Failure(error.located, error.fix, error.located, errors_digest([error]), kind=str(error.kind))
    _cite(failure, [error], source)
    return Result(result_id, backend, STATUSES[error.kind], failure=failure, required=True)


def _result(
    result_id: str, found: Collection[Hazard], error: LanediffError | None, source: Source | None = None
) -> Result:
    ending = ended(result_id, INTERPRETER, error, source)
    hazards = distinct_hazards(hazard.recast(Unsafe) for hazard in found)
    if not hazards:
        return ending
    hazards.sort(key=lambda hazard: (hazard.where.rpartition(":")[0], len(hazard.where), hazard.where))
    failure = unsafe_failure(hazards, ending)
    _cite(failure, found, source)
    return Result(result_id, INTERPRETER, Status.UNSAFE, failure=failure, required=True)


def _cite(failure: Failure, errors: Iterable[LanediffError], source: Source | None) -> None:
    if source:
        show_source(failure, source, lines_in(source, errors))
    cite_files(failure, {})
