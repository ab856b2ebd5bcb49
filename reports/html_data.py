"""The data behind the HTML page, held to a budget.

Every result gets a row. What is left of the budget goes to one-line summaries and then to full details, first for one
result of each cause. `page/data.js` is the reader.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain, islice
from typing import NamedTuple

from .outcome import Outcome, headline, outcome_of
from .records import Campaign, Diff, Failure, Finding, Result, Run, largest_groups_first
from .text import counted, duration, visible

BUDGET = 8_500_000  # bytes of data, which leaves room under 10 MB for the rest of the page
SUMMARY_SHARE = 0.5  # of what the rows leave
TEXT_LENGTH = 4_000
LINE_LENGTH = 300
LISTING_LINES = 1_500
BUFFERS = 8
WORDS = 32
WORKGROUPS = 64


@dataclass
class PageData:
    json: str  # safe inside a script element
    results: int
    findings: int
    known: int
    without_summary: int
    without_details: int


@dataclass
class _Contents:
    """What the page lists. A row is an index into `results`."""

    results: list[Result]
    findings: list[list[int]]  # the rows of each cause
    known: list[list[int]]  # the rows of each reason that an expectation file gives
    programs: dict[int, Finding]  # the random program behind each row of a campaign


class _Passage(NamedTuple):
    """Consecutive lines of a listing."""

    first: int
    lines: list[str]


class _Table:
    """JSON values by number. A source that failed on four backends is stored once."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self.size = 0

    def add(self, value: object) -> int:
        text = _encode(value)
        if text not in self.numbers:
            self.numbers[text] = len(self.numbers)
            self.size += len(text) + len(",")
        return self.numbers[text]

    def fill(self, limit: float, rows: Iterable[int], describe: Callable[[int], object]) -> dict[int, int]:
        """Adds a description of each row, up to the first that would take the table past `limit` bytes."""
        added = {}
        for row in rows:
            count_before = len(self.numbers)
            size_before = self.size
            number = self.add(describe(row))
            self.size += len(f'"{row}":{number},')
            if self.size > limit:
                # Also takes back the entries that `describe` added.
                self.numbers = dict(islice(self.numbers.items(), count_before))
                self.size = size_before
                break
            added[row] = number
        return added

    def to_json(self) -> str:
        return f"[{','.join(self.numbers)}]"


def page_data(record: Run | Campaign) -> PageData:
    contents = _contents(record)
    results = contents.results
    table = _Table()
    report: dict[str, object] = {
        "rows": [_row(result, table) for result in results],
        "findings": contents.findings,
        "known": contents.known,
    }

    wanted = _rows_by_priority(contents)
    limit = BUDGET - len(_encode(report))
    summary_limit = table.size + (limit - table.size) * SUMMARY_SHARE
    summaries = table.fill(summary_limit, wanted, lambda row: _summary(results[row], table))
    details = table.fill(limit, wanted, lambda row: _details(results[row], contents.programs.get(row), table))
    report["summaries"] = summaries
    report["details"] = details

    return PageData(
        json=f"[{_encode(report)},{table.to_json()}]",
        results=len(results),
        findings=len(contents.findings),
        known=len(contents.known),
        without_summary=len(wanted) - len(summaries),
        without_details=len(wanted) - len(details),
    )


def clip(text: str, length: int = TEXT_LENGTH) -> str:
    if len(text) > length:
        text = f"{text[:length]}… ({len(text) - length:,} more characters)"
    return visible(text)


def _encode(value: object) -> str:
    """JSON with no `<`, so that nothing in it can close the script element."""
    return json.dumps(value, separators=(",", ":")).replace("<", r"\u003c")


def _contents(record: Run | Campaign) -> _Contents:
    programs: dict[int, Finding] = {}
    if isinstance(record, Run):
        urgency = {outcome: rank for rank, outcome in enumerate(Outcome)}
        results = sorted(record.results, key=lambda result: urgency[outcome_of(result)])
        by_cause = record.findings()
    else:
        results = [finding.result for finding in record.findings]
        by_cause = [[finding.result for finding in group] for group in record.causes()]
        programs = dict(enumerate(record.findings))
    known = (result for result in results if outcome_of(result) is Outcome.KNOWN)
    by_reason = largest_groups_first(known, key=lambda result: result.known)
    row_of = {id(result): row for row, result in enumerate(results)}

    def as_rows(groups: list[list[Result]]) -> list[list[int]]:
        return [[row_of[id(result)] for result in group] for group in groups]

    return _Contents(results, as_rows(by_cause), as_rows(by_reason), programs)


def _rows_by_priority(contents: _Contents) -> list[int]:
    """The first row of every group, then the second of every group, and so on. Last, the other rows with details."""
    turns: dict[int, list[int]] = defaultdict(list)
    for group in contents.findings + contents.known:
        for turn, row in enumerate(group):
            turns[turn].append(row)
    rows = list(chain.from_iterable(turns.values()))
    for row, result in enumerate(contents.results):
        if result.failure or result.surprise or result.known or result.counts:
            rows.append(row)
    return list(dict.fromkeys(rows))


