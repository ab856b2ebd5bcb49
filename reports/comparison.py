"""Compares two runs, which is how an upgrade is vetted. Only statuses and digests count, never expectations."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum

from .outcome import Outcome
from .records import FAILING, UNJUDGED, Result, Run, Status, Toolchain, backend_family
from .text import counted, first_line, on_one_line

LISTED = 20  # results that `describe` names under each heading
DOUBT_FIX = "run the same valid cases on the same backends to the end, on both sides."
_VERSIONS = ("compiler", "version", "flags", "driver", "device", "arch")
_WRONG_VALUES = {Status.DIVERGED, Status.FLAKY}  # a flake may fail on every rerun


class Shift(StrEnum):
    """What became of one case on one backend, in the order in which they need attention."""

    NEWLY_FAILING = "newly failing"
    FAILING_DIFFERENTLY = "failing differently"
    NEWLY_UNSUPPORTED = "newly unsupported"
    NEWLY_INVALID = "newly invalid"
    NO_BASELINE = "failing or invalid, and only in the run after"
    REMOVED = "only in the run before"
    FIXED = "fixed"
    STILL_FAILING = "still failing"
    NEWLY_JUDGED = "passing, and not judged before"
    ADDED = "only in the run after"
    STILL_UNJUDGED = "judged in neither run"
    STILL_PASSING = "still passing"


# What each means for the verdict.
OUTCOMES = {
    Shift.NEWLY_FAILING: Outcome.FAILED,
    Shift.FAILING_DIFFERENTLY: Outcome.FAILED,
    Shift.NEWLY_UNSUPPORTED: Outcome.FAILED,
    Shift.NEWLY_INVALID: Outcome.REFUSED,
    Shift.NO_BASELINE: Outcome.REFUSED,
    Shift.REMOVED: Outcome.REFUSED,
    Shift.FIXED: Outcome.PASSED,
    Shift.STILL_FAILING: Outcome.KNOWN,
    Shift.NEWLY_JUDGED: Outcome.PASSED,
    Shift.ADDED: Outcome.UNSUPPORTED,
    Shift.STILL_UNJUDGED: Outcome.UNSUPPORTED,
    Shift.STILL_PASSING: Outcome.PASSED,
}
NOTABLE = [shift for shift in Shift if shift not in (Shift.STILL_UNJUDGED, Shift.STILL_PASSING)]


@dataclass
class VersionChange:
    backend: str
    part: str  # a field of `Toolchain`
    before: str
    after: str


@dataclass
class Change:
    shift: Shift
    result: Result  # of the run after, unless only the run before has one
    before: Result | None = None  # if both have one

    @property
    def statuses(self) -> str:
        if self.before:
            return f"{self.before.status} -> {self.result.status}"
        return str(self.result.status)


@dataclass
class Comparison:
    before: Run
    after: Run
    versions: list[VersionChange] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)

    def of(self, shift: Shift) -> list[Change]:
        return [change for change in self.changes if change.shift is shift]

    @property
    def shared(self) -> int:
        """The results of both runs that at least one of them judged."""
        pairs = [{change.before.status, change.result.status} for change in self.changes if change.before]
        return len([statuses for statuses in pairs if statuses - UNJUDGED])

    def regressions(self) -> list[str]:
        counts = {shift: len(self.of(shift)) for shift in Shift if OUTCOMES[shift] is Outcome.FAILED}
        return [f"{count:,} {shift}" for shift, count in counts.items() if count]

    def doubts(self) -> list[str]:
        """Why the absence of regressions would not vouch for the second run."""
        sides = {"before": self.before, "after": self.after}
        reasons = [f"the run {side} is incomplete" for side, run in sides.items() if not run.complete]
        if not self.shared:
            reasons.append("the runs have no judged result in common")
        if removed := self.of(Shift.REMOVED):
            reasons.append(f"the run after lacks {counted(len(removed), 'result')}")
        if unmatched := self.of(Shift.NO_BASELINE):
            reasons.append(f"the run before lacks {counted(len(unmatched), 'failing or invalid result')}")
        if invalid := self.of(Shift.NEWLY_INVALID):
            reasons.append(f"{counted(len(invalid), 'result')} became invalid")
        return reasons

    @property
    def exit_code(self) -> int:
        if self.regressions():
            return 1
        if self.doubts():
            return 2
        return 0


def compare(before: Run, after: Run) -> Comparison:
    old_toolchains = _toolchains(before)
    new_toolchains = _toolchains(after)
    baselines = _pair_backends(old_toolchains, new_toolchains)
    comparison = Comparison(before, after)
    for label, baseline in baselines.items():
        comparison.versions += _version_changes(label, old_toolchains[baseline], new_toolchains[label])

    earlier = {(result.id, result.backend): _bare(result) for result in before.results}
    paired = set()
    for result in map(_bare, after.results):
        key = (result.id, baselines.get(result.backend, result.backend))
        paired.add(key)
        comparison.changes.append(Change(_shift(earlier.get(key), result), result, earlier.get(key)))
    comparison.changes += [Change(Shift.REMOVED, result) for key, result in earlier.items() if key not in paired]
    return comparison


def _bare(result: Result) -> Result:
    """Without its quarrel with an expectation file, which is no part of a comparison."""
    return replace(result, surprise="")


def _shift(before: Result | None, after: Result) -> Shift:
    if not before:
        return Shift.NO_BASELINE if after.status in FAILING or after.refused else Shift.ADDED
    if after.status in FAILING:
        return _shift_of_failure(before, after)
    if after.status is before.status:
        return Shift.STILL_PASSING if after.status is Status.PASS else Shift.STILL_UNJUDGED
    if after.status is Status.UNSUPPORTED:
        return Shift.NEWLY_UNSUPPORTED
    if after.status is Status.INVALID:
        return Shift.NEWLY_INVALID
    return Shift.FIXED if before.status in FAILING else Shift.NEWLY_JUDGED


def _shift_of_failure(before: Result, after: Result) -> Shift:
    """Each hazard is a failure of its own, and so is whatever goes wrong besides."""
    had = {hazard.digest for hazard in before.hazards}
    if before.status not in FAILING or any(hazard.digest not in had for hazard in after.hazards):
        return Shift.NEWLY_FAILING
    old_ending = before.besides or before
    new_ending = after.besides or after
    if new_ending.status not in FAILING or new_ending.hazards:  # it has only hazards that it had
        return Shift.STILL_FAILING
    if old_ending.status not in FAILING:
        return Shift.NEWLY_FAILING
    return Shift.STILL_FAILING if _fail_alike(old_ending, new_ending) else Shift.FAILING_DIFFERENTLY


def _fail_alike(before: Result, after: Result) -> bool:
    statuses = {before.status, after.status}
    if len(statuses) > 1 and statuses != _WRONG_VALUES:
        return False
    old = before.failure
    new = after.failure
    if not old or not new:
        return True
    if Status.FLAKY in statuses and old.outline and new.outline:
        return old.outline == new.outline
    if Status.FLAKY not in statuses and old.digest and new.digest:
        return old.digest == new.digest
    # Early files have no digest for some failures.
    return {diff.buffer for diff in new.diffs} <= {diff.buffer for diff in old.diffs}


def _toolchains(run: Run) -> dict[str, Toolchain]:
    """The toolchain of every backend, which is empty where the run recorded none."""
    unrecorded = dict.fromkeys((result.backend for result in run.results), Toolchain())
    return unrecorded | run.toolchains


def _pair_backends(old: dict[str, Toolchain], new: dict[str, Toolchain]) -> dict[str, str]:
    """The old backend that each new one is measured against.

    An upgrade changes a label's `@version`. A label without a twin takes the one of its family that has its version,
    or else the only one that the run after no longer has, or else the only one there is.
    """
    baselines = {}
    for label, toolchain in new.items():
        family = [other for other in old if backend_family(other) == backend_family(label)]
        twins = [other for other in family if other == label]
        same_version = [other for other in family if toolchain.version and old[other].version == toolchain.version]
        dropped = [other for other in family if other not in new]
        for candidates in (twins, same_version, dropped, family):
            if len(candidates) == 1:
                baselines[label] = candidates[0]
                break
    return baselines


def _version_changes(backend: str, old: Toolchain, new: Toolchain) -> list[VersionChange]:
    parts = (VersionChange(backend, part, getattr(old, part), getattr(new, part)) for part in _VERSIONS)
    return [part for part in parts if part.before != part.after]


def describe(comparison: Comparison) -> str:
    paragraphs = [_version_lines(comparison)]
    paragraphs += [_section_lines(shift, changes) for shift in NOTABLE if (changes := comparison.of(shift))]
    paragraphs.append(_verdict_lines(comparison))
    return "\n\n".join("\n".join(map(on_one_line, lines)) for lines in paragraphs)


def _version_lines(comparison: Comparison) -> Iterator[str]:
    if comparison.versions:
        yield "Versions that differ"
    else:
        yield "No compiler, driver or device differs between the runs."
    for change in comparison.versions:
        yield _transition(f"{change.backend} {change.part}", change.before, change.after)
    if comparison.before.fault or comparison.after.fault:
        yield _transition("injected fault", comparison.before.fault, comparison.after.fault)


def _transition(name: str, before: str, after: str) -> str:
    return f"  {name}: {before or 'none'} -> {after or 'none'}"


def _section_lines(shift: Shift, changes: list[Change]) -> Iterator[str]:
    yield f"{shift.capitalize()} ({len(changes):,})"
    for change in changes[:LISTED]:
        result = change.result
        text = f"  {result.id} on {result.backend}: {change.statuses}"
        if why := first_line(result.message.strip()):
            text += f" ({why})"
        yield text
    if len(changes) > LISTED:
        yield f"  and {len(changes) - LISTED:,} more"


def _verdict_lines(comparison: Comparison) -> Iterator[str]:
    doubts = "; ".join(comparison.doubts())
    if comparison.regressions():
        shifts = [Shift.NEWLY_FAILING, Shift.NEWLY_UNSUPPORTED]
        if comparison.of(Shift.FAILING_DIFFERENTLY):
            shifts.append(Shift.FAILING_DIFFERENTLY)
        counts = (f"{len(comparison.of(shift)):,} {shift}" for shift in shifts)
        verdict = f"Regressed: {', '.join(counts)}."
        if doubts:
            verdict += f" Also, {doubts}."
        yield verdict
    elif doubts:
        yield f"No verdict: {doubts}."
        yield f"Fix: {DOUBT_FIX}"
    else:
        yield f"No regression in {counted(comparison.shared, 'shared result')}."
