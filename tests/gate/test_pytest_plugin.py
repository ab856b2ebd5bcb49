import json
import textwrap
from collections import Counter
from xml.etree import ElementTree

import pytest

CPU, FAULT = "--lanediff-backend=cpu", "--lanediff-fault=remainder-unsigned"
MOCK, NARROW = "--lanediff-backend=mock_backends:Mock", "--lanediff-backend=mock_backends:Narrow"
OTHER_YAML = {
    "docker-compose.yaml": "services:\n  app:\n    build:\n      args: {cuda: 13}\n",
    "pipeline.yml": "template: base\ninputs: [a]\nsteps: [{run: make}]\nmatrix: {cuda: [12, 13]}\n",
    "broken.yaml": "a: [\n",
}


def counting(kernels, workgroup=4):
    """Cases for the mock plug-ins."""
    return textwrap.dedent(f"""
        matrix:
          kernel: {kernels}
        program: |
          @kernel(workgroup={workgroup})
          def {{{{ kernel }}}}(out: Out[u32]):
              out[global_id.x] = global_id.x
        lanes: {workgroup}
        args:
          out: {{count: {workgroup}}}
    """)


@pytest.fixture
def project(pytester, add_mocks, monkeypatch):
    """Writes files, by path, to a folder in which `pytest` then runs in a process of its own."""
    add_mocks(pytester.path)
    # Other installed plugins would only slow each start.
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_PLUGINS", "lanediff.pytest.plugin")

    def save(files):
        for name, text in files.items():
            (pytester.path / name).parent.mkdir(parents=True, exist_ok=True)
            (pytester.path / name).write_text(text)

    return save


@pytest.fixture
def run(pytester):
    return pytester.runpytest_subprocess


def saved(path):
    return json.loads(path.read_text())


def outcomes(junit):
    """Each test's name, with `pass`, `failure`, `pytest.skip` or `pytest.xfail`."""
    cases = ElementTree.parse(junit).iter("testcase")
    return {x.get("name"): x[0].get("type", x[0].tag) if len(x) else "pass" for x in cases}


def compilations(pytester):
    return [line.split() for line in (pytester.path / "compiled.log").read_text().splitlines()]


def test_an_unrelated_run_stays_green_and_imports_nothing(pytester, remainders):
    pytester.mkdir("tests")
    for name, text in {**OTHER_YAML, "../not-selected.lanediff.yaml": remainders}.items():
        (pytester.path / "tests" / name).write_text(text)
    (pytester.path / "tests/test_light.py").write_text(
        "import sys\n"
        "def test_light():\n"
        "    loaded = {x for x in sys.modules if x.partition('.')[0] in ('lanediff', 'numpy', 'yaml', 'jinja2')}\n"
        "    assert loaded == {'lanediff', 'lanediff.pytest', 'lanediff.pytest.plugin'}\n"
    )
    done = pytester.runpytest_subprocess("tests", "-p", "no:hypothesispytest")
    done.assert_outcomes(passed=1)


@pytest.mark.full
def test_what_is_collected(project, run, remainders):
    project({"tests/auto.lanediff.yaml": remainders, "tests/plain.yaml": remainders})
    project({"tests/expectations.yaml": "known: []", **{f"tests/{name}": x for name, x in OTHER_YAML.items()}})

    def collected(*args):
        lines = run(CPU, "--collect-only", "-q", *args).outlines
        return [line for line in lines if "::" in line], lines

    found, _ = collected("-o", "testpaths=tests")
    assert found == [f"tests/auto.lanediff.yaml::auto[type={kind}][cpu]" for kind in ("u32", "i32", "i64")]
    found, lines = collected("tests", "--lanediff-backend=reference", "--lanediff-select=plain[type=i32")
    assert found == [f"tests/plain.yaml::plain[type=i32][{backend}]" for backend in ("cpu", "reference")]
    assert any(line.startswith("lanediff: passed over 3 YAML files") for line in lines)


@pytest.mark.full
def test_the_shipped_suites_are_collected_under_their_ids(project, run, cli):
    done = run("--pyargs", "lanediff.cases", CPU, "--collect-only", "-q")
    found = [line.partition("::")[2].removesuffix("[cpu]") for line in done.outlines if "::" in line]
    assert found
    assert sorted(found) == sorted(cli("list").stdout.splitlines())


