"""Scores cases by the injected faults and mutants that turn them red."""

from __future__ import annotations

import hashlib
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NoReturn

from lanediff.backends.cuda.assemblers import Assembler
from lanediff.backends.emit.ptx import emit_ptx
from lanediff.backends.emit.targets import DEFAULT_TARGET
from lanediff.backends.faults.mutants import Mutant, mutants_of
from lanediff.backends.faults.named import FAULTS
from lanediff.backends.spec import BackendSpec
from lanediff.diagnosis.results import obstacle, refusal
from lanediff.generators.casefile.matrix import CaseRef
from lanediff.isolation.pool import Pool
from lanediff.isolation.runner import DEFAULT_TIMEOUT, shared_runner
from lanediff.oracle.oracle import Oracle, build_oracle
from lanediff.oracle.verdict import Judge
from lanediff.reference.errors import Crash, LanediffError, Unavailable
from lanediff.reference.language.nodes import Kernel
from lanediff.reports.records import FAILING, Fate, Result, Score, Status, Trial
from lanediff.session.batches import BATCH_CASES

Change = Mutant | str  # a string names a fault
Reached = dict[Change, list[tuple[CaseRef, float]]]  # the passing cases that each alters, with their seconds
MUTATED_BACKENDS = ("cpu", "ptx-jit", "ptx-O0", "ptx-O3")
EQUIVALENT_TRIES = 4  # a mutant said to be equivalent still runs on a few cases, in case that is wrong
PATIENCE, SLOWDOWN = 2.0, 30  # a mutant hangs if it takes this many seconds, and this many times the case's own time


@dataclass(frozen=True)
class Baseline:
    result: Result
    changes: frozenset[Change] = frozenset()  # those that alter its code


@dataclass(frozen=True)
class Hunt:
    change: Change
    cases: tuple[tuple[CaseRef, float], ...]  # with their seconds
    spec: BackendSpec
    exhaustive: bool


@lru_cache(maxsize=64)
def _oracle(ref: CaseRef, spec: BackendSpec) -> Oracle:
    return build_oracle(ref.build(), shared_runner(), spec, DEFAULT_TIMEOUT)


def _ptx(oracle: Oracle) -> str:
    return emit_ptx({f"kernel{at}": kernel for at, kernel in enumerate(oracle.case.subject.kernels_of(Kernel))})


def _survey(task: tuple[Sequence[CaseRef], BackendSpec]) -> Iterator[Baseline]:
    refs, spec = task
    judge = Judge(shared_runner(), spec, DEFAULT_TIMEOUT)
    for ref in refs:
        try:
            oracle, started = _oracle(ref, spec), time.perf_counter()
            if error := obstacle(judge, oracle):
                raise error
            result = Result(ref.id, spec.label, judge.verdict(oracle).status, seconds=time.perf_counter() - started)
        except LanediffError as error:
            yield Baseline(refusal(ref.id, ref.selector, spec, error))
            continue
        faults = {
            name for name, fault in FAULTS.items() if any(map(fault.reaches, oracle.case.subject.kernels_of(Kernel)))
        }
        mutants = mutants_of(_ptx(oracle)) if spec.name in MUTATED_BACKENDS else set()
        yield Baseline(result, frozenset[Change](faults | mutants))


def _assembly_error(ptx: str) -> str:
    try:
        Assembler(DEFAULT_TARGET, 0).assemble(ptx)
    except Crash as problem:
        return problem.message.partition("\n")[0].rpartition(": ")[2]
    except Unavailable:
        pass  # the interpreter's refusals are then the only check
    return ""


