import shutil
import subprocess
from dataclasses import replace

import pytest

import lanediff
from lanediff.backends.spec import BackendSpec
from lanediff.fuzzing.findings import document
from lanediff.fuzzing.folder import save
from lanediff.fuzzing.shrink import failing_launch, oracle_of
from lanediff.isolation.runner import shared_runner
from lanediff.oracle.judge import Judge

CASE = """
    program: |
      @kernel(workgroup=4)
      def main(xs: InOut[i32], out: Out[i32]):
          {}
    lanes: 4
    args: {{xs: [-7, -8, -9, -10], out: {{count: {}}}}}
"""
# By fault: a wrong word, a store outside a buffer, and a result that only the log of atomics shows to be wrong.
SHOWN_BY = {
    "remainder-unsigned": CASE.format("out[global_id.x] = xs[global_id.x] % 5", 4),
    "guarded-store-overruns": CASE.format("if global_id.x < len(out):\n              out[global_id.x] = 1", 3),
    "atomic-returns-new": CASE.format("out[global_id.x] = atomic_add(xs, 0, 1)", 4),
}


def reproducers(write, backend, fault):
    """The files for the faulty kernel, and the same checks around a right one."""
    faulty = Judge(shared_runner(), BackendSpec(backend, fault=fault), 20)
    program = failing_launch(faulty, lanediff.load_case(write(SHOWN_BY[fault])))
    verdict = faulty.verdict(oracle_of(faulty, program))
    judges = (faulty, replace(faulty, spec=BackendSpec(backend)))
    return [document(judge, program, "bug", "findings", verdict).files for judge in judges]


@pytest.mark.parametrize(
    ("fault", "check"),
    [
        ("remainder-unsigned", "{1, 0, 0xfffffffe},"),
        ("atomic-returns-new", "{2, 0, 0x4},"),  # the log's length
    ],
)
def test_a_reproducer_checks_what_was_wrong_even_if_it_does_not_recur(write, fault, check):
    for files in reproducers(write, "cpu", fault):
        assert check in files["bug/main.cu"].decode()


@pytest.mark.gpu
@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs the CUDA toolkit")
@pytest.mark.parametrize("fault", SHOWN_BY)
@pytest.mark.parametrize("backend", ["ptx-O0", "ptx-O3", "ptx-jit", "nvrtc"])
def test_a_reproducer_fails_on_its_own_until_the_kernel_is_right(write, tmp_path, backend, fault):
    for files, status in zip(reproducers(write, backend, fault), (1, 0), strict=True):
        save(files, tmp_path)
        done = subprocess.run(["sh", tmp_path / "bug/run.sh"], capture_output=True, text=True)
        assert (done.returncode, "WRONG" in done.stdout) == (status, bool(status)), done.stdout + done.stderr
        assert ("-O3" in done.stdout) == (backend != "ptx-O0")
