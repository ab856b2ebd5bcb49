"""Compares two runs, which is how an upgrade is vetted. Only statuses and digests count, never expectations."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from .records import FAILING, UNJUDGED, Result, Run, Status, Toolchain, backend_family
from .text import counted, first_line, visible

LISTED = 20  # results that `describe` names under each heading
_VERSIONS = ("compiler", "version", "flags", "driver", "device", "arch")


@dataclass
class VersionChange:
    backend: str
    part: str  # a field of `Toolchain`
    before: str
    after: str


@dataclass
class Change:
    before: Result
    after: Result

    @property
    def fails_differently(self) -> bool:
        """For two failures. A digest that is missing on either side shows no difference."""
        if self.before.status is not self.after.status:
            return True
        failures = (self.before.failure, self.after.failure)
        digests = {failure.digest for failure in failures if failure and failure.digest}
        return len(digests) > 1

    @property
    def adds_a_failure(self) -> bool:
        """Each hazard is a failure of its own, and so is whatever goes wrong besides."""
        had = {hazard.digest for hazard in self.before.hazards}
        if any(hazard.digest not in had for hazard in self.after.hazards):
            return True
        before = self.before.besides or self.before
        after = self.after.besides or self.after
        return before.status not in FAILING and after.status in FAILING


@dataclass
class Comparison:
    versions: list[VersionChange] = field(default_factory=list)
    newly_failing: list[Change] = field(default_factory=list)
    newly_unsupported: list[Change] = field(default_factory=list)
    newly_invalid: list[Change] = field(default_factory=list)
    failing_differently: list[Change] = field(default_factory=list)  # another digest, or another way to fail
    still_failing: list[Change] = field(default_factory=list)
    fixed: list[Change] = field(default_factory=list)
    newly_judged: list[Change] = field(default_factory=list)  # passes, and was unsupported or invalid
    added: list[Result] = field(default_factory=list)
    removed: list[Result] = field(default_factory=list)
    shared: int = 0  # results of both runs that at least one of them judged
    incomplete: list[str] = field(default_factory=list)  # "before", "after"
    fault_before: str = ""
    fault_after: str = ""

    def add_pair(self, before: Result, after: Result) -> None:
        """Files the two results of one case under what changed between them."""
        if before.status not in UNJUDGED or after.status not in UNJUDGED:
            self.shared += 1
        if after.status in FAILING:
            self._add_failure(Change(before, after))
        elif after.status is not before.status:
            self._add_other_change(Change(before, after))

    def _add_failure(self, change: Change) -> None:
        if change.adds_a_failure:
            self.newly_failing.append(change)
        elif change.fails_differently:
            self.failing_differently.append(change)
        else:
            self.still_failing.append(change)

    def _add_other_change(self, change: Change) -> None:
        if change.after.status is Status.UNSUPPORTED:
            self.newly_unsupported.append(change)
        elif change.after.status is Status.INVALID:
            self.newly_invalid.append(change)
        elif change.before.status in FAILING:
            self.fixed.append(change)
        else:
            self.newly_judged.append(change)

    @property
    def regressed(self) -> bool:
        return bool(self.newly_failing or self.newly_unsupported)

    def doubts(self) -> list[str]:
        """Why the absence of new failures would not vouch for the second run."""
        reasons = [f"the run {side} is incomplete" for side in self.incomplete]
        if not self.shared:
            reasons.append("the runs have no judged result in common")
        if self.removed:
            reasons.append(f"the run after lacks {counted(len(self.removed), 'result')}")
        if self.newly_invalid:
            reasons.append(f"{counted(len(self.newly_invalid), 'result')} became invalid")
        return reasons

    @property
    def exit_code(self) -> int:
        if self.regressed:
            return 1
        if self.doubts():
            return 2
        return 0


def compare(before: Run, after: Run) -> Comparison:
    old_toolchains = _toolchains(before)
    new_toolchains = _toolchains(after)
    baselines = _pair_backends(old_toolchains, new_toolchains)
    sides = {"before": before, "after": after}
    comparison = Comparison(
        incomplete=[side for side, run in sides.items() if not run.complete],
        fault_before=before.fault,
        fault_after=after.fault,
    )
    for label, baseline in baselines.items():
        comparison.versions += _version_changes(label, old_toolchains[baseline], new_toolchains[label])

    earlier = {(result.id, result.backend): result for result in before.results}
    paired = set()
    for result in after.results:
        key = (result.id, baselines.get(result.backend, result.backend))
        if key in earlier:
            paired.add(key)
            comparison.add_pair(earlier[key], result)
        else:
            comparison.added.append(result)
    comparison.removed = [result for key, result in earlier.items() if key not in paired]
    return comparison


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
    sections = {
        "Newly failing": _change_lines(comparison.newly_failing),
        "Newly unsupported": _change_lines(comparison.newly_unsupported),
        "Newly invalid": _change_lines(comparison.newly_invalid),
        "Failing differently": _change_lines(comparison.failing_differently),
        "Still failing": _change_lines(comparison.still_failing),
        "Fixed": _change_lines(comparison.fixed),
        "Passing, and not judged before": _change_lines(comparison.newly_judged),
        "Only in the run after": _unpaired_lines(comparison.added),
        "Only in the run before": _unpaired_lines(comparison.removed),
    }
    paragraphs = [_version_lines(comparison)]
    paragraphs += [_section_lines(title, entries) for title, entries in sections.items() if entries]
    paragraphs.append(_verdict_lines(comparison))
    return "\n\n".join("\n".join(map(_on_one_line, lines)) for lines in paragraphs)


def _on_one_line(text: str) -> str:
    """A newline inside a name could otherwise pose as a line of the report."""
    return visible(text).replace("\n", r"\n")


def _version_lines(comparison: Comparison) -> Iterator[str]:
    if comparison.versions:
        yield "Versions that differ"
    else:
        yield "No compiler, driver or device differs between the runs."
    for change in comparison.versions:
        yield _transition(f"{change.backend} {change.part}", change.before, change.after)
    if comparison.fault_before or comparison.fault_after:
        yield _transition("injected fault", comparison.fault_before, comparison.fault_after)


def _transition(name: str, before: str, after: str) -> str:
    return f"  {name}: {before or 'none'} -> {after or 'none'}"


def _section_lines(title: str, entries: list[str]) -> Iterator[str]:
    yield f"{title} ({len(entries):,})"
    for entry in entries[:LISTED]:
        yield f"  {entry}"
    if len(entries) > LISTED:
        yield f"  and {len(entries) - LISTED:,} more"


def _change_lines(changes: list[Change]) -> list[str]:
    lines = []
    for change in changes:
        after = change.after
        text = f"{after.id} on {after.backend}: {change.before.status} -> {after.status}"
        if why := first_line(after.message.strip()):
            text += f" ({why})"
        lines.append(text)
    return lines


def _unpaired_lines(results: list[Result]) -> list[str]:
    failing = [result for result in results if result.status in FAILING]
    others = [result for result in results if result.status not in FAILING]
    return [f"{result.id} on {result.backend}: {result.status}" for result in failing + others]


def _verdict_lines(comparison: Comparison) -> Iterator[str]:
    doubts = "; ".join(comparison.doubts())
    if comparison.regressed:
        failing = len(comparison.newly_failing)
        unsupported = len(comparison.newly_unsupported)
        verdict = f"Regressed: {failing:,} newly failing, {unsupported:,} newly unsupported."
        if doubts:
            verdict += f" Also, {doubts}."
        yield verdict
    elif doubts:
        yield f"No verdict: {doubts}."
        yield "Fix: run the same valid cases on the same backends to the end, on both sides."
    else:
        yield f"No regression in {counted(comparison.shared, 'shared result')}."
    if unmatched := [result for result in comparison.added if result.status in FAILING]:
        yield f"Not counted: {counted(len(unmatched), 'failing result')} that the run before does not have."
