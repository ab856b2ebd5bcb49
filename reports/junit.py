"""JUnit XML, one test suite for each backend. It holds a failure or an error exactly when the exit code is not 0."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from .outcome import Outcome, headline, outcome_of
from .records import Blame, Failure, Result, Run, Toolchain, Word
from .text import joined, visible

_TAGS = {
    Outcome.FAILED: "failure",
    Outcome.REFUSED: "error",
    Outcome.KNOWN: "skipped",
    Outcome.UNSUPPORTED: "skipped",
}
# Each attribute of a suite, and the tag that it counts.
_TOTALS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def to_junit(run: Run) -> str:
    root = Element("testsuites", name="lanediff", time=f"{run.seconds:.3f}")
    for backend in run.backends():
        _add_backend(root, run, backend)
    if problems := _problems(run):
        _add_problems(root, problems)
    _set_totals(root)
    for suite in root:
        _set_totals(suite)
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add(parent: Element, tag: str, text: str = "", /, **attributes: str) -> Element:
    element = SubElement(parent, tag, {name: visible(value) for name, value in attributes.items()})
    element.text = visible(text)
    return element


def _set_totals(element: Element) -> None:
    tags = Counter(descendant.tag for descendant in element.iter())
    for attribute, tag in _TOTALS.items():
        element.set(attribute, str(tags[tag]))


def _add_backend(root: Element, run: Run, backend: str) -> None:
    results = [result for result in run.results if result.backend == backend]
    seconds = sum(result.seconds for result in results)
    suite = _add(root, "testsuite", name=backend, time=f"{seconds:.3f}")
    _add_properties(suite, run, run.toolchains.get(backend, Toolchain()))
    for result in results:
        _add_case(suite, result)


def _add_properties(suite: Element, run: Run, toolchain: Toolchain) -> None:
    values = asdict(toolchain)
    values["shard"] = "/".join(map(str, run.shard))
    values["fault"] = run.fault
    properties = _add(suite, "properties")
    for name, value in values.items():
        if value:
            _add(properties, "property", name=name, value=value)


def _add_case(suite: Element, result: Result) -> None:
    case = _add(suite, "testcase", classname=result.backend, name=result.id, time=f"{result.seconds:.3f}")
    outcome = outcome_of(result)
    if outcome is Outcome.PASSED:
        return
    if outcome is Outcome.KNOWN:
        message = f"known failure: {result.known}"
    else:
        message = joined(": ", [result.status, headline(result)])
    lines = [result.surprise]
    if result.failure:
        lines += _failure_lines(result.failure)
    _add(case, _TAGS[outcome], joined("\n", lines), message=message, type=result.status.value)


def _failure_lines(failure: Failure) -> Iterator[str]:
    if failure.hazards:
        yield from _unsafe_lines(failure)
    else:
        yield from _ending_lines(failure)
    if failure.command:
        yield f"Repeat: {failure.command}"


def _unsafe_lines(failure: Failure) -> Iterator[str]:
    for hazard in failure.hazards:
        yield hazard.located
        yield f"Known: {hazard.known}" if hazard.known else f"Fix: {hazard.fix}"
    if failure.besides and failure.besides.failure:
        yield f"Besides: {failure.besides.status}"
        yield from _ending_lines(failure.besides.failure)


def _ending_lines(failure: Failure) -> Iterator[str]:
    yield failure.message
    for diff in failure.diffs:
        yield f"{diff.buffer}: {diff.differing:,} of {diff.compared:,} differ. {diff.pattern}".strip()
        for word in diff.words:
            yield _word_line(diff.buffer, word)
    if failure.blame:
        yield from _blame_lines(failure.blame)
    if failure.fix:
        yield f"Fix: {failure.fix}"


def _word_line(buffer: str, word: Word) -> str:
    parts = [f"expected {word.expected} ({word.expected_value})", f"got {word.actual} ({word.actual_value})"]
    if word.lane is not None:
        parts.append(f"lane {word.lane}")
    if word.where:
        parts.append(word.where)
    elif word.line:
        parts.append(f"line {word.line}")
    return f"  {buffer}[{word.index}]: {', '.join(parts)}"


def _blame_lines(blame: Blame) -> Iterator[str]:
    steadiness = "steady" if blame.steady else "not steady"
    yield f"Blame: {blame.stage} ({blame.tool}), {steadiness}"
    for rerun, status in blame.evidence.items():
        yield f"  {rerun}: {status}"


def _add_problems(root: Element, problems: dict[str, str]) -> None:
    suite = _add(root, "testsuite", name="lanediff", time="0.000")
    for name, message in problems.items():
        case = _add(suite, "testcase", classname="lanediff", name=name)
        _add(case, "error", message, message=message)


def _problems(run: Run) -> dict[str, str]:
    """What is wrong with the run as a whole, by the name of the test case that reports it."""
    problems = {
        f"{backend} compared something": f"{backend} compared nothing: every case was unsupported or invalid."
        for backend in run.idle_backends()
    }
    if not run.complete:
        problems["the run is complete"] = "The run was interrupted, so some cases have no result."
    if not run.results:
        problems["the run has results"] = "No case ran."
    return problems
