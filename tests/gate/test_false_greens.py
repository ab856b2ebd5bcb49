"""Ways in which lanediff's own plumbing could pass something wrong."""

import json
import os
import sys
from types import ModuleType

import pytest
import yaml

import lanediff
from lanediff.backends.spec import BackendSpec
from lanediff.diagnosis.results import result_of
from lanediff.isolation.runner import shared_runner
from lanediff.oracle.build import build_oracle
from lanediff.oracle.judge import Judge
from lanediff.oracle.verdict import Verdict
from lanediff.pytest.plugin import looks_like_cases
from lanediff.session.suites import select_cases

CPU = ("--backend", "cpu", "--jobs", "1")
KNOWN = ("--expectations", "known.yaml")
RECORD = ("--write-expectations", "known.yaml")
DOUBLING = """
program: |
  @kernel(workgroup=4)
  def main(xs: In[i32], out: Out[i32]):
      out[global_id.x] = 2 * xs[global_id.x]
lanes: 4
args: {xs: [1, 2, 3, 4], out: {count: 4}}
"""
MODELLED = DOUBLING + "model: model.py:scale\n"
MODELS = {
    "at the top": "from helper import FACTOR\ndef scale(xs): return {'out': FACTOR * xs}",
    "in the function": "def scale(xs):\n    import helper\n    return {'out': helper.FACTOR * xs}",
    "from a package": "from parts.helper import FACTOR\ndef scale(xs): return {'out': FACTOR * xs}",
    "from a folder put on the path": (
        "import os, sys\nsys.path.append(os.path.dirname(__file__) + '/parts')\n"
        "from deep import FACTOR\ndef scale(xs): return {'out': FACTOR * xs}"
    ),
}
TICKETS = """
program: |
  @kernel(workgroup=4)
  def main(xs: In[i32], next: InOut[u32], queue: Out[u32], out: Out[i32]):
      queue[atomic_add(next, 0, 1)] = global_id.x
      out[global_id.x] = xs[global_id.x] % 7
lanes: 4
args: {xs: [-20, 9, 3, -1], next: [0], queue: {count: 4}, out: {count: 4}}
"""
UNSIGNED = ("--fault", "remainder-unsigned")
LOST = ("--fault", "lost-update")
NO_REM = "contract: [{target: sm_90, lacks: [rem]}]\n"


@pytest.fixture
def modelled(write):
    def save(folder, factor, model):
        write(model, f"{folder}/model.py")
        for name in ("helper.py", "parts/helper.py", "parts/deep.py"):
            write(f"FACTOR = {factor}\n", f"{folder}/{name}")
        return write(MODELLED, f"{folder}/{folder}.yaml")

    return save


def first_answer(path):
    return lanediff.load_case(path).answers[0].data[0]


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_each_folder_has_its_own_helper_as_it_now_is(modelled, model):
    search_path = list(sys.path)
    a = modelled("a", 2, model)
    b = modelled("b", 3, model)
    assert [first_answer(path) for path in (a, b, a)] == [2, 3, 2]
    assert first_answer(modelled("a", 5, model)) == 5
    assert sys.path == search_path and not {"helper", "parts", "deep"} & sys.modules.keys()


def test_a_module_of_the_caller_does_not_stand_in_for_a_neighbour(modelled, monkeypatch):
    callers = ModuleType("helper")
    callers.FACTOR = 9
    monkeypatch.setitem(sys.modules, "helper", callers)
    assert first_answer(modelled("a", 2, MODELS["at the top"])) == 2
    assert sys.modules["helper"] is callers


