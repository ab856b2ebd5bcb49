"""The stand-in runtime, through a program that checks what it is given."""

import inspect
import re
from pathlib import Path

import pytest

from lanediff.backends.cuda.bindings import cuda_module
from lanediff.programs.calls import EXPORTS
from lanediff.programs.mistakes import Code
from lanediff.programs.record import Record
from lanediff.programs.sites import Site
from lanediff.reports.records import Status
from lanediff.reports.terminal import run_lines

pytestmark = pytest.mark.toolchain

CORRECT = """pitched symbols host_memory queries cooperative clusters dependent_launch tensor_map legal_overlaps polling
    threads partly_written own_fault_handler file_beside_a_launch""".split()  # noqa: SIM905
MISTAKES = {
    "reads_device_memory": "the host uses `values`, which is device memory",
    "reads_freed_memory": "the host uses `values`, which was freed at",
    "swaps_a_copy": "is told that its source is on the host, and `values` is on the device",
    "frees_wrongly": "`cudaFreeHost` is given `values`, which is device",
    "uses_a_dead_stream": "a stream that was never created, or was destroyed",
    "forgets_to_cooperate": "`rotate` synchronises its grid, and its launch is not cooperative",
    "starts_too_early": "cudaGridDependencySynchronize",
    "frees_too_early": "`cudaFreeAsync`, in stream",
    "ignores_a_query": "the host uses `values`, at byte 0, without waiting",
    "times_without_waiting": "the host uses `values`, at byte 0, without waiting",
    "writes_a_file_too_early": "the host uses `values`, at byte 32,768, without waiting",
    "overlaps_a_copy": "overlap, from byte 4 of `values`",
    "uploads_unwritten_memory": "values is read where nothing has written it",
    "launders_unwritten_memory": "values is read where nothing has written it",
}


def shown(run):
    return "\n".join(text.plain for text in run_lines(run))


@pytest.mark.sampled
@pytest.mark.parametrize("name", CORRECT)
def test_a_correct_use_passes(check, runtime, name):
    run = check(runtime, name)
    assert run.exit_code == 0, shown(run)


@pytest.mark.sampled
@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_reported(check, runtime, name):
    run = check(runtime, name)
    assert run.exit_code == 1
    assert MISTAKES[name] in shown(run)


@pytest.mark.parametrize(("name", "call"), [("uses_a_graph", "cudaGraphCreate"), ("uses_the_driver", "cuMemAlloc_v2")])
def test_a_call_that_is_lacking_ends_the_run(check, runtime, capfd, name, call):
    run = check(runtime, name)
    assert run.exit_code == 2
    assert f"calls `{call}`, which lanediff does not have" in shown(run)
    assert "went on" not in capfd.readouterr().out


def test_a_program_that_launches_nothing_is_not_green(check, runtime):
    run = check(runtime, "launches_nothing")
    assert run.exit_code == 2
    assert "launched no kernel" in shown(run)


def test_a_failed_assert_reaches_the_program_and_the_verdict(check, runtime):
    statuses = {result.id: result.status for result in check(runtime, "asserts").results}
    assert statuses == {"runtime/insist": Status.CRASHED, "runtime/main": Status.PASS}


def test_a_copy_of_unwritten_bytes_is_noted_or_forbidden(check, runtime):
    words = "reads bytes of `list` that nothing has written, from byte 8"
    assert words in check(runtime, "partly_written").notes[0]
    run = check(runtime, "partly_written", forbids_unwritten_copies=True)
    assert run.exit_code == 1
    assert words in shown(run)


def test_unwritten_bytes_fail_a_comparison_that_a_nan_would_pass(check, runtime, monkeypatch):
    monkeypatch.setenv("READ_IT_ALL", "1")
    assert "exited with status 9" in shown(check(runtime, "partly_written"))


def test_an_allocation_that_only_a_gpu_has_room_for_is_refused(check, runtime, monkeypatch, capfd):
    monkeypatch.setattr("lanediff.programs.memory.CAPACITY", 1000)
    monkeypatch.setenv("BYTES", "1001")
    run = check(runtime, "outgrows_the_machine")
    assert run.exit_code == 2
    assert "lanediff has room for 1,000 here" in shown(run)
    assert "went on" not in capfd.readouterr().out


def test_a_hazard_is_not_taken_for_that_of_a_buffer_with_a_longer_name():
    record = Record()
    for name in ("out2", "out", "out"):
        record.found_at(Site("a.cu:3", "add<<<1, 1>>>(out, out2);"), f"race between streams on {name}", name, "wait.")
    assert len(record.hazards) == 2


def test_the_table_agrees_with_the_headers():
    """A row may leave out the last parameters, which C allows. Those that it has must have the declared width."""
    folder = Path(cuda_module("pathfinder").find_nvidia_header_directory("cudart"))
    header = (folder / "cuda_runtime_api.h").read_text(errors="replace")
    declared = dict(re.findall(r"CUDARTAPI (cuda\w+)\((.*)\);", header))
    checked = 0
    for export in EXPORTS:
        if export.name not in declared or declared[export.name] == "void":
            continue
        parameters = declared[export.name].split(",")
        assert len(export.call.parameters) <= len(parameters), export.name
        for kind, parameter in zip(export.call.parameters, parameters, strict=False):
            is_narrow = "*" not in parameter and bool(re.search(r"\b(int|enum|cudaError_t)\b", parameter))
            assert (kind.spelling == "int") == is_narrow, (
                export.name,
                parameter,
                inspect.signature(export.call.handler),
            )
            checked += 1
    assert checked > 200
    assert set(Code) <= set(cuda_module("bindings.runtime").cudaError_t)
