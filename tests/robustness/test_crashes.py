"""A kernel, a compiler or a worker that dies or hangs costs at most its own case. `lab.finish` checks that no process
is left."""

import os
import signal

import pytest

JIT = ("--backend", "ptx-jit")
OLD_DRIVER = {"FAKE_VERSION": 12040}  # it leaves blame fewer backends to crash again, which saves time
# It dies or hangs on the kernel that stores 1234567, and otherwise writes what looks like a cubin.
PTXAS = """\
#!/bin/sh
case "$*" in *-O3*) if grep -qiE '1234567|12d687' module.ptx; then {trouble}; fi;; esac
echo "Cuda compilation tools, release 13.9, V13.9.7" > module.cubin
"""


@pytest.mark.full
def test_a_sticky_error_costs_only_the_kernel_that_trapped(fake):
    fake.cases("before", "trap", "after")
    assert fake.run(*JIT, **OLD_DRIVER) == 1
    assert fake.statuses == {"before": "pass", "trap": "crashed", "after": "pass"}
    assert "CUDA_ERROR_LAUNCH_FAILED" in fake.failure("trap")["message"]


@pytest.mark.full
@pytest.mark.provokes("timeout")
def test_a_hang_costs_only_its_own_case(fake):
    fake.cases("hang", "after")
    assert fake.run(*JIT, "--timeout", 0.1) == 1
    assert fake.statuses == {"hang": "timeout", "after": "pass"}
    assert fake.failure("hang")["command"].endswith("--timeout 0.1")


def test_a_device_worker_that_is_killed_says_so(fake):
    fake.cases("hang_once")
    fake.start_run(*JIT, **OLD_DRIVER)
    os.kill(fake.hung()[0], signal.SIGKILL)
    assert fake.finish() == 1
    failure = fake.failure("hang_once")
    assert "killed by SIGKILL while running" in failure["message"] and "outside lanediff" in failure["fix"]
    assert not failure["blame"]["steady"]


@pytest.mark.full
@pytest.mark.parametrize("victim", [0, 1], ids=["device", "judge"])
def test_a_batch_whose_worker_is_killed_once_is_run_again(fake, victim):
    fake.cases("a", "b", "hang_once", "c", "d")
    fake.start_run(*JIT, "--jobs", 1)
    assert fake.hung()[victim] != fake.process.pid
    os.kill(fake.hung()[victim], signal.SIGKILL)
    assert fake.finish() == 0
    assert [x["status"] for x in fake.report["results"]] == ["pass"] * 5 and fake.report["complete"]


def test_a_case_that_kills_every_judge_is_the_only_one_lost(lab, write):
    lab.cases("a", "b", "c", "d", "fatal")
    write((lab.folder / "case.yaml").read_text() + "model: host.py:model\n")
    write("import os\n\ndef model():\n    os._exit(0)\n", "host.py")
    assert lab.run("--backend", "cpu", "--jobs", 1) == 1
    assert lab.statuses == dict.fromkeys("abcd", "pass") | {"fatal": "crashed"}
    assert "exited with status 0" in lab.failure("fatal")["message"]


@pytest.fixture
def with_ptxas(fake, write):
    def prepare(trouble):
        fake.cases("before", "culprit")
        head, store, tail = (fake.folder / "case.yaml").read_text().rpartition("= global_id.x")
        write(f"{head}{store} + action * 1234567{tail}")
        write(PTXAS.format(trouble=trouble), "my ptxas").chmod(0o755)
        return "--backend", "ptx-O3", "--ptxas", "./my ptxas"

    return prepare


def test_a_compiler_crash_is_traced_to_its_kernel_and_to_the_optimiser(fake, with_ptxas):
    assert fake.run(*with_ptxas("echo internal error >&2; kill -SEGV $$")) == 1
    assert fake.statuses == {"before": "pass", "culprit": "crashed"}
    failure = fake.failure("culprit")
    assert failure["message"] == "ptxas died of signal 11: internal error"
    assert (failure["blame"]["stage"], failure["blame"]["tool"]) == ("optimiser", "ptxas 13.9.7")


@pytest.mark.full
@pytest.mark.provokes("timeout")
def test_a_compiler_that_hangs_is_killed(fake, with_ptxas):
    assert fake.run(*with_ptxas("sleep 300"), "--timeout", 0.5) == 1
    assert fake.statuses == {"before": "pass", "culprit": "timeout"}
    assert "the compiler did not finish" in fake.failure("culprit")["message"]


@pytest.mark.parametrize("script", ["exit 0", "echo no licence >&2; exit 1"])
def test_a_ptxas_that_does_not_work_is_never_replaced_by_another(fake, write, script):
    fake.cases("only")
    write(f"#!/bin/sh\n{script}\n", "ptxas").chmod(0o755)
    assert fake.run("--backend", "ptx-O3", "--ptxas", "./ptxas") == 2
    assert "ptxas cannot assemble an empty kernel" in fake.output and "\nFix: " in fake.output


def test_one_run_shows_where_two_assemblers_differ(fake, with_ptxas, write):
    write(PTXAS.format(trouble=":").replace("13.9.7", "13.9.8"), "fixed").chmod(0o755)
    assert fake.run(*with_ptxas("exit 1"), "--ptxas", "./fixed") == 1
    table = fake.output.partition("Where the toolchains differ\n")[2].partition("\n\n")[0]
    assert table.split() == ["ptx-O3@13.9.7", "ptx-O3@13.9.8", "case/culprit", "crashed", "pass"]