def test_an_edit_that_keeps_the_time_and_size_of_a_model_counts(modelled):
    model = "def scale(xs): return {'out': 2 * xs}"
    case = modelled("a", 0, model)
    path = case.with_name("model.py")
    before = path.stat()
    assert first_answer(case) == 2
    path.write_text(model.replace("2", "3"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert first_answer(case) == 3


def test_an_edit_to_a_template_counts_however_deeply_it_is_included(write):
    write('{% from "inner.j2" import n %}{% set factor = n %}', "outer.j2")
    from_outer = '{% from "outer.j2" import factor %}{{ factor }}'
    case = write(f"name: '{from_outer}'" + DOUBLING.replace("2 *", f"{from_outer} *"))
    for factor in (2, 3):
        write(f"{{% set n = {factor} %}}", "inner.j2")
        loaded = lanediff.load_case(case)
        assert loaded.id == f"case/{factor}"
        assert f"= {factor} * xs" in loaded.subject.kernels[0].source.text


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("extra", "recorded", "changed_extra", "changed"),
    [
        ("", UNSIGNED, "", LOST),
        ("", LOST, "", ("--fault", "atomic-returns-new")),
        (NO_REM, (), NO_REM, UNSIGNED),
        (NO_REM, (), NO_REM.replace("rem", "atom"), ()),
        ("budget: {kernel_launches: 0}", (), "budget: {upload_bytes: '> 9999'}", ()),
    ],
    ids=["atomics", "two faults of atomics", "a contract and values", "two contracts", "two budgets"],
)
def test_a_written_entry_accepts_no_other_failure(cli, write, extra, recorded, changed_extra, changed):
    write(TICKETS + extra)
    assert cli("run", "case.yaml", *CPU, *recorded, *RECORD).returncode == 1
    assert cli("run", "case.yaml", *CPU, *recorded, *KNOWN).returncode == 0
    write(TICKETS + changed_extra)
    done = cli("run", "case.yaml", *CPU, *changed, *KNOWN)
    assert done.returncode == 1 and "wrong in a different way" in done.stdout


@pytest.mark.full
@pytest.mark.toolchain
def test_an_entry_for_one_crash_accepts_no_other(cli, write):
    write("cuda: {file: k.cu, entry: k, workgroup: 4}\nlanes: 4\nargs: {x: {type: i32, fill: 0, count: 4}}")
    kernel = "__global__ void k(int* x) {\nif (x[0] == %d) __trap();\nif (x[1] == 0) assert(x[2]);\n}"
    write(kernel % 0, "k.cu")
    assert cli("run", "case.yaml", *CPU, *RECORD).returncode == 1
    write("// The lines move.\n" + kernel % 0, "k.cu")
    assert cli("run", "case.yaml", *CPU, *KNOWN).returncode == 0
    write(kernel % 1, "k.cu")
    assert cli("run", "case.yaml", *CPU, *KNOWN).returncode == 1


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("extra", "reason", "fault", "code"),
    [
        (NO_REM, "a budget or contract of case", (), 0),
        (NO_REM, "a budget or contract of case", UNSIGNED, 1),
        (NO_REM.replace("rem", "rem, div"), "a budget or contract of case", (), 1),
        ("", "case (emitter)", LOST, 1),
    ],
)
def test_an_entry_saved_with_no_digest_accepts_only_what_it_names(cli, write, extra, reason, fault, code):
    write(TICKETS + extra)
    entry = {"id": "case", "backend": "cpu", "status": "diverged", "reason": reason}
    write(yaml.safe_dump({"format": 1, "known": [entry]}), "known.yaml")
    assert cli("run", "case.yaml", *CPU, *fault, *KNOWN, *RECORD).returncode == code
    done = cli("run", "case.yaml", *CPU, *fault, *KNOWN)
    assert done.returncode == 0 and reason in done.stdout


def test_a_wide_entry_stays_wide_when_the_file_is_rewritten_but_accepts_one_failure(cli, write):
    write(TICKETS)
    write("known: [{id: case, backend: cpu, reason: varies}]", "known.yaml")
    assert cli("run", "case.yaml", *CPU, *UNSIGNED, *KNOWN, *RECORD).returncode == 0
    assert cli("run", "case.yaml", *CPU, *LOST, *KNOWN).returncode == 0
    write(TICKETS + NO_REM)
    assert cli("run", "case.yaml", *CPU, *UNSIGNED, *KNOWN).returncode == 1


SHARDED = {
    "case.yaml": (
        "matrix: {n: [1, 2, 3, 4]}\ncuda: {file: k.cu, entry: k, workgroup: 1}\nlanes: 1\n"
        "args: {out: {type: i32, count: 1}}\nmodel: model.py:two\nlet: {a: \"{% include 'part.j2' %}\"}\n"
    ),
    "k.cu": '#include "two.cuh"\n__global__ void k(int* out) { *out = TWO; }\n',
    "two.cuh": "#define TWO 2\n",
    "model.py": "from helper import TWO\ndef two(): return {'out': [TWO]}\n",
    "helper.py": "TWO = 2\n",
    "part.j2": "text\n",
}


