"""One run, from the selected cases to the record that every report is written from."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from lanediff.diagnosis.causes import assign_causes
from lanediff.generators.casefile.matrix import CaseRef
from lanediff.isolation.pool import Pool
from lanediff.isolation.runner import DEFAULT_TIMEOUT, shared_runner
from lanediff.reports.records import Result, Run

from .backends import ResolvedBackends, own_kernel_compiler
from .batches import Batch, judge_all, shard_of
from .expectations import Expectation, apply_expectations, unmatched


@dataclass(frozen=True)
class Settings:
    repeat: int = 1
    timeout: float = DEFAULT_TIMEOUT
    shard: tuple[int, int] = (1, 1)
    expectations: Sequence[Expectation] = ()
    strict: bool = False


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def in_shard(refs: Sequence[CaseRef], shard: tuple[int, int]) -> list[CaseRef]:
    return [ref for ref in refs if shard[1] == 1 or shard_of(ref.id, shard[1]) == shard[0]]


def run_cases(
    refs: Sequence[CaseRef],
    lineup: ResolvedBackends,
    pool: Pool,
    settings: Settings = Settings(),
    on_result: Callable[[Result], None] = lambda result: None,
) -> Run:
    """Ctrl-C ends it early, with the results so far and `complete` unset."""
    ids, started = [ref.id for ref in refs], time.perf_counter()
    run = Run(toolchains=lineup.by_label, shard=list(settings.shard), fault=lineup.specs[0].fault, started=now())
    run.selection = hashlib.sha256("\n".join(sorted(ids)).encode(errors="replace")).hexdigest()[:16]
    run.notes = lineup.notes + unmatched(settings.expectations, ids)
    features = {}
    try:
        mine = tuple(in_shard(refs, settings.shard))
        everything = Batch(mine, lineup.specs, settings.repeat, settings.timeout, settings.strict)
        for result, used in judge_all(everything, pool):
            apply_expectations(result, run.toolchains[result.backend], settings.expectations)
            features[result.id] = used
            run.results.append(result)
            on_result(result)
    except KeyboardInterrupt:
        run.complete = False
    if any(result.required for result in run.results):
        run.notes += own_kernel_compiler(lineup, shared_runner())
    places = {key: at for at, key in enumerate([*ids, *run.toolchains])}
    run.results.sort(key=lambda result: (places[result.id], places[result.backend]))
    assign_causes(run.results, features)
    run.seconds = round(time.perf_counter() - started, 2)
    return run
