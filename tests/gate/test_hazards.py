"""A hazard in an own kernel is the status `unsafe`, and an expectation covers one hazard."""

import json
from dataclasses import replace
from xml.etree import ElementTree

import pytest
import yaml
from typer.testing import CliRunner

import lanediff
from lanediff.backends.descriptor import Place
from lanediff.backends.spec import BackendSpec
from lanediff.cli import app
from lanediff.diagnosis.hazards import distinct_hazards
from lanediff.diagnosis.results import results_for
from lanediff.isolation.runner import Runner, shared_runner
from lanediff.oracle.build import build_oracle
from lanediff.oracle.judge import Judge
from lanediff.reference.errors import Hazard, Unsafe

pytestmark = pytest.mark.toolchain

CASE = """
cuda: {file: k.cu, entry: k, workgroup: 64}
lanes: 64
args: {out: {type: i32, count: 64}}
"""
ANSWERS = "expect: {out: {iota: 0, count: 64}}\n"
RACE = "s[t] = t; __syncthreads();\nif (t == 1) s[0] = 0;\nout[t] = s[t];"  # the values come out right
SOUND = "out[t] = t;"
KNOWN = ("--expectations", "known.yaml")
RECORD = ("--write-expectations", "known.yaml")


def made_up(name):
    return Hazard(f"data race on {name}\n  lane 3 writes it", f"guard {name}.", "k.cu:2", (1, 2), detail=name)