@pytest.mark.full
@pytest.mark.toolchain
def test_shards_merge_only_if_they_read_the_same_files(cli, write, tmp_path):
    for number in (1, 2):
        for name, text in SHARDED.items():
            write(text, f"checkout{number}/{name}")
        cli("run", f"checkout{number}", *CPU, "--shard", f"{number}/2", "--json", f"{number}.json")
    assert cli("report", "1.json", "2.json").returncode == 0
    before = json.loads((tmp_path / "2.json").read_text())["sources"]

    for name, text in SHARDED.items():
        write(text + "\n", f"checkout2/{name}")
    cli("run", "checkout2", *CPU, "--shard", "2/2", "--json", "2.json")
    after = json.loads((tmp_path / "2.json").read_text())["sources"]
    assert {name for name in before if before[name] != after[name]} == SHARDED.keys()
    done = cli("report", "1.json", "2.json")
    assert done.returncode == 2 and "different versions of case.yaml" in done.stdout


def test_linked_folders_are_followed_once(write, tmp_path):
    write(DOUBLING, "cases/here.yaml")
    write(DOUBLING, "elsewhere/there.yaml")
    for name, target in {"link": "elsewhere", "twin": "elsewhere", "loop": "cases"}.items():
        (tmp_path / "cases" / name).symlink_to(tmp_path / target)
    assert [ref.id for ref in select_cases([tmp_path / "cases"])] == ["here", "there"]


OWN = "cuda: {file: k.cu, entry: k, workgroup: 4}\nlanes: 4\nargs: {x: {type: i32, count: 4}}\n"
TEMPLATED = "template: k.j2\nlanes: 4\nargs: {x: [1]}\n"


@pytest.mark.parametrize(
    ("text", "key", "mistake"),
    [
        (OWN, "lanes", "lane"),
        (OWN, "lanes", "threads"),
        (OWN, "cuda", "kernel"),
        (OWN, "args", "params"),
        (TEMPLATED, "template", "tempalte"),
        (TEMPLATED, "lanes", "Lanes"),
        (TEMPLATED, "lanes:", "lanes"),
        (TEMPLATED, "args", "agrs"),
    ],
)
def test_pytest_collects_a_case_file_with_a_mistaken_key(write, text, key, mistake):
    assert looks_like_cases(write(text.replace(key, mistake)))


def test_pytest_leaves_a_playbook_alone(write):
    assert not looks_like_cases(write("- template: {src: a.j2, group: root}\n- shell: make\n  args: {chdir: /}\n"))


def test_a_case_file_is_not_passed_over_for_its_name(write, tmp_path):
    write(DOUBLING, "cases/meets_expectations.yaml")
    write("litmus: {placement: warps, threads: ['st [x], 1', 'st [x], 2']}", "cases/order_expectations.yaml")
    write("known: []", "cases/expectations.yaml")
    assert [ref.id for ref in select_cases([tmp_path / "cases"])] == ["meets_expectations", "order_expectations"]


@pytest.mark.full
def test_optimised_python_does_not_silence_a_compare_function(cli, write):
    write("def check(actual): assert actual[0] == 99", "helper.py")
    write("import helper\ndef check(actual): helper.check(actual)", "rule.py")
    write(DOUBLING + "compare: {out: rule.py:check}")
    done = cli("run", "case.yaml", *CPU, env={**os.environ, "PYTHONOPTIMIZE": "1"})
    assert done.returncode == 2 and "actual[0] == 99" in done.stdout


def test_wrong_values_on_one_repeat_do_not_hide_a_crash_on_another(write):
    judge = Judge(shared_runner(), BackendSpec("cpu", fault="remainder-unsigned"), 60)
    oracle = build_oracle(lanediff.load_case(write(TICKETS)), judge)
    verdicts = [judge.verdict(oracle), Verdict([lanediff.Crash("it died", "report it.")])]
    assert result_of(judge, oracle, verdicts).status == "crashed"
