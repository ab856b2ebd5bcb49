"""The two kinds of work in a mutation score: finding what each case reaches, and trying one change on those cases."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, NoReturn

from lanediff.backends.cuda.assemblers import Assembler
from lanediff.backends.descriptor import FrontEnd
from lanediff.backends.emit.ptx import emit_ptx
from lanediff.backends.emit.targets import DEFAULT_TARGET
from lanediff.backends.faults.mutants import Mutant, mutants_of
from lanediff.backends.faults.named import FAULTS
from lanediff.backends.spec import BackendSpec
from lanediff.diagnosis.results import refusal
from lanediff.generators.casefile.matrix import CaseRef
from lanediff.isolation.pool import Event, Job
from lanediff.isolation.runner import DEFAULT_TIMEOUT, shared_runner
from lanediff.isolation.worker import Died
from lanediff.oracle.build import build_oracle
from lanediff.oracle.judge import Judge
from lanediff.oracle.oracle import Oracle
from lanediff.oracle.verdict import INCONCLUSIVE, Verdict
from lanediff.reference.errors import FailureKind, HostFailure, LanediffError, Unavailable
from lanediff.reference.language.nodes import Kernel
from lanediff.reports.records import Fate, Result, Trial
from lanediff.session.supervision import host_error, supervise_hosts

from .endless import verdict_by_trips

Change = Mutant | str  # a string names a fault
EQUIVALENT_TRIES = 4  # a mutant said to be equivalent still runs on a few cases, in case that is wrong
# A changed case is given up after so many seconds, and so many times what it took unchanged.
PATIENCE = 2.0
SLOWDOWN = 30
MAX_INCONCLUSIVE = 8  # cases for one change, each of which may cost that long


class TimedCase(NamedTuple):
    ref: CaseRef
    seconds: float


@dataclass(frozen=True)
class Surveyed(Event):
    result: Result  # with nothing injected
    changes: frozenset[Change] = frozenset()  # those that alter its code


@dataclass(frozen=True)
class Tried(Event):
    trial: Trial


class _MutationJob(Job):
    def recover(self, seen: Sequence[Event], death: Died) -> NoReturn:
        if death.errand:
            raise host_error(death)
        raise HostFailure(f"a worker {death}", "run it again with fewer `--jobs`, and watch the host's memory.")


@dataclass(frozen=True)
class Survey(_MutationJob):
    refs: Sequence[CaseRef]
    spec: BackendSpec

    def perform(self) -> Iterator[Surveyed]:
        supervise_hosts(DEFAULT_TIMEOUT)
        for ref in self.refs:
            try:
                yield self._survey(ref)
            except LanediffError as error:
                yield Surveyed(refusal(ref.id, self.spec, error))

    def _survey(self, ref: CaseRef) -> Surveyed:
        judge = Judge(shared_runner(), self.spec, DEFAULT_TIMEOUT)
        oracle = _oracle(ref, self.spec)
        started = time.perf_counter()
        if error := judge.obstacle(oracle):
            raise error
        result = Result(ref.id, self.spec.label, judge.verdict(oracle).status, seconds=time.perf_counter() - started)
        kernels = oracle.case.subject.kernels_of(Kernel)
        changes: set[Change] = {name for name, fault in FAULTS.items() if any(map(fault.reaches, kernels))}
        if judge.backend.front_end is FrontEnd.EMITTER:
            changes |= mutants_of(_ptx(oracle))
        return Surveyed(result, frozenset(changes))


@dataclass(frozen=True)
class Hunt(_MutationJob):
    change: Change
    cases: Sequence[TimedCase]
    spec: BackendSpec
    exhaustive: bool

    def perform(self) -> Iterator[Tried]:
        if isinstance(self.change, Mutant):
            yield Tried(self._try_mutant(self.change))
        else:
            trial = Trial(self.change, named=True, fate=Fate.SURVIVED)
            yield Tried(self._try(trial, replace(self.spec, fault=self.change), self.cases))

    def _try_mutant(self, mutant: Mutant) -> Trial:
        trial = Trial(mutant.name, named=False, fate=Fate.SURVIVED)
        if objection := self._assembly_error(self.cases[0].ref):
            return replace(trial, fate=Fate.UNASSEMBLED, reason=objection)
        cases = self.cases[:EQUIVALENT_TRIES] if mutant.equivalence and not self.exhaustive else self.cases
        trial = self._try(trial, replace(self.spec, mutation=mutant), cases)
        if mutant.equivalence and trial.fate is Fate.SURVIVED:
            return replace(trial, fate=Fate.EQUIVALENT, reason=mutant.equivalence)
        return trial

    def _try(self, trial: Trial, changed: BackendSpec, cases: Sequence[TimedCase]) -> Trial:
        """A case kills a change by showing it to be wrong, never by being late or by breaking lanediff."""
        inconclusive = []
        for ref, seconds in cases:
            trial.tried += 1
            verdict = self._verdict(changed, ref, seconds)
            if verdict.kind in INCONCLUSIVE:
                inconclusive.append(f"{ref.id}: {verdict.errors[0].message}")
            elif verdict.fails and (trial.tried == 1 or not self._assembly_error(ref)):
                trial.killers.append(ref.id)
            if (trial.killers and not self.exhaustive) or len(inconclusive) >= MAX_INCONCLUSIVE:
                break
        if trial.killers:
            return replace(trial, fate=Fate.KILLED)
        if inconclusive:
            return replace(trial, fate=Fate.UNDECIDED, reason=inconclusive[0])
        return trial

    def _verdict(self, changed: BackendSpec, ref: CaseRef, seconds: float) -> Verdict:
        oracle = _oracle(ref, self.spec)
        judge = Judge(shared_runner(), changed, PATIENCE + SLOWDOWN * seconds)
        verdict = judge.verdict(oracle)
        if verdict.kind is FailureKind.TIMEOUT and judge.backend.front_end is FrontEnd.EMITTER:
            return verdict_by_trips(oracle, self.spec, changed) or verdict
        return verdict

    def _assembly_error(self, ref: CaseRef) -> str:
        """With no assembler, the interpreter's refusals are the only check."""
        if isinstance(self.change, Mutant):
            with suppress(Unavailable):
                return Assembler(DEFAULT_TARGET, 0).objection(self.change(_ptx(_oracle(ref, self.spec))))
        return ""


@lru_cache(maxsize=64)
def _oracle(ref: CaseRef, spec: BackendSpec) -> Oracle:
    return build_oracle(ref.build(), Judge(shared_runner(), spec, DEFAULT_TIMEOUT))


def _ptx(oracle: Oracle) -> str:
    kernels = oracle.case.subject.kernels_of(Kernel)
    return emit_ptx({f"kernel{number}": kernel for number, kernel in enumerate(kernels)})
