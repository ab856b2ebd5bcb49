"""Groups findings by likely cause."""

from __future__ import annotations

from collections.abc import Sequence

from lanediff.reports.records import Status

from .findings import Found
from .traits import title_of


def assign_causes(found: Sequence[Found]) -> None:
    """A finding joins the simplest other whose traits it has too, since a reduction may keep something spare."""
    reduced = [item for item in found if item.finding.reduced]
    reduced.sort(key=lambda item: (len(item.traits), sorted(item.traits)))
    for item in found:
        failure = item.finding.result.failure
        assert failure
        title = "not reduced"
        if item.finding.reduced:
            title = title_of(next(other.traits for other in reduced if _explains(other, item)))
        failure.cause = f"{title} ({_stage(item)})"


def _explains(simpler: Found, item: Found) -> bool:
    if not simpler.traits <= item.traits or _stage(simpler) != _stage(item):
        return False
    least = 2 if item.finding.result.status is Status.DIVERGED else 1  # a width alone is no cause
    return len(simpler.traits) >= least or simpler.traits == item.traits


def _stage(item: Found) -> str:
    result = item.finding.result
    stage = result.failure.blame.stage if result.failure and result.failure.blame else result.backend
    return stage if result.status is Status.DIVERGED else f"{stage}, {result.status}"