@pytest.fixture
def kernel(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(body, judged_by=ANSWERS, before=""):
        write(f"{before}__global__ void k(int* out) {{ __shared__ int s[64]; int t = threadIdx.x;\n{body}\n}}", "k.cu")
        return write(CASE + judged_by, "k.yaml")

    return save


@pytest.fixture
def hazards(monkeypatch):
    """The hazards that are put in this list are found in every kernel."""
    found = []
    run_for_real = Runner.run

    def run(*args):
        return [replace(ending, hazards=list(found)) for ending in run_for_real(*args)]

    monkeypatch.setattr(Runner, "run", run)
    return found


def command(*args):
    done = CliRunner().invoke(app, args, catch_exceptions=False)
    return done.exit_code, done.output


def run(*options, backend="cpu"):
    return command("run", "k.yaml", "--backend", backend, *options)


@pytest.mark.sampled
@pytest.mark.parametrize("backend", ["cpu", "reference", pytest.param("ptx-O3", marks=pytest.mark.gpu)])
def test_a_race_fails_until_it_is_expected(kernel, backend):
    kernel(RACE)
    code, output = run(*RECORD, backend=backend)
    assert code == 1
    assert f"UNSAFE k on {backend}\n  k.cu:" in output and "data race" in output and "1 failed in" in output
    kernel(RACE, before="// The lines move.\n\n")
    code, output = run(*KNOWN, backend=backend)
    assert code == 0
    assert "1 known in" in output and "64 words compared" in output


def test_every_format_gives_each_hazard_with_its_fix(kernel, hazards, tmp_path):
    kernel(SOUND)
    hazards += [made_up("a"), made_up("b"), made_up("a")]
    code, output = run("--json", "run.json", "--junit", "run.xml", "--html", "run.html")
    assert code == 1
    [result] = json.loads((tmp_path / "run.json").read_text())["results"]
    assert result["status"] == "unsafe"
    assert [(x["fix"], x["lines"]) for x in result["failure"]["hazards"]] == [
        ("guard a.", [1, 2]),
        ("guard b.", [1, 2]),
    ]
    [failure] = ElementTree.parse(tmp_path / "run.xml").iter("failure")
    assert failure.get("message") == "unsafe: k.cu:2: data race on a"
    for text in (output, failure.text, command("report", "run.json")[1]):
        lines = [line.strip() for line in text.splitlines()]
        for name in "ab":
            first = lines.index(f"k.cu:2: data race on {name}")
            assert lines[first + 2] == f"Fix: guard {name}."
    page = (tmp_path / "run.html").read_text()
    assert "<title>Failed: " in page and '"fix":"guard b."' in page


def test_an_entry_covers_its_own_hazard_alone(kernel, hazards, tmp_path):
    kernel(SOUND)
    hazards.append(made_up("a"))
    run(*RECORD)
    assert run(*KNOWN)[0] == 0

    hazards.append(made_up("b"))
    code, output = run(*KNOWN, *RECORD)
    assert code == 1
    assert "Known: k.cu:2: data race on a" in output and "Fix: guard b." in output and "guard a" not in output
    assert run(*KNOWN)[0] == 0

    for _ in "ba":
        hazards.pop()
        code, output = run(*KNOWN, *RECORD)
        assert code == 1 and "expects no longer occurs" in output
        assert run(*KNOWN)[0] == 0
    assert yaml.safe_load((tmp_path / "known.yaml").read_text())["known"] == []


@pytest.mark.full
def test_wrong_values_besides_an_expected_hazard_are_red(kernel, hazards):
    kernel(SOUND)
    hazards.append(made_up("a"))
    run(*RECORD)
    kernel("out[t] = t + (t == 9);")
    assert "Fix: mend the hazards first" in run()[1]
    code, output = run(*KNOWN, *RECORD)
    assert "mend the hazards first" not in output
    assert code == 1 and "Besides: diverged\n  1 of 64 words of `out` differ" in output
    assert run(*KNOWN)[0] == 0
    kernel("out[t] = t + (t == 8);")
    assert run(*KNOWN)[0] == 1


@pytest.mark.sampled
@pytest.mark.parametrize(
    "entry", [{}, {"status": "flaky"}, {"status": "unsafe"}, {"status": "unsafe", "digest": "any"}]
)
def test_no_wider_entry_covers_a_hazard(kernel, write, entry):
    kernel(RACE)
    write(yaml.safe_dump({"known": [{"id": "k", "reason": "wide", **entry}]}), "known.yaml")
    assert run(*KNOWN, *RECORD)[0] == 1
    assert run(*KNOWN)[0] == 0


def test_rewriting_makes_an_exception_to_a_hazard_that_may_occur_elsewhere(kernel, hazards, write, tmp_path):
    kernel(SOUND)
    hazards.append(made_up("a"))
    elsewhere = {"id": "k", "backend": ["cpu", "ptx-O3"], "status": "unsafe", "digest": "0123", "reason": "kept"}
    write(yaml.safe_dump({"known": [elsewhere]}), "known.yaml")
    assert run(*KNOWN, *RECORD)[0] == 1
    text = (tmp_path / "known.yaml").read_text()
    assert run(*KNOWN, *RECORD)[0] == 0
    assert (tmp_path / "known.yaml").read_text() == text
    assert yaml.safe_load(text)["known"][0] == elsewhere


def test_a_case_with_nothing_to_judge_by_is_refused_once_its_hazard_is_expected(kernel):
    kernel(RACE, judged_by="")
    assert run(*RECORD)[0] == 1
    code, output = run(*KNOWN)
    assert code == 2 and "INVALID k" in output


def test_a_hazard_that_stops_the_kernel_leaves_no_values_to_judge(kernel):
    kernel("out[t] = __ballot_sync(0xffff, t);")
    code, output = run(*RECORD)
    assert code == 1 and "mask leaves it out" in output and "Besides" not in output
    assert run(*KNOWN)[0] == 0


def test_a_device_gets_a_kernel_only_if_all_its_hazards_are_expected(kernel, hazards):
    launched = []

    class OnADevice(Judge):
        @property
        def backend(self):
            return replace(super().backend, place=Place.GPU)

        def run(self, attempts):
            launched.extend(attempts)
            return super().run(attempts)

    hazards += [made_up("a"), made_up("b")]
    on_cpu = (shared_runner(), BackendSpec("cpu"), 60)
    oracle = build_oracle(lanediff.load_case(kernel(SOUND)), Judge(*on_cpu))
    digests = [hazard.digest for hazard in distinct_hazards(oracle.hazards)]
    [result] = results_for(OnADevice(*on_cpu), [oracle], expected={"k": digests[:1]})
    assert (result.status, result.besides, launched) == ("unsafe", None, [])
    [result] = results_for(OnADevice(*on_cpu), [oracle], expected={"k": digests})
    assert (result.status, result.besides.status, len(launched)) == ("unsafe", "pass", 1)


@pytest.mark.full
def test_a_new_hazard_or_a_new_wrong_value_is_a_regression(kernel, hazards):
    kernel(SOUND)
    hazards.append(made_up("a"))
    run("--json", "one.json")
    kernel("out[t] = 1;")
    run("--json", "wrong.json")
    kernel(SOUND)
    hazards.append(made_up("b"))
    run("--json", "two.json")
    pairs = [("one", "one"), ("one", "two"), ("two", "one"), ("wrong", "one")]
    codes = [command("report", f"{after}.json", "--against", f"{before}.json")[0] for after, before in pairs]
    assert codes == [0, 0, 1, 1]


def test_in_python_hazards_raise_one_assertion_error(kernel, hazards):
    case = lanediff.load_case(kernel(SOUND))
    hazards += [made_up("a"), made_up("b")]
    with pytest.raises(AssertionError, match=r"(?s)on a.*Fix: guard a.*on b.*Fix: guard b") as caught:
        lanediff.assert_conforms(case, "cpu")
    assert isinstance(caught.value, Unsafe) and caught.value.lines == (1, 2)
    with pytest.raises(AssertionError, match=r"(?s)Fix: guard a.*Fix: guard b"):
        lanediff.cuda_kernel("k.cu", "k", 64, "cpu").run(64, out=lanediff.Out("int32", 64))


@pytest.mark.full
def test_the_reference_holds_an_own_kernel_to_its_answers(kernel):
    kernel(SOUND)
    assert run(backend="reference")[0] == 0
    kernel("out[t] = 7;")
    code, output = run(backend="reference")
    assert code == 1 and "DIVERGED k on reference" in output
    kernel(SOUND, judged_by="")
    assert run(backend="reference")[0] == 2


def test_an_expected_hazard_that_stops_the_kernel_hides_no_broken_contract(kernel):
    program = 'program: "@kernel(workgroup=64)\\ndef main(out: Out[i32]):\\n  out[global_id.x] = 1"\n'
    kernel("out[t + 64] = 1;", judged_by=program)
    run(*RECORD)
    assert run(*KNOWN)[0] == 0
    kernel("out[t + 64] = 1;", judged_by=program + "contract: [{target: sm_90, lacks: [st]}]")
    code, output = run(*KNOWN)
    assert code == 1 and "has a `st`" in output


@pytest.mark.full
def test_a_mutation_score_does_not_pass_over_an_unsafe_kernel(kernel, cli):
    kernel(RACE)
    done = cli("mutate", "k.yaml", "--mutants", 0, "--jobs", 1)
    assert done.returncode == 1 and "UNSAFE k on cpu" in done.stdout
