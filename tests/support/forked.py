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
PATIENCE = 600  # seconds, reached only by a test that fails
SEARCH_PATH = list(sys.path)  # before pytest adds the folders of the tests

_usual_variables = {}

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(PRELOADED)


def _start_up_variables(environment):
    """Those that a process reads only as it starts, so that a fork would miss a change in them.

    LD_LIBRARY_PATH is not among them: only workers load a driver, and they always start afresh.
    """
    return {name: value for name, value in environment.items() if name.startswith(("PYTHON", "LC_", "LANG"))}


def pytest_sessionstart():
    _usual_variables.update(_start_up_variables(os.environ))


@pytest.fixture
def cli(tmp_path):
    """Runs the command line in a process of its own, in the test's folder. stderr is merged into stdout."""

    def run(*args, **options):
        done = run_lanediff(args, tmp_path, **options)
        assert "Traceback" not in done.stdout, done.stdout
        return done

    return run


def run_lanediff(args, folder, env=os.environ, **options):
    """`options` are those of `subprocess.run`. With any, Python starts afresh."""
    args = [str(arg) for arg in args]
    command = [sys.executable, "-m", "lanediff", *args]
    if options or _start_up_variables(env) != _usual_variables:
        return subprocess.run(
            command, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
        )
    with tempfile.NamedTemporaryFile() as output:
        process = FORKS.Process(target=_main, args=(args, folder, dict(env), SEARCH_PATH, output.name))
        process.start()
        process.join(PATIENCE)
        if process.is_alive():
            process.kill()
            pytest.fail(f"`lanediff {' '.join(args)}` did not end")
        return subprocess.CompletedProcess(command, process.exitcode, Path(output.name).read_text())


def _main(args, folder, environment, search_path, output):
    from lanediff.cli import main

    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None  # so that TMPDIR is read again
    sys.path[:] = [str(folder), *search_path]
    sys.argv = ["lanediff", *args]
    with open(output, "a") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    try:
        main()
    finally:
        atexit._run_exitfuncs()  # a fork would skip them, and they stop its workers
