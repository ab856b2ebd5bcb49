"""Files that a release saved keep working. `format-1/README.md` says how each was made."""

import json
import shutil
from pathlib import Path

import pytest

SAVED = Path(__file__).with_name("format-1")
ON_CPU = ("--backend", "cpu", "--jobs", "1")
FAULTY_RUN = ("run", "cases.yaml", "own.yaml", *ON_CPU, "--fault", "remainder-unsigned")


@pytest.fixture(autouse=True)
def saved_files_in_the_folder(tmp_path):
    shutil.copytree(SAVED, tmp_path, dirs_exist_ok=True)


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


def values_by_place(value, place=""):
    """Every value of a JSON document with its type, and the length of every list."""
    found = {}
    if isinstance(value, dict):
        found[place] = "an object"
        for key, item in value.items():
            found |= values_by_place(item, f"{place}.{key}")
    elif isinstance(value, list):
        found[place] = f"a list of {len(value)}"
        for index, item in enumerate(value):
            found |= values_by_place(item, f"{place}[{index}]")
    else:
        found[place] = repr(value)
    return found


def assert_nothing_lost(saved, again):
    """A later release may add keys."""
    before = values_by_place(saved)
    after = values_by_place(again)
    assert {place: after.get(place) for place in before} == before


def verdicts(run):
    """The status and digest of each case."""
    found = {}
    for result in run["results"]:
        digest = result["failure"]["digest"] if result["failure"] else None
        found[result["id"]] = (result["status"], digest)
    return found


@pytest.mark.parametrize(
    ("name", "summary"),
    [
        ("clean.json", "1 failed, 6 passed in 1.5 s; 29 words compared"),
        ("faulty.json", "5 failed, 2 passed in 1.6 s; 29 words compared"),
        ("mixed.json", "6 failed, 2 refused, 1 known, 1 passed in 3.6 s; 29 words compared"),
        ("findings-run.json", "2 failed in 0.2 s; 2 words compared"),
        ("gpu-run.json", "Blame: optimiser (nvJitLink 13.0.88), steady"),
        ("campaign.json", "2 findings with 1 likely cause in 32 programs, seed 1"),
    ],
)
def test_results_open_whole(cli, tmp_path, name, summary):
    done = cli("report", name, "--json", "again.json", "--html", "report.html")
    assert done.returncode == 1, done.stdout
    assert summary in done.stdout
    assert_nothing_lost(read(SAVED / name), read(tmp_path / "again.json"))
    assert "<title>Failed: " in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_shards_merge_into_the_whole_run(cli, tmp_path):
    done = cli("report", "shard-2.json", "shard-1.json", "--json", "merged.json")
    assert done.returncode == 1, done.stdout
    merged = read(tmp_path / "merged.json")
    saved_results = read(SAVED / "shard-1.json")["results"] + read(SAVED / "shard-2.json")["results"]
    assert_nothing_lost(saved_results, merged["results"])
    assert verdicts(merged) == verdicts(read(SAVED / "faulty.json"))


def test_a_saved_shard_merges_with_a_new_one(cli, tmp_path):
    cli(*FAULTY_RUN, "--shard", "2/2", "--json", "new-2.json")
    done = cli("report", "shard-1.json", "new-2.json", "--json", "merged.json")
    assert done.returncode == 1, done.stdout
    merged = verdicts(read(tmp_path / "merged.json"))
    saved = verdicts(read(SAVED / "faulty.json"))
    assert merged.pop("cases/stray")[0] == saved.pop("cases/stray")[0]  # it was saved with no digest
    assert merged == saved


def test_saved_runs_compare(cli):
    done = cli("report", "faulty.json", "--against", "clean.json")
    assert done.returncode == 1, done.stdout
    assert "Regressed: 4 newly failing, 0 newly unsupported." in done.stdout


def test_a_new_run_fails_just_as_the_saved_one_did(cli):
    cli(*FAULTY_RUN, "--json", "new.json")
    done = cli("report", "new.json", "--against", "faulty.json")
    assert done.returncode == 0, done.stdout
    assert "Still failing (5)" in done.stdout
    assert "No regression in 7 shared results." in done.stdout


@pytest.mark.full
def test_written_expectations_still_make_their_failures_known(cli):
    # One entry was saved with no digest, and would accept any failure. Rewriting the file gives it one.
    done = cli(*FAULTY_RUN, "--expectations", "expectations.yaml", "--write-expectations", "expectations.yaml")
    assert "UNEXPECTED cases/stray on cpu\n  expectations.yaml:18 has no `digest`" in done.stdout
    assert "1 failed, 4 known, 2 passed" in done.stdout
    done = cli(*FAULTY_RUN, "--expectations", "expectations.yaml")
    assert done.returncode == 0, done.stdout
    assert "5 known, 2 passed" in done.stdout


def test_stale_expectations_are_still_contradicted(cli, tmp_path):
    cli(*FAULTY_RUN, "--expectations", "stale-expectations.yaml", "--json", "new.json")
    results = read(tmp_path / "new.json")["results"]
    assert {result["id"] for result in results if result["surprise"]} == {"cases/sum", "cases/remainder[type=i32]"}
    assert {result["id"] for result in results if result["known"]} == {"cases/remainder[type=i64]"}


@pytest.mark.parametrize(
    ("case_file", "fault"),
    [
        ("findings/1-19.yaml", "remainder-unsigned"),
        ("findings/1-24.yaml", "remainder-unsigned"),
        ("reduced/reduced-3eb668c9.yaml", "shift-not-reduced"),  # its answer is in a .npy file
    ],
)
def test_a_finding_fails_with_its_fault_and_passes_without(cli, case_file, fault):
    faulty = cli("run", case_file, *ON_CPU, "--fault", fault)
    assert faulty.returncode == 1, faulty.stdout
    assert f"DIVERGED {Path(case_file).stem} on cpu" in faulty.stdout
    sound = cli("run", case_file, *ON_CPU)
    assert sound.returncode == 0, sound.stdout
    assert "1 passed" in sound.stdout


def test_a_campaigns_findings_keep_their_digests(cli, tmp_path):
    campaign = read(SAVED / "campaign.json")
    case_files = [finding["case_file"] for finding in campaign["findings"]]
    cli("run", *case_files, *ON_CPU, "--fault", campaign["fault"], "--json", "new.json")
    assert verdicts(read(tmp_path / "new.json")) == verdicts(read(SAVED / "findings-run.json"))
