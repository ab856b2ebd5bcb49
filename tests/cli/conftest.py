import re
import signal
import sys
from types import SimpleNamespace

import pytest

from lanediff.cli import STOP_SIGNALS, main

COUNTER = """
    name: count
    program: |
      @kernel(workgroup=4)
      def main(total: InOut[u32], amounts: In[u32]):
          atomic_add(total, 0, amounts[global_id.x])
    lanes: 4
    args:
      total: [0]
      amounts: [1, 2, 4, 8]
"""


@pytest.fixture(autouse=True)
def plain_machine(monkeypatch):
    """No GPU and no colour, wherever the tests run."""
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def counter(write):
    """case.yaml, which passes, and which `--fault lost-update` breaks."""
    return write(COUNTER)


@pytest.fixture
def lanediff(tmp_path, monkeypatch, capsys):
    """Like `cli`, but in this process, which is much quicker. Not for backends that start a worker."""
    monkeypatch.chdir(tmp_path)
    handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS}

    def run(*args):
        monkeypatch.setattr(sys, "argv", ["lanediff", *map(str, args)])
        with pytest.raises(SystemExit) as ending:
            main()
        out, err = capsys.readouterr()
        assert "lanediff itself failed" not in out + err
        return SimpleNamespace(code=ending.value.code or 0, out=re.sub(r" in \d+\.\d s;", " in _ s;", out), err=err)

    yield run
    for number, handler in handlers.items():
        signal.signal(number, handler)
