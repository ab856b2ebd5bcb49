"""The top of the HTML page: the verdict, what qualifies it, and the grid of suites and backends."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from .outcome import Outcome, outcome_of, why_unfinished
from .records import Campaign, Run
from .text import counted, duration

GRID_ROWS = 40
NOTES = 20

# By exit code: the word for it, and the outcome whose colour it takes.
_VERDICTS = {0: "Passed", 1: "Failed", 2: "No verdict"}
_OUTCOMES = {0: Outcome.PASSED, 1: Outcome.FAILED, 2: Outcome.REFUSED}

GridRow = dict[str, Counter[Outcome]]  # by backend


@dataclass
class Grid:
    backends: list[str]
    suites: dict[str, GridRow]
    others: GridRow  # the suites that got no row, added up
    other_suites: int


@dataclass
class Summary:
    kind: str
    exit_code: int
    headline: str
    facts: list[str]
    warnings: list[str]
    notes: list[str] = field(default_factory=list)
    counts: dict[Outcome, int] = field(default_factory=dict)
    grid: Grid | None = None

    @property
    def verdict(self) -> str:
        return _VERDICTS[self.exit_code]

    @property
    def outcome(self) -> Outcome:
        return _OUTCOMES[self.exit_code]


def summarise(record: Run | Campaign) -> Summary:
    summary = _summarise_run(record) if isinstance(record, Run) else _summarise_campaign(record)
    summary.facts.append(duration(record.seconds))
    if record.started:
        started = record.started.replace("T", " ").replace("+00:00", " UTC")
        summary.facts.append(f"started {started}")
    if record.fault:
        summary.warnings.append(f"The fault {record.fault} was injected on purpose.")
    return summary


def _summarise_run(run: Run) -> Summary:
    counts = Counter(map(outcome_of, run.results))
    return Summary(
        kind="run",
        exit_code=run.exit_code,
        headline=_run_headline(run, counts),
        facts=_run_facts(run),
        warnings=_run_warnings(run),
        notes=_first_notes(run.notes),
        counts=counts,
        grid=_grid(run) if run.results else None,
    )


def _run_headline(run: Run, counts: Counter[Outcome]) -> str:
    total = counted(len(run.results), "result")
    if counts[Outcome.FAILED]:
        causes = [group for group in run.findings() if any(result.red for result in group)]
        return f"{counts[Outcome.FAILED]:,} of {total} failed, from {counted(len(causes), 'cause')}"
    if not run.complete:
        return f"The run stopped after {total}"
    if not run.results:
        return "No case ran"
    if counts[Outcome.REFUSED]:
        return f"{counts[Outcome.REFUSED]:,} of {total} could not be judged"
    if run.idle_backends():
        return "A backend compared nothing"
    if counts[Outcome.KNOWN]:
        return f"{counts[Outcome.PASSED]:,} of {total} passed, and no failure is new"
    return f"{counts[Outcome.PASSED]:,} of {total} passed, and none failed"


def _run_facts(run: Run) -> list[str]:
    cases = len({result.id for result in run.results})
    compared = sum(result.words_compared for result in run.results)
    skipped = sum(result.words_skipped for result in run.results)
    facts = [
        f"{counted(cases, 'case')} on {counted(len(run.backends()), 'backend')}",
        f"{counted(compared, 'word')} compared",
    ]
    if skipped:
        facts.append(f"{skipped:,} order-dependent, judged only in the logged pass")
    return facts


def _run_warnings(run: Run) -> list[str]:
    warnings = []
    if not run.complete:
        warnings.append("The run was interrupted, so some cases have no result.")
    for backend in run.idle_backends():
        warnings.append(f"{backend} compared nothing: every case was unsupported or invalid.")
    if run.shard != [1, 1]:
        shard = "/".join(map(str, run.shard))
        warnings.append(f"This is only shard {shard}. `lanediff report` merges the shards.")
    return warnings


def _first_notes(notes: list[str]) -> list[str]:
    shown = notes[:NOTES]
    if len(notes) > NOTES:
        shown.append(f"Left out of this page: {counted(len(notes) - NOTES, 'more note')}.")
    return shown


def _grid(run: Run) -> Grid:
    """Where there are too many suites for a row each, those that need attention keep theirs."""
    rows: dict[str, GridRow] = defaultdict(lambda: defaultdict(Counter))
    for result in run.results:
        rows[result.suite][result.backend][outcome_of(result)] += 1
    troubled = {result.suite for result in run.results if result.red or result.refused}
    ranked = sorted(troubled) + sorted(rows.keys() - troubled)
    shown = sorted(ranked[:GRID_ROWS])
    left_out = ranked[GRID_ROWS:]
    others: GridRow = defaultdict(Counter)
    for suite in left_out:
        for backend, counts in rows[suite].items():
            others[backend].update(counts)
    return Grid(run.backends(), {suite: rows[suite] for suite in shown}, others, len(left_out))


def _summarise_campaign(campaign: Campaign) -> Summary:
    warnings = []
    if not campaign.complete:
        warnings.append(why_unfinished(campaign))
    discards = [f"{count:,} because {reason}" for reason, count in campaign.discards.items()]
    return Summary(
        kind="fuzz campaign",
        exit_code=campaign.exit_code,
        headline=_campaign_headline(campaign),
        facts=[f"seed {campaign.seed}", f"{counted(campaign.discarded, 'program')} discarded", *discards],
        warnings=warnings,
    )


def _campaign_headline(campaign: Campaign) -> str:
    programs = counted(campaign.programs, "random program")
    if campaign.findings:
        findings = counted(len(campaign.findings), "finding")
        return f"{findings} in {programs}, from {counted(len(campaign.causes()), 'likely cause')}"
    if not campaign.programs:
        return "No program was compared"
    if not campaign.complete:
        return f"The campaign stopped after {programs}"
    return f"No finding in {programs}"
