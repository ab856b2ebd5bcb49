"""Gives a failure every line that it cites, so that a report can show each with its own file's name and number."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from lanediff.generators.casefile.case import Case
from lanediff.reference.errors import InputError, LanediffError
from lanediff.reference.source import Source, read_source
from lanediff.reports.records import Excerpt, Failure, Moment

FILE_CONTEXT = 4  # lines on each side of a cited one
PTX_CONTEXT = 200
MAX_PLACES = 64
MAX_NAME = 400
PTX = "PTX"
# Only the kinds of file that cases are made from are ever read.
_END_OF_A_PLACE = re.compile(r"(\.(?:ya?ml|j2|py|ptx|cuh?|cc?|cpp|h|hpp|inl))[:(](\d{1,9})")
_START_OF_A_NAME = re.compile(r"(?<![^\s(`'\"])\S")
_PTX_LINE = re.compile(r"\bline (\d{1,9})(?: of the PTX|; (?:error|fatal))")
_STATEMENT = re.compile(r"\s*// line (\d+)$")  # as the emitter heads the instructions of each


def moments_of(errors: Iterable[LanediffError]) -> list[Moment]:
    """Of the first race among them."""
    moments = next((error.moments for error in errors if error.moments), ())
    return [Moment(*moment) for moment in moments]


def show_source(failure: Failure, source: Source, lines: Iterable[int] = ()) -> None:
    failure.source = source.text
    failure.source_file = source.file
    failure.source_numbers = list(source.origins)
    failure.lines = sorted(set(lines))


def show_source_of_errors(failure: Failure, case: Case, errors: Sequence[LanediffError]) -> None:
    """That of the subject, unless the errors are in the program beside an own kernel."""
    plans = filter(None, (case.subject, case.specification))
    sources = [kernel.source for plan in plans for kernel in plan.kernels]
    cited = (source for error in errors for source in sources if lines_in(source, [error]))
    source = next(cited, sources[0])
    show_source(failure, source, lines_in(source, errors))


def lines_in(source: Source, errors: Iterable[LanediffError]) -> list[int]:
    """An error's lines are those of the file in which it is placed."""
    return [line for error in errors if error.where.rpartition(":")[0] == source.file for line in error.lines]


def cites_ptx(error: LanediffError) -> bool:
    return bool(error.ptx and _PTX_LINE.search(error.message))


def cite_ptx(failure: Failure, errors: Iterable[LanediffError], compiled: str = "") -> None:
    """`compiled` is the PTX that is meant where an error does not bring its own."""
    cited: dict[str, set[int]] = defaultdict(set)
    for error in errors:
        cited[error.ptx or compiled] |= _ptx_lines([error.message, error.fix, *(x.quote for x in error.moments)])
    cited[compiled] |= _ptx_lines(word.where for diff in failure.diffs for word in diff.words)
    for ptx, numbers in cited.items():
        if ptx and numbers:
            failure.excerpts += _excerpts(PTX, ptx, numbers, PTX_CONTEXT)
            _mark(failure, _statements_behind(ptx, numbers))


def _ptx_lines(texts: Iterable[str]) -> set[int]:
    return {int(number) for text in texts for number in _PTX_LINE.findall(text)}


def _statements_behind(ptx: str, numbers: Iterable[int]) -> Iterator[int]:
    lines = ptx.split("\n")
    for number in numbers:
        if heading := next(filter(None, map(_STATEMENT.match, reversed(lines[:number]))), None):
            yield int(heading[1])


def cite_files(failure: Failure, folders: dict[str, Path]) -> None:
    """`folders` says where to find the files whose names start so. Other names are paths."""
    texts = [failure.message, failure.fix, *(word.where for diff in failure.diffs for word in diff.words)]
    texts += [moment.quote for moment in failure.moments]
    texts += [moment.quote for hazard in failure.hazards for moment in hazard.moments]
    cited: dict[str, set[int]] = defaultdict(set)
    for names, number in list(_places("\n".join(dict.fromkeys(texts))))[:MAX_PLACES]:
        name = next((x for x in names if x == failure.source_file or _is_file(_path_of(x, folders))), None)
        if name:
            cited[name].add(number)
    for name, numbers in cited.items():
        if name == failure.source_file:
            numbers = _mark(failure, numbers)
        if numbers:
            failure.excerpts += _excerpts(name, _text_of(_path_of(name, folders)), numbers, FILE_CONTEXT)


def _places(text: str) -> Iterator[tuple[list[str], int]]:
    """A name may have spaces, so each line's number comes with every name that could end there, the longest first."""
    for line in text.split("\n"):
        for place in _END_OF_A_PLACE.finditer(line):
            end = place.end(1)
            starts = _START_OF_A_NAME.finditer(line, max(end - MAX_NAME, 0), end)
            yield [line[start.start() : end] for start in starts], int(place[2])


def _path_of(name: str, folders: dict[str, Path]) -> Path:
    for prefix, folder in folders.items():
        if name.startswith(prefix):
            return folder / name.removeprefix(prefix)
    return Path(name)


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # such as a name that is too long
        return False


def _text_of(path: Path) -> str:
    try:
        return read_source(path, str(path)).text
    except InputError:
        return ""


def _mark(failure: Failure, numbers: Iterable[int]) -> set[int]:
    """Marks these lines of the file in the failure's source. Gives back those that lie outside it."""
    numbering = failure.source_numbers or range(1, failure.source.count("\n") + 2)
    marked = {numbering[line - 1] for line in failure.lines if 0 < line <= len(numbering)}
    unmarked = set(numbers) - marked
    inside = {number for number in unmarked if number in numbering}
    failure.lines = sorted({*failure.lines, *(numbering.index(number) + 1 for number in inside)})
    return unmarked - inside


def _excerpts(name: str, text: str, numbers: Iterable[int], context: int) -> list[Excerpt]:
    """Cited lines that lie near each other share one."""
    lines = text.removesuffix("\n").split("\n") if text else []
    groups: list[list[int]] = []
    for number in sorted(number for number in numbers if 0 < number <= len(lines)):
        if not groups or number - groups[-1][-1] > 2 * context:
            groups.append([])
        groups[-1].append(number)
    excerpts = []
    for cited in groups:
        first = max(cited[0] - context, 1)
        excerpts.append(Excerpt(name, first, "\n".join(lines[first - 1 : cited[-1] + context]), cited))
    return excerpts
