"""Runs cases in batches, each on every backend, so that the reference runs once and kernels share a module."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from lanediff.backends.spec import BackendSpec
from lanediff.diagnosis.explain import command_for
from lanediff.diagnosis.features import Feature, features_of
from lanediff.diagnosis.results import refusal, results_for
from lanediff.generators.casefile.case import Case
from lanediff.generators.casefile.matrix import CaseRef
from lanediff.isolation.pool import Pool
from lanediff.isolation.runner import DEFAULT_TIMEOUT, shared_runner
from lanediff.isolation.worker import as_error
from lanediff.oracle.oracle import Oracle, build_oracle
from lanediff.oracle.verdict import Judge
from lanediff.reference.errors import Crash, Unavailable
from lanediff.reference.language.nodes import Kernel
from lanediff.reports.records import Result, Status

BATCH_CASES = 32
BATCH_BYTES = 64 << 20  # of buffers held at once, unless one case has more
Judged = tuple[Result, frozenset[Feature]]


def suites_folder() -> Path:
    """Found without importing it: the suites are only data to the harness."""
    from importlib.util import find_spec

    spec = find_spec("lanediff.cases")
    assert spec and spec.origin
    return Path(spec.origin).parent


def shard_of(case_id: str, shards: int) -> int:
    """From 1. It depends on the id alone, so adding a case moves no other."""
    return int.from_bytes(hashlib.sha256(case_id.encode(errors="replace")).digest()[:8]) % shards + 1


@dataclass(frozen=True)
class Batch:
    refs: tuple[CaseRef, ...]
    specs: tuple[BackendSpec, ...]
    repeat: int = 1
    timeout: float = DEFAULT_TIMEOUT
    strict: bool = False

    def with_command(self, result: Result) -> Result:
        """Gives a failure the command that repeats it, with every setting that it may depend on."""
        if result.failure:
            selector = next(ref.selector for ref in self.refs if ref.id == result.id)
            spec = next(spec for spec in self.specs if spec.label == result.backend)
            settings = ["--repeat", str(self.repeat)] * (self.repeat > 1) + ["--strict"] * self.strict
            settings += ["--timeout", f"{self.timeout:g}"] * (self.timeout != DEFAULT_TIMEOUT)
            result.failure.command = command_for(selector, spec, settings)
        return result


def _unjudged(case_id: str, spec: BackendSpec, problem: Exception, case: Case | None = None) -> Judged:
    result = refusal(case_id, (), spec, as_error(problem), case)
    if isinstance(problem, Unavailable):  # nothing was tested, which is neither a failure nor a pass
        result.status, result.required = Status.UNSUPPORTED, True
    return result, frozenset()


def judge_batch(batch: Batch) -> Iterator[Judged]:
    return ((batch.with_command(result), features) for result, features in _establish_and_judge(batch))


def _establish_and_judge(batch: Batch) -> Iterator[Judged]:
    ready: list[Oracle] = []
    for ref in batch.refs:
        case = None
        try:
            case = ref.build()
            ready.append(build_oracle(case, shared_runner(), batch.specs[0], batch.timeout))
        except Exception as problem:
            yield from (_unjudged(ref.id, spec, problem, case) for spec in batch.specs)
        if (
            sum(buffer.data.nbytes for x in ready for buffer in x.case.subject.buffers.values()) * batch.repeat
            > BATCH_BYTES
        ):
            yield from _judge(batch, ready)
            ready = []
    yield from _judge(batch, ready)


def _judge(batch: Batch, oracles: list[Oracle]) -> Iterator[Judged]:
    features = {x.case.id: frozenset().union(*map(features_of, x.case.subject.kernels_of(Kernel))) for x in oracles}
    for spec in batch.specs:
        pending = {oracle.case.id: oracle for oracle in oracles}
        groups = [oracles]
        for group in groups:
            try:
                for result in results_for(Judge(shared_runner(), spec, batch.timeout), group, batch.repeat):
                    del pending[result.id]
                    yield result, features[result.id]
            except Exception as problem:  # such as a `compare` function that raises; it costs its own case alone
                if len(group) > 1:
                    groups += [[oracle] for oracle in pending.values()]
                else:
                    yield _unjudged(group[0].case.id, spec, problem, group[0].case)


def _recover(batch: Batch, seen: list[Judged], how: str) -> tuple[list[Judged], list[Batch]]:
    """Whatever a dead worker had not finished runs again alone, and is blamed only if that worker dies too."""
    done = {(result.id, result.backend) for result, _ in seen}
    left = [(ref, spec) for ref in batch.refs for spec in batch.specs if (ref.id, spec.label) not in done]
    if len(batch.refs) * len(batch.specs) > 1:
        return [], [replace(batch, refs=(ref,), specs=(spec,)) for ref, spec in left]
    error = Crash(f"the worker {how} while judging this case", "run it with `--jobs 1`, and watch the host's memory.")
    return [(batch.with_command(refusal(ref.id, (), spec, error)), frozenset()) for ref, spec in left], []


def judge_all(everything: Batch, pool: Pool) -> Iterator[Judged]:
    refs, jobs = everything.refs, len(pool.workers)
    if len(refs) * everything.repeat <= 4:
        return judge_batch(everything)  # sooner than a worker could start
    # Dealing cases out in turn spreads the slow ones, which tend to be neighbours.
    count = max(-(-len(refs) // BATCH_CASES), min(jobs, len(refs), -(-len(refs) * everything.repeat // BATCH_CASES)))
    return pool.stream(judge_batch, [replace(everything, refs=refs[first::count]) for first in range(count)], _recover)
