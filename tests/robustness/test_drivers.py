"""Drivers that are broken, old or partial, and the CUDA path on one that works. None needs a GPU."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from lanediff.backends.cuda.driver import Driver
from lanediff.reference.errors import NoGpu
from lanediff.session.batches import BATCH_CASES

JIT = ("--backend", "ptx-jit")
SEQUENCE = """
    name: sequence
    program: |
      @kernel(workgroup=32)
      def number(out: InOut[u32], action: u32, flag: InOut[u32]):
          out[global_id.x] = global_id.x
    args:
      out: {{fill: 9, count: {count}}}
      action: 0
      flag: [1]
    steps:
      - upload: {{out: {{start: 0, value: [7, 7]}}}}
      - repeat: 3
        until_clear: flag
        steps: [{{launch: number, lanes: 32}}]
      - read: [out]
"""
NVML = """
    #include <stdio.h>
    int nvmlInit_v2(void) { return 0; }
    int nvmlShutdown(void) { return 0; }
    int nvmlSystemGetDriverVersion(char *text, unsigned size) { return snprintf(text, size, "560.94") < 0; }
"""
OWN_PTX = """
    .version 8.0
    .target sm_75
    .address_size 64
    .visible .entry main(.param .u64 out, .param .u32 action) { ret; }
"""
OWN_CASE = """
    cuda: {file: own.ptx, entry: main, workgroup: 1, shared_bytes: 4}
    lanes: 1
    args:
      out: {type: u32, value: [0]}
      action: {type: u32, value: 0}
