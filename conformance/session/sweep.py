"""Tries every input of the PTX forms that take up to 32 bits, on a device against the instruction table."""

from __future__ import annotations

import shlex
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lanediff.backends.execute import Attempt
from lanediff.backends.spec import BackendSpec
from lanediff.diagnosis.results import refusal
from lanediff.generators.isa import TARGET
from lanediff.generators.isa.exhaustive import Stretch, count_of
from lanediff.generators.isa.kernel import RESULTS
from lanediff.isolation.pool import Event, Job, Recovery
from lanediff.isolation.runner import DEFAULT_TIMEOUT, shared_runner
from lanediff.isolation.worker import Died
from lanediff.oracle.judge import Judge
from lanediff.oracle.oracle import observed
from lanediff.reference.errors import FailureKind, HostFailure, LanediffError
from lanediff.reports.records import Failure, Result, Run, Status

from .session import Session, now

STRETCH = 1 << 21  # inputs in one launch
FIX = "check the instruction against the PTX ISA, and try `--backend ptx-O0` to tell the optimiser from the device."


@dataclass(frozen=True)
class Swept(Event):
    job: SweepJob
    compared: int = 0
    wrong: int = 0
    example: str = ""
    error: LanediffError | None = None


@dataclass(frozen=True)
class SweepJob(Job):
    form: str
    inputs: range
    spec: BackendSpec

    def perform(self) -> Iterator[Swept]:
        stretch = Stretch(self.form, self.inputs)
        plan = stretch.writer.plan(self.form)
        [ending] = Judge(shared_runner(), self.spec, DEFAULT_TIMEOUT).run([Attempt(plan)])
        if isinstance(ending, LanediffError):
            yield Swept(self, error=ending)
            return
        wrong, example = stretch.judge(observed(plan, ending).buffers[RESULTS])
        yield Swept(self, int(np.count_nonzero(stretch.is_specified)), wrong, example)

    def recover(self, seen: Sequence[Event], death: Died) -> Recovery:
        error = HostFailure(f"the worker {death} in this sweep", "run it with fewer `--jobs`.")
        return Recovery(events=[] if seen else [Swept(self, error=error)])


class Sweep:
    """The events of a sweep, and the record that they build. A form has a result only once all its inputs are done."""

    def __init__(self, session: Session, forms: Sequence[str]) -> None:
        self._session = session
        self._forms = forms
        self._specs = session.backends.specs
        self._unfinished: dict[tuple[str, BackendSpec], list[Swept]] = {}
        self._started = time.perf_counter()
        self.total = sum(map(count_of, forms)) * len(self._specs)
        self.done = 0
        self.record = Run(toolchains=session.backends.by_label, started=now())
        for spec in self._specs:
            if unmet := Judge(shared_runner(), spec, DEFAULT_TIMEOUT).unmet(TARGET):
                raise unmet

    def _jobs(self) -> Iterator[SweepJob]:
        for form in self._forms:
            inputs = range(count_of(form))
            for spec in self._specs:
                yield from (SweepJob(form, inputs[start : start + STRETCH], spec) for start in inputs[::STRETCH])

    def __iter__(self) -> Iterator[Swept]:
        for event in self._session.stream(self._jobs()):
            assert isinstance(event, Swept)
            job = event.job
            self.done += len(job.inputs)
            parts = self._unfinished.setdefault((job.form, job.spec), [])
            parts.append(event)
            if len(parts) * STRETCH >= count_of(job.form):
                self.record.results.append(_result(self._unfinished.pop((job.form, job.spec))))
            yield event

    def finish(self) -> Run:
        run = self.record
        run.complete = self.done == self.total
        run.results.sort(key=lambda result: (result.id, result.backend))
        run.seconds = round(time.perf_counter() - self._started, 2)
        return run


def _result(parts: list[Swept]) -> Result:
    parts.sort(key=lambda part: part.job.inputs.start)
    form = parts[0].job.form
    spec = parts[0].job.spec
    case_id = f"sweep/{form}"
    if error := next((part.error for part in parts if part.error), None):
        result = refusal(case_id, spec, error)
        result.required = True
        return result
    compared = sum(part.compared for part in parts)
    result = Result(case_id, spec.label, Status.PASS, words_compared=compared)
    if wrong := sum(part.wrong for part in parts):
        example = next(part.example for part in parts if part.wrong)
        result.status = Status.DIVERGED
        result.failure = Failure(
            f"{wrong:,} of {compared:,} inputs are wrong\n  {example}",
            FIX,
            cause=form,
            kind=str(FailureKind.WRONG_RESULT),
            command=shlex.join(["lanediff", "sweep", form, *spec.options()]),
        )
    return result
