"""Signals, reports that cannot be written, and machines that lack things."""

import os
import signal
from contextlib import suppress

import pytest

CPU = ("--backend", "cpu")


@pytest.fixture
def stuck(fake):
    """A run whose results on `cpu` are in, and whose kernel on the device has hung."""

    def start(*options):
        fake.cases("a", "b", "c", "d", "hang")
        fake.start_run(*CPU, "--backend", "ptx-jit", "--jobs", 1, *options)
        fake.hung()
        assert len(fake.processes()) == 4  # lanediff, the worker that described the GPU, a judge and its worker
        return fake.process.pid

    return start


@pytest.mark.full
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_ctrl_c_or_a_hangup_keeps_the_results_so_far_and_is_not_a_pass(fake, stuck, number):
    os.killpg(stuck("--junit", "out.xml"), number)
    assert fake.finish() == 2
    assert not fake.report["complete"]
    assert [(x["backend"], x["status"]) for x in fake.report["results"]] == [("cpu", "pass")] * 5
    assert "these results are incomplete\nFix: " in fake.output
    assert "<error" in (fake.folder / "out.xml").read_text()


@pytest.mark.full
def test_sigterm_keeps_a_failure_whichever_thread_gets_it_and_however_often(fake, stuck, write):
    counter = "@kernel(workgroup=4)\\ndef main(n: InOut[u32], action: u32):\\n  atomic_add(n, 0, 1)"
    write(f'{{program: "{counter}", lanes: 4, args: {{n: [0], action: 0}}}}', "lost.yaml")
    pid = stuck("lost.yaml", "--fault", "lost-update")
    helper = max({int(thread) for thread in os.listdir(f"/proc/{pid}/task")} - {pid})
    os.kill(helper, signal.SIGTERM)  # Linux may give a signal to any thread, and this asks for one
    with suppress(ProcessLookupError):
        os.kill(helper, signal.SIGINT)
    assert fake.finish() == 1
    assert not fake.report["complete"] and "DIVERGED lost on cpu" in fake.output


@pytest.mark.full
def test_workers_end_when_lanediff_is_killed(fake, stuck):
    os.kill(stuck(), signal.SIGKILL)
    assert fake.finish() == -signal.SIGKILL
    assert not (fake.folder / "out.json").exists()


def test_ctrl_c_before_the_first_case_stops_the_compiler_too(fake, write):
    fake.cases("only")
    write("#!/bin/sh\ntouch ../started\nsleep 300\n", "ptxas").chmod(0o755)
    fake.start_run("--backend", "ptx-O3", "--ptxas", "./ptxas")
    fake.wait_until((fake.folder / "started").exists)
    fake.process.send_signal(signal.SIGINT)
    assert fake.finish() == 2
    assert fake.output.startswith("error: lanediff was interrupted\nFix: ")


@pytest.mark.sampled
@pytest.mark.parametrize(("case", "status"), [("fine", "pass"), ("miscount", "diverged")])
def test_a_report_that_fails_late_spares_the_others(fake, case, status):
    fake.cases(case)
    assert fake.run("--backend", "ptx-jit", "--html", "/dev/full", "--junit", "out.xml", FAKE_VERSION=12040) == 2
    assert "error: cannot write /dev/full: No space left on device\nFix: " in fake.output
    assert fake.statuses == {case: status} and (fake.folder / "out.xml").exists()


@pytest.mark.full
@pytest.mark.toolchain
def test_it_needs_no_home_to_write_to(fake):
    fake.cases("only")
    fake.env = {name: value for name, value in fake.env.items() if not name.startswith("XDG_")}
    fake.env["PYTHONUSERBASE"] = fake.env.get("PYTHONUSERBASE", os.path.expanduser("~/.local"))
    assert fake.run("--backend", "cuda", *CPU, HOME="/proc") == 0  # which even root cannot write to
    assert len(fake.report["results"]) == 5
    assert {path.name for path in fake.folder.iterdir()} == {"case.yaml", "out.json", "output", "calls.log"}


@pytest.fixture
def no_cuda(lab, write):
    write("import sys\n\nsys.modules['cuda'] = None\n", "site/sitecustomize.py")
    lab.env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(lab.folder / "site"), os.getenv("PYTHONPATH")]))
    lab.cases("only")


def test_with_no_cuda_packages_cpu_runs_all_but_cuda_sources(lab, no_cuda, examples):
    without_a_toolkit = {"CUDA_VISIBLE_DEVICES": "", "PATH": lab.folder}  # an nvcc on the path would serve
    assert lab.run(examples / "own-kernel.yaml", "--backend", "auto", **without_a_toolkit) == 2
    assert lab.statuses == {"only": "pass", "block-sum": "unsupported"}
    assert "Fix: run `pip install cuda-bindings" in lab.output


def test_with_a_gpu_and_no_cuda_packages_auto_is_an_error(fake, no_cuda):
    assert fake.run("--backend", "auto") == 2
    assert "the CUDA packages cannot be imported" in fake.output and "\nFix: run `pip install" in fake.output
