"""The vendor bugs that ship with lanediff, on toolchains that nobody has recorded."""

from dataclasses import replace

import pytest
import yaml

from lanediff.diagnosis.commands import without_files
from lanediff.reports.records import Blame, Failure, Result, Run, Status, Toolchain
from lanediff.reports.terminal import run_lines
from lanediff.session.expectations import apply_expectations, load_expectations
from lanediff.session.recording import to_expectations

SHIPPED = load_expectations([], strict=False)
LASTING = "toolchain/nvidia/ceil-lost-in-casts"  # seen on ptx-O3 and ptx-jit, with 13.0.88 and 13.5.79
FIXED = "toolchain/nvidia/halves-subtracted"  # by 13.3.33
MESA = "toolchain/webgpu/widened-compared-with-constant"
REMAINDER = "toolchain/webgpu/remainder-of-negative"  # seen on an H200, whose Vulkan driver has a bare number


def toolchain(version, arch="sm_90", driver="590.48.01", device=""):
    return Toolchain(version=version, arch=arch, driver=driver, device=device)


def judged(case_id, backend, on, status=Status.DIVERGED, digest=None, entries=SHIPPED):
    """By default it fails just as was recorded."""
    result = Result(case_id, backend, status)
    if status is not Status.PASS:
        recorded = next(entry for entry in SHIPPED if entry.id == case_id)
        result.failure = Failure("wrong", "look.", digest=digest or recorded.digests[0])
    apply_expectations(result, on, entries)
    return result


@pytest.mark.parametrize(
    ("case_id", "backend", "on"),
    [
        (LASTING, "ptx-O3", toolchain("13.2.86")),
        (LASTING, "ptx-O3@12.8.93", toolchain("12.8.93")),
        (LASTING, "ptx-O3", toolchain("13.0.88", arch="sm_120")),
        (LASTING, "ptx-jit", toolchain("590.48.01")),
        (LASTING, "nvrtc", toolchain("13.2.86")),
        (FIXED, "ptx-O3", toolchain("13.2.86")),
        (FIXED, "ptx-jit", toolchain("590.48.01")),
        ("toolchain/nvidia/square-of-shifted", "ptx-jit", toolchain("590.48.01")),
        ("toolchain/instructions/merge-of-high-half", "nvrtc", toolchain("13.5.79", driver="580.178.04")),
        (MESA, "webgpu", toolchain("30.0", "vulkan", "Mesa 23.1.0 (LLVM 16.0.6)")),
        (REMAINDER, "webgpu", toolchain("29.0.1.1", "vulkan", device="NVIDIA GeForce RTX 5060")),
    ],
)
def test_the_same_bits_are_known_and_other_bits_are_red_and_a_pass_is_no_surprise(case_id, backend, on):
    same = judged(case_id, backend, on)
    run = Run([same], toolchains={backend: on})
    assert run.exit_code == 0
    assert "(inferred" in "\n".join(line.plain for line in run_lines(run))
    assert yaml.safe_load(to_expectations(run))["known"] == []
    assert judged(case_id, backend, on, digest="0123456789ab").red
    assert judged(case_id, backend, on, Status.TIMEOUT).red
    assert not judged(case_id, backend, on, Status.PASS).red


@pytest.mark.parametrize("on", [toolchain("13.5.79"), toolchain("13.10.2"), toolchain("14.0.1", arch="sm_100")])
def test_a_bug_that_was_fixed_is_red_when_it_is_back(on):
    result = judged(FIXED, "ptx-O3", on)
    assert result.red and "release 13.3.33 fixed it" in result.surprise


@pytest.mark.parametrize(
    ("case_id", "backend", "on"),
    [
        (LASTING, "cpu", Toolchain()),
        (LASTING, "ptx-O0", toolchain("13.2.86")),
        (LASTING, "nvrtc", toolchain("13.0.88")),  # which was seen to be right
        (MESA, "webgpu", toolchain("29.0.1.1", "vulkan", "580.178.04", "NVIDIA H200")),
        (REMAINDER, "webgpu", toolchain("29.0.1.1", "vulkan", "Mesa 23.1.0", "llvmpipe (LLVM 16.0.6, 256 bits)")),
    ],
)
def test_a_bug_excuses_no_other_code(case_id, backend, on):
    assert judged(case_id, backend, on).red


