import re
from pathlib import Path

import pytest

import lanediff
from lanediff.generators.casefile.selection import select
from lanediff.reports.terminal import describe_result
from lanediff.session.expectations import load_expectations
from lanediff.session.suites import suites_folder

NEED_A_GPU = {"isa", "litmus"}
SUITES = sorted({path.parent.name for path in suites_folder().glob("*/*.yaml")} - NEED_A_GPU)


def assert_green(run):
    assert run.exit_code == 0, "\n".join(describe_result(group[0]) for group in run.findings()[:3])
    assert all(result.words_compared for result in run.results if not result.known)


def cpu_cases(*selectors):
    return [ref.id for ref in select(selectors, suites_folder()) if not ref.needs()]


def small_cases(*selectors):
    return [case_id for case_id in cpu_cases(*selectors) if not case_id.startswith("closure/drawn")]


@pytest.mark.full
@pytest.mark.parametrize("suite", SUITES)
def test_each_suite_passes_on_the_cpu(suite):
    names = {case_id.split("[")[0] for case_id in cpu_cases(suite)}
    assert_green(lanediff.run(*sorted(names), backend="cpu"))


@pytest.mark.full
def test_a_sample_of_each_suite_passes_on_the_cpu():
    sample = [case_id for suite in SUITES for case_id in small_cases(suite)[::13]]
    assert_green(lanediff.run(*sample, backend="cpu", jobs=1))


@pytest.mark.full
@pytest.mark.toolchain
def test_a_sample_passes_through_nvrtc():
    ids = small_cases(*SUITES)
    assert len(ids) >= 3000
    assert_green(lanediff.run(*ids[::61], backend="nvrtc-cpu", jobs=1))


@pytest.mark.gpu
def test_all_pass_on_the_gpu():
    assert_green(lanediff.run())


@pytest.mark.parametrize(("backend", "repeat"), [("cpu", 4), pytest.param("ptx-O3", 200, marks=pytest.mark.gpu)])
def test_tickets_pass_in_more_than_one_order(examples, backend, repeat):
    [result] = lanediff.run(examples / "tickets.yaml", backend=backend, repeat=repeat).results
    assert (result.status, result.orders > 1) == ("pass", True)


def test_the_examples_do_what_their_comments_say(examples):
    run = lanediff.run(
        *(examples / f"{name}.yaml" for name in ("bucketed", "miscompiles", "three-way-max", "racy")),
        backend="cpu",
    )
    [[racy]] = run.findings()
    assert (racy.id, racy.status, run.exit_code) == ("racy/missing-barrier", "invalid", 2)
    assert all(text in racy.failure.message for text in ("racy.yaml:7", "racy.yaml:8", "lane 0", "lane 63"))
    assert "barrier()" in racy.failure.fix


def test_every_toolchain_case_is_on_its_page_and_every_known_bug_names_a_case():
    page = (Path(__file__).parents[2] / "docs" / "toolchain-bugs.md").read_text()
    ids, known = [ref.id for ref in select([], suites_folder())], load_expectations([], strict=False)
    listed = []
    for file, table in re.findall(r"^\| `(toolchain/\w+/)` \|(.*?)\n\n", page, re.M | re.S):
        listed += [file + name for name in re.findall(r"^\| `([\w-]+)` \|", table, re.M)]
    assert sorted(listed) == sorted(case_id for case_id in ids if case_id.startswith("toolchain/"))
    assert {*listed} <= {entry.id for entry in known} <= {*ids}
    assert all({"version", "driver"} & entry.scope.keys() for entry in known)


def test_the_count_of_bugs_is_that_of_the_rows_and_their_releases_are_those_expected():
    page = (Path(__file__).parents[2] / "docs" / "toolchain-bugs.md").read_text()
    counted_part = page.partition("## Cases that rest on")[0]
    rows = {}
    for name, rest in re.findall(r"^\| `([\w-]+)` \|(.*)\|$", counted_part, re.M):
        rows[name] = re.search(r"\| (all|from [\d.]+|before [\d.]+)", rest)[1], rest.rpartition("|")[2].strip(" `")
    bugs = [releases for releases, same_as in rows.values() if not same_as]
    in_newest = [releases for releases in bugs if not releases.startswith("before")]
    assert f"{len(bugs)} bugs of NVIDIA's assembler, and {len(in_newest)} of them" in " ".join(page.split())
    assert all(rows[same_as] == (releases, "") for releases, same_as in rows.values() if same_as)

    shipped = [entry for entry in load_expectations([], strict=False) if "ptx-O3" in entry.scope["backend"]]
    fixed = {entry.id.rpartition("/")[2]: entry.fixed for entry in shipped}
    assert all(fixed[name] == releases.partition("before ")[2] for name, (releases, _) in rows.items())
