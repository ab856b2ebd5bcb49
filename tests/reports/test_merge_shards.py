from dataclasses import replace

import pytest

from lanediff.reports.errors import ReportError
from lanediff.reports.merge import merge
from lanediff.reports.records import Result, Run, Status, Toolchain

TOOLCHAIN = Toolchain("ptxas", "13.0.88", "H100", "GPU-1", "sm_90", "580", "-O3")


def shard(number, total=2, backend="ptx-O3", toolchain=TOOLCHAIN, **fields):
    results = [Result(f"s/case{number}", backend, Status.PASS)]
    return replace(Run(results, {backend: toolchain}, shard=[number, total], selection="abc"), **fields)


def test_shards_join_in_order_even_from_different_cards():
    second = shard(2, toolchain=replace(TOOLCHAIN, uuid="GPU-2"), seconds=2, notes=["a", "b"], started="2026-01-01")
    run = merge([second, shard(1, seconds=1, notes=["a"], started="2026-01-02")])
    assert [result.id for result in run.results] == ["s/case1", "s/case2"]
    assert run.toolchains == {"ptx-O3": replace(TOOLCHAIN, uuid="GPU-1, GPU-2")}
    assert (run.shard, run.seconds, run.notes, run.started, run.exit_code) == ([1, 1], 3, ["a", "b"], "2026-01-01", 0)


def test_a_whole_run_is_unchanged():
    assert merge([shard(1, 1)]) == shard(1, 1)


def test_one_interrupted_shard_makes_the_run_incomplete():
    run = merge([shard(1), shard(2, complete=False, results=[], toolchains={})])
    assert (run.complete, run.exit_code) == (False, 2)


def test_a_shard_that_got_no_cases_is_fine():
    assert merge([shard(1, results=[], toolchains={}), shard(2)]).exit_code == 0


@pytest.mark.parametrize(
    ("runs", "complaint"),
    [
        ([], "no results"),
        ([shard(2, 3)], "Missing shards: 1/3, 3/3."),
        ([shard(1, 10**12)], "and 999,999,999,987 more"),
        ([shard(1), shard(2), shard(2)], "Repeated shards: 2/2"),
        ([shard(1, 1), shard(1, 1)], "Repeated shards: 1/1"),
        ([shard(1), shard(2, 3)], "split 2 ways, another 3"),
        ([shard(1), shard(3)], "not a shard"),
        ([shard(1, shard=[])], "not a shard"),
        ([shard(1), shard(2, selection="xyz")], "different cases"),
        ([shard(1), shard(2, fault="drop-store")], "shard 1 has none but shard 2 has drop-store"),
        ([shard(1), shard(2, backend="cpu")], "different backends"),
        *(
            ([shard(1), shard(2, toolchain=replace(TOOLCHAIN, **{part: "other"}))], f"The {part} of ptx-O3 differs")
            for part in ("compiler", "version", "flags", "arch", "driver")
        ),
    ],
)
def test_refusals(runs, complaint):
    with pytest.raises(ReportError) as caught:
        merge(runs)
    assert complaint in caught.value.message
    assert caught.value.fix
