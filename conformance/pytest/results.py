"""Hands out the results of a session one by one, as tests ask for them.

A pytest run has one desk, however many pytest-xdist workers ask, so there is one pool and no case runs twice.
"""

from __future__ import annotations

import re
import threading
from collections.abc import Generator, Sequence
from typing import NamedTuple, Protocol

import pytest

from lanediff.generators.casefile.matrix import CaseRef
from lanediff.isolation.pool import Event
from lanediff.isolation.worker import as_error
from lanediff.reference.errors import HostFailure, InputError, LanediffError
from lanediff.reports.records import UNJUDGED, Result
from lanediff.reports.terminal import toolchain_lines
from lanediff.reports.text import visible
from lanediff.session.backends import resolve_backends
from lanediff.session.events import Judged
from lanediff.session.outputs import check_reports, reports_of, write_outputs
from lanediff.session.session import CaseRun, Key, Session

from .settings import read_choices


class Answer(NamedTuple):
    result: Result
    backend_was_idle: bool  # this is the last test of a backend that has compared nothing


class Desk(Protocol):
    """All that collection and the tests may ask. Each raises a LanediffError if the session could not start."""

    def labels(self) -> list[str]: ...

    def expect(self, wanted: Sequence[tuple[CaseRef, str]], notes: Sequence[str]) -> None:
        """Says which tests will run, in order. Every pytest-xdist worker says the same."""

    def answer(self, key: Key) -> Answer: ...


class SessionDesk:
    def __init__(self, config: pytest.Config) -> None:
        self._lock = threading.Lock()
        self._keys: list[Key] = []
        self._last: dict[str, Key] = {}  # for each backend
        self._results: dict[Key, Result] = {}
        self._run: CaseRun | None = None
        self._events: Generator[Event, None, None] | None = None
        self._problem: LanediffError | None = None
        try:
            self._choices = read_choices(config)
            check_reports(self._choices.json, self._choices.html)
            self._session = Session(resolve_backends(self._choices.request), self._choices.settings)
        except LanediffError as problem:
            self._problem = type(problem)(problem.message, _with_pytest_options(problem.fix), problem.where)

    def _require_session(self) -> None:
        if self._problem:
            raise self._problem.recast(type(self._problem))

    def header(self) -> list[str]:
        if self._problem:
            lines = str(self._problem).split("\n")
        else:
            backends = self._session.backends
            lines = [text.plain for text in toolchain_lines(backends.by_label)]
            lines += self._run.record.notes if self._run else backends.notes
        return [f"lanediff: {visible(line)}" for line in lines]

    def labels(self) -> list[str]:
        self._require_session()
        return list(self._session.backends.by_label)

    def expect(self, wanted: Sequence[tuple[CaseRef, str]], notes: Sequence[str]) -> None:
        self._require_session()
        with self._lock:
            if self._run or not wanted:
                return
            self._keys = [(ref.id, label) for ref, label in wanted]
            self._last = {label: (case_id, label) for case_id, label in self._keys}
            self._run = self._session.run(list(dict.fromkeys(ref for ref, _ in wanted)), only=set(self._keys))
            self._run.record.notes += notes

    def answer(self, key: Key) -> Answer:
        self._require_session()
        result = self._result(key)
        if key != self._last[result.backend]:
            return Answer(result, backend_was_idle=False)
        of_backend = (self._result((case_id, label)) for case_id, label in self._keys if label == result.backend)
        return Answer(result, all(other.status in UNJUDGED for other in of_backend))

    def _result(self, key: Key) -> Result:
        while key not in self._results:
            with self._lock:
                if key not in self._results:
                    self._take_event()
        return self._results[key]

    def _take_event(self) -> None:
        assert self._run
        self._events = self._events or iter(self._run)
        try:
            event = next(self._events)
        except StopIteration:
            message = "the run ended before this case was judged"
            raise HostFailure(message, "correct the error before this one.") from None
        except Exception as problem:
            raise as_error(problem) from None
        if isinstance(event, Judged):
            self._results[event.result.id, event.result.backend] = event.result

    def finish(self) -> list[InputError]:
        """Stops the workers and writes the reports. Gives the errors of those that could not be written."""
        if not self._run or not self._events:
            return []
        # After Ctrl-C, a thread that answers a pytest-xdist worker may still be in there. The pool ends with pytest.
        if self._lock.acquire(blocking=False):
            self._events.close()
            self._session.close()
            self._lock.release()
        return write_outputs(reports_of(self._run.finish(), self._choices.json, self._choices.html))


def _with_pytest_options(fix: str) -> str:
    fix = re.sub(r"`--(backend|ptxas|nvrtc|compiler|front-end|target|device)\b", r"`--lanediff-\1", fix)
    return re.sub(r"(`--lanediff-\w+) ", r"\1=", fix)  # pytest may take a separate value for a test path
