"""A session has the backends and the workers, and turns work into one stream of events.

The command line, pytest and the Python API give it cases. A campaign and a mutation score give it jobs of their own.
"""

from __future__ import annotations

import hashlib
import math
import time
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from lanediff.backends.spec import BackendSpec
from lanediff.diagnosis.causes import assign_causes
from lanediff.diagnosis.commands import fill_in_commands
from lanediff.diagnosis.features import Feature
from lanediff.diagnosis.results import results_for
from lanediff.generators.casefile.case import Case
from lanediff.generators.casefile.matrix import CaseRef
from lanediff.isolation.pool import Event, Executor, Job, Pool
from lanediff.isolation.runner import DEFAULT_TIMEOUT, shared_runner
from lanediff.isolation.signatures import SignaturesOn
from lanediff.isolation.worker import usable_cores
from lanediff.oracle.build import build_oracle
from lanediff.oracle.judge import Judge
from lanediff.reports.records import Run, Status

from .backends import ResolvedBackends
from .batches import BATCH_CASES, Batch
from .events import FilesUsed, Finished, Judged, Noted, Started
from .expectation_files import Expectation
from .expectations import apply_expectations, deciding, facts_of, unmatched
from .sources import Sources
from .suites import Shard
from .supervision import may_run_python

FEW_RUNS = 4  # so few are over before a worker could start
Key = tuple[str, str]  # a case's id, and a backend's label


@dataclass(frozen=True)
class Settings:
    repeat: int = 1
    timeout: float = DEFAULT_TIMEOUT
    shard: Shard = Shard()  # noqa: RUF009  (it is immutable)
    expectations: Sequence[Expectation] = ()
    strict: bool = False
    jobs: int | None = None  # one for each core by default


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class Session:
    def __init__(
        self, backends: ResolvedBackends, settings: Settings | None = None, executor: Executor | None = None
    ) -> None:
        self.backends = backends
        self.settings = settings or Settings()
        self._executor = executor or Pool(self.settings.jobs or usable_cores())

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._executor.close()

    def stream(self, jobs: Iterable[Job]) -> Iterator[Event]:
        return self._executor.stream(jobs)

    def judge(self, case: Case) -> Iterator[Judged]:
        """One case that is already built, in this process. Raises a LanediffError if the case is at fault."""
        judges = [Judge(shared_runner(), spec, self.settings.timeout) for spec in self.backends.specs]
        oracle = build_oracle(case, judges[0])
        for judge in judges:
            for result in results_for(judge, [oracle], self.settings.repeat):
                for failure in result.failures:
                    fill_in_commands(failure, case.selector, judge.spec, case.subject.is_own)
                yield Judged(result)

    def run(self, refs: Sequence[CaseRef], only: Collection[Key] | None = None) -> CaseRun:
        """With `only`, just those results are made, and roughly in the order of `refs`."""
        return CaseRun(self, refs, only)

    def judge_all(self, refs: Sequence[CaseRef], specs: tuple[BackendSpec, ...]) -> Iterator[Event]:
        settings = self.settings
        signatures = SignaturesOn(self.backends.specs[0])  # one compiler has the user's files, for every backend
        refs = [replace(ref, signatures=signatures) for ref in refs]

        def batch(chosen: Sequence[CaseRef]) -> Batch:
            return Batch(
                tuple(chosen),
                specs,
                settings.repeat,
                settings.timeout,
                settings.strict,
                expected_hazards={spec.label: self._expected_hazards(chosen, spec) for spec in specs},
                is_of_a_shard=settings.shard.of > 1,
            )

        runs = len(refs) * settings.repeat
        if runs <= FEW_RUNS and not may_run_python(refs):
            return batch(refs).perform()
        workers_worth_starting = min(self._executor.size, len(refs), math.ceil(runs / BATCH_CASES))
        count = max(math.ceil(len(refs) / BATCH_CASES), workers_worth_starting)
        # Dealing cases out in turn spreads the slow ones, which tend to be neighbours.
        return self.stream([batch(refs[first::count]) for first in range(count)])

    def _expected_hazards(self, refs: Sequence[CaseRef], spec: BackendSpec) -> dict[str, set[str]]:
        entries = self.settings.expectations
        if not any(entry.status is Status.UNSAFE for entry in entries):
            return {}
        facts = facts_of(spec.label, self.backends.toolchains[spec])
        return {ref.id: deciding(ref.id, facts, entries).hazard_digests for ref in refs}

    def judge_in_rounds(self, refs: Sequence[CaseRef], only: Collection[Key]) -> Iterator[Event]:
        """The rounds double, so that a consumer can stop early and a long run seldom waits for a straggler."""
        size = BATCH_CASES * self._executor.size
        while refs:
            alike: dict[tuple[BackendSpec, ...], list[CaseRef]] = {}
            for ref in refs[:size]:
                specs = tuple(spec for spec in self.backends.specs if (ref.id, spec.label) in only)
                alike.setdefault(specs, []).append(ref)
            for specs, group in alike.items():
                yield from self.judge_all(group, specs)
            refs = refs[size:]
            size *= 2


class CaseRun:
    """The events of a run of cases, and the record that they build. Ctrl-C ends it early, with the results so far."""

    def __init__(self, session: Session, refs: Sequence[CaseRef], only: Collection[Key] | None) -> None:
        backends = session.backends
        settings = session.settings
        self._session = session
        self._ids = [ref.id for ref in refs]
        self._refs = settings.shard.take(refs)
        self._only = only
        self._total = len(self._refs) * len(backends.specs) if only is None else len(only)
        self._features: dict[str, frozenset[Feature]] = {}
        self._sources = Sources(refs if settings.shard.of > 1 else [])
        self._started = time.perf_counter()
        self.record = Run(
            toolchains=backends.by_label,
            shard=list(settings.shard),
            selection=hashlib.sha256("\n".join(sorted(self._ids)).encode(errors="replace")).hexdigest()[:16],
            sources=self._sources.fingerprints,
            fault=backends.specs[0].fault,
            started=now(),
            notes=backends.notes + unmatched(settings.expectations, self._ids),
        )

    def __iter__(self) -> Generator[Event, None, None]:
        yield Started(self._total)
        if self._only is None:
            events = self._session.judge_all(self._refs, self._session.backends.specs)
        else:
            events = self._session.judge_in_rounds(self._refs, self._only)
        for event in events:
            match event:
                case Judged():
                    self._keep(event)
                case Noted(note) if note not in self.record.notes:
                    self.record.notes.append(note)
                case FilesUsed(paths):
                    self._sources.add(paths)
            yield event
        yield Finished(self.finish())

    def _keep(self, judged: Judged) -> None:
        result = judged.result
        apply_expectations(result, self.record.toolchains[result.backend], self._session.settings.expectations)
        self._features[result.id] = judged.features
        self.record.results.append(result)

    def finish(self) -> Run:
        """The record as it stands, in order and with causes. A consumer that stops early calls this itself."""
        run = self.record
        run.complete = len(run.results) == self._total
        case_order = {case_id: position for position, case_id in enumerate(self._ids)}
        backend_order = list(run.toolchains)
        run.results.sort(key=lambda result: (case_order[result.id], backend_order.index(result.backend)))
        assign_causes(run.results, self._features)
        run.seconds = round(time.perf_counter() - self._started, 2)
        return run
