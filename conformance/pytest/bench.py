"""Runs the selected cases in batches, and hands out their results one by one. A pytest run has one, however many
pytest-xdist workers ask, so there is one pool of processes and no case runs twice."""

from __future__ import annotations

import re
import threading
import time
from collections.abc import Generator, Sequence
from typing import Any

import pytest

from lanediff.backends.spec import BackendSpec
from lanediff.cli.console import check_writable, save_reports
from lanediff.diagnosis.causes import assign_causes
from lanediff.diagnosis.features import Feature
from lanediff.generators.casefile.matrix import CaseRef
from lanediff.isolation.pool import Pool
from lanediff.isolation.runner import shared_runner
from lanediff.isolation.worker import as_error
from lanediff.reference.errors import Crash, LanediffError
from lanediff.reports.records import Result, Run, Status
from lanediff.reports.terminal import toolchain_lines
from lanediff.reports.text import visible
from lanediff.session.backends import resolve_backends
from lanediff.session.batches import BATCH_CASES, Batch, Judged, judge_all
from lanediff.session.expectations import apply_expectations, unmatched
from lanediff.session.session import now

from .settings import read_choices

Key = tuple[str, str]  # a case's id, and a backend's label


class Bench:
    def __init__(self, config: pytest.Config) -> None:
        self.lock, self.started = threading.Lock(), time.perf_counter()
        self.run = Run(started=now())
        self.wanted: dict[Key, CaseRef] = {}
        self.last: dict[str, Key] = {}  # for each backend
        self.results: dict[Key, Result] = {}
        self.features: dict[str, frozenset[Feature]] = {}
        self.stream: Generator[Judged, None, None] | None = None
        self.problem: LanediffError | None = None
        try:
            self.choices = read_choices(config)
            check_writable(self.choices.json, self.choices.html)
            self.lineup = resolve_backends(self.choices.request, shared_runner())
        except LanediffError as problem:
            fix = re.sub(r"`--(backend|ptxas|nvrtc|device)\b", r"`--lanediff-\1", problem.fix)
            fix = re.sub(r"(`--lanediff-\w+) ", r"\1=", fix)  # pytest may take a separate value for a test path
            self.problem = type(problem)(problem.message, fix, problem.where)
        else:
            self.run.toolchains, self.run.fault = self.lineup.by_label, self.choices.request.fault
            self.run.notes = list(self.lineup.notes)

    def answer(self, question: str, *args: Any) -> Any:
        """All that collection and the tests may ask, so that they work the same from another process."""
        if self.problem:
            raise type(self.problem)(*self.problem.args)
        return getattr(self, question)(*args)

    def header(self) -> list[str]:
        lines = [text.plain for text in toolchain_lines(self.run.toolchains)] + self.run.notes
        return [f"lanediff: {visible(line)}" for line in (str(self.problem).split("\n") if self.problem else lines)]

    def labels(self) -> list[str]:
        return list(self.run.toolchains)

    def expect(self, wanted: Sequence[tuple[CaseRef, str]], notes: Sequence[str]) -> None:
        """Says which tests will run, in order. Every pytest-xdist worker says the same."""
        with self.lock:
            if self.wanted or not wanted:
                return
            self.wanted = {(ref.id, label): ref for ref, label in wanted}
            self.last = {key[1]: key for key in self.wanted}
            self.run.notes += [*notes, *unmatched(self.choices.settings.expectations, [ref.id for ref, _ in wanted])]

    def verdict(self, key: Key) -> tuple[Result, bool]:
        """The result, and whether this is the last test of a backend that has compared nothing."""
        result, label = self._result(key), key[1]
        unjudged = (Status.UNSUPPORTED, Status.INVALID)
        others = (self._result(other) for other in self.wanted if other[1] == label)
        return result, key == self.last[label] and all(other.status in unjudged for other in others)

    def _result(self, key: Key) -> Result:
        while key not in self.results:
            with self.lock:
                if key not in self.results:
                    self._take_one()
        return self.results[key]

    def _take_one(self) -> None:
        self.stream = self.stream or self._judged()
        try:
            result, used = next(self.stream)
        except StopIteration:
            raise Crash("the run ended before this case was judged", "correct the error before this one.") from None
        except Exception as problem:
            raise as_error(problem) from None
        apply_expectations(result, self.run.toolchains[result.backend], self.choices.settings.expectations)
        self.results[result.id, result.backend], self.features[result.id] = result, used

    def _judged(self) -> Generator[Judged, None, None]:
        """Works in rounds that double, so that `-x` stops early and a long run seldom waits for a straggler."""
        by_label, settings = {spec.label: spec for spec in self.lineup.specs}, self.choices.settings
        specs: dict[CaseRef, list[BackendSpec]] = {}
        for (_, label), ref in self.wanted.items():
            specs.setdefault(ref, []).append(by_label[label])
        refs, size = list(specs), BATCH_CASES * self.choices.jobs
        with Pool(self.choices.jobs) as pool:
            while refs:
                # `-k` and `--lf` may want a case on only some of the backends.
                alike: dict[tuple[BackendSpec, ...], list[CaseRef]] = {}
                for ref in refs[:size]:
                    alike.setdefault(tuple(x for x in by_label.values() if x in specs[ref]), []).append(ref)
                for chosen, group in alike.items():
                    batch = Batch(tuple(group), chosen, settings.repeat, settings.timeout, settings.strict)
                    yield from judge_all(batch, pool)
                refs, size = refs[size:], 2 * size

    def finish(self) -> bool:
        """Stops the pool and writes the reports. Returns whether they could be written."""
        if not self.stream:
            return True
        # After Ctrl-C, a thread that answers a pytest-xdist worker may still be in there. The pool ends with pytest.
        if self.lock.acquire(blocking=False):
            self.stream.close()
            self.lock.release()
        run = self.run
        run.results = [self.results[key] for key in self.wanted if key in self.results]
        run.complete, run.seconds = len(run.results) == len(self.wanted), round(time.perf_counter() - self.started, 2)
        assign_causes(run.results, self.features)
        return save_reports(run, self.choices.json, self.choices.html) == run.exit_code