def test_a_malformed_or_repeated_case_file_is_an_error(project, run, remainders):
    project(
        {"a/rem.yaml": remainders, "b/rem.yaml": remainders, "b/typo.yaml": remainders.replace("program", "progam")}
    )
    done = run("a", "b", CPU)
    done.assert_outcomes(errors=2)
    done.stdout.fnmatch_lines(["*is also a case of a/rem.yaml", "Fix: did you mean `program`?"])


@pytest.mark.full
def test_verdicts_and_words_are_those_of_the_command_line(project, run, pytester, remainders, cli, examples):
    known = """
        known:
          - {id: 'rem[type=i32]', reason: ticket 12}
          - {id: 'rem[type=u32]', reason: stale}
          - {id: gone, reason: renamed}
    """
    project({"rem.yaml": remainders, "racy.yaml": (examples / "racy.yaml").read_text()})
    project({"good.yaml": counting(["main"]), "known.yaml": textwrap.dedent(known)})
    pytester.makeini("[pytest]\nlanediff_backend = cpu\nlanediff_expectations = known.yaml\nlanediff_jobs = 1")
    files = [pytester.path / name for name in ("rem.yaml", "racy.yaml", "good.yaml")]
    done = run(*files, FAULT, "-rx", "--junitxml=junit.xml", "--lanediff-json=run.json", "--lanediff-html=run.html")
    assert outcomes(pytester.path / "junit.xml") == {
        "rem[type=u32][cpu]": "failure",
        "rem[type=i32][cpu]": "pytest.xfail",
        "rem[type=i64][cpu]": "failure",
        "racy/missing-barrier[cpu]": "failure",
        "good[kernel=main][cpu]": "pass",
    }
    done.stdout.fnmatch_lines(["lanediff: cpu  PTX interpreter", "*`gone` matches no case*", "XFAIL*ticket 12"])
    assert "rem[type=i64]" in (pytester.path / "run.html").read_text()

    options = ["--backend", "cpu", "--fault", "remainder-unsigned", "--expectations", pytester.path / "known.yaml"]
    printed = cli("run", *files, *options, "--jobs", 1, "--json", pytester.path / "cli.json").stdout
    ours, theirs = (saved(pytester.path / name)["results"] for name in ("run.json", "cli.json"))
    assert [[x[key] for key in ("id", "status", "known", "surprise")] for x in ours] == [
        [x[key] for key in ("id", "status", "known", "surprise")] for x in theirs
    ]
    explained = [line for line in printed.splitlines() if line.startswith(("DIVERGED", "INVALID", "  Fix", "  Blame"))]
    assert len(explained) > 4
    assert {line.replace(f"{pytester.path}/", "") for line in explained} <= set(done.outlines)


@pytest.mark.full
@pytest.mark.toolchain
def test_the_record_names_the_selection_and_the_compiler_of_cu_files(project, run, pytester, cli, examples):
    case = examples / "own-kernel.yaml"
    run(case, CPU, "--lanediff-json=run.json").assert_outcomes(passed=1)
    cli("run", case, "--backend", "cpu", "--json", pytester.path / "cli.json")
    ours, theirs = (saved(pytester.path / name) for name in ("run.json", "cli.json"))
    assert ours["selection"] == theirs["selection"] != ""
    assert ours["notes"] == theirs["notes"]
    assert ours["notes"][0].startswith(".cu files go through nvcc 13.")


@pytest.mark.full
def test_keywords_and_last_failed_run_only_what_they_select(project, run, pytester):
    project({"n.lanediff.yaml": counting(["first", "wrong", "left_out"])})
    run(MOCK, CPU, "-k", "not left_out").assert_outcomes(passed=3, failed=1, deselected=2)
    assert compilations(pytester)[0][1:] == ["first", "wrong"]
    run(MOCK, CPU, "--lf", "--lanediff-json=run.json").assert_outcomes(failed=1)
    results = saved(pytester.path / "run.json")["results"]
    assert [(x["id"], x["backend"]) for x in results] == [("n[kernel=wrong]", "mock_backends:Mock")]


