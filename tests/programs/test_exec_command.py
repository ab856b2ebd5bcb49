"""`lanediff exec` from outside: builds, endings, reports and saved launches."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml

from lanediff.programs.building import find_nvcc
from lanediff.programs.executables import check_executable, ptx_in
from lanediff.reference.errors import InputError, Unsupported
from lanediff.reports.records import Status

pytestmark = pytest.mark.toolchain

SCALED = """
    #include <cstdio>
    #include "factor.h"
    __global__ void scale(int* out) { *out = FACTOR * EXTRA; }
    int main(int argc, char** argv) {
        int* out;
        cudaMallocManaged(&out, 4);
        scale<<<1, 1>>>(out);
        cudaDeviceSynchronize();
        printf("%d %s\\n", *out, argv[argc - 1]);
    }
"""


def is_running(pid):
    for _ in range(100):  # a killed process takes a moment to go
        try:
            if "State:\tZ" in Path(f"/proc/{pid}/status").read_text():
                return False
        except (FileNotFoundError, ProcessLookupError):
            return False
        time.sleep(0.05)
    return True


def start(*args, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-m", "lanediff", "exec", *map(str, args)], text=True, **pipes, **options)


@pytest.mark.full
def test_a_source_is_built_with_the_users_flags(cli, write):
    write("#define FACTOR 6", "my headers/factor.h")
    flags = ["-I", "my headers", "-DEXTRA=7", "-O2", "-gencode", "arch=compute_80,code=sm_80", "-cudart", "static"]
    done = cli("exec", write(SCALED, "scaled.cu"), *flags, "--json", "run.json", "--", "--json")
    assert done.returncode == 0, done.stdout
    assert "42 --json\n" in done.stdout
    assert "1 launch of 1 kernel" in done.stdout


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("text", "words"),
    [("int main() { oops; }", "cannot build the program"), ("#include <cudnn_absent.h>", "a closed library")],
)
def test_a_source_that_does_not_build_is_refused(cli, write, text, words):
    done = cli("exec", write(text, "broken.cu"))
    assert done.returncode == 2
    assert words in done.stdout


@pytest.mark.full
def test_an_executable_is_refused_until_it_is_built_as_the_fix_says(cli, write, tmp_path, runtime):
    source = write(SCALED.replace('#include "factor.h"', ""), "scaled.cu")
    command = [find_nvcc().path, source, "-DFACTOR=1", "-DEXTRA=1", f"-L{runtime.parent}", "-o", tmp_path / "scaled"]
    subprocess.run([*command, "-gencode=arch=compute_90,code=sm_90"], check=True)
    with pytest.raises(InputError, match=r"statically, and it has no PTX\nFix: .*-cudart shared.*code=compute_90"):
        check_executable(tmp_path / "scaled", "scaled")
    subprocess.run([*command, "-gencode=arch=compute_90,code=compute_90", "-cudart=shared"], check=True)
    script = write("#!/bin/sh\n./scaled one && ./scaled two\n", "both.sh")
    script.chmod(0o755)
    done = cli("exec", script)
    assert done.returncode == 0, done.stdout
    assert "1 one\n1 two\n" in done.stdout
    assert "2 launches of 1 kernel" in done.stdout


@pytest.mark.full
def test_address_sanitizer_sees_a_copy_overrun_the_hosts_memory(cli, write):
    text = """
        __global__ void fill(int* out) { out[threadIdx.x] = 1; }
        int main(int argc, char** argv) {
            int *out, *host = new int[atoi(argv[1])];
            cudaMalloc(&out, 128);
            fill<<<1, 32>>>(out);
            cudaMemcpy(host, out, 128, cudaMemcpyDeviceToHost);
            delete[] host;
        }
    """
    command = ["exec", write(text, "copies.cu"), "-Xcompiler", "-fsanitize=address", "--"]
    assert cli(*command, 32).returncode == 0
    done = cli(*command, 31)
    assert done.returncode == 1
    assert "heap-buffer-overflow" in done.stdout


def test_a_closed_library_is_named(tmp_path, write):
    subprocess.run(["gcc", "-shared", write("", "empty.c"), "-o", tmp_path / "libcublas.so"], check=True)
    main = write("int main() {}", "main.c")
    subprocess.run(
        ["gcc", main, "-Wl,--no-as-needed", f"-L{tmp_path}", "-lcublas", "-o", tmp_path / "main"], check=True
    )
    with pytest.raises(Unsupported, match="it uses libcublas"):
        check_executable(tmp_path / "main", "main")


def test_a_damaged_fatbinary_has_no_ptx():
    assert ptx_in(b"\x50\xed\x55\xba" + bytes(12) + b"\x50\xed\x55\xba\1\0\0\0" + b"\xff" * 40) is None


@pytest.mark.parametrize("words", [["absent"], ["absent.cu"], ["/bin/true", "an argument"], ["."]])
def test_what_is_no_program_is_refused(cli, words):
    done = cli("exec", *words)
    assert done.returncode == 2
    assert "Fix:" in done.stdout


@pytest.mark.full
def test_input_output_and_failure_come_through(runtime):
    process = start(runtime, "--", "talks")
    output, summary = process.communicate("hello\n")
    assert output == "launched\nlane 0\nlane 1\nheard hello\n"
    assert "exited with status 3" in summary
    assert process.returncode == 1


def test_a_crash_keeps_the_findings(check, runtime):
    kernel, host = check(runtime, "crashes").results
    assert kernel.status is Status.UNSAFE
    assert (host.status, host.message) == (Status.CRASHED, "the program was ended by SIGABRT")


@pytest.mark.full
@pytest.mark.provokes("timeout")
def test_a_hang_keeps_the_findings_and_leaves_no_process(check, runtime, capfd):
    run = check(runtime, "hangs", timeout=5)
    assert [result.status for result in run.results] == [Status.UNSAFE, Status.TIMEOUT]
    assert not is_running(capfd.readouterr().out.split()[1])


@pytest.mark.full
@pytest.mark.provokes("timeout")
def test_a_kernel_that_hangs_is_named(check, runtime):
    run = check(runtime, "hangs_in_a_kernel", timeout=5)
    assert run.exit_code == 1
    assert run.results[0].status is Status.TIMEOUT
    assert "while (!*flag)" in run.results[0].message


@pytest.mark.full
@pytest.mark.provokes("timeout")
def test_a_kernel_that_waits_for_the_host_is_not_blamed(check, runtime):
    run = check(runtime, "waits_for_the_host", timeout=5)
    assert run.exit_code == 2
    assert "it watches `values`" in run.results[0].message


@pytest.mark.full
def test_an_expected_hazard_that_stops_the_program_is_not_green(cli, runtime):
    assert cli("exec", runtime, "--write-expectations", "known.yaml", "--", "races_and_traps").returncode == 1
    assert cli("exec", runtime, "--expectations", "known.yaml", "--", "races_and_traps").returncode == 2


def test_ctrl_c_keeps_the_findings_and_leaves_no_process(runtime, tmp_path):
    process = start(runtime, "--json", "run.json", "--", "hangs", cwd=tmp_path, start_new_session=True)
    left = process.stdout.readline().split()[1]
    os.killpg(process.pid, signal.SIGINT)
    _, summary = process.communicate()
    assert "data race" in summary
    assert "interrupted" in summary
    assert process.returncode == 1
    assert '"complete": false' in (tmp_path / "run.json").read_text()
    assert not is_running(left)


@pytest.mark.full
def test_reports_and_expectations(cli, runtime, tmp_path):
    reports = ["--json", "run.json", "--junit", "run.xml", "--html", "run.html", "--write-expectations", "known.yaml"]
    assert cli("exec", runtime, *reports, "--", "race").returncode == 1
    for name in ("run.json", "run.xml", "run.html"):
        assert "runtime/collide" in (tmp_path / name).read_text()
    assert cli("exec", runtime, "--expectations", "known.yaml", "--", "race").returncode == 0
    assert cli("exec", runtime, "--expectations", "known.yaml", "--", "crashes").returncode == 1


@pytest.mark.full
def test_saved_launches_are_cases_that_pass(check, cli, runtime, tmp_path):
    run = check(runtime, "to_replay", save=tmp_path / "saved")
    assert run.exit_code == 0
    cases = {path.stem.removeprefix("runtime-"): yaml.safe_load(path.read_text()) for path in tmp_path.glob("*/*.yaml")}
    assert sorted(name for name in cases if "iota" in name) == ["iota-1", "iota-2", "iota-4"]
    for name, kind in {"soften": "f32", "cancel": "f32", "total": "f32", "narrow": "bf16"}.items():
        [(buffer, rule)] = cases[f"{name}-1"]["compare"].items()
        assert (rule, cases[f"{name}-1"]["args"][buffer]["type"]) == ("auto", kind)
    assert cases["stamp-1"]["compare"] == cases["take_ticket-1"]["compare"] == "none"
    assert all("expect" in cases[f"{name}-1"] for name in ("follow", "weigh", "ask_neighbour", "store_tile"))
    done = cli("run", "saved", "--backend", "cpu")
    assert done.returncode == 0, done.stdout
    assert f"{len(cases)} passed" in done.stdout


@pytest.mark.full
def test_a_backend_replays_the_launches(cli, runtime):
    done = cli("exec", runtime, "--backend", "nvrtc-cpu", "--every-launch", "--", "to_replay")
    assert done.returncode == 0, done.stdout
    assert "17 launches of 13 kernels ran with every check on; 15 compared on nvrtc-cpu" in done.stdout


@pytest.mark.gpu
def test_launches_replay_on_a_gpu(cli, runtime):
    done = cli("exec", runtime, "--backend", "cuda", "--", "to_replay")
    assert done.returncode == 0, done.stdout


@pytest.mark.gpu
def test_the_optimiser_of_13_0_is_blamed(cli, runtime, tmp_path):
    done = cli("exec", runtime, "--backend", "ptx-O3", "--json", "run.json", "--", "miscompiled")
    if not json.loads((tmp_path / "run.json").read_text())["toolchains"]["ptx-O3"]["version"].startswith("13.0."):
        pytest.skip("the bug is in the assembler of CUDA 13.0")
    assert done.returncode == 1
    assert "Blame: optimiser" in done.stdout
