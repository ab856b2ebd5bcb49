"""The top of the HTML page: the verdict, what qualifies it, and the grid of suites and backends."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from .outcome import Outcome, outcome_of
from .records import Campaign, Run
from .text import counted

GRID_ROWS = 40
NOTES = 20

_VERDICTS = {0: ("Passed", Outcome.PASSED), 1: ("Failed", Outcome.FAILED), 2: ("No verdict", Outcome.REFUSED)}


@dataclass
class Grid:
    backends: list[str]
    suites: dict[str, dict[str, Counter[Outcome]]]
    others: dict[str, Counter[Outcome]]  # the suites that got no row, added up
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
        return _VERDICTS[self.exit_code][0]

    @property
    def outcome(self) -> Outcome:
        return _VERDICTS[self.exit_code][1]


def summarise(record: Run | Campaign) -> Summary:
    summary = _summarise_run(record) if isinstance(record, Run) else _summarise_campaign(record)
    started = record.started.replace("T", " ").replace("+00:00", " UTC")
    summary.facts += filter(None, (duration(record.seconds), started and f"started {started}"))
    if record.fault:
        summary.warnings.append(f"The fault {record.fault} was injected on purpose.")
    return summary


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds // 60:.0f} min {seconds % 60 // 1:.0f} s"


def _summarise_run(run: Run) -> Summary:
    counts = Counter(map(outcome_of, run.results))
    cases = len({result.id for result in run.results})
    backends = list(dict.fromkeys([*run.toolchains, *(result.backend for result in run.results)]))
    facts = [
        f"{counted(cases, 'case')} on {counted(len(backends), 'backend')}",
        f"{counted(sum(result.words_compared for result in run.results), 'word')} compared",
    ]
    if skipped := sum(result.words_skipped for result in run.results):
        facts.append(f"{skipped:,} order-dependent, judged only in the logged pass")
    warnings = [f"{name} compared nothing: every case was unsupported or invalid." for name in run.idle_backends()]
    if not run.complete:
        warnings.insert(0, "The run was interrupted, so some cases have no result.")
    if run.shard != [1, 1]:
        warnings.append(f"This is only shard {'/'.join(map(str, run.shard))}. `lanediff report` merges the shards.")
    notes = run.notes[:NOTES]
    if len(run.notes) > NOTES:
        notes.append(f"Left out of this page: {counted(len(run.notes) - NOTES, 'more note')}.")
    grid = _grid(run, backends) if run.results else None
    return Summary("run", run.exit_code, _run_headline(run, counts), facts, warnings, notes, counts, grid)


def _run_headline(run: Run, counts: Counter[Outcome]) -> str:
    total = counted(len(run.results), "result")
    causes = sum(any(result.red for result in group) for group in run.findings())
    headlines = (
        (causes, f"{counts[Outcome.FAILED]:,} of {total} failed, from {counted(causes, 'cause')}"),
        (not run.complete, f"The run stopped after {total}"),
        (not run.results, "No case ran"),
        (counts[Outcome.REFUSED], f"{counts[Outcome.REFUSED]:,} of {total} could not be judged"),
        (run.idle_backends(), "A backend compared nothing"),
        (counts[Outcome.KNOWN], f"{counts[Outcome.PASSED]:,} of {total} passed, and no failure is new"),
        (True, f"{counts[Outcome.PASSED]:,} of {total} passed, and none failed"),
    )
    return next(text for applies, text in headlines if applies)


def _grid(run: Run, backends: list[str]) -> Grid:
    cells: dict[str, dict[str, Counter[Outcome]]] = defaultdict(lambda: defaultdict(Counter))
    for result in run.results:
        cells[result.suite][result.backend][outcome_of(result)] += 1
    troubled = {result.suite for result in run.results if result.red or result.refused}
    ranked = sorted(cells, key=lambda suite: (suite not in troubled, suite))
    others: dict[str, Counter[Outcome]] = defaultdict(Counter)
    for suite in ranked[GRID_ROWS:]:
        for backend, counts in cells[suite].items():
            others[backend].update(counts)
    return Grid(
        backends, {suite: cells[suite] for suite in sorted(ranked[:GRID_ROWS])}, others, len(ranked[GRID_ROWS:])
    )


def _summarise_campaign(campaign: Campaign) -> Summary:
    programs, found = counted(campaign.programs, "random program"), counted(len(campaign.findings), "finding")
    headlines = (
        (campaign.findings, f"{found} in {programs}, from {counted(len(campaign.causes()), 'likely cause')}"),
        (not campaign.programs, "No program was compared"),
        (not campaign.complete, f"The campaign stopped after {programs}"),
        (True, f"No finding in {programs}"),
    )
    return Summary(
        kind="fuzz campaign",
        exit_code=campaign.exit_code,
        headline=next(text for applies, text in headlines if applies),
        facts=[f"seed {campaign.seed}", f"{counted(campaign.discarded, 'program')} discarded"],
        warnings=[] if campaign.complete else ["The campaign was interrupted."],
    )
