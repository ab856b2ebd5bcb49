"""The data behind the HTML page, held to a budget.

Every result gets a row. What is left of the budget goes to one-line summaries and then to full details, first for one
result of each cause. `page/data.js` is the reader.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from itertools import islice
from typing import Any

from .html_summary import duration
from .outcome import Outcome, headline, outcome_of
from .records import Campaign, Diff, Failure, Finding, Result, Run
from .text import counted, visible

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


class _Table:
    """JSON values by number. A source that failed on four backends is stored once."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self.size = 0

    def add(self, value: Any) -> int:
        text = _encode(value)
        if text not in self.numbers:
            self.numbers[text] = len(self.numbers)
            self.size += len(text) + 1
        return self.numbers[text]

    def fill(self, limit: float, rows: Iterable[int], describe: Callable[[int], Any]) -> dict[int, int]:
        """Adds a description of each row, up to the first that would take the table past `limit` bytes."""
        added = {}
        for row in rows:
            count, size = len(self.numbers), self.size
            number = self.add(describe(row))
            self.size += len(f'"{row}":{number},')
            if self.size > limit:
                self.numbers, self.size = dict(islice(self.numbers.items(), count)), size
                break
            added[row] = number
        return added


def page_data(record: Run | Campaign) -> PageData:
    results, findings, programs = _contents(record)
    row_of = {id(result): row for row, result in enumerate(results)}
    causes = [[row_of[id(result)] for result in group] for group in findings]
    known = [[row_of[id(result)] for result in group] for group in _known_groups(results)]
    explained = [row for row, result in enumerate(results) if result.failure or result.surprise or result.known]
    by_priority = list(dict.fromkeys([*_in_turns([*causes, *known]), *explained]))

    table = _Table()
    document: dict[str, Any] = {"rows": [_row(result, table) for result in results], "findings": causes, "known": known}
    limit = BUDGET - len(_encode(document))
    summary_limit = table.size + (limit - table.size) * SUMMARY_SHARE
    summaries = table.fill(summary_limit, by_priority, lambda row: _summary(results[row], table))
    details = table.fill(limit, by_priority, lambda row: _details(results[row], programs.get(row), table))
    document |= {"summaries": summaries, "details": details}
    text = f"[{_encode(document)},[{','.join(table.numbers)}]]"
    wanted = len(by_priority)
    return PageData(text, len(results), len(causes), len(known), wanted - len(summaries), wanted - len(details))


def clip(text: str, length: int = TEXT_LENGTH) -> str:
    return visible(text if len(text) <= length else f"{text[:length]}… ({len(text) - length:,} more characters)")


def _encode(value: Any) -> str:
    return json.dumps(value, separators=(",", ":")).replace("<", r"\u003c")


def _contents(record: Run | Campaign) -> tuple[list[Result], list[list[Result]], dict[int, Finding]]:
    """The results in the page's order, their grouping by cause, and the random program behind each row."""
    if isinstance(record, Run):
        rank = {outcome: number for number, outcome in enumerate(Outcome)}
        return sorted(record.results, key=lambda result: rank[outcome_of(result)]), record.findings(), {}
    groups = [[finding.result for finding in group] for group in record.causes()]
    return [finding.result for finding in record.findings], groups, dict(enumerate(record.findings))


def _known_groups(results: list[Result]) -> list[list[Result]]:
    by_reason: dict[str, list[Result]] = {}
    for result in results:
        if outcome_of(result) is Outcome.KNOWN:
            by_reason.setdefault(result.known, []).append(result)
    return sorted(by_reason.values(), key=len, reverse=True)


def _in_turns(groups: list[list[int]]) -> list[int]:
    """The first of every group, then the second of every group, and so on."""
    return [
        row for _, _, row in sorted((turn, n, row) for n, group in enumerate(groups) for turn, row in enumerate(group))
    ]


def _row(result: Result, table: _Table) -> list[float]:
    names = (result.id, result.suite, result.backend, result.status, outcome_of(result))
    return [*(table.add(clip(name)) for name in names), result.words_compared, round(result.seconds, 3)]


def _summary(result: Result, table: _Table) -> list[int]:
    texts = (headline(result), result.failure.cause if result.failure else "", result.known)
    return [table.add(clip(text, LINE_LENGTH)) for text in texts]


def _details(result: Result, program: Finding | None, table: _Table) -> Any:
    failure = result.failure or Failure("", "")
    lines = (word.line for diff in failure.diffs for word in diff.words if word.line)
    marked = sorted({*failure.lines, *lines})
    details = {
        "message": failure.message,
        "fix": failure.fix,
        "command": failure.command,
        "surprise": result.surprise,
        "known": result.known,
        "blame": failure.blame and asdict(failure.blame),
        "diffs": [asdict(_shortened(diff)) for diff in failure.diffs[:BUFFERS]],
        "buffers": len(failure.diffs),
        "marked": marked,
        "source": table.add(_listing(failure.source, marked)),
        "code": table.add(_listing(failure.code, [])),
        "facts": list(_facts(result, program).items()),
    }
    return _clipped(details)


def _shortened(diff: Diff) -> Diff:
    lanes = diff.lane_map and replace(diff.lane_map, groups=dict(islice(diff.lane_map.groups.items(), WORKGROUPS)))
    return replace(diff, words=diff.words[:WORDS], lane_map=lanes)


def _listing(text: str, marked: list[int]) -> dict[str, Any] | None:
    """Runs of lines with the number of their first. A long text keeps the lines nearest to the marked ones."""
    if not text:
        return None
    lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n")
    numbers = range(1, len(lines) + 1)
    nearest = sorted(numbers, key=lambda number: min((abs(number - mark) for mark in marked), default=0))
    runs: list[tuple[int, list[str]]] = []
    for number in sorted(nearest[:LISTING_LINES]):
        if not runs or runs[-1][0] + len(runs[-1][1]) != number:
            runs.append((number, []))
        runs[-1][1].append(clip(lines[number - 1], LINE_LENGTH))
    return {"lines": len(lines), "runs": runs}


def _facts(result: Result, program: Finding | None) -> dict[str, str]:
    is_sequence = result.telemetry.get("kernel_launches", 0) + result.telemetry.get("sync_points", 0) > 1
    facts = {
        "Order-dependent": counted(result.words_skipped, "word") if result.words_skipped else "",
        "Orders seen": f"{result.orders:,}" if result.orders else "",
        # Only a sequence, which reads back or launches again, has costs of its own.
        **{name: f"{value:,}" for name, value in result.telemetry.items() if is_sequence},
    }
    if program:
        reduction = f"reduced from {program.original_statements:,} in {duration(program.reduce_seconds)}"
        facts |= {
            "Program": f"number {program.program}, found after {duration(program.found_after)}",
            "Size": f"{counted(program.statements, 'statement')}, {reduction if program.reduced else 'not reduced'}",
            "Case file": program.case_file,
            "Reproducer": program.reproducer,
        }
    return {name: value for name, value in facts.items() if value}


def _clipped(value: Any) -> Any:
    if isinstance(value, dict):
        return {clip(key): _clipped(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_clipped(item) for item in value]
    return clip(value) if isinstance(value, str) else value
