"""A batch of cases runs on every backend in one process, so that the reference runs once and kernels share a module."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from lanediff.backends.spec import BackendSpec
from lanediff.diagnosis.citations import cite_files
from lanediff.diagnosis.commands import command_for, fill_in_commands
from lanediff.diagnosis.features import features_of
from lanediff.diagnosis.results import refusal, results_for
from lanediff.generators.casefile.case import Case
from lanediff.generators.casefile.ledger import take_used
from lanediff.generators.casefile.matrix import CaseRef
from lanediff.isolation.pool import Event, Job, Recovery
from lanediff.isolation.runner import DEFAULT_TIMEOUT, shared_runner
from lanediff.isolation.worker import Died, as_error
from lanediff.oracle.build import build_oracles
from lanediff.oracle.judge import Judge
from lanediff.oracle.oracle import Oracle
from lanediff.reference.errors import FailureKind, HostFailure, LanediffError, Unavailable
from lanediff.reference.interpreter.deadline import time_limit
from lanediff.reports.records import Result, Status

from .events import FilesUsed, Judged, Noted
from .sources import kernel_files
from .suites import suites_folder
from .supervision import host_error, supervise_hosts

BATCH_CASES = 32
BATCH_BYTES = 64 << 20  # of buffers held at once, unless one case has more


@dataclass(frozen=True)
class Batch(Job):
    refs: tuple[CaseRef, ...]
    specs: tuple[BackendSpec, ...]
    repeat: int = 1
    timeout: float = DEFAULT_TIMEOUT
    strict: bool = False
    expected_hazards: Mapping[str, Mapping[str, set[str]]] = field(default_factory=dict)  # by backend, then by case
    is_of_a_shard: bool = False  # so the files that it uses must be told

    def perform(self) -> Iterator[Event]:
        supervise_hosts(self.timeout)
        for event in self._build_and_judge():
            if isinstance(event, Judged):
                self._complete(event.result)
                self._excuse_if_shipped(event.result)
            yield event

    def recover(self, seen: Sequence[Event], death: Died) -> Recovery:
        """Whatever a dead worker had not finished runs again alone, and is blamed only if that worker dies too."""
        done = {(event.result.id, event.result.backend) for event in seen if isinstance(event, Judged)}
        left = [(ref, spec) for ref in self.refs for spec in self.specs if (ref.id, spec.label) not in done]
        if len(self.refs) > 1:
            specs_left: dict[CaseRef, tuple[BackendSpec, ...]] = {}
            for ref, spec in left:
                specs_left[ref] = (*specs_left.get(ref, ()), spec)
            return Recovery(jobs=[replace(self, refs=(ref,), specs=specs) for ref, specs in specs_left.items()])
        if len(self.specs) > 1 and not death.errand:
            return Recovery(jobs=[replace(self, specs=(spec,)) for _, spec in left])
        error = _cause_of(death)
        results = [refusal(ref.id, spec, error) for ref, spec in left]
        for result in results:
            self._complete(result)
        return Recovery(events=[Judged(result) for result in results])

    def _complete(self, result: Result) -> None:
        """Gives a failure the lines that it cites, and commands with every setting that it may depend on."""
        ref = self._ref_of(result)
        result.files = list(dict.fromkeys([ref.file.shown, *result.files]))
        if not result.failure:
            return
        spec = next(spec for spec in self.specs if spec.label == result.backend)
        if not result.required:  # the case has no file of a user's
            spec = replace(spec, front_end=None)
        settings = []
        if self.repeat > 1:
            settings += ["--repeat", str(self.repeat)]
        if self.strict:
            settings.append("--strict")
        if self.timeout != DEFAULT_TIMEOUT:
            settings += ["--timeout", f"{self.timeout:g}"]
        result.failure.command = command_for(ref.selector, spec, settings)
        for failure in result.failures:
            cite_files(failure, {"cases/": suites_folder()} if ref.file.shipped else {})
            fill_in_commands(failure, ref.selector, spec, result.required, self.timeout)

    def _excuse_if_shipped(self, result: Result) -> None:
        """A user's kernel must be judged. One of lanediff's may be too new for a toolchain, and is then left out."""
        if result.failure and result.failure.kind == FailureKind.UNSUPPORTED and self._ref_of(result).file.shipped:
            result.required = False

    def _ref_of(self, result: Result) -> CaseRef:
        return next(ref for ref in self.refs if ref.id == result.id)

    def _build_and_judge(self) -> Iterator[Event]:
        cases: list[Case] = []
        for ref in self.refs:
            try:
                if untested := self._without_a_device(ref):
                    yield from untested
                else:
                    cases.append(ref.build())
            except Exception as problem:
                yield from (_unjudged(ref.id, spec, problem) for spec in self.specs)
            if sum(case.subject.nbytes for case in cases) * self.repeat > BATCH_BYTES:
                yield from self._judge(cases)
                cases = []
        yield from self._judge(cases)

    def _without_a_device(self, ref: CaseRef) -> list[Judged]:
        """A case is not even built if no backend has the device that it needs."""
        needs = ref.needs()
        untested = []
        for spec in self.specs:
            unmet = Judge(shared_runner(), spec, self.timeout).unmet(needs)
            if not unmet:
                return []
            untested.append(Judged(refusal(ref.id, spec, unmet)))
        return untested

    def _judge(self, cases: list[Case]) -> Iterator[Event]:
        if self.is_of_a_shard:
            yield FilesUsed(take_used().union(*map(kernel_files, cases)))
        judges = [Judge(shared_runner(), spec, self.timeout) for spec in self.specs]
        shared_runner().take_notes()  # those of earlier work
        oracles = []
        with time_limit(self.timeout):
            all_built = build_oracles(cases, judges[0])
        yield from map(Noted, shared_runner().take_notes())
        for case, built in zip(cases, all_built, strict=True):
            if isinstance(built, Oracle):
                oracles.append(built)
            else:
                yield from (_unjudged(case.id, spec, built, case) for spec in self.specs)
        features = {oracle.case.id: features_of(oracle.case.subject) for oracle in oracles}
        for judge in judges:
            yield from (Judged(result, features[result.id]) for result in self._results(judge, oracles))
            yield from map(Noted, shared_runner().take_notes())

    def _results(self, judge: Judge, oracles: list[Oracle]) -> Iterator[Result]:
        """An exception, such as one from a `compare` function, costs its own case alone."""
        pending = {oracle.case.id: oracle for oracle in oracles}
        try:
            for result in results_for(judge, oracles, self.repeat, self.expected_hazards.get(judge.spec.label)):
                result.files = [kernel.source.file for kernel in pending.pop(result.id).case.subject.kernels]
                yield result
        except Exception as problem:
            for oracle in pending.values():
                if len(oracles) > 1:
                    yield from self._results(judge, [oracle])
                else:
                    yield _unjudged(oracle.case.id, judge.spec, problem, oracle.case).result


def _cause_of(death: Died) -> LanediffError:
    if death.errand:
        return host_error(death)
    fix = "run it with `--jobs 1`, and watch the host's memory."
    return HostFailure(f"the worker {death} while judging this case", fix)


def _unjudged(case_id: str, spec: BackendSpec, problem: Exception, case: Case | None = None) -> Judged:
    result = refusal(case_id, spec, as_error(problem), case)
    if isinstance(problem, Unavailable):  # nothing was tested, which is neither a failure nor a pass
        result.status = Status.UNSUPPORTED
        result.required = True
    return Judged(result)
