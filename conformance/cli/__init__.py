"""The command line."""

from __future__ import annotations

import gc
import os
import signal
import sys
import time

import typer

from lanediff.reference.errors import LanediffError
from lanediff.reports.errors import ReportError
from lanediff.reports.terminal import error_lines

from .browse import list_cases, show_case
from .console import show, show_error
from .doctor import doctor
from .exec import ProgramCommand, exec_program
from .export import export
from .fuzz import fuzz, reduce
from .init import init
from .mutate import mutate
from .report import report
from .run import run
from .sweep import sweep

app = typer.Typer(
    help="Differential conformance testing for GPU code. Exit status: 0 passed, 1 failed, 2 could not test.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
COMMANDS = {
    "run": run,
    "init": init,
    "list": list_cases,
    "show": show_case,
    "fuzz": fuzz,
    "reduce": reduce,
    "mutate": mutate,
    "sweep": sweep,
    "report": report,
    "export": export,
    "doctor": doctor,
}
for name, command in COMMANDS.items():
    app.command(name)(command)  # type: ignore[type-var]
app.command("exec", cls=ProgramCommand)(exec_program)

INTERRUPTED = 130  # what Typer makes of Ctrl-C
GRACE_SECONDS = 2
STOP_SIGNALS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def _catch_signals() -> None:
    """CI systems cancel a job with SIGTERM, and a lost terminal sends SIGHUP. Both keep the results, as Ctrl-C does."""
    deaf_until = 0.0

    def interrupt(*_: object) -> None:
        nonlocal deaf_until
        # `timeout` and other wrappers deliver a signal twice, and the second must not stop the reports.
        if time.monotonic() >= deaf_until:
            deaf_until = time.monotonic() + GRACE_SECONDS
            raise KeyboardInterrupt

    for number in STOP_SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, interrupt)


def main() -> None:
    gc.freeze()  # searching the imported modules for garbage would take a sixth of a small run
    _catch_signals()
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        code = app(standalone_mode=False)
    except LanediffError as error:
        show_error(error)
        code = 2
    except ReportError as error:
        show(error_lines(error.message, error.fix), stderr=True)
        code = 2
    except (typer.Abort, KeyboardInterrupt):
        code = INTERRUPTED
    except OSError as error:
        fix = "check the path, the free space, and the limits that `ulimit -a` shows."
        show(error_lines(str(error), fix), stderr=True)
        code = 2
    except Exception as error:
        # Typer's usage errors have no public base class that all its releases share.
        if not hasattr(error, "format_message"):
            raise
        if sys.argv[1:]:
            show(error_lines(error.format_message(), "`lanediff COMMAND --help` lists the options."), stderr=True)
        code = 2
    if code == INTERRUPTED:
        show(error_lines("lanediff was interrupted", "run it again to the end."), stderr=True)
        code = 2
    sys.exit(code)
