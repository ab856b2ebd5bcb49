"""What a result means for the gate, once expectations are applied. The formats that count results share it."""

from enum import StrEnum

from .records import FAILING, Result, Status


class Outcome(StrEnum):
    """In the order in which they need attention."""

    FAILED = "failed"
    REFUSED = "refused"
    KNOWN = "known"
    UNSUPPORTED = "unsupported"
    PASSED = "passed"


def outcome_of(result: Result) -> Outcome:
    if result.red:
        return Outcome.FAILED
    if result.refused:
        return Outcome.REFUSED
    if result.status in FAILING:
        return Outcome.KNOWN
    return Outcome.PASSED if result.status is Status.PASS else Outcome.UNSUPPORTED


def headline(result: Result) -> str:
    """One line on why a result is not a plain pass."""
    message = result.failure.message if result.failure else ""
    return (result.surprise or message).strip().partition("\n")[0]
