"""The `litmus` suite. Without a GPU, a stand-in for one hands back histograms, and the interpreter runs the kernels."""

import json
from dataclasses import replace

import numpy as np
import pytest

import lanediff
from lanediff.backends.engine import Observation
from lanediff.backends.execute import Attempt
from lanediff.backends.spec import BackendSpec
from lanediff.diagnosis.results import results_for
from lanediff.isolation.runner import Runner, shared_runner
from lanediff.oracle.build import build_oracle
from lanediff.oracle.judge import Judge
from lanediff.oracle.oracle import observed
from lanediff.pytest.plugin import looks_like_cases
from lanediff.reference.errors import InputError
from lanediff.reports.html_contents import contents_of
from lanediff.reports.html_data import page_data
from lanediff.reports.json_file import from_json, to_json
from lanediff.reports.records import Run, Toolchain
from lanediff.reports.terminal import run_lines
from lanediff.session.suites import select_case, select_cases, suites_folder

MESSAGE = "litmus/messages/fences[placement={},writer={fence},reader={fence}]"
UNFENCED = MESSAGE.format("workgroups", fence="none")
FENCED = MESSAGE.format("workgroups", fence="acq_rel.gpu")
RUNS = 1 << 27
# The digits are raised, got, data and flag, in base 3.
EARLY, FRESH, STALE, GARBAGE = (int(digits, 3) for digits in ("0011", "1111", "1011", "1211"))


def judge(backend="cpu"):
    return Judge(shared_runner(), BackendSpec(backend), 60)


def rewritten(plan, old, new):
    assert old in plan.kernels[0].source.text
    source = replace(plan.kernels[0].source, text=plan.kernels[0].source.text.replace(old, new))
    return plan.map_launches(lambda launch: replace(launch, kernel=replace(launch.kernel, source=source)))


def rehearsed(case):
    [ending] = judge().run([Attempt(case.rehearsal)])
    assert ending.hazards == []
    return case.count(observed(case.rehearsal, ending).buffers)


def result_for(case_id, bins, repeat=1):
    """On a GPU that counts these outcomes."""

    class StandIn(Runner):
        def toolchain(self, spec):
            return Toolchain(arch="sm_90")

        def support(self, spec):
            return judge().support

        def code(self, spec, plan):
            return ""

        def run(self, spec, attempts, timeout):
            histogram = np.zeros(81, np.uint32)
            histogram[list(bins)] = list(bins.values())
            return [Observation(changed={"outcomes": histogram}, telemetry={"kernel_launches": 2}) for _ in attempts]

    oracle = build_oracle(select_case([case_id]).build(), judge())
    [result] = results_for(Judge(StandIn(), BackendSpec("ptx-O3"), 60), [oracle], repeat)
    return result


@pytest.mark.parametrize(
    ("case_id", "bins", "message"),
    [
        (FENCED, {FRESH: RUNS - 1, STALE: 1}, "forbidden outcome raised=1 got=0 showed in 1 of 134,217,728 runs"),
        (UNFENCED, {FRESH: RUNS - 2, GARBAGE: 2}, "forbidden outcome raised=1 got>1 showed in 2 of"),
        (UNFENCED, {FRESH: RUNS - 1, FRESH - 3: 1}, "forbidden outcome raised=1 got=1 data=0 showed in 1 of"),
        (UNFENCED, {FRESH: RUNS - 1}, "ran 134,217,728 times, and 134,217,727 outcomes were counted"),
    ],
)
def test_one_forbidden_or_missing_outcome_fails(case_id, bins, message):
    result = result_for(case_id, bins)
    assert (result.status, Run([result]).exit_code) == ("diverged", 1)
    assert message in result.message
    assert "--ptxas" in result.failure.fix


def test_every_report_says_how_often_a_weak_outcome_showed():
    shown = result_for(UNFENCED, {EARLY: RUNS - 600, STALE: 600}, repeat=2)
    never = result_for(UNFENCED, {EARLY: RUNS})
    assert (shown.status, never.status) == ("pass", "pass")
    assert shown.counts == {"runs": 2 * RUNS, "interleaved": 0, "weak raised=1 got=0": 1200, "forbidden": 0}

    def terminal(results):
        return "\n".join(line.plain for line in run_lines(Run(results)))

    run = Run([shown, replace(never, backend="ptx-O0")])
    assert "weak raised=1 got=0: 1,200," in terminal(run.results)
    assert "weak raised=1 got=0: 0," in terminal(run.results)
    assert "weak raised=1 got=0: 1,200 (none in 99 of 100)" in terminal([shown, *[never] * 99])
    assert from_json(to_json(run)) == run
    assert json.dumps(["weak raised=1 got=0", "1,200"], separators=(",", ":")) in page_data(contents_of(run)).json