def test_nothing_is_inferred_from_an_entry_that_has_no_bits():
    case_id = "ops/boundaries[op=floor,type=f32,source=literal_a]"
    assert judged(case_id, "opencl", toolchain("3.1+debian"), digest="0123456789ab").known
    assert judged(case_id, "opencl", toolchain("6.0"), digest="0123456789ab").red


def test_a_recorded_toolchain_is_held_to_its_record():
    assert "inferred" not in judged(LASTING, "ptx-O3", toolchain("13.0.88")).known
    assert judged(LASTING, "ptx-O3", toolchain("13.0.88"), Status.PASS).red


def test_a_users_entries_are_never_stretched_and_can_insist_on_a_pass():
    own = [replace(entry, shipped=False) for entry in SHIPPED]
    assert judged(LASTING, "ptx-O3", toolchain("13.2.86"), entries=own).red
    insisting = replace(own[0], id=LASTING, status=Status.PASS, scope={})
    assert judged(LASTING, "ptx-O3", toolchain("13.2.86"), entries=[*SHIPPED, insisting]).red


def test_every_bug_of_nvidias_can_be_recognised_elsewhere():
    nvidias = [entry for entry in SHIPPED if {"ptx-O3", "nvrtc"} & set(entry.scope["backend"])]
    assert {entry.id: entry.status for entry in nvidias if not entry.digests} == {
        "toolchain/integers/short-shift-by-cnot": Status.FLAKY,
        "toolchain/memory/transposed-taken-as-uniform": Status.FLAKY,
        "toolchain/nvidia/float-cast-in-both-branches": Status.FLAKY,
    }
    assert judged(nvidias[-1].id, "nvrtc", toolchain("13.2.86")).known


@pytest.mark.parametrize(
    ("on", "kind", "is_red"),
    [
        ("13.2.86", "wrong-result", False),
        ("13.2.86", "hazard", True),
        ("13.0.88", "wrong-result", False),
        ("13.0.88", "budget", True),
        ("13.0.88", "contract", True),
    ],
)
def test_a_bug_with_no_steady_bits_excuses_only_wrong_values(on, kind, is_red):
    failure = Failure("wrong", "look.", kind=kind)
    result = Result("toolchain/nvidia/float-cast-in-both-branches", "ptx-O3", Status.DIVERGED, failure=failure)
    apply_expectations(result, toolchain(on), SHIPPED)
    assert result.red == is_red


@pytest.mark.parametrize(
    ("case_id", "stage", "tool", "is_red"),
    [
        (LASTING, "optimiser", "nvJitLink 13.0.88", False),
        (LASTING, "compiler", "clang 19.1.7", True),
        (FIXED, "optimiser", "ptxas 13.2.86", False),
        (FIXED, "optimiser", "ptxas 13.5.79", True),
        ("toolchain/nvidia/short-negation-widened", "optimiser", "nvJitLink 13.0.88", False),  # recorded for nvrtc
    ],
)
def test_a_chosen_compiler_is_not_red_for_the_bugs_of_the_assembler_behind_it(case_id, stage, tool, is_red):
    result = judged(case_id, "compiler", toolchain("19.1.7"), entries=[])
    result.failure.blame = Blame(stage, tool, steady=True)
    apply_expectations(result, toolchain("19.1.7"), SHIPPED)
    assert result.red == is_red


def test_a_long_list_of_known_bugs_is_cut_and_still_says_what_was_inferred():
    on = toolchain("12.8.93")
    ids = list(dict.fromkeys(entry.id for entry in SHIPPED if entry.id.startswith("toolchain/instructions/")))[:13]
    run = Run([judged(case_id, "ptx-O3", on) for case_id in ids], toolchains={"ptx-O3": on})
    assert "    3  for 3 other reasons, 3 of them inferred" in "\n".join(line.plain for line in run_lines(run))


def test_a_fix_can_lose_the_command_whose_file_is_gone():
    fix = "it is right at -O0. Try another release; `lanediff show /a.b/c.yaml c --ptx` prints the PTX for a report."
    assert without_files(fix) == "it is right at -O0. Try another release."
