"""What a page lists, and in which sections. It is all that differs between a run, a campaign and a comparison."""

from __future__ import annotations

from dataclasses import dataclass, field

from .comparison import NOTABLE, OUTCOMES, Comparison, Shift
from .outcome import Outcome, outcome_of
from .records import Campaign, Finding, Result, Run, largest_groups_first

Record = Run | Campaign | Comparison

_REMARKS = {
    Shift.NEWLY_FAILING: "Grouped by cause, the most frequent first",
    Shift.FAILING_DIFFERENTLY: "An old failure does not excuse a new one",
    Shift.NO_BASELINE: "Nothing says whether they regressed",
    Shift.FIXED: "Each with the failure that it had",
    Shift.STILL_FAILING: "In the same way as before, so they are no regression",
}


@dataclass(eq=False)
class Entry:
    """One row of the page."""

    result: Result
    standing: str  # its outcome, or in a comparison its shift
    before: Result | None = None
    program: Finding | None = None

    @property
    def failed(self) -> Result:
        """The result whose failure there is to show. For one that was fixed, that is the earlier."""
        if self.before and not self.result.failure:
            return self.before
        return self.result


@dataclass
class Section:
    id: str
    title: str
    remark: str
    groups: list[list[Entry]]
    starts_open: bool = False  # its first group


@dataclass
class Contents:
    entries: list[Entry]
    sections: list[Section]  # those that are not empty
    outcomes: dict[str, Outcome] = field(default_factory=lambda: {outcome: outcome for outcome in Outcome})

    def __post_init__(self) -> None:
        urgency = {standing: rank for rank, standing in enumerate(self.outcomes)}
        self.entries.sort(key=lambda entry: urgency[entry.standing])
        self.sections = [section for section in self.sections if section.groups]


def contents_of(record: Record) -> Contents:
    match record:
        case Run():
            return _of_run(record)
        case Campaign():
            return _of_campaign(record)
        case Comparison():
            return _of_comparison(record)


def _findings(groups: list[list[Entry]]) -> Section:
    return Section("findings", "Findings", "Grouped by cause, the most frequent first", groups, starts_open=True)


def _of_run(run: Run) -> Contents:
    entries = {id(result): Entry(result, outcome_of(result)) for result in run.results}
    by_cause = [[entries[id(result)] for result in group] for group in run.findings()]
    known = (entry for entry in entries.values() if entry.standing is Outcome.KNOWN)
    by_reason = largest_groups_first(known, key=lambda entry: entry.result.known)
    remark = "Listed in an expectation file, so they do not fail the run"
    return Contents([*entries.values()], [_findings(by_cause), Section("known", "Known failures", remark, by_reason)])


def _of_campaign(campaign: Campaign) -> Contents:
    entries = {id(x): Entry(x.result, outcome_of(x.result), program=x) for x in campaign.findings}
    by_cause = [[entries[id(finding)] for finding in group] for group in campaign.causes()]
    return Contents([*entries.values()], [_findings(by_cause)])


def _of_comparison(comparison: Comparison) -> Contents:
    entries = [Entry(change.result, change.shift, change.before) for change in comparison.changes]
    sections = []
    for shift in NOTABLE:
        groups = largest_groups_first((entry for entry in entries if entry.standing is shift), key=_likeness)
        is_regression = OUTCOMES[shift] is Outcome.FAILED
        name = shift.name.lower().replace("_", "-")
        sections.append(Section(name, shift.capitalize(), _REMARKS.get(shift, ""), groups, is_regression))
    return Contents(entries, sections, {str(shift): outcome for shift, outcome in OUTCOMES.items()})


def _likeness(entry: Entry) -> str:
    failed = entry.failed
    if not failed.failure:
        return failed.suite
    return failed.cause or failed.known or failed.id
