"""What the commands share: printing, progress, and writing reports."""

from __future__ import annotations

import errno
import os
import stat
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from rich.console import Console
from rich.text import Text

from lanediff.reference.errors import InputError, LanediffError
from lanediff.reference.progress import listening
from lanediff.reports.terminal import error_lines, line, toolchain_lines
from lanediff.reports.text import visible
from lanediff.session.backends import ResolvedBackends
from lanediff.session.outputs import Outputs, write_outputs

QUIET_SECONDS = 10  # between progress lines in a log


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # Rich would exit with 1


@contextmanager
def writing_to(stream: TextIO) -> Iterator[None]:
    """A reader that goes away, as `head` or a closed terminal does, changes neither the reports nor the exit code."""
    try:
        yield
        stream.flush()
    except OSError as problem:
        has_hung_up = problem.errno == errno.EIO and stat.S_ISCHR(os.fstat(stream.fileno()).st_mode)
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not isinstance(problem, BrokenPipeError) and not has_hung_up:
            raise InputError(f"cannot write the output: {problem.strerror}", "redirect it elsewhere.") from None


def show(lines: Iterable[Text], stderr: bool = False) -> None:
    console = _Console(stderr=stderr, soft_wrap=True, highlight=False)
    with writing_to(sys.stderr if stderr else sys.stdout):
        for text in lines:
            console.print(text)


def show_error(error: LanediffError) -> None:
    show(error_lines(error.located, error.fix), stderr=True)


def announce(backends: ResolvedBackends) -> None:
    show([*toolchain_lines(backends.by_label), *map(line, backends.notes)])


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """On a terminal, one line that is rewritten. In a log, a line now and then."""
    live = sys.stderr.isatty()
    last = time.monotonic()

    def update(text: str) -> None:
        nonlocal last
        if time.monotonic() - last > (0.1 if live else QUIET_SECONDS):
            last = time.monotonic()
            text = visible(text)
            _tell(f"\r{text}\x1b[K" if live else f"{text}\n")

    try:
        with listening(update):
            yield update
    finally:
        if live:
            _tell("\r\x1b[K")


def _tell(progress: str) -> None:
    with suppress(InputError), writing_to(sys.stderr):  # it is not worth the results of a run
        sys.stderr.write(progress)


def save(outputs: Outputs, exit_code: int, shared: Path | None = None) -> int:
    """Gives the exit code. It is 2 if a file could not be written, since an earlier run's is then in its place."""
    errors = write_outputs(outputs, shared)
    for error in errors:
        show_error(error)
    return 2 if errors else exit_code
