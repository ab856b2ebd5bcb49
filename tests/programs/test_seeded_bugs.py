"""Each bug of the example is reported for what it is, and its mended twin passes."""

import re

import pytest

from lanediff.reports.terminal import run_lines

pytestmark = pytest.mark.toolchain

FINDINGS = {
    "global_overrun": r"writes values\[256\], out of bounds",
    "shared_overrun": r"reads shared tile\[256\], out of bounds",
    "misaligned": "misaligned address, 4 bytes into values",
    "shared_race": "data race on shared tile",
    "warp_race": "data race on shared tile",
    "global_race": r"data race on values\[0\]",
    "missing_fence": "data race on values",
    "unwritten_shared": "tile is read where nothing has written it",
    "wrong_mask": "mask",
    "absent_lane": "undefined value",
    "use_after_free": r"has been freed\n.*\n +freed at .*: if \(!fixed\) cudaFree\(values\);\n +launched at .*fill<<<",
    "double_free": r"`cudaFree` frees `values`, which was already freed at \S*bugs.cu:\d+",
    "copy_overrun": "`cudaMemcpy` writes 1,028 bytes from byte 0 of `values`, which has 1,024",
    "host_pointer": "which is a host pointer",
    "unwritten_global": "input is read where nothing has written it",
    "unwritten_through_copy": "values is read where nothing has written it",
    "unwritten_managed": "input is read where nothing has written it",
    "unwritten_result": "`cudaMemcpy` reads `result`, which nothing has written",
    "unwritten_tail": "`cudaMemcpy` reads bytes of `result` that nothing has written, from byte 512",
    "block_too_large": r"a GPU refuses to launch `fill`: .*2048",
    "too_much_shared": "65,536 bytes of dynamic shared memory, and may have 49,152",
    "stream_race": r"`fill`, in stream `producer`, writes it at .*\n +`copy`, in stream `consumer`, reads it at",
    "non_blocking_stream": r"`cudaMemset`, in the default stream, writes it at .*\n +`copy`, in stream `side`",
    "early_host_read": r"the host uses `result`, at byte 28, without waiting(.*\n)+.*result\[7\]",
    "early_host_write": r"the host uses `staging`, at byte 0, without waiting(.*\n)+.*staging\[0\] = 1",
}


@pytest.fixture(scope="module")
def bugs(built, examples):
    return built(examples / "programs" / "bugs.cu")


def test_every_bug_is_listed(examples):
    assert re.findall(r"BUG\((\w+)\),", (examples / "programs" / "bugs.cu").read_text()) == list(FINDINGS)


@pytest.mark.sampled
@pytest.mark.parametrize("name", FINDINGS)
def test_a_bug_is_found_and_its_fix_passes(check, bugs, name):
    run = check(bugs, name, forbids_unwritten_copies=name == "unwritten_tail")
    shown = "\n".join(text.plain for text in run_lines(run))
    assert run.exit_code == 1
    assert re.search(FINDINGS[name], shown), shown
    hazards = [hazard for result in run.results for hazard in result.hazards]
    assert all(re.search(r"bugs\.cu:\d+$", hazard.where) for hazard in hazards), shown
    assert check(bugs, name, "fixed", forbids_unwritten_copies=True).exit_code == 0


@pytest.mark.full
def test_thrust_and_cub_raise_no_alarm(cli, examples):
    done = cli("exec", examples / "programs" / "libraries.cu", "--", 10000)
    assert done.returncode == 0, done.stdout
    assert done.stdout.count(": right") == 9
