import json
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

from lanediff.cli import app

FAULT = ("--fault", "remainder-unsigned")
SHARDS = ("1.json", "2.json", "3.json")


@pytest.fixture
def lanediff(write, remainders, tmp_path, monkeypatch):
    """The command line in this process, which is quick."""
    monkeypatch.chdir(tmp_path)
    write(remainders, "rem.yaml")
    write(remainders, "more.yaml")
    return lambda *arguments: CliRunner().invoke(app, arguments, catch_exceptions=False)


@pytest.fixture
def run(lanediff, tmp_path):
    def statuses(saved, *options):
        lanediff("run", "--backend", "cpu", "--jobs", "1", "--json", saved, *options)
        return read(tmp_path / saved)

    return statuses


@pytest.fixture
def shards(run):
    return lambda *options: [run(name, "--shard", f"{name[0]}/3", *options) for name in SHARDS]


def read(path):
    return {x["id"]: x["status"] for x in json.loads(path.read_text())["results"]}


def test_merged_shards_are_the_whole_run(lanediff, run, shards, tmp_path):
    parts, whole = shards("rem.yaml", "more.yaml", *FAULT), run("whole.json", "rem.yaml", "more.yaml", *FAULT)
    assert sorted(case_id for part in parts for case_id in part) == sorted(whole)
    merged = lanediff("report", *SHARDS, "--json", "merged.json")
    assert merged.exit_code == 1
    assert "4 failed, 2 passed" in merged.output
    assert read(tmp_path / "merged.json") == whole


def test_a_case_stays_in_its_shard_whatever_else_is_selected(cli, shards, tmp_path):
    alone, together = shards("rem.yaml"), shards("more.yaml", "rem.yaml")
    assert sum(map(bool, together)) > 1
    assert [list(part) for part in alone] == [[x for x in part if x.startswith("rem")] for part in together]
    # Another process has another seed for `hash`.
    cli("run", "more.yaml", "rem.yaml", "--backend", "cpu", "--shard", "1/3", "--json", "again.json")
    assert read(tmp_path / "again.json") == together[0]


def test_missing_and_mismatched_shards_are_refused(cli, run, shards):
    shards("rem.yaml", "more.yaml")
    missing = cli("report", "1.json", "3.json")
    assert missing.returncode == 2
    assert "Missing shards: 2/3" in missing.stdout
    run("2.json", "rem.yaml", "--shard", "2/3")
    mixed = cli("report", *SHARDS)
    assert mixed.returncode == 2
    assert "selected different cases" in mixed.stdout


def test_junit_tells_new_failures_from_known_ones(run, write, tmp_path):
    write("known: [{id: 'rem[type=i32]', reason: ticket <12>}]", "known.yaml")
    run("run.json", "rem.yaml", *FAULT, "--expectations", "known.yaml", "--junit", "out/junit.xml")
    root = ElementTree.parse(tmp_path / "out/junit.xml").getroot()
    assert [root[0].get(total) for total in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    assert root.find(".//testcase[@name='rem[type=i32]']/skipped").get("message") == "known failure: ticket <12>"
    assert "Fix: " in root.find(".//testcase[@name='rem[type=i64]']/failure").text


def test_a_comparison_fails_on_a_regression_even_a_known_one(lanediff, run, write):
    write("known: [{id: rem, status: flaky, reason: accepted}]", "known.yaml")
    run("good.json", "rem.yaml")
    run("bad.json", "rem.yaml", *FAULT, "--expectations", "known.yaml")
    run("fewer.json", "rem.yaml", "rem[type=u32]")
    assert lanediff("report", "bad.json").exit_code == 0
    for after, before, code, said in [
        ("bad.json", "good.json", 1, "Newly failing (2)"),
        ("good.json", "bad.json", 0, "Fixed (2)"),
        ("bad.json", "bad.json", 0, "Still failing (2)"),
        ("fewer.json", "good.json", 2, "lacks 2 results"),
    ]:
        done = lanediff("report", after, "--against", before)
        assert done.exit_code == code
        assert said in done.output
