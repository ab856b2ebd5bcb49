import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from forked import run_lanediff

PATIENCE = 120  # reached only by a test that fails
ACTIONS = ["behave", "trap", "hang", "hang_once", "miscount"]  # as fake_cuda.c numbers them
CASE = """\
name: {name}
program: |
  @kernel(workgroup=32)
  def main(out: Out[u32], action: u32):
      out[global_id.x] = global_id.x
lanes: {lanes}
args:
  out: {{count: {lanes}}}
  action: {action}
"""


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found


class Lab:
    """Runs lanediff in a folder of its own, by which the processes that belong to the run are known."""

    wait_until = staticmethod(wait_until)

    def __init__(self, folder):
        self.folder = folder.resolve()
        self.env = os.environ | {"TMPDIR": str(self.folder)}

    def _with(self, env):
        return self.env | {name: str(value) for name, value in env.items()}

    def start(self, *args, **env):
        with open(self.folder / "output", "w") as output:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "lanediff", *map(str, args)],
                cwd=self.folder,
                env=self._with(env),
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        return self.process

    def finish(self):
        return self._ended(self.process.wait(PATIENCE))

    def _ended(self, code):
        wait_until(lambda: not self.processes())
        self.output = (self.folder / "output").read_text()
        assert "Traceback" not in self.output and "lanediff itself failed" not in self.output, self.output
        return code

    def start_run(self, *args, **env):
        return self.start("run", "case.yaml", "--json", "out.json", *args, **env)

    def run(self, *args, **env):
        done = run_lanediff(["run", "case.yaml", "--json", "out.json", *args], self.folder, self._with(env))
        (self.folder / "output").write_text(done.stdout)
        return self._ended(done.returncode)

    def processes(self):
        found = []
        for link in Path("/proc").glob("[0-9]*/cwd"):
            with suppress(OSError):
                found += [int(link.parent.name)] * link.readlink().is_relative_to(self.folder)
        return found

    def log(self, name):
        """The complete lines that the fake driver wrote, each split into a process, its parent and a text."""
        path = self.folder / name
        return [line.split() for line in path.read_text().split("\n")[:-1]] if path.exists() else []

    def hung(self, times=1):
        """The worker in which a kernel has hung, and its parent."""
        return tuple(map(int, wait_until(lambda: self.log("hung.log")[times - 1 :])[0]))

    def cases(self, *names, lanes=None):
        """A name that is an action makes the fake driver misbehave."""
        documents = [
            CASE.format(name=x, action=ACTIONS.index(x) if x in ACTIONS else 0, lanes=(lanes or {}).get(x, 32))
            for x in names
        ]
        (self.folder / "case.yaml").write_text("---\n".join(documents))

    @property
    def report(self):
        return json.loads((self.folder / "out.json").read_text())

    @property
    def statuses(self):
        return {result["id"].partition("/")[2]: result["status"] for result in self.report["results"]}

    def failure(self, name):
        return next(result["failure"] for result in self.report["results"] if result["id"] == f"case/{name}")


@pytest.fixture
def lab(tmp_path):
    if sys.platform != "linux":
        pytest.skip("finds processes through /proc")
    lab = Lab(tmp_path)
    yield lab
    for pid in lab.processes():
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


@pytest.fixture(scope="session")
def fake_driver(tmp_path_factory):
    pytest.importorskip("cuda.bindings.driver")
    if not shutil.which("cc"):
        pytest.skip("needs cc, to build a fake CUDA driver")
    folder, source = tmp_path_factory.mktemp("driver"), Path(__file__).with_name("fake_cuda.c")
    flags = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1"]
    subprocess.run(["cc", *flags, source, "-o", folder / "libcuda.so.1"], check=True)
    return folder


@pytest.fixture
def fake(lab, fake_driver):
    """A lab whose CUDA driver is fake_cuda.c."""
    lab.env["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, [str(fake_driver), os.getenv("LD_LIBRARY_PATH")]))
    return lab
