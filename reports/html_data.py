"""The data behind the HTML page, held to a budget.

Every result gets a row. What is left of the budget goes to one-line summaries, then to the texts that a search looks
through, and then to full details, each time first for one result of each cause. `page/data.js` is the reader.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain, islice

from .html_contents import Contents, Entry
from .html_details import LINE_LENGTH, clip, details_of, searched_text
from .outcome import headline

BUDGET = 8_500_000  # bytes of data, which leaves room under 10 MB for the rest of the page
SHARE = 0.35  # of what is left, for the summaries and then for the searched texts


@dataclass
class PageData:
    json: str  # safe inside a script element
    without_summary: int
    without_search: int
    without_details: int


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

    def fill(self, room: float, rows: Iterable[int], describe: Callable[[int], object]) -> dict[int, int]:
        """Adds a description of each row, up to the first that would need more than `room` bytes in all."""
        limit = self.size + room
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


def page_data(contents: Contents) -> PageData:
    entries = contents.entries
    row_of = {entry: row for row, entry in enumerate(entries)}
    table = _Table()
    sections = []
    for section in contents.sections:
        groups = [[row_of[entry] for entry in group] for group in section.groups]
        sections.append({"id": section.id, "groups": groups, "open": section.starts_open})
    report: dict[str, object] = {
        "rows": [_row(entry, table) for entry in entries],
        "sections": sections,
        "outcomes": contents.outcomes,
        "summaries": {},
        "searched": {},
        "details": {},
    }
    limit = BUDGET - len(_encode([report, []]))

    wanted = [row_of[entry] for entry in _by_priority(contents) if _has_details(entry)]
    searchable = list(dict.fromkeys([*wanted, *(row for entry, row in row_of.items() if entry.result.files)]))
    summaries = table.fill((limit - table.size) * SHARE, wanted, lambda row: _summary(entries[row], table))
    searched = table.fill((limit - table.size) * SHARE, searchable, lambda row: searched_text(entries[row]))
    details = table.fill(limit - table.size, wanted, lambda row: details_of(entries[row], table.add))
    report |= {"summaries": summaries, "searched": searched, "details": details}

    return PageData(
        json=f"[{_encode(report)},{table.to_json()}]",
        without_summary=len(wanted) - len(summaries),
        without_search=len(searchable) - len(searched),
        without_details=len(wanted) - len(details),
    )


def _encode(value: object) -> str:
    """JSON with no `<`, so that nothing in it can close the script element."""
    return json.dumps(value, separators=(",", ":")).replace("<", r"\u003c")


def _by_priority(contents: Contents) -> list[Entry]:
    """The first of every group, then the second of every group, and so on. Last, those in no group."""
    turns: dict[int, list[Entry]] = defaultdict(list)
    for section in contents.sections:
        for group in section.groups:
            for turn, entry in enumerate(group):
                turns[turn].append(entry)
    return list(dict.fromkeys(chain(*turns.values(), contents.entries)))


def _has_details(entry: Entry) -> bool:
    result = entry.failed
    return bool(result.red or result.refused or result.failure or result.known or result.words_skipped or result.counts)


def _row(entry: Entry, table: _Table) -> list[float]:
    result = entry.result
    was = entry.before.status if entry.before else ""
    names = (result.id, result.suite, result.backend, result.status, was, entry.standing)
    return [*(table.add(clip(name)) for name in names), result.words_compared, round(result.seconds, 3)]


def _summary(entry: Entry, table: _Table) -> list[int]:
    result = entry.failed
    suspect = "" if result.surprise else result.cause
    return [table.add(clip(text, LINE_LENGTH)) for text in (headline(result), suspect, result.known)]
