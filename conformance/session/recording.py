"""Rewrites an expectation file, so that a run passes with it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from lanediff.backends.descriptor import Place
from lanediff.backends.registry import descriptor_of
from lanediff.reports.records import FAILING, INFERRED, Hazard, Result, Run, Status
from lanediff.reports.text import first_line

from .expectation_files import Expectation, read_expectations, to_yaml
from .expectations import can_be_known, covers, deciding, ending_of, facts_of, load_expectations, objection
from .files import is_stream

EXCEPTION = "it passes, though a wider entry covers it"
HAZARD_EXCEPTION = "it lacks a hazard that a wider entry covers"


def entries_in(path: Path | None) -> list[Expectation]:
    if not path or is_stream(path) or not path.exists():
        return []
    return read_expectations(path)


def to_expectations(run: Run, earlier: Sequence[Expectation] = ()) -> str:
    """The earlier entries that the run does not refute, then those that it still needs in order to pass."""
    results = [result for result in run.results if can_be_known(result)]
    kept = [entry for entry in earlier if not _refuted(entry, results, run)]
    for result in results:
        kept += _new_hazards(result, _facts(result, run), kept)
    vendor_bugs = {entry.reason for entry in load_expectations([], strict=False)}
    added = []
    for result in results:
        facts = _facts(result, run)
        exceptions = _hazard_exceptions(result, facts, kept)
        added += exceptions
        ending = ending_of(result)
        if not ending:
            continue
        if entry := deciding(result.id, facts, kept + exceptions).ending:
            needs_entry = bool(objection(entry, ending))
        else:
            needs_entry = ending.status in FAILING and ending.known.removesuffix(INFERRED) not in vendor_bugs
        if needs_entry:
            added.append(_ending_entry(ending, facts, deciding(result.id, facts, earlier).ending))
            if not ending.failure:  # an entry that expects `pass` sets aside those for hazards too
                added += _hazards_here(result, facts, kept)
    return to_yaml(kept + added)


def _facts(result: Result, run: Run) -> dict[str, str]:
    return facts_of(result.backend, run.toolchains[result.backend])


def _scope(facts: dict[str, str]) -> dict[str, list[str]]:
    """A plug-in's driver may hold a compiler. Elsewhere the version and the architecture decide what code runs."""
    is_plugin = descriptor_of(facts["backend"]).place is Place.PLUGIN
    left_out = () if is_plugin else ("driver", "device")
    return {key: [value] for key, value in facts.items() if value and key not in left_out}


def _new_hazards(result: Result, facts: dict[str, str], entries: Sequence[Expectation]) -> list[Expectation]:
    """A hazard is the kernel's own, so its entry holds on every backend and toolchain."""
    if not result.hazards:
        return []
    listed = {digest for entry in entries if covers(entry, result.id, facts) for digest in entry.digests}
    return [_hazard_entry(result, hazard, {}, {}) for hazard in result.hazards if hazard.digest not in listed]


def _hazard_exceptions(result: Result, facts: dict[str, str], entries: Sequence[Expectation]) -> list[Expectation]:
    """Where the entries that must stay do not name just this result's hazards, they are set aside for it."""
    held_against = deciding(result.id, facts, entries)
    has_stale_entry = any(objection(entry, result) for entry in held_against.hazards)
    has_new_hazard = any(hazard.digest not in held_against.hazard_digests for hazard in result.hazards)
    if has_stale_entry:
        exception = Expectation(result.id, HAZARD_EXCEPTION, Status.PASS, _scope(facts), [])
        return [exception, *_hazards_here(result, facts, entries)]
    return _hazards_here(result, facts, entries) if has_new_hazard else []


def _hazards_here(result: Result, facts: dict[str, str], entries: Sequence[Expectation]) -> list[Expectation]:
    reasons = {digest: entry.reason for entry in entries if covers(entry, result.id, facts) for digest in entry.digests}
    return [_hazard_entry(result, hazard, _scope(facts), reasons) for hazard in result.hazards]


def _hazard_entry(result: Result, hazard: Hazard, scope: dict[str, list[str]], reasons: dict[str, str]) -> Expectation:
    reason = reasons.get(hazard.digest) or hazard.known or first_line(hazard.located)
    return Expectation(result.id, reason, Status.UNSAFE, scope, [hazard.digest])


def _ending_entry(result: Result, facts: dict[str, str], before: Expectation | None) -> Expectation:
    if not result.failure:
        return Expectation(result.id, EXCEPTION, Status.PASS, _scope(facts), [])
    reason = result.known or result.failure.cause or first_line(result.failure.message)
    if before and before.status is not Status.PASS:
        reason = before.reason
    return Expectation(result.id, reason, result.status, _scope(facts), [result.failure.digest])


def _refuted(entry: Expectation, results: list[Result], run: Run) -> bool:
    """Only an entry for one case can be, and only by a run on all that it names. A prefix may cover cases not run."""
    covered = [result for result in results if result.id == entry.id and covers(entry, result.id, _facts(result, run))]
    tried = [_facts(result, run) for result in covered]
    tried_all = all(set(values) <= {facts[key] for facts in tried} for key, values in entry.scope.items())
    return bool(covered) and tried_all and all(objection(entry, result) for result in covered)
