"""Writes the files that a command was asked for."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from lanediff.reference.errors import InputError
from lanediff.reports.records import Campaign, Run

from .files import is_stream, locked, replace_files

if TYPE_CHECKING:
    from lanediff.reports.comparison import Comparison

Outputs = Mapping[Path | None, Callable[[], str]]  # None stands for one that was not asked for

# Of what cases are made from. `--json *.yaml` would otherwise write over the first of them.
SOURCE_SUFFIXES = {".yaml", ".yml", ".j2", ".py", ".npy", ".ptx", ".cu", ".cuh", ".c", ".cc", ".cpp", ".h", ".hpp"}
REPORT_OPENINGS = (b'{\n "format": ', b"<?xml", b"<!doctype html>")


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
    if os.path.exists(path) and (path.is_dir() or not os.access(path, os.W_OK)):
        return False
    if is_stream(path):
        return os.path.exists(path)
    ancestor = next(folder for folder in Path(os.path.realpath(path)).parents if os.path.exists(folder))
    return ancestor.is_dir() and os.access(ancestor, os.W_OK)


def check_reports(*paths: Path | None, inputs: Iterable[Path] = (), example: str = "--json results.json") -> None:
    """They must be writable, and take the place of nothing that a user wrote or that this command reads."""
    check_writable(*paths)
    read = {os.path.realpath(path) for path in inputs}
    for path in filter(None, paths):
        if not is_stream(path) and (os.path.realpath(path) in read or _is_source(path)):
            fix = f"put the report's own name right after its option, as in `{example}`."
            raise InputError(f"a report would overwrite {path}", fix)


def _is_source(path: Path) -> bool:
    suffixes = {path.suffix.lower(), Path(os.path.realpath(path)).suffix.lower()}
    if not suffixes & SOURCE_SUFFIXES or not os.path.isfile(path):
        return False
    with path.open("rb") as file:
        return not file.read(64).lower().startswith(REPORT_OPENINGS)


def write_outputs(outputs: Outputs, shared: Path | None = None) -> list[InputError]:
    """One that fails keeps its earlier contents, and does not stop the others.

    `shared` is the one that is made from its own earlier contents, which another run may be changing too.
    """
    errors = []
    for path, render in outputs.items():
        try:
            if path:
                _write(path, render, is_shared=path == shared)
        except OSError as problem:
            errors.append(InputError(f"cannot write {path}: {problem.strerror}", "make room, or give another path."))
        except InputError as problem:
            errors.append(problem)
    return errors


def _write(path: Path, render: Callable[[], str], is_shared: bool) -> None:
    def content() -> bytes:
        return render().encode(errors="backslashreplace")

    if is_stream(path):
        path.write_bytes(content())
        return
    with locked(path) if is_shared else nullcontext():
        replace_files({path: content()})


def reports_of(
    record: Run | Campaign | Comparison, json: Path | None, html: Path | None, junit: Path | None = None
) -> Outputs:
    """Each format's module is imported only if it is wanted."""

    def as_json() -> str:
        from lanediff.reports.json_file import to_json

        return to_json(record if isinstance(record, Run | Campaign) else record.after)

    def as_html() -> str:
        from lanediff.reports.html import to_html

        return to_html(record)

    def as_junit() -> str:
        from lanediff.reports.junit import to_junit

        if isinstance(record, Campaign):
            raise InputError("a fuzz campaign has no JUnit form", "use `--html` or `--json`.")
        return to_junit(record)

    return {json: as_json, html: as_html, junit: as_junit}
