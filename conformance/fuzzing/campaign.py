"""Deals out a campaign's jobs, saves each finding the moment it arrives, and tells later jobs what is known."""

from __future__ import annotations

import math
import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from lanediff.generators.fuzz.steering import HALF_WORN
from lanediff.isolation.pool import Event, Job
from lanediff.reference.errors import InputError
from lanediff.reports.records import Campaign
from lanediff.session.session import Session, now

from .causes import Cause
from .findings import Found
from .folder import known_causes, save
from .generators import PROGRAMS_A_JOB
from .grouping import assign_causes
from .jobs import Check, Checked, Failed, Recipe, Recognised, Reduce

LATE_REDUCTIONS = 16  # of the findings still waiting when time is up


@dataclass(frozen=True)
class Limits:
    seconds: float = math.inf
    programs: float = math.inf
    findings: float = math.inf
    reduce: bool = True
    steer: bool = True


class Fuzzing:
    """The events of a campaign, and the record that they build."""

    def __init__(self, session: Session, recipe: Recipe, limits: Limits) -> None:
        backends = session.backends
        self.record = Campaign(recipe.seed, toolchains=backends.by_label, fault=backends.specs[0].fault, started=now())
        self.record.complete = False
        self._session = session
        self._recipe = recipe
        self._limits = limits
        self._started = time.monotonic()
        self._found: dict[int, Found] = {}  # by program
        self._to_reduce: deque[Reduce] = deque()
        self._earlier = known_causes(Path(recipe.folder)) if limits.steer else {}
        self._known = dict(self._earlier)  # by name
        self._examples: dict[str, Found] = {}  # by the name of a cause, the finding that counts its repeats
        self._recognised: set[int] = set()

    def __iter__(self) -> Iterator[Event]:
        yield from self._run(self._jobs())
        is_timed = self._limits.seconds < math.inf
        late = list(self._to_reduce)[: LATE_REDUCTIONS if is_timed else None]
        yield from self._run(replace(job, known=tuple(self._known.values())) for job in late)
        self.record.complete = True

    def finish(self) -> Campaign:
        assign_causes(list(self._found.values()))
        return self.record

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def _jobs(self) -> Iterator[Job]:
        limits = self._limits
        dealt = 0
        while dealt < limits.programs and self.elapsed < limits.seconds and len(self._found) < limits.findings:
            known = tuple(self._known.values())
            if self._to_reduce:
                yield replace(self._to_reduce.popleft(), known=known)
            else:
                numbers = range(dealt, int(min(dealt + PROGRAMS_A_JOB, limits.programs)))
                dealt = numbers.stop
                yield Check(self._recipe, numbers, self._session.backends.specs, known)

    def _run(self, jobs: Iterable[Job]) -> Iterator[Event]:
        record = self.record
        for event in self._session.stream(jobs):
            match event:
                case Checked():
                    record.programs += event.programs.total()
                    record.generators = dict(Counter(record.generators) + event.programs)
                    record.discarded += event.discards.total()
                    record.discards = dict((Counter(record.discards) + event.discards).most_common())
                    record.seconds = round(self.elapsed, 2)
                case Failed():
                    self._keep(event)
                case Recognised() if event.number not in self._recognised:
                    self._count(event.number, event.cause)
            yield event

    def _keep(self, event: Failed) -> None:
        found = event.found
        number = found.finding.program
        earlier = self._found.get(number)
        if earlier and not found.finding.reduced:
            return  # a job that runs again, because its worker died, must not undo a reduction
        if not earlier and len(self._found) >= self._limits.findings:
            return
        found.finding.found_after = earlier.finding.found_after if earlier else round(self.elapsed, 2)
        try:
            save(found.files, Path(self._recipe.folder), replacing=earlier.files if earlier else ())
        except InputError as error:
            self.record.write_error = error.message
            if not earlier:
                self._list(_without_files(found))
            raise
        found.files = dict.fromkeys(found.files, b"")  # only the names are needed again
        if self._limits.reduce and event.reduction:
            self._to_reduce.append(event.reduction)
        if self._limits.steer and found.cause:
            self._known[found.cause.name] = found.cause
            self._examples[found.cause.name] = found
        self._list(found)

    def _count(self, number: int, cause: Cause) -> None:
        """A program that was saved stays a finding. Any other is only counted."""
        self._recognised.add(number)
        if saved := self._found.get(number):
            saved.cause = cause
            saved.finding.cures = cause.cures
            if cause.name in self._earlier:
                saved.finding.known_from = cause.name
            self._examples.setdefault(cause.name, saved)
        elif cause.name in self._examples:
            self._examples[cause.name].finding.repeats += 1
        failures = self._known[cause.name].failures + 1
        if cause.name in self._earlier:
            failures = max(failures, HALF_WORN)
        is_shown = cause.name in self._examples
        self._known[cause.name] = msgspec.structs.replace(cause, failures=failures, is_shown=is_shown)

    def _list(self, found: Found) -> None:
        self._found[found.finding.program] = found
        self.record.findings = [self._found[key].finding for key in sorted(self._found)]


def _without_files(found: Found) -> Found:
    """A finding that could not be saved is still reported, but must point to nothing."""
    finding = found.finding
    finding.case_file = ""
    finding.reproducer = ""
    if finding.result.failure:
        finding.result.failure.command = ""
        finding.result.failure.fix = "run the campaign again with the same `--seed` and another `--out`, to save it."
    return found