@pytest.mark.full
def test_exitfirst_leaves_later_batches_unrun(project, run, pytester):
    project({"n.lanediff.yaml": counting(["wrong", *(f"k{at}" for at in range(99))])})
    run(MOCK, "-x", "--lanediff-jobs=1", "--lanediff-json=run.json").assert_outcomes(failed=1)
    assert not any("k98" in names for names in compilations(pytester))
    assert saved(pytester.path / "run.json")["complete"] is False


@pytest.mark.full
def test_unsupported_skips_unless_the_backend_compared_nothing(project, run):
    project({"wide.lanediff.yaml": counting(["a", "b"], workgroup=16), "zz.lanediff.yaml": counting(["fits"])})
    done = run(NARROW, "-rs")
    done.assert_outcomes(skipped=2, passed=1)
    done.stdout.fnmatch_lines(["SKIPPED*does not support workgroups of over 8 lanes"])
    done = run(NARROW, CPU, "wide.lanediff.yaml")
    done.assert_outcomes(skipped=1, failed=1, passed=2)
    done.stdout.fnmatch_lines(["mock_backends:Narrow compared nothing*"])


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("option", "said"),
    [
        ("--lanediff-backend=mock_backends:broken", "*the licence server is down*"),
        ("--lanediff-repeat=0", "Fix: give a whole number from 1 *"),
        ("--lanediff-ptxas=./absent", "Fix: give `--lanediff-ptxas` the path*"),
    ],
)
def test_cases_that_cannot_start_fail_and_other_tests_still_run(project, run, option, said):
    project({"n.lanediff.yaml": counting(["a"]), "test_other.py": "def test_other(): assert True"})
    done = run(option)
    done.assert_outcomes(failed=1, passed=1)
    done.stdout.fnmatch_lines([said])


@pytest.mark.full
@pytest.mark.provokes("timeout")
def test_xdist_workers_share_one_pool_and_a_late_case_gets_a_second_try(project, run, pytester):
    kernels = [f"k{at}" for at in range(40)]
    project({"n.lanediff.yaml": counting([*kernels, "launch_hangs_once"])})
    done = run(MOCK, "-p", "xdist", "-n", "2", "--lanediff-jobs=1", "--lanediff-timeout=0.5")
    done.assert_outcomes(passed=41)
    done.stdout.fnmatch_lines(["lanediff: mock_backends:Mock  mockc 1.5, mock_90"])
    *batches, retry = compilations(pytester)
    assert len({pid for pid, *_ in batches}) == 1
    assert len(batches) == 2
    assert Counter(name for _, *names in batches for name in names) == Counter([*kernels, "launch_hangs_once"])
    assert retry[1:] == ["launch_hangs_once"]


@pytest.mark.gpu
def test_pytest_and_the_command_line_agree_on_a_gpu(project, run, pytester, cli, examples):
    file, ids = examples / "miscompiles.yaml", ["miscompiles", "atomics/reduce", "atomics/single_writer"]
    cli("run", file, *ids, "--json", pytester.path / "cli.json")
    selection = ["--pyargs", "lanediff.cases", file, *(f"--lanediff-select={prefix}" for prefix in ids)]
    run(*selection, "-p", "xdist", "-n", "2", "--junitxml=junit.xml", "--lanediff-json=run.json")
    ours, theirs = (
        {f"{x['id']}[{x['backend']}]": x for x in saved(pytester.path / name)["results"]}
        for name in ("run.json", "cli.json")
    )
    assert len({x["id"] for x in theirs.values()}) == 4 + 18
    assert {x["backend"] for x in theirs.values()} == {"ptx-jit", "ptx-O0", "ptx-O3", "nvrtc"}
    assert {name: x["status"] for name, x in ours.items()} == {name: x["status"] for name, x in theirs.items()}
    assert outcomes(pytester.path / "junit.xml") == {
        name: "pytest.xfail" if x["known"] else "failure" if x["surprise"] or x["status"] != "pass" else "pass"
        for name, x in theirs.items()
    }
