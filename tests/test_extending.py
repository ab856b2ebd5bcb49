"""Adding a PTX instruction takes one row, and adding a backend one file. These tests do both, to a copy of lanediff."""

import json
import os
import shutil
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / ".package" / "lanediff"

# An assembler would refuse an invented instruction, so a real one is taken out of the table and then added.
REMOVAL = """
ROWS[:] = [row for row in ROWS if "popc" not in row.opcodes]
"""
ROW = """
from .meanings import instruction, uniform

@instruction("popc", "b32")
def _count_ones(form):
    return uniform(form.type, 1, lambda a: sum(a >> bit & 1 for bit in range(32)))
"""
COUNTING = """
    .version 8.0
    .target sm_75
    .address_size 64
    .visible .entry k(.param .u64 cells) {
        .reg .pred odd;
        .reg .b32 lane, value, never_set;
        .reg .b64 cell;
        ld.param.u64 cell, [cells];
        mov.u32 lane, %tid.x;
        mad.wide.u32 cell, lane, 4, cell;
        ld.global.u32 value, [cell];
        and.b32 lane, lane, 1;
        setp.eq.u32 odd, lane, 1;
        @odd popc.b32 value, SOURCE;
        st.global.u32 [cell], value;
        ret;
    }
"""
COUNTING_CASES = """
    matrix:
      source: [value, never_set]
    cuda: {file: "{{ source }}.ptx", entry: k, workgroup: 4}
    lanes: 4
    args:
      cells: {type: u32, value: [10, 10, 7, 7]}
    expect:
      cells: [10, 2, 7, 3]
"""

BACKEND = """
    from dataclasses import replace

    from lanediff.backends.cpu import CpuEngine
    from lanediff.backends.descriptor import Descriptor, FrontEnd, Place


    class PeepholeEngine(CpuEngine):
        def __init__(self, backend, spec):
            super().__init__(backend, replace(spec, mutation=lambda ptx: ptx.replace("max.s32", "max.u32")))


    BACKENDS = [
        Descriptor(
            "peephole",
            Place.INTERPRETER,
            f"{__name__}:PeepholeEngine",
            front_end=FrontEnd.EMITTER,
            twin="cpu",
            stage="peephole pass",
        )
    ]
"""
MAXIMA = """
    matrix:
      x: [1, -1]
    program: |
      @kernel(workgroup=1)
      def main(x: i32, out: Out[i32]):
          out[0] = max(x, 0)
    lanes: 1
    args: {x: "{{ x }}", out: {count: 1}}
"""


@pytest.fixture
def copy(tmp_path):
    """With its compiled files, so that it starts as quickly."""
    return shutil.copytree(PACKAGE, tmp_path / "site" / "lanediff")


@pytest.fixture
def run_copy(cli, copy):
    search_path = os.pathsep.join([str(copy.parent), os.environ["PYTHONPATH"]])
    return lambda *args: cli(*args, env=os.environ | {"PYTHONPATH": search_path})


def results(tmp_path):
    return json.loads((tmp_path / "run.json").read_text())["results"]


@pytest.mark.full
def test_one_row_gives_an_instruction_with_its_guards_and_checks(copy, run_copy, write, tmp_path):
    for source in ("value", "never_set"):
        write(COUNTING.replace("SOURCE", source), f"{source}.ptx")
    command = ("run", write(COUNTING_CASES), "--backend", "cpu", "--json", "run.json")
    table = copy / "reference/ptx/isa/table.py"
    table.write_text(table.read_text() + REMOVAL)
    run_copy(*command)
    assert [result["status"] for result in results(tmp_path)] == ["unsupported", "unsupported"]

    table.write_text(table.read_text() + ROW)
    run_copy(*command)
    right, undefined = results(tmp_path)
    assert (right["status"], right["words_compared"]) == ("pass", 4)
    assert "an undefined value reaches a store in lane 1" in undefined["failure"]["message"]


@pytest.mark.full
def test_one_file_gives_a_backend_that_is_listed_judged_and_blamed(copy, run_copy, write, tmp_path):
    write(BACKEND, copy / "backends/catalog/peephole.py")
    assert "did you mean `peephole`?" in run_copy("run", write(MAXIMA), "--backend", "peepole").stdout

    run_copy("run", "case.yaml", "--backend", "peephole", "--json", "run.json")
    right, wrong = results(tmp_path)
    assert (right["status"], wrong["status"]) == ("pass", "diverged")
    blame = wrong["failure"]["blame"]
    assert (blame["stage"], blame["evidence"]) == ("peephole pass", {"cpu": "pass", "peephole": "diverged"})
