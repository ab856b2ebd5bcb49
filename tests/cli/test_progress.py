import os
import pty
import re
import subprocess
import sys

import pytest

SPINS = 'extern "C" __global__ void spin(volatile int* out) { while (!out[0]); }'
CASE = "cuda: {file: spin.cu, entry: spin, workgroup: 32}\nlanes: 64\nargs: {out: [0]}\nmodel: model.py:same\n"


@pytest.mark.full
@pytest.mark.provokes("timeout")
def test_a_long_launch_in_a_worker_shows_on_the_terminal(tmp_path):
    (tmp_path / "spin.cu").write_text(SPINS)
    (tmp_path / "model.py").write_text("def same(out):\n    return {'out': out}\n")
    (tmp_path / "spin.yaml").write_text(CASE)
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "lanediff", "run", "spin.yaml", "--backend", "cpu", "--timeout", "8"]
    subprocess.run(command, cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=terminal, check=False)
    os.write(terminal, b"\n")
    assert re.search(r"spin: interpreting workgroups 1 to 2 of 2, after \d s", os.read(screen, 4096).decode())