"""


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("env", "said"),
    [
        ({"FAKE_FAILS": "cuInit", "FAKE_ERROR": 803}, "cuInit gave error 803"),
        ({"FAKE_CRASHES": "cuInit"}, "killed by SIGSEGV as it started"),
        ({"FAKE_VERSION": 11080}, "supports only CUDA 11.8"),
        ({"FAKE_MAJOR": 7}, "the GPU is sm_70"),
        ({"FAKE_LACKS": "cuDeviceGetName"}, "cuDeviceGetName"),
    ],
    ids=["broken", "crashing", "ancient", "old-gpu", "partial"],
)
def test_auto_does_not_fall_back_from_a_bad_driver(fake, env, said):
    fake.cases("only")
    assert fake.run("--backend", "auto", **env) == 2
    error, fix = fake.output.splitlines()
    assert error.startswith("error: ") and said in error and fix.startswith("Fix: ")


def test_a_damaged_library_is_not_a_missing_one(lab):
    lab.cases("only")
    (lab.folder / "libcuda.so.1").write_text("what a failed upgrade left")
    assert lab.run("--backend", "auto", LD_LIBRARY_PATH=f"{lab.folder}:{lab.env.get('LD_LIBRARY_PATH', '')}") == 2
    assert "error: the CUDA driver cannot be loaded" in lab.output and "\nFix: reinstall" in lab.output


@pytest.mark.parametrize(
    ("env", "backend", "code"),
    [
        ({"FAKE_FAILS": "cuInit", "FAKE_ERROR": 100}, "cuda", 2),
        ({"FAKE_FAILS": "cuInit", "FAKE_ERROR": 100}, "auto", 0),
        ({"FAKE_DEVICES": 0}, "auto", 0),
    ],
)
def test_only_auto_leaves_a_driver_with_no_device(fake, env, backend, code):
    fake.cases("only")
    assert fake.run("--backend", backend, **env) == code
    assert ("error: " if code else "`auto` chose `cpu`: ") + "the NVIDIA driver shows no device" in fake.output


@pytest.mark.full
@pytest.mark.toolchain
def test_doctor_lists_the_devices_and_the_backends_that_an_old_driver_cannot_run(fake):
    fake.start("doctor", FAKE_DEVICES=2, FAKE_VERSION=12040)
    assert fake.finish() == 0
    assert re.findall(r"^device (\d) +Fake GPU \1, sm_90, GPU-(..)", fake.output, re.M) == [("0", "a0"), ("1", "a1")]
    assert re.search(r"^ptx-O3 +the driver supports CUDA 12.4.*\n +Fix: upgrade", fake.output, re.M)


@pytest.mark.toolchain
@pytest.mark.parametrize("alias", ["auto", "cuda"])
def test_a_driver_for_cuda_12_runs_what_it_can_and_says_what_it_cannot(fake, alias):
    fake.cases("only")
    assert fake.run("--backend", alias, FAKE_VERSION=12040) == 0
    assert list(fake.report["toolchains"]) == ["ptx-jit"]
    said = "left out, and not tested: ptx-O0, ptx-O3, nvrtc, because the driver supports CUDA 12.4"
    assert said in fake.output and any(said in note for note in fake.report["notes"])


@pytest.mark.toolchain
@pytest.mark.parametrize("options", [("--backend", "auto", "--backend", "ptx-O3"), ("--ptxas-flag=-O2",)])
def test_a_backend_that_was_asked_for_is_never_left_out(fake, options):
    fake.cases("only")
    assert fake.run(*options, FAKE_VERSION=12040) == 2
    assert "cannot load the code of nvJitLink 13." in fake.output and "`--backend ptx-jit`" in fake.output


def test_an_assembler_of_cuda_12_runs_on_such_a_driver(fake, write):
    fake.cases("only")
    ptxas = write("#!/bin/sh\necho 'Cuda compilation tools, release 12.8, V12.8.93' > module.cubin\n", "ptxas")
    ptxas.chmod(0o755)
    assert fake.run("--backend", "ptx-O3", "--ptxas", ptxas, FAKE_VERSION=12040) == 0
    assert fake.report["toolchains"]["ptx-O3"]["version"] == "12.8.93"


def test_a_shipped_case_that_is_too_new_for_the_driver_is_left_out_and_a_users_is_not(fake, write):
    """The driver's compiler says why it refuses in a log, which is how a refusal is told from a fault."""
    fake.cases("only")
    shipped = "litmus/messages/one-way-fences[writer=release,reader=acquire]"
    refusing = {"FAKE_VERSION": 12040, "FAKE_REFUSES": "fence.release"}
    assert fake.run(shipped, *JIT, **refusing) == 0
    assert "the PTX is of version 8.6, and the assembler reads up to 8.4" in fake.output
    write("needs: sm_90\nlitmus: {placement: warps, threads: ['st.relaxed [x], 1', fence.release]}", "own.yaml")
    assert fake.run("own.yaml", *JIT, **refusing) == 2


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("file", "has_nvml", "release"),
    [
        ("libcuda.so.570.86.15", False, "570.86.15"),
        ("libcuda.so.1.1", True, "560.94"),  # as on WSL2
        ("libcuda.so.1.1", False, "for CUDA 13.0"),
    ],
)
def test_the_drivers_release_is_recorded(lab, fake_driver, file, has_nvml, release):
    lab.cases("only")
    shutil.copy(fake_driver / "libcuda.so.1", lab.folder / file)
    (lab.folder / "libcuda.so.1").symlink_to(file)
    if has_nvml:
        command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", lab.folder / "libnvidia-ml.so.1"]
        subprocess.run(command, input=NVML.encode(), check=True)
    assert lab.run(*JIT, LD_LIBRARY_PATH=f"{lab.folder}:{lab.env.get('LD_LIBRARY_PATH', '')}") == 0
    assert lab.report["toolchains"]["ptx-jit"]["driver"] == release


def test_windows_with_a_gpu_is_not_told_that_it_has_none(monkeypatch):
    monkeypatch.setattr("sys.platform", "win32")
    monkeypatch.setattr("ctypes.util.find_library", lambda name: name == "nvcuda.dll")
    with pytest.raises(NoGpu, match="has an NVIDIA driver") as absence:
        Driver(0)
    assert "WSL2" in absence.value.fix


def test_a_device_that_is_not_there(fake):
    fake.cases("only")
    assert fake.run("--backend", "auto", "--device", 1) == 2
    assert fake.output.startswith("error: there is no device 1: the driver shows 1\nFix: ")