def test_the_interpreter_is_no_evidence():
    run = lanediff.run("litmus/coherence", backend="cpu", jobs=1)
    assert ({result.status for result in run.results}, run.exit_code) == ({"unsupported"}, 2)


@pytest.mark.parametrize("step", [23, pytest.param(1, marks=pytest.mark.full)])
def test_the_kernels_are_safe_and_count_each_instance_once(step):
    for ref in select_cases(["litmus"])[::step]:
        counts = rehearsed(ref.build())
        assert (counts["runs"], counts["forbidden"]) == (1024, 0), ref.id


@pytest.mark.parametrize("placement", ["workgroups", "warps", "warps-shared", "lanes", "lanes-shared"])
def test_the_threads_of_an_instance_meet_and_stores_out_of_order_are_caught(placement):
    case = select_case([f"litmus/messages/plain[placement={placement},pattern=fences]"]).build()
    assert rehearsed(case)["loads behind @raised"] > 0
    case = select_case([f"litmus/coherence/write-write[placement={placement}]"]).build()
    swapped = rewritten(rewritten(rewritten(case.rehearsal, "x], 1;", "x], 9;"), "x], 2;", "x], 1;"), "], 9;", "], 2;")
    assert rehearsed(replace(case, rehearsal=swapped))["forbidden"] == 1024


@pytest.mark.parametrize(
    ("threads", "message"),
    [
        (["st [x], 1"], "2 to 4 threads"),
        (["st [x], 1", ""], "none empty"),
        (["st [x], 1", "mov r0, 1"], "not an instruction"),
        (["st.acquire [x], 1", "ld r0, [x]"], "cannot be `.acquire`"),
        (["st.gpu [x], 1", "ld r0, [x]"], "has no scope"),
        (["ld r0, [x]", "ld r1, [x]"], "no thread writes"),
        (["st [x], 1; ld r0, [x]", "ld r0, [x]"], "used twice"),
        (["st [x], r0", "ld r0, [x]"], "before its thread loads it"),
        (["st [x], 999", "ld r0, [x]"], "outcomes to count"),
        (["; ".join(["red.add [x], 1"] * 6)] * 2, "executions to try"),
        (["st [x], 1; fence.release", "ld r0, [x]"], "need an sm_90"),
    ],
)
def test_a_faulty_test_is_refused_at_its_line(write, threads, message):
    path = write(f"litmus:\n  placement: warps\n  threads: {json.dumps(threads)}\n")
    with pytest.raises(InputError, match=message) as refusal:
        select_case([path]).build()
    assert refusal.value.where.endswith("case.yaml:3")


def test_pytest_takes_a_litmus_test_for_a_case_file(write):
    assert looks_like_cases(suites_folder() / "litmus" / "pairs.yaml")
    assert not looks_like_cases(write("litmus: {enabled: true}"))


def test_any_case_can_report_counts(write):
    write("def odd(out):\n    return {'odd': (out % 2).sum()}\ndef wrong():\n    return [1]\n", "count.py")
    text = """
        matrix: {function: [odd, wrong]}
        program: |
          @kernel(workgroup=32)
          def main(out: Out[u32]):
              out[global_id.x] = global_id.x
        lanes: 32
        args: {out: {count: 32}}
        counts: count.py:{{ function }}
        """
    odd, wrong = lanediff.run(write(text), backend="cpu", repeat=3).results
    assert (odd.status, odd.counts) == ("pass", {"odd": 48})
    assert (wrong.status, "gave no counts" in wrong.message) == ("invalid", True)


@pytest.mark.gpu
def test_a_gpu_shows_stale_data_and_fails_once_an_assembler_drops_the_fences():
    case = select_case([FENCED]).build()
    dropped = replace(case, subject=rewritten(case.subject, "fence.acq_rel.gpu;", ""))
    gpu = judge("ptx-O3")
    [kept], [lost] = (results_for(gpu, [build_oracle(each, gpu)]) for each in (case, dropped))
    assert (kept.status, kept.counts["forbidden"]) == ("pass", 0)
    assert (lost.status, lost.counts["forbidden"] > 0) == ("diverged", True)
