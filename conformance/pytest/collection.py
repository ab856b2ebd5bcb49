"""Makes a test of each case on each backend, and gives it the outcome that the command line would."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest

from lanediff.generators.casefile.matrix import CaseRef
from lanediff.generators.casefile.selection import selects
from lanediff.reference.errors import InputError, LanediffError
from lanediff.reports.outcome import Outcome, headline, outcome_of
from lanediff.reports.terminal import describe_result
from lanediff.reports.text import counted, on_one_line, visible
from lanediff.session.suites import select_cases

from .results import Desk
from .settings import asked_backends, option

FILES_SHOWN = 5


class Collection:
    """What the case files of one pytest process share."""

    def __init__(self, config: pytest.Config, desk: Desk, passed_over: list[Path]) -> None:
        self.config = config
        self.desk = desk
        self.passed_over = passed_over
        self.seen: dict[str, CaseRef] = {}
        try:
            self.labels = desk.labels()
        except LanediffError:
            # Each test then fails with the reason. An error here would stop a run that selects none of them.
            self.labels = asked_backends(config)

    def shown(self, path: Path) -> str:
        here = self.config.invocation_params.dir
        return str(path.relative_to(here) if path.is_relative_to(here) else path)

    def items_in(self, file: pytest.File) -> Iterator[CaseItem]:
        try:
            refs = self._cases_in(file.path)
        except LanediffError as problem:
            raise file.CollectError(visible(str(problem))) from None
        for ref in refs:
            for label in self.labels:
                name = on_one_line(f"{ref.id}[{label}]")
                # Left to itself, pytest 9.2 gives a name with brackets an id that `--lf` does not find again.
                nodeid = f"{file.nodeid}::{name}"
                yield CaseItem.from_parent(file, name=name, nodeid=nodeid, ref=ref, label=label, desk=self.desk)

    def _cases_in(self, path: Path) -> list[CaseRef]:
        refs = select_cases([self.shown(path)])
        for ref in refs:
            first = self.seen.setdefault(ref.id, ref)
            if first.file.path != ref.file.path:
                message = f"`{ref.id}` is also a case of {first.file.shown}"
                raise InputError(message, "rename one of the files.", ref.file.shown)
        return refs

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        prefixes = option(self.config, "select")
        if absent := [prefix for prefix in prefixes if not any(selects(prefix, case_id) for case_id in self.seen)]:
            raise pytest.UsageError(f"`{visible(absent[0])}` selects no case\nFix: `lanediff list` prints the ids.")
        if not prefixes:
            return
        cases = [item for item in items if isinstance(item, CaseItem)]
        dropped = [item for item in cases if not any(selects(prefix, item.ref.id) for prefix in prefixes)]
        if dropped:
            self.config.hook.pytest_deselected(items=dropped)
            gone = set(dropped)
            items[:] = [item for item in items if item not in gone]

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        wanted = [(item.ref, item.label) for item in session.items if isinstance(item, CaseItem)]
        with suppress(LanediffError):  # the tests will report it
            self.desk.expect(wanted, self._notes())

    def _notes(self) -> list[str]:
        names = [self.shown(path) for path in dict.fromkeys(self.passed_over)]
        if not names:
            return []
        listed = ", ".join(names[:FILES_SHOWN])
        if len(names) > FILES_SHOWN:
            listed += ", ..."
        return [f"passed over {counted(len(names), 'YAML file')} with no sign of a case: {listed}"]


class RedResult(Exception):
    """A red result, already put in words."""


class CaseItem(pytest.Item):
    def __init__(self, *, ref: CaseRef, label: str, desk: Desk, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.ref = ref
        self.label = label
        self.desk = desk
        self.add_marker("lanediff")

    def runtest(self) -> None:
        result, idle = self.desk.answer((self.ref.id, self.label))
        outcome = outcome_of(result)
        if outcome is Outcome.UNSUPPORTED and idle:
            raise LanediffError(f"{self.label} compared nothing: {headline(result)}", "select cases that it supports.")
        if outcome is Outcome.UNSUPPORTED:
            pytest.skip(visible(headline(result)))
        if outcome is Outcome.KNOWN:
            pytest.xfail(visible(result.known))  # returns under `--runxfail`
        if outcome is not Outcome.PASSED:
            raise RedResult(describe_result(result))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, RedResult | LanediffError):
            return visible(str(excinfo.value))
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
