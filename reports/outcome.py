"""What a result means for the gate, once expectations are applied. The formats that count results share it."""

from enum import StrEnum

from .records import FAILING, Campaign, Result, Status
from .text import counted, first_line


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
    if result.status is Status.PASS:
        return Outcome.PASSED
    return Outcome.UNSUPPORTED


def headline(result: Result) -> str:
    """One line on why a result is not a plain pass."""
    new = [hazard.located for hazard in result.hazards if not hazard.known]
    if result.besides and result.besides.red:
        new.append(result.besides.message)
    why = result.surprise or next(iter(new), result.message)
    return first_line(why.strip())


def why_unfinished(campaign: Campaign) -> str:
    reason = "The campaign was interrupted."
    if campaign.write_error:
        reason = f"The campaign stopped: {campaign.write_error}."
    if unsaved := [finding for finding in campaign.findings if not finding.case_file]:
        return f"{reason} {counted(len(unsaved), 'finding')} could not be saved."
    return f"{reason} Its findings are saved." if campaign.findings else reason
