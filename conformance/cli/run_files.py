"""The files that a run of cases, a sweep or a checked program leaves."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from lanediff.reports.records import Run
from lanediff.session.outputs import check_reports, check_writable, reports_of
from lanediff.session.recording import entries_in, to_expectations

from .console import save


@dataclass(frozen=True)
class RunFiles:
    json: Path | None
    junit: Path | None
    html: Path | None
    expectations: Path | None = None

    def check(self, inputs: Iterable[Path] = ()) -> None:
        """Before the run. `inputs` are the files that it reads."""
        check_writable(self.json, self.junit, self.html, self.expectations)
        check_reports(self.json, self.junit, self.html, inputs=inputs)
        entries_in(self.expectations)  # which refuses a file that is not one of expectations

    def save(self, run: Run) -> int:
        """Gives the exit code."""
        outputs = dict(reports_of(run, self.json, self.html, self.junit))
        outputs[self.expectations] = lambda: to_expectations(run, entries_in(self.expectations))
        return save(outputs, run.exit_code, shared=self.expectations)
