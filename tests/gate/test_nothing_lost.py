"""Whatever fails, the user keeps their files, and is told what became of the results."""

import json
import os
import pty
import resource
import select
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from lanediff.session.outputs import write_outputs

CPU = ("--backend", "cpu", "--jobs", "1")
FAULT = ("--fault", "remainder-unsigned")
COPYING = """
program: |
  @kernel(workgroup=4)
  def main(xs: In[i32], out: Out[i32]):
      out[global_id.x] = xs[global_id.x]
lanes: 4
args: {xs: [1, 2, 3, 4], out: {count: 4}}
"""


def on_a_full_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.full
def test_a_failed_write_leaves_the_earlier_files_whole_and_exits_2(cli, write, remainders, tmp_path):
    write(remainders)
    reports = ("--json", "r.json", "--junit", "r.xml", "--html", "r.html")
    run = ("run", "case.yaml", *CPU, *FAULT, *reports, "--write-expectations", "known.yaml")
    assert cli(*run).returncode == 1
    before = contents(tmp_path)
    for command, files in [(run, 4), (("report", "r.json", "--against", "r.json", "--html", "r.html"), 1)]:
        done = cli(*command, preexec_fn=on_a_full_disk)
        assert (done.returncode, done.stdout.count("error: cannot write")) == (2, files)
        assert contents(tmp_path) == before


def test_a_replaced_file_keeps_its_link_and_its_permissions(write, tmp_path):
    real = write("earlier", "elsewhere/real.json")
    real.chmod(0o600)
    link = tmp_path / "link.json"
    link.symlink_to(real)
    assert write_outputs({link: lambda: "later"}) == []
    assert link.is_symlink() and real.read_text() == "later" and real.stat().st_mode & 0o777 == 0o600


def test_writers_of_a_shared_file_take_turns(tmp_path):
    path = tmp_path / "count"
    path.write_text("0")

    def add_one(_):
        return write_outputs({path: lambda: str(int(path.read_text()) + 1)}, shared=path)

    with ThreadPoolExecutor(8) as threads:
        assert not any(threads.map(add_one, range(64)))
    assert contents(tmp_path) == {"count": b"64"}


def test_entries_that_another_run_writes_meanwhile_are_kept(cli, write, remainders, tmp_path):
    write(remainders + "model: other_run.py:model\n")
    write(
        """
        import pathlib, numpy
        def model(xs):
            pathlib.Path("known.yaml").write_text("known: [{id: other, reason: from the other run}]")
            return {"out": numpy.fmod(xs, 7)}
        """,
        "other_run.py",
    )
    cli("run", "case.yaml", *CPU, *FAULT, "--write-expectations", "known.yaml")
    entries = yaml.safe_load((tmp_path / "known.yaml").read_text())["known"]
    assert [entry["id"] for entry in entries] == ["other", "case[type=i32]", "case[type=i64]"]


@pytest.mark.parametrize(
    "command",
    [
        "run --backend cpu --json a.yaml b.yaml",
        "run b.yaml --backend cpu --html model.py",
        "run b.yaml --backend cpu --junit link.xml",
        "run case.txt --backend cpu --json case.txt",
        "run --backend cpu --write-expectations a.yaml b.yaml",
        "mutate --json a.yaml b.yaml",
        "fuzz --backend cpu --programs 1 --json a.yaml",
        "report r.json --html r.json",
        "export --out a.yaml b.yaml",
        "export case.txt --out case.txt",
        "sweep --json a.yaml",
    ],
)
def test_a_report_never_overwrites_an_input(cli, write, tmp_path, command):
    for name in ("a.yaml", "b.yaml", "case.txt", "model.py"):
        write(COPYING, name)
    write('{"format": 1, "results": []}', "r.json")
    (tmp_path / "link.xml").symlink_to("a.yaml")
    before = contents(tmp_path)
    done = cli(*command.split())
    assert done.returncode == 2 and "Fix: " in done.stdout
    assert "would overwrite" in done.stdout or "--write-expectations" in command
    assert contents(tmp_path) == before


HOSTS = """
    import os, signal

    def right(xs): return {"out": xs}
    def exits(): os._exit(0)
    def crashes(): os.kill(os.getpid(), signal.SIGSEGV)
    def hangs(): sum(range(10**18))
"""


@pytest.mark.full
@pytest.mark.parametrize(
    ("use", "said"),
    [
        ("model: hosts.py:exits", "hosts.py:4: `exits` ended its process, which exited with status 0"),
        ("compare: {out: hosts.py:crashes}", "hosts.py:5: `crashes` ended its process, which was killed by SIGSEGV"),
        ("model: hosts.py:hangs", "hosts.py:6: `hangs` did not finish within 1 s"),
    ],
    ids=["exits", "crashes", "hangs"],
)
def test_a_host_function_costs_only_its_own_case(cli, write, tmp_path, use, said):
    write(HOSTS, "hosts.py")
    write(COPYING + use, "bad.yaml")
    write(COPYING + "model: hosts.py:right", "good.yaml")
    done = cli("run", "bad.yaml", "good.yaml", *CPU, "--timeout", 1, "--json", "r.json")
    status, code = ("invalid", 2) if "hangs" in use else ("crashed", 1)
    assert done.returncode == code and said in done.stdout
    results = json.loads((tmp_path / "r.json").read_text())["results"]
    assert [(result["id"], result["status"]) for result in results] == [("bad", status), ("good", "pass")]


def test_a_file_that_exits_as_it_loads_does_not_end_other_commands_well(cli, write):
    write("import os\nos._exit(0)", "hosts.py")
    write(COPYING + "model: hosts.py:any")
    done = cli("reduce", "case.yaml", "--backend", "cpu")
    assert done.returncode == 2 and "hosts.py:1: loading it ended its process" in done.stdout


@pytest.mark.provokes("timeout")
def test_the_timeout_covers_the_reference(cli, write):
    write(COPYING.replace("      out[", "      for i in range(100000):\n          out["))
    done = cli("run", "case.yaml", "--backend", "reference", "--timeout", 0.1)
    assert done.returncode == 1 and "the reference did not finish within 0.1 s" in done.stdout


@pytest.mark.full
def test_a_campaign_tells_of_a_finding_that_it_could_not_save(cli, tmp_path):
    done = cli("fuzz", *CPU, *FAULT, "--seed", 1, "--max-findings", 1, preexec_fn=on_a_full_disk)
    assert done.returncode == 2
    assert "DIVERGED" in done.stdout and "1 finding could not be saved" in done.stdout
    assert "are saved" not in done.stdout and "Repeat:" not in done.stdout
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_terminal_that_closes_costs_no_results(write, tmp_path):
    write("import time\ndef waits():\n    print('waiting', flush=True)\n    time.sleep(600)", "hosts.py")
    write(COPYING + "model: hosts.py:waits")
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "lanediff", "run", "case.yaml", *CPU, "--json", "r.json"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        while b"waiting" not in shown and select.select([ours], [], [], 60)[0]:
            shown += os.read(ours, 1024)
        os.close(ours)
        process.send_signal(signal.SIGHUP)
    assert process.returncode == 2
    assert json.loads((tmp_path / "r.json").read_text())["complete"] is False
