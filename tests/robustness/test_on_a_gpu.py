"""What a fake driver cannot show. One test fills the GPU's memory, so nothing else may use the GPU meanwhile."""

import os
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager

import pytest

pytestmark = pytest.mark.gpu

JIT = ("--backend", "ptx-jit")
CUDA_BACKENDS = ["ptx-jit", "ptx-O0", "ptx-O3", "nvrtc"]
# The PTX interpreter has no `stacksave`, so it leaves this kernel to the GPU. It ends by itself, in any case.
SPIN = """
    .version 8.0
    .target sm_75
    .address_size 64
    .visible .entry spin(.param .u64 out, .param .u64 nanoseconds) {
        .reg .pred %p;
        .reg .u64 %start, %now, %limit, %out;
        stacksave.u64 %now;
        mov.u64 %start, %globaltimer;
        ld.param.u64 %limit, [nanoseconds];
        setp.eq.u64 %p, %limit, 0;
        @%p trap;
    again:
        mov.u64 %now, %globaltimer;
        sub.u64 %now, %now, %start;
        setp.lt.u64 %p, %now, %limit;
        @%p bra again;
        ld.param.u64 %out, [out];
        cvta.to.global.u64 %out, %out;
        st.global.u32 [%out], 1;
        ret;
    }
"""
SPIN_CASE = """\
name: spin
cuda: {{file: spin.ptx, entry: spin, workgroup: 1}}
lanes: 1
args:
  out: {{type: u32, count: 1}}
  nanoseconds: {{type: u64, value: {nanoseconds}}}
expect: {{out: [1]}}
---
"""
FAULTY = {
    "atomic-returns-new": (
        "out[global_id.x] = atomic_add(cells, global_id.x, 10)",
        "32 of 32 words of `out` differ",
        "out[0] 0x00000005 5 0x0000000f 15 lane 0 at case.yaml:4",
    ),
    "lost-update": (
        "atomic_add(cells, 0, 1)",
        "1 of 32 words of `cells` differ",
        "cells[0] 0x00000025 37 0x00000006 6 lane 31 at case.yaml:4",
    ),
}


@pytest.fixture
def spin(lab, write):
    """Cases `spin`, which takes that long or for 0 traps, and `after`."""

    def prepare(seconds):
        write(SPIN, "spin.ptx")
        lab.cases("after")
        write(SPIN_CASE.format(nanoseconds=seconds * 10**9) + (lab.folder / "case.yaml").read_text())

    return prepare


def test_a_trap_loses_only_its_own_case(lab, spin):
    spin(0)
    assert lab.run(*JIT) == 1, lab.output
    assert lab.statuses == {"spin": "crashed", "after": "pass"}
    assert "CUDA_ERROR_" in lab.failure("spin")["message"]


@pytest.mark.provokes("timeout")
def test_a_hang_loses_only_its_own_case(lab, spin):
    spin(4)
    assert lab.run(*JIT, "--timeout", 0.5) == 1, lab.output
    assert lab.statuses == {"spin": "timeout", "after": "pass"}


def test_a_killed_worker_loses_at_most_its_own_case(lab, spin):
    spin(3)
    process = lab.start_run(*JIT)
    lab.wait_until((lab.folder / "output").read_text)  # the toolchain's line comes just before the first case
    time.sleep(2)  # aims at the kernel, though the outcome must hold wherever the kill lands
    [worker] = set(lab.processes()) - {process.pid}
    os.kill(worker, signal.SIGKILL)
    assert (lab.finish(), lab.statuses) in [
        (0, {"spin": "pass", "after": "pass"}),
        (1, {"spin": "crashed", "after": "pass"}),
    ], lab.output


@contextmanager
def nearly_all_memory_held():
    from cuda.bindings import driver

    def call(function, *args):
        status, *results = function(*args)
        assert not int(status), status
        return results[0] if results else None

    spare = 64 << 20  # far too little for a context
    with ExitStack() as stack:
        call(driver.cuInit, 0)
        device = call(driver.cuDeviceGet, 0)
        call(driver.cuCtxSetCurrent, call(driver.cuDevicePrimaryCtxRetain, device))
        stack.callback(driver.cuDevicePrimaryCtxRelease, device)
        while (free := call(driver.cuMemGetInfo)) > 2 * spare:
            stack.callback(driver.cuMemFree, call(driver.cuMemAlloc, min(free - spare, 8 << 30)))
        yield


def test_a_full_gpu_exits_2_and_blames_nobody(lab):
    lab.cases("only")
    with nearly_all_memory_held():
        assert lab.run(*JIT) == 2, lab.output
    assert "CUDA_ERROR_OUT_OF_MEMORY" in lab.output and "Fix: free device memory" in lab.output
    assert "Blame" not in lab.output


def test_the_device_is_recorded_as_nvidia_smi_knows_it(lab):
    lab.cases("only")
    assert lab.run(*JIT) == 0, lab.output
    uuid = lab.report["toolchains"]["ptx-jit"]["uuid"].removeprefix("GPU-")
    assert f"-{uuid})" in subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=True).stdout


def test_a_device_that_is_not_there(lab):
    lab.cases("only")
    assert lab.run("--device", 99) == 2
    assert lab.output.startswith("error: there is no device 99") and "\nFix: " in lab.output


@pytest.mark.parametrize("fault", FAULTY)
def test_a_fault_gives_a_readable_diff_on_every_backend(lab, write, fault):
    statement, headline, row = FAULTY[fault]
    write(f"""
        program: |
          @kernel(workgroup=32)
          def main(cells: InOut[u32], out: InOut[u32]):
              {statement}
        lanes: 32
        args: {{cells: {{fill: 5, count: 32}}, out: {{fill: 0, count: 32}}}}
    """)
    assert lab.run("--fault", fault) == 1, lab.output
    results = lab.report["results"]
    assert [(x["backend"], x["status"]) for x in results] == [(name, "diverged") for name in CUDA_BACKENDS]
    assert all(headline in x["failure"]["message"] and x["failure"]["blame"]["stage"] == "emitter" for x in results)
    assert row in " ".join(lab.output.split())
    assert f"Repeat: lanediff run case.yaml case --backend ptx-jit --fault {fault}\n" in lab.output
