import json

import pytest

from lanediff.backends.faults.mutants import Mutant, mutants_of
from lanediff.backends.faults.named import FAULTS

# Between them, these use something that each named fault breaks.
SAMPLE = [
    "ops/known",
    "ops/folding/with_itself[op=ne,type=f64]",
    "ops/folding/with_itself[op=div,type=u32]",
    "ops/folding/floats[shape=two_products,type=f64]",
    "ops/boundaries[op=fma,type=f32,source=scalar_c]",
    "ops/boundaries[op=warp_sum,type=i8,source=memory]",
    "ops/conversions/through[type=u64,middle=u32,result=i64]",
    "ops/shifts/twice[first=shl,second=shl,type=u8,total=width]",
    "atomics/overlap/extremes",
    "barriers/late",
    "barriers/shared/own_slots",
    "control/loops/nested[shape=triangle]",
    "control/branches",
    "memory/guards/store[guard=below_length,type=u32",
    "memory/updates/sequence[shape=updated_twice,type=f32]",
    "memory/updates/sequence[shape=loaded_around_a_store,type=u64]",
]
SUM = """
    program: |
      @kernel(workgroup=2)
      def main(xs: In[i32], out: Out[i32]):
          out[global_id.x] = max(xs[global_id.x], 0) + 1
    lanes: 2
    args: {xs: VALUES, out: {count: 2}}
"""


def score(cli, tmp_path, *args):
    done = cli("mutate", *args, "--json", "score.json", "--jobs", 1)
    record = json.loads((tmp_path / "score.json").read_text())
    return done, record, {trial["name"]: trial for trial in record["trials"]}


@pytest.mark.full
@pytest.mark.parametrize("backend", ["cpu", pytest.param("ptx-O3", marks=pytest.mark.gpu)])
def test_the_suites_kill_every_named_fault(cli, tmp_path, backend):
    done, record, trials = score(cli, tmp_path, *SAMPLE, "--mutants", 0, "--backend", backend)
    assert {name: trial["fate"] for name, trial in trials.items()} == dict.fromkeys(FAULTS, "killed")
    assert (done.returncode, record["mutants"], record["killed"]) == (0, len(FAULTS), len(FAULTS))


@pytest.mark.full
def test_the_suites_kill_a_sample_of_mutants(cli, tmp_path):
    forms = {
        "clz": ("clz", "u32 u64"),
        "rotl": ("shf.l", "u32"),
        "warp_max": ("redux", "u32 i32"),
        "floor": ("cvt.rmi", "f32 f64"),
        "mulhi": ("mul.hi", "u32 i32 u64 i64"),
        "isinf": ("testp", "f32 f64"),
    }
    selected = [f"ops/boundaries[op={op},type={kind}" for op, (_, kinds) in forms.items() for kind in kinds.split()]
    done, record, _ = score(cli, tmp_path, *selected, *(f"--only={form}" for form, _ in forms.values()))
    assert record["killed"] == record["mutants"] >= 25, done.stdout


def test_weak_inputs_leave_a_survivor_that_better_ones_kill(cli, write, tmp_path):
    name = "max.s32: signedness, to max.u32"
    done, record, trials = score(cli, tmp_path, write(SUM.replace("VALUES", "[1, 2]")), "--only=max", "--only=add")
    assert (done.returncode, trials[name]["fate"]) == (1, "survived")
    assert name in done.stdout and "Fix:" in done.stdout and record["killed"] < record["mutants"]
    assert trials["add.s32: operands swapped"]["reason"] == "the operation commutes"
    _, _, trials = score(cli, tmp_path, write(SUM.replace("VALUES", "[-1, 2]")), "--only=max", "--only=add")
    assert trials[name]["killers"] == ["case"]


@pytest.mark.toolchain
def test_a_mutant_that_does_not_assemble_is_not_killed(cli, write, tmp_path):
    _, record, trials = score(cli, tmp_path, write(SUM.replace("VALUES", "[-1, 2]")), "--only=max", "--only=add")
    assert trials["add.s32: operator, to or.s32"]["fate"] == "unassembled"
    assert record["killed"] == sum(trial["fate"] == "killed" for trial in trials.values())


def test_a_case_that_already_fails_kills_nothing(cli, write, tmp_path):
    done, record, _ = score(cli, tmp_path, write(SUM.replace("VALUES", "[-1, 2]") + "    budget: {sync_points: 9}\n"))
    assert (done.returncode, record["mutants"], record["killed"]) == (2, 0, 0)


def test_a_mutant_changes_each_instruction_of_its_form_and_no_other():
    ptx = "    sub.s32 %r1, %r2, 7;\n    @%p1 bra $done1;\n    sub.s64 %rd1, %rd2, 7;\n    sub.s32 %r3, %r1, %r2;\n"
    assert {Mutant("sub.s32", "swap"), Mutant("sub.s32", "constant", "2"), Mutant("@bra", "always")} <= mutants_of(ptx)
    assert Mutant("sub.s32", "swap")(ptx) == ptx.replace("%r2, 7", "7, %r2").replace("%r1, %r2;", "%r2, %r1;")
    assert Mutant("sub.s32", "constant", "2")(ptx) == ptx.replace("%r2, 7", "%r2, 8")
