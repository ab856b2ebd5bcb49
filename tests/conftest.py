import os
import signal
import tempfile
import textwrap
from functools import cache
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from lanediff.backends.spec import BackendSpec
from lanediff.isolation.runner import shared_runner
from lanediff.reference.errors import NoGpu, Unavailable

pytest_plugins = ["forked", "guard", "pytester"]

# NumPy would start a thread for each core in every process, which costs as much as importing it.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
# The tests' processes share a cache of compilations, which is not the user's. It is removed when they end.
if "PYTEST_XDIST_WORKER" not in os.environ:
    CACHE = tempfile.TemporaryDirectory(prefix="lanediff-cache-")
    os.environ["LANEDIFF_CACHE"] = CACHE.name

# A background job ignores Ctrl-C and `nohup` a hangup. The processes that tests interrupt must inherit neither.
signal.signal(signal.SIGINT, signal.default_int_handler)
if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# The backend that each marker needs, and the absence that skips it. A broken driver is not a reason to skip.
NEEDS = {"gpu": ("ptx-jit", NoGpu), "toolchain": ("nvrtc-cpu", Unavailable)}


@cache
def missing(marker):
    backend, absence = NEEDS[marker]
    try:
        shared_runner().toolchain(BackendSpec(backend))
    except absence as problem:
        return problem.message
    return None


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    """Of a test that is marked `sampled`, the quick tier has the first case that needs no GPU."""
    sampled = set()
    for item in items:
        marks = {mark.name for mark in item.iter_markers()}
        if "sampled" in marks and not marks & {"gpu", "full"}:
            if item.function in sampled:
                item.add_marker(pytest.mark.full)
            sampled.add(item.function)


def pytest_runtest_setup(item):
    for marker in NEEDS:
        if item.get_closest_marker(marker) and (reason := missing(marker)):
            pytest.skip(reason)


@pytest.fixture(scope="session")
def examples():
    return Path(__file__).parent.parent / "examples"


@pytest.fixture
def write(tmp_path):
    """Saves indented text as a file in the test's folder."""

    def save(text, name="case.yaml"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    return save
