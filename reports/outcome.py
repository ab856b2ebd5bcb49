"""What a result means for the gate, once expectations are applied. The formats that count results share it."""

from collections import Counter
from collections.abc import Iterable
from enum import StrEnum

from .records import FAILING, Campaign, Diff, Result, Run, Skip, Status
from .text import counted, first_line

STALE_FIX = "remove the entry, or narrow it to the cases that still need it; `--write-expectations` sees to that."
SKIP_REASONS: dict[str, str] = {
    Skip.REPLAYED: "judged only by replaying the order of atomics",
    Skip.ORDER: "skipped, since the order of atomics decides them",
    Skip.OPEN: "skipped, since the backend's target leaves them open",
    Skip.IGNORED: "skipped, since the case says `compare: none`",
    Skip.UNANSWERED: "skipped, since the case has no answer for them",
}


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


def fix_for(result: Result) -> str:
    """For a result apart from its hazards, each of which has its own."""
    fix = result.failure.fix if result.failure else ""
    if not result.surprise:
        return fix
    if result.hazards or not result.failure:
        return STALE_FIX
    return f"if this is accepted too, `--write-expectations` records it. Otherwise: {fix}"


def skipped_words(results: Iterable[Result]) -> Counter[str]:
    """How many there are for each reason, in words."""
    counts: Counter[str] = Counter()
    for result in results:
        # Results in early files have no reasons, but only a replay counts orders.
        unstated = {Skip.REPLAYED if result.orders else "": result.words_skipped}
        for reason, count in (result.skipped or unstated).items():
            counts[SKIP_REASONS.get(reason, "skipped")] += count
    return +counts


def place_in_matrix(diff: Diff) -> str:
    """Where the wrong words lie, if the buffer is a matrix."""
    matrix = diff.matrix
    if not matrix:
        return ""
    top, bottom = matrix.wrong_rows
    left, right = matrix.wrong_columns
    verb = "fill" if diff.differing == (bottom - top + 1) * (right - left + 1) else "lie within"
    place = f"{_span('row', top, bottom)}, {_span('column', left, right)}"
    text = f"the wrong words {verb} {place}, in a matrix of {matrix.rows:,} by {matrix.columns:,}"
    if matrix.inferred_from:
        text += f" (inferred from {matrix.inferred_from})"
    return text


def _span(noun: str, first: int, last: int) -> str:
    return f"{noun} {first}" if first == last else f"{noun}s {first} to {last}"


def run_problems(run: Run) -> dict[str, str]:
    """What is wrong with a run as a whole, by what should have held."""
    problems = {}
    if not run.complete:
        problems["the run is complete"] = "The run was interrupted, so some cases have no result."
    for backend in run.idle_backends():
        problems[f"{backend} compared something"] = (
            f"{backend} compared nothing: every case was unsupported or invalid."
        )
    return problems


def why_unfinished(campaign: Campaign) -> str:
    reason = "The campaign was interrupted."
    if campaign.write_error:
        reason = f"The campaign stopped: {campaign.write_error}."
    if unsaved := [finding for finding in campaign.findings if not finding.case_file]:
        return f"{reason} {counted(len(unsaved), 'finding')} could not be saved."
    return f"{reason} Its findings are saved." if campaign.findings else reason
