"""Groups findings by likely cause."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from lanediff.generators.fuzz.specimen import Link
from lanediff.reports.records import Status

from .causes import Cause
from .findings import Found


def assign_causes(found: Sequence[Found]) -> None:
    """Findings share a cause if the same edits cure them, in the same stage and the same releases."""
    reduced = [item for item in found if item.finding.reduced and item.cause]
    reduced.sort(key=lambda item: (item.finding.statements, item.finding.program))
    smallest: dict[Hashable, Found] = {}
    leaders = {item.cause.name: smallest.setdefault(_identity(item), item) for item in reduced if item.cause}
    for item in found:
        failure = item.finding.result.failure
        assert failure
        leader = leaders.get(item.cause.name, item) if item.cause else item
        title = _title(leader.cause) if leader.cause else "not reduced"
        failure.cause = f"{title} ({', '.join(filter(None, [_stage(leader), _history(leader)]))})"


def _identity(item: Found) -> Hashable:
    return _evidence(item), _stage(item), tuple(item.finding.releases.items())


def _evidence(item: Found) -> frozenset[Link | str]:
    """Links between two operations say most. Those from literals and loads vary with how a bug happened to be met."""
    assert item.cause
    cause = item.cause
    between = [link for link in cause.links if cause.operations.issuperset(link)]
    if between:
        return frozenset(Link(*map(_untyped, link)) for link in between)
    return frozenset({*map(_untyped, cause.operations), *cause.constructs})


def _untyped(label: str) -> str:
    """A rule is seldom for one width alone."""
    return label.rpartition(".")[0] or label


def _title(cause: Cause) -> str:
    linked = {label for link in cause.links for label in link}
    parts = [*cause.cures, *sorted((cause.essential | cause.constructs) - linked)]
    return ", ".join(parts) or "loads, stores and casts"


def _stage(item: Found) -> str:
    result = item.finding.result
    stage = result.failure.blame.stage if result.failure and result.failure.blame else result.backend
    return stage if result.status is Status.DIVERGED else f"{stage}, {result.status}"


def _history(item: Found) -> str:
    finding = item.finding
    if not finding.first_bad:
        return ""
    return f"from {finding.first_bad}" + (f", fixed in {finding.first_fixed}" if finding.first_fixed else " on")
