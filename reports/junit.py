"""JUnit XML, one test suite for each backend. It holds a failure or an error exactly when the exit code is not 0."""

from collections import Counter
from dataclasses import asdict
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from .outcome import Outcome, headline, outcome_of
from .records import Failure, Result, Run, Toolchain
from .text import visible

_TAGS = {
    Outcome.FAILED: "failure",
    Outcome.REFUSED: "error",
    Outcome.KNOWN: "skipped",
    Outcome.UNSUPPORTED: "skipped",
}
_TOTALS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def to_junit(run: Run) -> str:
    root = Element("testsuites", name="lanediff", time=f"{run.seconds:.3f}")
    by_backend: dict[str, list[Result]] = {backend: [] for backend in run.toolchains}
    for result in run.results:
        by_backend.setdefault(result.backend, []).append(result)
    for backend, results in by_backend.items():
        suite = _add(root, "testsuite", name=backend, time=f"{sum(result.seconds for result in results):.3f}")
        _add_properties(suite, run, run.toolchains.get(backend, Toolchain()))
        for result in results:
            _add_case(suite, result)
    if problems := _problems(run):
        suite = _add(root, "testsuite", name="lanediff", time="0.000")
        for name, message in problems.items():
            _add(_add(suite, "testcase", classname="lanediff", name=name), "error", message, message=message)
    for element in (root, *root):
        tags = Counter(descendant.tag for descendant in element.iter())
        element.attrib.update({name: str(tags[tag]) for name, tag in _TOTALS.items()})
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add(parent: Element, tag: str, text: str = "", /, **attributes: str) -> Element:
    element = SubElement(parent, tag, {name: visible(value) for name, value in attributes.items()})
    element.text = visible(text)
    return element


def _add_properties(suite: Element, run: Run, toolchain: Toolchain) -> None:
    properties = _add(suite, "properties")
    for name, value in {**asdict(toolchain), "shard": "/".join(map(str, run.shard)), "fault": run.fault}.items():
        if value:
            _add(properties, "property", name=name, value=value)


def _add_case(suite: Element, result: Result) -> None:
    case = _add(suite, "testcase", classname=result.backend, name=result.id, time=f"{result.seconds:.3f}")
    outcome = outcome_of(result)
    if outcome is Outcome.PASSED:
        return
    reason = ("known failure", result.known) if outcome is Outcome.KNOWN else (result.status, headline(result))
    lines = [result.surprise, *(_explanation(result.failure) if result.failure else [])]
    text = "\n".join(filter(None, lines))
    _add(case, _TAGS[outcome], text, message=": ".join(filter(None, reason)), type=result.status.value)


def _explanation(failure: Failure) -> list[str]:
    lines = [failure.message]
    for diff in failure.diffs:
        lines.append(f"{diff.buffer}: {diff.differing:,} of {diff.compared:,} differ. {diff.pattern}".strip())
        for word in diff.words:
            places = (word.lane is not None and f"lane {word.lane}", word.where or (word.line and f"line {word.line}"))
            lines.append(
                f"  {diff.buffer}[{word.index}]: expected {word.expected} ({word.expected_value}), "
                f"got {word.actual} ({word.actual_value}){''.join(f', {place}' for place in places if place)}"
            )
    if blame := failure.blame:
        lines.append(f"Blame: {blame.stage} ({blame.tool}), {'steady' if blame.steady else 'not steady'}")
        lines += [f"  {rerun}: {status}" for rerun, status in blame.evidence.items()]
    return [*lines, failure.fix and f"Fix: {failure.fix}", failure.command and f"Repeat: {failure.command}"]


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