@pytest.mark.toolchain
def test_every_backend_records_the_device_and_counts_what_cpu_counts(fake, write):
    write(SEQUENCE.format(count=32))
    assert fake.run("--backend", "auto", "--backend", "cpu", "--device", 1, FAKE_DEVICES=2) == 0
    assert "`auto` chose `cuda`" in fake.output
    toolchains = fake.report["toolchains"]
    assert list(toolchains) == ["ptx-jit", "ptx-O0", "ptx-O3", "nvrtc", "cpu"]
    assert {(x["device"], x["uuid"], x["arch"]) for name, x in toolchains.items() if name != "cpu"} == {
        ("Fake GPU 1", "GPU-a1a1a1a1-a1a1-a1a1-a1a1-a1a1a1a1a1a1", "sm_90")
    }
    spent = {
        "upload_bytes": 2 * 4,
        "readback_bytes": 32 * 4 + 4,
        "param_upload_bytes": 3 * 4,
        "kernel_launches": 3,
        "sync_points": 1,
        "live_allocations": 0,
    }
    assert [{name: x["telemetry"][name] for name in spent} for x in fake.report["results"]] == [spent] * 5
    assert [call for *_, call in fake.log("calls.log")].count("cuGraphLaunch") == 2


def test_ptx_jit_makes_exactly_the_documented_calls(fake, write):
    """A second batch unloads the modules of the first, and its longer read outgrows the pinned memory."""
    write(OWN_PTX, "own.ptx")
    write(OWN_CASE, "own.yaml")
    write(SEQUENCE.format(count='"{{ count }}"') + f"    matrix: {{count: {list(range(32, 32 + BATCH_CASES))}}}")
    assert fake.run("own.yaml", *JIT, "--jobs", 1, FAKE_VERSION=12000) == 0
    page = (Path(__file__).parents[2] / "docs" / "toolchains.md").read_text()
    documented = re.findall(r"`(cu[A-Z]\w+)`", "".join(re.findall(r"^\|.*", page, re.M)))
    assert {call for *_, call in fake.log("calls.log")} == set(documented)


def test_a_rung_of_blame_that_cannot_start_is_not_blamed(fake):
    fake.cases("miscount")
    assert fake.run(*JIT, FAKE_VERSION=12040) == 1
    blame = fake.failure("miscount")["blame"]
    assert (blame["stage"], blame["evidence"]) == ("driver", {"cpu": "pass", "ptx-jit": "diverged"})


def test_a_case_too_large_for_the_device_is_refused_alone_and_blames_nobody(fake):
    fake.cases("before", "large", "after", lanes={"large": 32768})
    assert fake.run(*JIT, FAKE_MEMORY=100_000) == 2
    assert fake.statuses == {"before": "pass", "large": "unsupported", "after": "pass"}
    assert "cuMemAlloc failed with CUDA_ERROR_OUT_OF_MEMORY\n  Fix: free device memory" in fake.output
    assert "Blame" not in fake.output


@pytest.mark.parametrize(
    ("env", "said"),
    [
        ({"FAKE_FAILS": "cuDevicePrimaryCtxRetain", "FAKE_ERROR": 2}, "Fix: free device memory"),
        ({"FAKE_FAILS": "cuDevicePrimaryCtxRetain", "FAKE_ERROR": 46}, "exclusive mode"),
        ({"FAKE_LACKS": "cuModuleLoadDataEx"}, "cuModuleLoadDataEx"),
    ],
    ids=["full", "taken", "partial"],
)
def test_a_device_that_can_run_nothing_exits_2_without_a_worker_for_each_case(fake, env, said):
    fake.cases("one", "two", "three")
    assert fake.run(*JIT, **env) == 2
    assert list(fake.statuses.values()) == ["unsupported"] * 3 and fake.output.count(said) == 1
    assert len({pid for pid, *_ in fake.log("calls.log")}) == 1