def _row(result: Result, table: _Table) -> list[float]:
    names = (result.id, result.suite, result.backend, result.status, outcome_of(result))
    entries = [table.add(clip(name)) for name in names]
    return [*entries, result.words_compared, round(result.seconds, 3)]


def _summary(result: Result, table: _Table) -> list[int]:
    texts = (headline(result), result.cause, result.known)
    return [table.add(clip(text, LINE_LENGTH)) for text in texts]


def _details(result: Result, program: Finding | None, table: _Table) -> object:
    whole = result.failure or Failure("", "")
    failure = _apart_from_hazards(whole)
    marked = _marked_lines(failure)
    details = {
        "hazards": [{"message": x.located, "fix": x.fix, "known": x.known} for x in whole.hazards],
        "message": failure.message,
        "fix": failure.fix,
        "command": failure.command,
        "surprise": result.surprise,
        "known": result.known,
        "blame": asdict(failure.blame) if failure.blame else None,
        "diffs": [asdict(_shortened(diff)) for diff in failure.diffs[:BUFFERS]],
        "buffers": len(failure.diffs),
        "marked": marked,
        "source": table.add(_listing(failure.source, marked)),
        "code": table.add(_listing(failure.code, [])),
        "facts": list(_facts(result, program).items()),
    }
    return _clipped(details)


def _apart_from_hazards(failure: Failure) -> Failure:
    """The page lists the hazards first, and then this, in which their lines stay marked."""
    if not failure.hazards:
        return failure
    besides = failure.besides and failure.besides.failure
    if not besides:
        return replace(failure, message="", fix="")
    if besides.source != failure.source:
        return replace(besides, command=failure.command)  # it shows the specification, whose lines are others
    return replace(besides, command=failure.command, lines=failure.lines + besides.lines)


def _marked_lines(failure: Failure) -> list[int]:
    lines = set(failure.lines)
    for diff in failure.diffs:
        lines.update(word.line for word in diff.words if word.line)
    return sorted(lines)


def _shortened(diff: Diff) -> Diff:
    lane_map = diff.lane_map
    if lane_map:
        first_groups = dict(islice(lane_map.groups.items(), WORKGROUPS))
        lane_map = replace(lane_map, groups=first_groups)
    return replace(diff, words=diff.words[:WORDS], lane_map=lane_map)


def _listing(text: str, marked: list[int]) -> dict[str, object] | None:
    if not text:
        return None
    lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n")
    passages: list[_Passage] = []
    previous = None
    for number in _kept_lines(len(lines), marked):
        if previous != number - 1:
            passages.append(_Passage(number, []))
        passages[-1].lines.append(clip(lines[number - 1], LINE_LENGTH))
        previous = number
    return {"lines": len(lines), "runs": passages}


def _kept_lines(count: int, marked: list[int]) -> Sequence[int]:
    """The numbers of the lines to show. A long text keeps those nearest to the marked ones."""
    numbers = range(1, count + 1)
    if count <= LISTING_LINES or not marked:
        return numbers[:LISTING_LINES]
    nearest_first = sorted(numbers, key=lambda number: min(abs(number - mark) for mark in marked))
    return sorted(nearest_first[:LISTING_LINES])


def _facts(result: Result, program: Finding | None) -> dict[str, str]:
    facts = {name: f"{count:,}" for name, count in result.counts.items()}
    if result.words_skipped:
        facts["Order-dependent"] = counted(result.words_skipped, "word")
    if result.orders:
        facts["Orders seen"] = f"{result.orders:,}"
    # Only a sequence, which reads back or launches again, has costs of its own.
    steps = result.telemetry.get("kernel_launches", 0) + result.telemetry.get("sync_points", 0)
    if steps > 1:
        facts |= {name: f"{value:,}" for name, value in result.telemetry.items()}
    if program:
        facts |= _program_facts(program)
    return facts


def _program_facts(program: Finding) -> dict[str, str]:
    reduction = "not reduced"
    if program.reduced:
        reduction = f"reduced from {program.original_statements:,} in {duration(program.reduce_seconds)}"
    facts = {
        "Program": f"number {program.program}, found after {duration(program.found_after)}",
        "Size": f"{counted(program.statements, 'statement')}, {reduction}",
    }
    if program.case_file:
        facts["Case file"] = program.case_file
    if program.reproducer:
        facts["Reproducer"] = program.reproducer
    return facts


def _clipped(value: object) -> object:
    """`value` with every text in it clipped, at any depth."""
    if isinstance(value, str):
        return clip(value)
    if isinstance(value, dict):
        return {clip(key): _clipped(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_clipped(item) for item in value]
    return value
