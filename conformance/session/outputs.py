"""Writes the files that a command was asked for."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from lanediff.reference.errors import InputError
from lanediff.reports.records import Campaign, Run

Outputs = Mapping[Path | None, Callable[[], str]]  # None stands for one that was not asked for


def check_writable(*paths: Path | None) -> None:
    """Before a long run, not after it."""
    wanted = [path for path in paths if path]
    places = [os.path.realpath(path) for path in wanted]
    for path, place in zip(wanted, places, strict=True):
        if places.count(place) > 1:
            raise InputError(f"two reports would be written to {path}", "give each its own file.")
        if not _can_write(path):
            raise InputError(f"cannot write {path}", "give the path of a file, in a folder that you can write to.")


def _can_write(path: Path) -> bool:
    if os.path.exists(path):
        return not path.is_dir() and os.access(path, os.W_OK)
    ancestor = next(folder for folder in path.absolute().parents if os.path.exists(folder))
    return ancestor.is_dir() and os.access(ancestor, os.W_OK)


def write_outputs(outputs: Outputs) -> list[InputError]:
    """One that fails does not stop the others."""
    errors = []
    for path, render in outputs.items():
        try:
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(render(), encoding="utf-8", errors="backslashreplace")
        except OSError as problem:
            errors.append(InputError(f"cannot write {path}: {problem.strerror}", "give another path."))
    return errors


def reports_of(record: Run | Campaign, json: Path | None, html: Path | None, junit: Path | None = None) -> Outputs:
    """Each format's module is imported only if it is wanted."""

    def as_json() -> str:
        from lanediff.reports.json_file import to_json

        return to_json(record)

    def as_html() -> str:
        from lanediff.reports.html import to_html

        return to_html(record)

    def as_junit() -> str:
        from lanediff.reports.junit import to_junit

        if not isinstance(record, Run):
            raise InputError("a fuzz campaign has no JUnit form", "use `--html` or `--json`.")
        return to_junit(record)

    return {json: as_json, html: as_html, junit: as_junit}
