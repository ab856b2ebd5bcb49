"""The `cli` fixture. It forks a process that has already imported lanediff, which saves most of a small run's time."""

import atexit
import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

PRELOADED = [
    "forked",
    "lanediff.cli",
    "lanediff.backends.cpu",
    "lanediff.backends.faults.named",
    "lanediff.reports.html",
    "lanediff.reports.json_file",
]
SEARCH_PATH = list(sys.path)  # before pytest adds the folders of the tests

_usual_variables = {}

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(PRELOADED)


def _start_up_variables():
    """Those that a process reads only as it starts, so that a fork would miss a change in them."""
    return {name: value for name, value in os.environ.items() if name.startswith(("PYTHON", "LD_", "LC_", "LANG"))}


def pytest_sessionstart():
    _usual_variables.update(_start_up_variables())


@pytest.fixture
def cli(tmp_path):
    """Runs the command line in a process of its own, in the test's folder. stderr is merged into stdout."""

    def run(*args, **options):
        done = _run([str(arg) for arg in args], tmp_path, **options)
        assert "Traceback" not in done.stdout, done.stdout
        return done

    return run


def _run(args, folder, **options):
    """`options` are those of `subprocess.run`. They may change how Python starts, so with any it starts afresh."""
    command = [sys.executable, "-m", "lanediff", *args]
    if options or _start_up_variables() != _usual_variables:
        return subprocess.run(
            command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
        )
    with tempfile.NamedTemporaryFile() as output:
        process = FORKS.Process(target=_main, args=(args, folder, dict(os.environ), SEARCH_PATH, output.name))
        process.start()
        process.join()
        return subprocess.CompletedProcess(command, process.exitcode, Path(output.name).read_text())


def _main(args, folder, environment, search_path, output):
    from lanediff.cli import main

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:] = [str(folder), *search_path]
    sys.argv = ["lanediff", *args]
    with open(output, "a") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    try:
        main()
    finally:
        atexit._run_exitfuncs()  # a fork would skip them, and they stop its workers