def _hunt(hunt: Hunt) -> Iterator[Trial]:
    change, mutant = hunt.change, hunt.change if isinstance(hunt.change, Mutant) else None
    spec = replace(hunt.spec, mutation=mutant) if mutant else replace(hunt.spec, fault=str(change))
    trial = Trial(mutant.name if mutant else str(change), not mutant, Fate.SURVIVED)
    equivalence = mutant.equivalence if mutant else ""
    for ref, seconds in hunt.cases[:EQUIVALENT_TRIES] if equivalence and not hunt.exhaustive else hunt.cases:
        oracle = _oracle(ref, hunt.spec)
        if mutant and not trial.tried and (error := _assembly_error(mutant(_ptx(oracle)))):
            yield replace(trial, fate=Fate.UNASSEMBLED, reason=error)
            return
        trial.tried += 1
        status = Judge(shared_runner(), spec, PATIENCE + SLOWDOWN * seconds).verdict(oracle).status
        if status in FAILING and not (mutant and trial.tried > 1 and _assembly_error(mutant(_ptx(oracle)))):
            trial.fate = Fate.KILLED
            trial.killers.append(ref.id)
            if not hunt.exhaustive:
                break
    yield replace(trial, fate=Fate.EQUIVALENT, reason=equivalence) if equivalence and not trial.killers else trial


def _lost(task: object, seen: object, how: str) -> NoReturn:
    raise Crash(f"a worker {how}", "run it again with fewer `--jobs`, and watch the host's memory.")


def _scrambled(text: str) -> bytes:
    """A stable order in which neighbours, which tend to be alike, are far apart."""
    return hashlib.sha256(text.encode(errors="replace")).digest()


@dataclass(frozen=True)
class Extent:
    mutants: int | None = None  # a sample of this many
    exhaustive: bool = False  # find every case that kills each, not just the first
    only: tuple[str, ...] = ("",)  # how the names of those to try begin


def _hunts(reached: Reached, spec: BackendSpec, extent: Extent) -> list[Hunt]:
    faults = [name for name in FAULTS if name in reached and name.startswith(extent.only)]
    mutants = [x for x in reached if isinstance(x, Mutant) and x.name.startswith(extent.only)]
    mutants.sort(key=lambda mutant: _scrambled(mutant.name))
    changes: list[Change] = [*faults, *mutants[: extent.mutants]]
    return [
        Hunt(change, tuple(sorted(reached[change], key=lambda x: _scrambled(x[0].id))), spec, extent.exhaustive)
        for change in changes
    ]


def score_cases(
    score: Score,
    refs: Sequence[CaseRef],
    spec: BackendSpec,
    pool: Pool,
    extent: Extent,
    on_progress: Callable[[str], None],
) -> None:
    """Fills in `score`, even if it is interrupted. A case that fails with nothing injected kills nothing."""
    by_id = {ref.id: ref for ref in refs}
    reached: Reached = defaultdict(list)
    score.complete = False
    try:
        surveys = [(refs[first : first + BATCH_CASES], spec) for first in range(0, len(refs), BATCH_CASES)]
        for baseline in pool.stream(_survey, surveys, _lost):
            score.results.append(result := baseline.result)
            for change in baseline.changes if result.status is Status.PASS else ():
                reached[change].append((by_id[result.id], result.seconds))
            on_progress(f"{len(score.results):,} of {len(refs):,} cases run with nothing injected")
        unreached = [name for name in FAULTS if name not in reached and name.startswith(extent.only)]
        score.trials += [Trial(name, True, Fate.UNREACHED) for name in unreached]
        hunts = _hunts(reached, spec, extent)
        for done, trial in enumerate(pool.stream(_hunt, hunts, _lost), 1):
            score.trials.append(trial)
            score.killed += trial.fate is Fate.KILLED
            score.mutants += trial.fate in (Fate.KILLED, Fate.SURVIVED)
            on_progress(f"{done:,} of {len(hunts):,} tried, {score.mutants - score.killed:,} survived")
        score.complete = True
    except KeyboardInterrupt:
        pass
    score.results.sort(key=lambda result: result.id)
    score.trials.sort(key=lambda trial: (not trial.named, trial.name))
