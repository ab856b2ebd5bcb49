"""JUnit XML, one test suite for each backend. It holds a failure or an error exactly when the exit code is not 0."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from .comparison import DOUBT_FIX, NOTABLE, OUTCOMES, Change, Comparison
from .outcome import Outcome, fix_for, headline, outcome_of, place_in_matrix, run_problems
from .records import Blame, Failure, Result, Run, Toolchain, Word
from .text import joined, visible

_TAGS = {
    Outcome.FAILED: "failure",
    Outcome.REFUSED: "error",
    Outcome.KNOWN: "skipped",
    Outcome.UNSUPPORTED: "skipped",
}
# Each attribute, and the tag that it counts. Jenkins's schema allows `skipped` only on a single suite.
_TOTALS = {"tests": "testcase", "failures": "failure", "errors": "error"}
_SUITE_TOTALS = {**_TOTALS, "skipped": "skipped"}


def to_junit(record: Run | Comparison) -> str:
    root = _of_run(record) if isinstance(record, Run) else _of_comparison(record)
    _set_totals(root, _TOTALS)
    for suite in root:
        _set_totals(suite, _SUITE_TOTALS)
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _of_run(run: Run) -> Element:
    root = Element("testsuites", name="lanediff", time=f"{run.seconds:.3f}")
    for backend in run.backends():
        results = [result for result in run.results if result.backend == backend]
        suite = _add_suite(root, backend, results, _properties(run, backend))
        for result in results:
            _add_result(suite, result)
    problems = run_problems(run)
    if not run.results:
        problems["the run has results"] = "No case ran."
    _add_problems(root, problems)
    return root


def _of_comparison(comparison: Comparison) -> Element:
    """A test fails if its case regressed. One that still fails as it did is skipped."""
    root = Element("testsuites", name="lanediff comparison", time=f"{comparison.after.seconds:.3f}")
    for backend in dict.fromkeys(change.result.backend for change in comparison.changes):
        changes = [change for change in comparison.changes if change.result.backend == backend]
        properties = _properties(comparison.after, backend)
        properties |= {f"{x.part} before": x.before or "none" for x in comparison.versions if x.backend == backend}
        properties["fault before"] = comparison.before.fault
        suite = _add_suite(root, backend, [change.result for change in changes], properties)
        for change in changes:
            _add_change(suite, change)
    if doubts := comparison.doubts():
        _add_problems(root, {"the runs can be compared": f"No verdict: {'; '.join(doubts)}. Fix: {DOUBT_FIX}"})
    return root


def _add(parent: Element, tag: str, text: str = "", /, **attributes: str) -> Element:
    element = SubElement(parent, tag, {name: visible(value) for name, value in attributes.items()})
    element.text = visible(text)
    return element


def _set_totals(element: Element, totals: dict[str, str]) -> None:
    tags = Counter(descendant.tag for descendant in element.iter())
    for attribute, tag in totals.items():
        element.set(attribute, str(tags[tag]))


def _add_suite(root: Element, backend: str, results: list[Result], properties: dict[str, str]) -> Element:
    seconds = sum(result.seconds for result in results)
    suite = _add(root, "testsuite", name=backend, time=f"{seconds:.3f}")
    listed = _add(suite, "properties")
    for name, value in properties.items():
        if value:
            _add(listed, "property", name=name, value=value)
    return suite


def _properties(run: Run, backend: str) -> dict[str, str]:
    toolchain = run.toolchains.get(backend, Toolchain())
    return {**asdict(toolchain), "shard": "/".join(map(str, run.shard)), "fault": run.fault}


def _add_case(suite: Element, result: Result) -> Element:
    return _add(suite, "testcase", classname=result.backend, name=result.id, time=f"{result.seconds:.3f}")


def _add_result(suite: Element, result: Result) -> None:
    case = _add_case(suite, result)
    outcome = outcome_of(result)
    if outcome is Outcome.PASSED:
        return
    if outcome is Outcome.KNOWN:
        message = f"known failure: {result.known}"
    else:
        message = joined(": ", [result.status, headline(result)])
    _add(case, _TAGS[outcome], _story(result), message=message, type=result.status.value)


def _add_change(suite: Element, change: Change) -> None:
    result = change.result
    case = _add_case(suite, result)
    outcome = OUTCOMES[change.shift]
    message = joined(": ", [f"{change.shift} ({change.statuses})", headline(result)])
    if outcome is not Outcome.PASSED:
        earlier = f"Before: {headline(change.before)}" if change.before and change.before.failure else ""
        _add(case, _TAGS[outcome], joined("\n", [_story(result), earlier]), message=message, type=change.shift.value)
    elif change.shift in NOTABLE:
        _add(case, "system-out", message)


def _story(result: Result) -> str:
    lines = []
    if result.surprise:
        lines += [result.surprise, f"Fix: {fix_for(result)}"]
    if result.failure:
        lines += _failure_lines(result.failure)
    return joined("\n", lines)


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
        yield place_in_matrix(diff)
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
    """Each is a test case with an error."""
    if not problems:
        return
    suite = _add(root, "testsuite", name="lanediff", time="0.000")
    for name, message in problems.items():
        case = _add(suite, "testcase", classname="lanediff", name=name)
        _add(case, "error", message, message=message)
