"""All that the page shows of one result. `page/detail.js` is the reader."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from itertools import islice
from pathlib import PurePath

from .html_contents import Entry
from .outcome import fix_for, headline, place_in_matrix, skipped_words
from .records import Diff, Failure, Finding, Result
from .text import counted, duration, joined, visible

TEXT_LENGTH = 100_000
LINE_LENGTH = 300
LISTING_LINES = 1_500
BUFFERS = 8
WORDS = 32
WORKGROUPS = 64

Share = Callable[[object], int]  # stores a value once, however many results have it, and gives its number


def clip(text: str, length: int = TEXT_LENGTH) -> str:
    if len(text) > length:
        text = f"{text[:length]}… ({len(text) - length:,} more characters)"
    return visible(text)


def searched_text(entry: Entry) -> str:
    """What a search looks through, beside the row itself."""
    texts = list(entry.result.files)
    if entry.program:
        texts.append(entry.program.case_file)
    for result in filter(None, (entry.result, entry.before)):
        texts.append(result.surprise)
        for failure in result.failures:
            texts += [failure.message, failure.source_file]
            texts += [excerpt.name for excerpt in failure.excerpts]
            texts += [diff.pattern for diff in failure.diffs]
    return clip(joined("\n", dict.fromkeys(texts)))


def details_of(entry: Entry, share: Share) -> dict[str, object]:
    details = _details(entry.failed, entry.program, share)
    if entry.program and entry.program.case_text:
        details["case_file"] = _case_file(entry.program)
    if entry.before and entry.before.failure and entry.failed is not entry.before:
        details["before"] = {"headline": clip(headline(entry.before)), **_details(entry.before, None, share)}
    return details


def _details(result: Result, program: Finding | None, share: Share) -> dict[str, object]:
    failures = result.failures or [Failure("", "")]
    whole = failures[0]
    ending = failures[-1]
    fixes = [fix_for(result)]
    if whole.hazards:  # each is shown with its own message and fix
        ending = replace(ending, message="", fix="") if ending is whole else ending
        fixes = [fix_for(result) if result.surprise else "", ending.fix]
    details = {
        "hazards": [{**asdict(hazard), "message": hazard.located} for hazard in whole.hazards],
        "message": ending.message,
        "moments": [asdict(moment) for moment in ending.moments],
        "fix": joined("\n", fixes),
        "command": whole.command,
        "surprise": result.surprise,
        "known": result.known,
        "blame": asdict(ending.blame) if ending.blame else None,
        "diffs": [_diff(diff) for diff in ending.diffs[:BUFFERS]],
        "buffers": len(ending.diffs),
        "listings": list(_listings(failures, share)),
        "code": share(_listing(ending.code)) if _shows_more(ending) else None,
        "facts": list(_facts(result, program).items()),
    }
    return {name: _clipped(value) for name, value in details.items()}


def _shows_more(failure: Failure) -> bool:
    """Whether there is code that no excerpt shows whole."""
    return bool(failure.code) and all(excerpt.text.strip() != failure.code.strip() for excerpt in failure.excerpts)


def _diff(diff: Diff) -> dict[str, object]:
    lane_map = diff.lane_map
    if lane_map:
        first_groups = dict(islice(lane_map.groups.items(), WORKGROUPS))
        lane_map = replace(lane_map, groups=first_groups)
    return {**asdict(replace(diff, words=diff.words[:WORDS], lane_map=lane_map)), "place": place_in_matrix(diff)}


def _listings(failures: list[Failure], share: Share) -> Iterator[dict[str, object]]:
    """`marked` counts from the listing's first line, whatever number that has."""
    for source in dict.fromkeys(failure.source for failure in failures if failure.source):
        showing = [failure for failure in failures if failure.source == source]
        marked = sorted({line for failure in showing for line in _marked_lines(failure)})
        listing = _listing(source, showing[0].source_numbers, marked)
        yield {"name": showing[0].source_file, "text": share(listing), "marked": marked}
    excerpts = {repr(excerpt): excerpt for failure in failures for excerpt in failure.excerpts}
    for excerpt in excerpts.values():
        marked = [number - excerpt.first + 1 for number in excerpt.cited]
        numbers = range(excerpt.first, excerpt.first + excerpt.text.count("\n") + 1)
        yield {"name": excerpt.name, "text": share(_listing(excerpt.text, numbers, marked)), "marked": marked}


def _marked_lines(failure: Failure) -> list[int]:
    return failure.lines + [word.line for diff in failure.diffs for word in diff.words if word.line]


def _listing(text: str, numbers: Sequence[int] = (), marked: Sequence[int] = ()) -> dict[str, object]:
    """Each line that is kept has its position, its number in its file, and its text."""
    lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n")
    kept = []
    for position in _kept_lines(len(lines), marked):
        number = numbers[position - 1] if position <= len(numbers) else position
        kept.append((position, number, clip(lines[position - 1], LINE_LENGTH)))
    return {"count": len(lines), "lines": kept}


def _kept_lines(count: int, marked: Sequence[int]) -> Sequence[int]:
    """A long text keeps the lines that are nearest to the marked ones."""
    positions = range(1, count + 1)
    if count <= LISTING_LINES or not marked:
        return positions[:LISTING_LINES]
    reach = max(LISTING_LINES // len(marked) // 2, 1)
    near = {position for mark in marked for position in range(mark - reach, mark + reach + 1)}
    return sorted(position for position in near if position in positions)


def _case_file(program: Finding) -> dict[str, object]:
    """Its text is whole and exact, since it is there to be run."""
    data_files = [(clip(name), data) for name, data in program.data_files.items()]
    return {"name": clip(PurePath(program.case_file).name), "text": program.case_text, "data_files": data_files}


def _facts(result: Result, program: Finding | None) -> dict[str, str]:
    facts = {name: f"{count:,}" for name, count in result.counts.items()}
    if skipped := skipped_words([result]):
        facts["Words"] = "; ".join(f"{count:,} {reason}" for reason, count in skipped.items())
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
        facts["Saved as"] = program.case_file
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
