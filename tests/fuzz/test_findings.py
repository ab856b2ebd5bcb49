import json
from dataclasses import replace

import lanediff
from lanediff.backends.spec import BackendSpec
from lanediff.fuzzing.campaign import Fuzzing, Limits
from lanediff.fuzzing.findings import document
from lanediff.fuzzing.folder import reserved_prefix, save
from lanediff.fuzzing.generators import Generators
from lanediff.fuzzing.jobs import Check, Recipe
from lanediff.fuzzing.shrink import oracle_of
from lanediff.generators.fuzz.language.links import Flow
from lanediff.generators.fuzz.language.vocabulary import Vocabulary
from lanediff.isolation.runner import shared_runner
from lanediff.oracle.judge import Judge
from lanediff.reports.records import Toolchain
from lanediff.session.backends import ResolvedBackends
from lanediff.session.session import Session

FAULTY = BackendSpec("cpu", fault="shift-not-reduced")
FAILING = Recipe(1, Generators(Vocabulary()), "findings")


def test_a_failure_that_does_not_recur_is_a_flake():
    faulty, program = Judge(shared_runner(), FAULTY, 20), FAILING.generators.draw(1, 0)
    earlier = faulty.verdict(oracle_of(faulty, program))
    found = document(replace(faulty, spec=BackendSpec("cpu")), program, "flake", "findings", earlier)
    assert found.finding.result.status == "flaky"


def test_a_second_campaign_of_a_seed_leaves_the_first_ones_findings(cli, tmp_path):
    args = ("fuzz", "--backend", "cpu", "--fault", FAULTY.fault, "--seed", 1, "--programs", 1, "--no-reduce")
    cli(*args, "--jobs", 1)
    (tmp_path / "findings/1-0.yaml").write_text("edited")
    assert "findings/1_2-N.yaml" in cli(*args, "--jobs", 1).stdout
    assert sorted(path.name for path in (tmp_path / "findings").iterdir()) == ["1-0", "1-0.yaml", "1_2-0", "1_2-0.yaml"]
    assert (tmp_path / "findings/1-0.yaml").read_text() == "edited"


def test_campaigns_that_run_at_once_have_different_names(tmp_path):
    with reserved_prefix(tmp_path, 7) as first, reserved_prefix(tmp_path, 7) as second:
        assert (first, second) == ("7", "7_2")


def test_a_reduced_finding_keeps_no_file_of_the_unreduced_one(tmp_path):
    save(before := {"a.yaml": b"long", "a/run.sh": b"", "a/main.cu": b""}, tmp_path)
    save({"a.yaml": b"short"}, tmp_path, replacing=before)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.yaml", "short")]


def test_a_task_that_runs_again_does_not_undo_a_reduction(tmp_path):
    recipe = replace(FAILING, folder=str(tmp_path))

    class Repeating:
        def stream(self, jobs):
            for job in [*jobs, Check(recipe, range(1), (FAULTY,))]:
                yield from job.perform()

    session = Session(ResolvedBackends({FAULTY: Toolchain()}), executor=Repeating())
    fuzzing = Fuzzing(session, recipe, Limits(programs=1))
    list(fuzzing)
    [finding] = fuzzing.finish().findings
    assert finding.reduced and "lanes: 1\n" in (tmp_path / "program-0.yaml").read_text()


def test_causes_join_spellings_of_one_bug(write):
    def links(expression):
        program = f"@kernel(workgroup=1)\ndef main(x: i32, y: i32, out: Out[i32]):\n    out[0] = {expression}"
        case = {"program": program, "lanes": 1, "args": {"x": 1, "y": 2, "out": {"count": 1}}}
        flow = Flow(lanediff.load_case(write(json.dumps(case))).subject.kernels[0])
        return {link for _, _, each in flow.uses() for link in each}

    negated, mixed = links("min(0, min(x, -y))"), links("min(i32(max(0, u32(x))), 0)")
    assert negated == links("max(max(x, 0 - y), 0)")
    assert ("neg.i32", "min/max.i32") in negated - mixed
