"""The top of the HTML page: the verdict, what qualifies it, and the grid of suites and backends."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from .comparison import DOUBT_FIX, Comparison, Shift, VersionChange
from .html_contents import Contents, Record
from .outcome import Outcome, outcome_of, run_problems, skipped_words, why_unfinished
from .records import Campaign, Run, Toolchain
from .text import counted, duration

GRID_ROWS = 40
NOTES = 20

# By exit code, the outcome whose colour the verdict takes.
_OUTCOMES = {0: Outcome.PASSED, 1: Outcome.FAILED, 2: Outcome.REFUSED}
_PARTS = ("compiler", "version", "flags", "device", "arch", "driver")

GridRow = dict[str, Counter[str]]  # by backend, and then by standing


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
    toolchains: dict[str, Toolchain]
    notes: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)  # by standing
    grid: Grid | None = None
    versions: list[VersionChange] = field(default_factory=list)
    verdicts: tuple[str, ...] = ("Passed", "Failed", "No verdict")  # by exit code

    @property
    def verdict(self) -> str:
        return self.verdicts[self.exit_code]

    @property
    def toolchain_parts(self) -> list[str]:
        """Those that some backend has."""
        return [part for part in _PARTS if any(getattr(toolchain, part) for toolchain in self.toolchains.values())]

    @property
    def outcome(self) -> Outcome:
        return _OUTCOMES[self.exit_code]


def summarise(record: Record, contents: Contents) -> Summary:
    if isinstance(record, Comparison):
        return _summarise_comparison(record, contents)
    summary = _summarise_run(record, contents) if isinstance(record, Run) else _summarise_campaign(record)
    summary.facts.append(duration(record.seconds))
    if record.started:
        summary.facts.append(f"started {_moment(record.started)}")
    if record.fault:
        summary.warnings.append(f"The fault `{record.fault}` was injected on purpose.")
    return summary


def _moment(started: str) -> str:
    return started.replace("T", " ").replace("+00:00", " UTC")


def _summarise_run(run: Run, contents: Contents) -> Summary:
    counts: Counter[str] = Counter(map(outcome_of, run.results))
    return Summary(
        kind="run",
        exit_code=run.exit_code,
        headline=_run_headline(run, counts),
        facts=_run_facts(run),
        warnings=_run_warnings(run),
        toolchains=run.toolchains,
        notes=_first_notes(run.notes),
        counts=counts,
        grid=_grid(contents, run.backends()),
    )


def _run_headline(run: Run, counts: Counter[str]) -> str:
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
    return [
        f"{counted(cases, 'case')} on {counted(len(run.backends()), 'backend')}",
        f"{counted(compared, 'word')} compared",
        *(f"{count:,} {reason}" for reason, count in skipped_words(run.results).items()),
    ]


def _run_warnings(run: Run) -> list[str]:
    warnings = list(run_problems(run).values())
    if run.shard != [1, 1]:
        shard = "/".join(map(str, run.shard))
        warnings.append(f"This is only shard {shard}. `lanediff report` merges the shards.")
    return warnings


def _first_notes(notes: list[str]) -> list[str]:
    shown = notes[:NOTES]
    if len(notes) > NOTES:
        shown.append(f"Left out of this page: {counted(len(notes) - NOTES, 'more note')}.")
    return shown


def _grid(contents: Contents, backends: list[str]) -> Grid | None:
    """Where there are too many suites for a row each, those that need attention keep theirs."""
    rows: dict[str, GridRow] = defaultdict(lambda: defaultdict(Counter))
    troubled = set()
    for entry in contents.entries:
        rows[entry.result.suite][entry.result.backend][entry.standing] += 1
        if contents.outcomes[entry.standing] in (Outcome.FAILED, Outcome.REFUSED):
            troubled.add(entry.result.suite)
    if len(rows) * len(backends) <= 1:  # it would only repeat the totals
        return None
    ranked = sorted(troubled) + sorted(rows.keys() - troubled)
    shown = sorted(ranked[:GRID_ROWS])
    left_out = ranked[GRID_ROWS:]
    others: GridRow = defaultdict(Counter)
    for suite in left_out:
        for backend, counts in rows[suite].items():
            others[backend].update(counts)
    return Grid(backends, {suite: rows[suite] for suite in shown}, others, len(left_out))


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
        toolchains=campaign.toolchains,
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


def _summarise_comparison(comparison: Comparison, contents: Contents) -> Summary:
    facts = []
    warnings = []
    for side, run in {"before": comparison.before, "after": comparison.after}.items():
        started = f", started {_moment(run.started)}" if run.started else ""
        facts.append(f"{side}: {counted(len(run.results), 'result')}{started}")
        if run.fault:
            warnings.append(f"The fault `{run.fault}` was injected on purpose, in the run {side}.")
    if doubts := comparison.doubts():
        warnings.append(f"The comparison is not whole: {'; '.join(doubts)}.\nFix: {DOUBT_FIX}")
    if not comparison.versions:
        facts.append("no compiler, driver or device differs")
    backends = dict.fromkeys(change.result.backend for change in comparison.changes)
    return Summary(
        kind="comparison",
        exit_code=comparison.exit_code,
        headline=_comparison_headline(comparison),
        facts=facts,
        warnings=warnings,
        toolchains=comparison.after.toolchains,
        counts=Counter(entry.standing for entry in contents.entries),
        grid=_grid(contents, list(backends)),
        versions=comparison.versions,
        verdicts=("No regression", "Regressed", "No verdict"),
    )


def _comparison_headline(comparison: Comparison) -> str:
    if regressions := comparison.regressions():
        return ", ".join(regressions)
    if doubts := comparison.doubts():
        return doubts[0].capitalize()
    headline = f"{counted(comparison.shared, 'result')} compared"
    if fixed := comparison.of(Shift.FIXED):
        headline += f", and {len(fixed):,} fixed"
    return headline
