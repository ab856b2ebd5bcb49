"""Groups findings by likely cause."""

from __future__ import annotations

from collections.abc import Sequence

from lanediff.generators.fuzz.specimen import Link
from lanediff.reports.records import Status

from .causes import Cause
from .findings import Found


def assign_causes(found: Sequence[Found]) -> None:
    """A finding joins the simplest other that explains it, since a reduction may keep something spare."""
    reduced = [item for item in found if item.finding.reduced and item.cause]
    reduced.sort(key=lambda item: (len(_evidence(item)), item.finding.statements, item.finding.program))
    by_name = {item.cause.name: item for item in reduced if item.cause}
    for item in found:
        failure = item.finding.result.failure
        assert failure
        first = by_name.get(item.cause.name, item) if item.cause else item
        leader = next((other for other in reduced if _explains(other, first)), first)
        title = _title(leader.cause) if leader.cause else "not reduced"
        failure.cause = f"{title} ({', '.join(filter(None, [_stage(leader), _history(leader)]))})"


def _evidence(item: Found) -> frozenset[Link | str]:
    """Links between two operations say most. Those from literals and loads vary with how a bug happened to be met."""
    assert item.cause
    cause = item.cause
    between = frozenset(link for link in cause.links if cause.operations.issuperset(link))
    return between or frozenset({*cause.links, *cause.operations, *cause.constructs})


def _explains(simpler: Found, item: Found) -> bool:
    if not simpler.cause or not item.cause or simpler.cause.generator != item.cause.generator:
        return False
    if (_stage(simpler), simpler.finding.releases) != (_stage(item), item.finding.releases):
        return False
    return _evidence(simpler) == _evidence(item) or (bool(_evidence(simpler)) and _evidence(simpler) < _evidence(item))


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
