"""Scores cases by the injected faults and mutants that turn them red."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lanediff.backends.faults.mutants import Mutant
from lanediff.backends.faults.named import FAULTS
from lanediff.generators.casefile.matrix import CaseRef
from lanediff.isolation.pool import Event
from lanediff.reports.records import Fate, Score, Status, Trial
from lanediff.session.batches import BATCH_CASES
from lanediff.session.events import Started
from lanediff.session.session import Session

from .jobs import Change, Hunt, Survey, Surveyed, TimedCase, Tried


@dataclass(frozen=True)
class Extent:
    mutants: int | None = None  # a sample of this many
    exhaustive: bool = False  # find every case that kills each, not just the first
    only: tuple[str, ...] = ("",)  # how the names of those to try begin


class Scoring:
    """The events of a mutation score, and the record that they build. A case that fails as it is kills nothing."""

    def __init__(self, session: Session, refs: Sequence[CaseRef], extent: Extent) -> None:
        self.record = Score(toolchains=session.backends.by_label, complete=False)
        self._session = session
        self._spec = session.backends.specs[0]
        self._refs = [ref for ref in refs if not ref.needs()]  # the others have no lowering to change
        self._extent = extent
        self._reached: dict[Change, list[TimedCase]] = defaultdict(list)  # the passing cases that each alters

    def __iter__(self) -> Iterator[Event]:
        yield from self._survey()
        yield from self._hunt()
        self.record.complete = True

    def finish(self) -> Score:
        self.record.results.sort(key=lambda result: result.id)
        self.record.trials.sort(key=lambda trial: (not trial.named, trial.name))
        return self.record

    def _survey(self) -> Iterator[Event]:
        refs = self._refs
        by_id = {ref.id: ref for ref in refs}
        yield Started(len(refs))
        surveys = [Survey(refs[first : first + BATCH_CASES], self._spec) for first in range(0, len(refs), BATCH_CASES)]
        for event in self._session.stream(surveys):
            assert isinstance(event, Surveyed)
            result = event.result
            self.record.results.append(result)
            if result.status is Status.PASS:
                for change in event.changes:
                    self._reached[change].append(TimedCase(by_id[result.id], result.seconds))
            yield event

    def _hunt(self) -> Iterator[Event]:
        score = self.record
        faults = [name for name in FAULTS if name.startswith(self._extent.only)]
        score.trials += [Trial(name, named=True, fate=Fate.UNREACHED) for name in faults if name not in self._reached]
        changes: list[Change] = [name for name in faults if name in self._reached]
        changes += self._sample_of_mutants()
        yield Started(len(changes))
        for event in self._session.stream(map(self._hunt_for, changes)):
            assert isinstance(event, Tried)
            score.trials.append(event.trial)
            if event.trial.fate is Fate.KILLED:
                score.killed += 1
            if event.trial.fate in (Fate.KILLED, Fate.SURVIVED):
                score.mutants += 1
            yield event

    def _sample_of_mutants(self) -> list[Mutant]:
        mutants = [change for change in self._reached if isinstance(change, Mutant)]
        wanted = [mutant for mutant in mutants if mutant.name.startswith(self._extent.only)]
        return sorted(wanted, key=lambda mutant: _scrambled(mutant.name))[: self._extent.mutants]

    def _hunt_for(self, change: Change) -> Hunt:
        cases = sorted(self._reached[change], key=lambda case: _scrambled(case.ref.id))
        return Hunt(change, cases, self._spec, self._extent.exhaustive)


def _scrambled(text: str) -> bytes:
    """A stable order in which neighbours, which tend to be alike, are far apart."""
    return hashlib.sha256(text.encode(errors="replace")).digest()
