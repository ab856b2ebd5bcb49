"""What a session tells of a run of cases. A campaign and a mutation score add events of their own."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from lanediff.diagnosis.features import Feature
from lanediff.isolation.pool import Event
from lanediff.reports.records import Result, Run


@dataclass(frozen=True)
class Started(Event):
    total: int  # results to come


@dataclass(frozen=True)
class Judged(Event):
    result: Result
    features: frozenset[Feature] = frozenset()


@dataclass(frozen=True)
class Noted(Event):
    note: str  # about the run as a whole


@dataclass(frozen=True)
class FilesUsed(Event):
    paths: set[Path]


@dataclass(frozen=True)
class Finished(Event):
    run: Run
