"""What the commands share: printing, progress, and writing reports."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from rich.console import Console
from rich.text import Text

from lanediff.reference.errors import InputError
from lanediff.reports.records import Campaign, Run
from lanediff.reports.terminal import error_lines, line, toolchain_lines
from lanediff.session.backends import ResolvedBackends

QUIET_SECONDS = 10  # between progress lines in a log


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # Rich would exit with 1


@contextmanager
def writing_to(stream: TextIO) -> Iterator[None]:
    """A reader that goes away, as `head` does, changes neither the reports nor the exit code."""
    try:
        yield
        stream.flush()
    except OSError as problem:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not isinstance(problem, BrokenPipeError):
            raise InputError(f"cannot write the output: {problem.strerror}", "redirect it elsewhere.") from None


def show(lines: Iterable[Text], stderr: bool = False) -> None:
    console = _Console(stderr=stderr, soft_wrap=True, highlight=False)
    with writing_to(sys.stderr if stderr else sys.stdout):
        for text in lines:
            console.print(text)


def announce(lineup: ResolvedBackends) -> None:
    show([*toolchain_lines(lineup.by_label), *map(line, lineup.notes)])


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """On a terminal, one line that is rewritten. In a log, a line now and then."""
    live, last = sys.stderr.isatty(), time.monotonic()

    def update(text: str) -> None:
        nonlocal last
        if time.monotonic() - last > (0.1 if live else QUIET_SECONDS):
            last = time.monotonic()
            with writing_to(sys.stderr):
                sys.stderr.write(f"\r{text}\x1b[K" if live else f"{text}\n")

    try:
        yield update
    finally:
        with writing_to(sys.stderr):
            sys.stderr.write("\r\x1b[K" * live)


def check_writable(*paths: Path | None) -> None:
    """Before a long run, not after it."""
    places = [os.path.realpath(path) for path in paths if path]
    for path in filter(None, paths):
        if places.count(os.path.realpath(path)) > 1:
            raise InputError(f"two reports would be written to {path}", "give each its own file.")
        existing = next(folder for folder in (path, *path.absolute().parents) if os.path.exists(folder))
        if existing.is_dir() == (existing == path) or not os.access(existing, os.W_OK):
            raise InputError(f"cannot write {path}", "give the path of a file, in a folder that you can write to.")


def save(outputs: Mapping[Path | None, Callable[[], str]]) -> bool:
    """Whether all were written. One that fails does not stop the others."""
    saved = True
    for path, render in outputs.items():
        try:
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(render(), encoding="utf-8", errors="backslashreplace")
        except OSError as problem:
            show(error_lines(f"cannot write {path}: {problem.strerror}", "give another path."), stderr=True)
            saved = False
    return saved


def save_reports(record: Run | Campaign, json: Path | None, html: Path | None, junit: Path | None = None) -> int:
    """Gives the exit code."""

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

    saved = save({json: as_json, html: as_html, junit: as_junit})
    return record.exit_code or (0 if saved else 2)
