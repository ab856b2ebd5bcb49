"""A pytest plugin that fails any test in which lanediff itself failed, or something ran out of time.

Either one turns a case red, so a test that asserts only "this fails" would pass for the wrong reason. Every process of
a test therefore notes such errors in one file. A test that means to cause one says so:

    @pytest.mark.provokes("timeout")
    @pytest.mark.provokes("internal")
"""

import os
import tempfile
from pathlib import Path

import pytest
import watch


def pytest_configure(config):
    config.addinivalue_line("markers", "provokes(*errors): may meet a `timeout` or an `internal` error")
    folder = tempfile.TemporaryDirectory(prefix="lanediff-guard-")
    config.add_cleanup(folder.cleanup)
    os.environ[watch.LOG] = str(Path(folder.name, "errors.log"))
    # Each new Python process then finds sitecustomize.py.
    search_path = [str(Path(__file__).parent), os.getenv("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, search_path))
    watch.watch_this_process()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    Path(os.environ[watch.LOG]).write_text("")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    outcome = yield
    allowed = {name for marker in item.iter_markers("provokes") for name in marker.args}
    for line in Path(os.environ[watch.LOG]).read_text().splitlines():
        name, _, message = line.partition(" ")
        if name not in allowed:
            fix = f'if the test means to cause it, mark it `@pytest.mark.provokes("{name}")`.'
            pytest.fail(f"this test met an error of the kind `{name}`: {message}\nFix: {fix}", pytrace=False)
    return outcome
