"""`lanediff list`, `show` and `doctor`."""

import re

import pytest

from lanediff.reference.ptx.syntax.parser import parse_ptx

IDS = [f"bucketed/bucketed[op={op},lanes={lanes}]" for op in ("add", "max") for lanes in (512, 1000)]


@pytest.fixture
def bucketed(examples):
    return examples / "bucketed.yaml"


def test_list_prints_only_ids_one_a_line(lanediff, bucketed):
    done = lanediff("list", bucketed)
    assert (done.code, done.out.splitlines(), done.err) == (0, IDS, "")


def test_a_prefix_selects_among_the_files_given(lanediff, bucketed):
    assert lanediff("list", bucketed, "bucketed/bucketed[op=max,").out.splitlines() == IDS[2:]


def test_shards_of_a_list_hold_each_id_once(lanediff, bucketed):
    shards = [lanediff("list", bucketed, "--shard", f"{n}/3").out for n in (1, 2, 3)]
    assert sorted("".join(shards).splitlines()) == sorted(IDS)


def test_a_shipped_id_needs_no_path(lanediff):
    first = lanediff("list", "atomics/reduce").out.splitlines()[0]
    assert lanediff("show", first).out.startswith("@kernel")
    assert lanediff("run", first, "--backend", "cpu").code == 0


def test_show_prints_the_program_after_templating(lanediff, bucketed):
    assert lanediff("show", bucketed, IDS[2]).out == (
        "@kernel(workgroup=128)\n"
        "def main(acc: InOut[u32], values: In[u32]):\n"
        "    if global_id.x < len(values):\n"
        "        atomic_max(acc, global_id.x & 7, values[global_id.x])\n"
    )


def test_show_prints_a_program_that_does_not_parse(lanediff, counter):
    counter.write_text(counter.read_text().replace("total, 0,", "total,, 0,"))
    assert "total,, 0," in lanediff("show", counter).out
    lowered = lanediff("show", counter, "--ptx")
    assert lowered.code == 2 and "case.yaml:5" in lowered.err


def test_show_prints_ptx_for_the_target(lanediff, counter):
    ptx = lanediff("show", counter, "--ptx", "--target", "sm_120").out
    assert ".target sm_120\n" in ptx
    assert list(parse_ptx(ptx).functions) == ["main"]
    assert lanediff("show", counter, "--backend", "cpu").out == lanediff("show", counter, "--ptx").out


def test_show_prints_cuda(lanediff, counter, examples):
    assert re.search(r"__global__ void .*atomic_add_u32", lanediff("show", counter, "--cuda").out, re.S)
    assert lanediff("show", examples / "own-kernel.yaml", "--cuda").out == (examples / "block_sum.cu").read_text()


@pytest.mark.full
def test_doctor_is_content_with_no_gpu_and_says_what_would_help(cli):
    done = cli("doctor")
    assert done.returncode == 0
    for backend in ("ptx-jit", "ptx-O0", "ptx-O3", "nvrtc"):
        assert re.search(rf"^{backend} +.*\n +Fix: .*--backend cpu", done.stdout, re.M)
    assert re.search(r"^cpu +PTX interpreter$", done.stdout, re.M)


@pytest.mark.parametrize(("args", "code"), [((), 2), (("--help",), 0)])
def test_help_names_every_command(lanediff, args, code):
    done = lanediff(*args)
    assert done.code == code
    assert {"run", "list", "show", "fuzz", "reduce", "mutate", "report", "doctor"} <= set(re.findall(r"\w+", done.out))
