"""Short names for failures, by which an expectation accepts one and no other.

A digest holds all that is the same whenever the failure recurs, and nothing that moves with an edit elsewhere in a
file, with the folder of the run, or with the order that a device gives to atomics.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable

from lanediff.oracle.compare import Mismatch
from lanediff.oracle.oracle import Oracle
from lanediff.oracle.verdict import Verdict
from lanediff.reference.errors import FailureKind, LanediffError

LENGTH = 12
STATED_EXACTLY = (FailureKind.BUDGET, FailureKind.CONTRACT)  # their messages hold nothing that varies
LATE = (FailureKind.TIMEOUT, FailureKind.COMPILER_TIMEOUT)  # their messages tell only how far it happened to get
_PLACES_AND_NUMBERS = re.compile(r"\S+:\d+|\S*/\S+|\b0x[0-9a-fA-F]+|\d+")


def digest_of(parts: Iterable[str | bytes]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.encode(errors="replace") if isinstance(part, str) else part)
    return digest.hexdigest()[:LENGTH]


def errors_digest(errors: Iterable[LanediffError]) -> str:
    return digest_of(sorted(map(_identity, errors)))


def _identity(error: LanediffError) -> str:
    if error.detail or error.kind in LATE:
        words = error.detail
    elif error.kind in STATED_EXACTLY:
        words = error.message
    else:
        words = _PLACES_AND_NUMBERS.sub("", error.message)
    return f"{error.kind}: {words}\n"


def verdict_digest(oracle: Oracle, verdict: Verdict, is_repeatable: bool) -> str:
    """`is_repeatable` says that the backend orders atomics alike on every run, as the interpreter does."""
    varying: set[str] = set()
    if oracle.logged and oracle.prediction and not is_repeatable:
        varying = {*oracle.prediction.order.reach, *oracle.prediction.order.logged}
    parts: list[str | bytes] = []
    for mismatch in verdict.mismatches:
        parts.append(mismatch.check.buffer)
        if mismatch.check.buffer not in varying:
            parts += _wrong_words(mismatch)
    if verdict.errors:
        steady = [error for error in verdict.errors if is_repeatable or not _tells_of_values(error)]
        parts += [errors_digest(steady), *sorted({str(error.kind) for error in verdict.errors})]
    # Unless it samples, a case for a device depends on no order, and the words name the wrong instructions.
    if oracle.case.needs and not oracle.case.rehearsal:
        parts += [error.message for error in verdict.errors if _tells_of_values(error)]
    if is_repeatable:
        parts.append(verdict.rejected)
    return digest_of(parts)


def _tells_of_values(error: LanediffError) -> bool:
    """As a log that no order of atomics gives does. On a device, its words change from run to run."""
    return error.kind is FailureKind.WRONG_RESULT


def _wrong_words(mismatch: Mismatch) -> list[bytes]:
    return [mismatch.wrong.astype("<i8").tobytes(), mismatch.actual[mismatch.wrong].tobytes()]


def outline_digest(verdict: Verdict) -> str:
    """What stays of a flake from one run to the next: which buffers are wrong, and the kinds of its errors."""
    buffers = {mismatch.check.buffer for mismatch in verdict.mismatches}
    kinds = {str(error.kind) for error in verdict.errors}
    return digest_of(["outline", repr(sorted(buffers)), repr(sorted(kinds))])
