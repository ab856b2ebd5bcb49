"""Compares two runs, which is how an upgrade is vetted. Only statuses and digests count, never expectations."""

from __future__ import annotations

from dataclasses import dataclass, field

from .records import FAILING, Result, Run, Status, Toolchain
from .text import counted, visible

LISTED = 20  # results that `describe` names under each heading
_VERSIONS = ("compiler", "version", "flags", "driver", "device", "arch")
_UNJUDGED = (Status.UNSUPPORTED, Status.INVALID)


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
    faults: list[str] = field(default_factory=lambda: ["", ""])  # injected before, and after

    def doubts(self) -> list[str]:
        """Why the absence of new failures would not vouch for the second run."""
        reasons = {
            **{f"the run {side} is incomplete": True for side in self.incomplete},
            "the runs have no judged result in common": not self.shared,
            f"the run after lacks {counted(len(self.removed), 'result')}": bool(self.removed),
            f"{counted(len(self.newly_invalid), 'result')} became invalid": bool(self.newly_invalid),
        }
        return [reason for reason, holds in reasons.items() if holds]

    @property
    def exit_code(self) -> int:
        if self.newly_failing or self.newly_unsupported:
            return 1
        return 2 if self.doubts() else 0


def compare(before: Run, after: Run) -> Comparison:
    baselines = _pair_backends(before, after)
    comparison = Comparison(
        versions=_version_changes(before, after, baselines),
        incomplete=[side for side, run in (("before", before), ("after", after)) if not run.complete],
        faults=[before.fault, after.fault],
    )
    earlier = {(result.id, result.backend): result for result in before.results}
    paired = set()
    for new in after.results:
        key = (new.id, baselines.get(new.backend, new.backend))
        if key not in earlier:
            comparison.added.append(new)
            continue
        old = earlier[key]
        paired.add(key)
        comparison.shared += old.status not in _UNJUDGED or new.status not in _UNJUDGED
        if (changes := _list_for(old, new, comparison)) is not None:
            changes.append(Change(old, new))
    comparison.removed = [result for key, result in earlier.items() if key not in paired]
    return comparison


def _list_for(old: Result, new: Result, comparison: Comparison) -> list[Change] | None:
    if new.status in FAILING and old.status in FAILING:
        digests = {result.failure.digest for result in (old, new) if result.failure and result.failure.digest}
        differs = old.status is not new.status or len(digests) > 1
        return comparison.failing_differently if differs else comparison.still_failing
    if new.status is old.status:
        return None
    return {
        Status.PASS: comparison.fixed if old.status in FAILING else comparison.newly_judged,
        Status.UNSUPPORTED: comparison.newly_unsupported,
        Status.INVALID: comparison.newly_invalid,
    }.get(new.status, comparison.newly_failing)


def _pair_backends(before: Run, after: Run) -> dict[str, str]:
    """The backend of `before` that each backend of `after` is measured against.

    An upgrade changes a label's `@version`. A label without a twin takes the one of its family that has its version,
    or else the only one that the run after no longer has, or else the only one there is.
    """
    old, new = _toolchains(before), _toolchains(after)
    pairs = {}
    for label, toolchain in new.items():
        family = [other for other in old if other.partition("@")[0] == label.partition("@")[0]]
        preferences = (
            [other for other in family if other == label],
            [other for other in family if toolchain.version and old[other].version == toolchain.version],
            [other for other in family if other not in new],
            family,
        )
        if choices := [candidates[0] for candidates in preferences if len(candidates) == 1]:
            pairs[label] = choices[0]
    return pairs


def _toolchains(run: Run) -> dict[str, Toolchain]:
    return dict.fromkeys((result.backend for result in run.results), Toolchain()) | run.toolchains


def _version_changes(before: Run, after: Run, baselines: dict[str, str]) -> list[VersionChange]:
    old, new = _toolchains(before), _toolchains(after)
    parts = (
        VersionChange(label, part, getattr(old[baseline], part), getattr(new[label], part))
        for label, baseline in baselines.items()
        for part in _VERSIONS
    )
    return [part for part in parts if part.before != part.after]


def describe(comparison: Comparison) -> str:
    changes = {
        "Newly failing": comparison.newly_failing,
        "Newly unsupported": comparison.newly_unsupported,
        "Newly invalid": comparison.newly_invalid,
        "Failing differently": comparison.failing_differently,
        "Still failing": comparison.still_failing,
        "Fixed": comparison.fixed,
        "Passing, and not judged before": comparison.newly_judged,
    }
    unpaired = {"Only in the run after": comparison.added, "Only in the run before": comparison.removed}
    blocks = [
        _version_lines(comparison),
        *(_section(title, [_change_line(change) for change in group]) for title, group in changes.items()),
        *(_section(title, _unpaired_lines(results)) for title, results in unpaired.items()),
        _verdict_lines(comparison),
    ]
    # A newline inside a name could otherwise pose as a line of the report.
    return "\n\n".join("\n".join(visible(line).replace("\n", r"\n") for line in block) for block in blocks if block)


def _version_lines(comparison: Comparison) -> list[str]:
    rows = [(f"{change.backend} {change.part}", change.before, change.after) for change in comparison.versions]
    if any(comparison.faults):
        rows.append(("injected fault", comparison.faults[0], comparison.faults[1]))
    title = "Versions that differ" if comparison.versions else "No compiler, driver or device differs between the runs."
    return [title, *(f"  {name}: {old or 'none'} -> {new or 'none'}" for name, old, new in rows)]


def _section(title: str, lines: list[str]) -> list[str]:
    more = [f"  and {len(lines) - LISTED:,} more"] if len(lines) > LISTED else []
    return [f"{title} ({len(lines):,})", *(f"  {line}" for line in lines[:LISTED]), *more] if lines else []


def _change_line(change: Change) -> str:
    new = change.after
    why = new.failure.message.strip().partition("\n")[0] if new.failure else ""
    return f"{new.id} on {new.backend}: {change.before.status} -> {new.status}{why and f' ({why})'}"


def _unpaired_lines(results: list[Result]) -> list[str]:
    failing_first = sorted(results, key=lambda result: result.status not in FAILING)
    return [f"{result.id} on {result.backend}: {result.status}" for result in failing_first]


def _verdict_lines(comparison: Comparison) -> list[str]:
    doubts = "; ".join(comparison.doubts())
    failing, unsupported = len(comparison.newly_failing), len(comparison.newly_unsupported)
    lines = {
        0: [f"No regression in {counted(comparison.shared, 'shared result')}."],
        1: [
            f"Regressed: {failing:,} newly failing, {unsupported:,} newly unsupported.{doubts and f' Also, {doubts}.'}"
        ],
        2: [f"No verdict: {doubts}.", "Fix: run the same valid cases on the same backends to the end, on both sides."],
    }[comparison.exit_code]
    if unmatched := sum(result.status in FAILING for result in comparison.added):
        lines.append(f"Not counted: {counted(unmatched, 'failing result')} that the run before does not have.")
    return lines
