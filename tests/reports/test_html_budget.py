import json

import pytest

from lanediff.reports import html_data
from lanediff.reports.html import to_html
from lanediff.reports.html_contents import contents_of
from lanediff.reports.html_summary import GRID_ROWS, summarise
from lanediff.reports.outcome import Outcome
from lanediff.reports.records import Campaign, Failure, Finding, Result, Run, Status

PASSED = Result("s/fine", "cpu", Status.PASS)
DIVERGED = Result("s/bad", "cpu", Status.DIVERGED)


@pytest.mark.parametrize(
    ("record", "verdict", "headline"),
    [
        (Run([PASSED]), "Passed", "1 of 1 result passed, and none failed"),
        (Run([PASSED, Result("s/u", "cpu", Status.UNSUPPORTED)]), "Passed", "1 of 2 results passed, and none failed"),
        (Run([PASSED, Result("s/k", "cpu", Status.FLAKY, known="bug")]), "Passed", "and no failure is new"),
        (Run([PASSED, DIVERGED], complete=False), "Failed", "1 of 2 results failed, from 1 cause"),
        (Run([PASSED], complete=False), "No verdict", "The run stopped after 1 result"),
        (Run([PASSED, Result("s/i", "cpu", Status.INVALID)]), "No verdict", "1 of 2 results could not be judged"),
        (Run([PASSED, Result("s/u", "gpu", Status.UNSUPPORTED)]), "No verdict", "A backend compared nothing"),
        (Run(), "No verdict", "No case ran"),
        (Campaign(1, 5), "Passed", "No finding in 5 random programs"),
        (Campaign(1, 5, findings=[Finding(2, DIVERGED, 1, 1)]), "Failed", "1 finding in 5 random programs"),
        (Campaign(1, 5, complete=False), "No verdict", "The campaign stopped"),
        (Campaign(1), "No verdict", "No program was compared"),
    ],
)
def test_the_verdict(record, verdict, headline):
    title = to_html(record).partition("<title>")[2].partition("</title>")[0]
    assert title.startswith(f"{verdict}: ")
    assert headline in title


def test_a_shard_a_fault_and_an_interruption_are_pointed_out():
    run = Run([PASSED], complete=False, shard=[2, 8], fault="drop-store")
    warnings = summarise(run, contents_of(run)).warnings
    for warning, words in zip(warnings, ("interrupted", "only shard 2/8", "drop-store"), strict=True):
        assert words in warning


def test_a_grid_of_many_suites_keeps_the_failing_ones_and_counts_the_rest():
    results = [Result(f"s{number}/case", "cpu", Status.PASS) for number in range(GRID_ROWS + 9)]
    run = Run([*results, Result("z/case", "cpu", Status.CRASHED)])
    grid = summarise(run, contents_of(run)).grid
    assert (len(grid.suites), grid.other_suites) == (GRID_ROWS, 10)
    assert (grid.suites["z"], grid.others) == ({"cpu": {Outcome.FAILED: 1}}, {"cpu": {Outcome.PASSED: 10}})


def failing(number, cause):
    text = f"{number} {'<é' * 120}\n"  # characters that grow sixfold when escaped
    failure = Failure(text, "fix", cause, source=text * 5, code=text * 20)
    return Result(f"suite/group/case[type=u32,lanes=1048576,seed={number}]", "ptx-O3", Status.DIVERGED, failure=failure)


def test_twenty_thousand_distinct_failures_stay_under_ten_megabytes():
    page = to_html(Run([failing(number, f"cause {number}") for number in range(20_000)]))
    assert html_data.BUDGET * 0.9 < len(page.encode()) < 10_000_000
    assert "were left out, and the one-line messages of" in page


def test_every_cause_gets_details_before_any_gets_a_second(monkeypatch):
    monkeypatch.setattr(html_data, "BUDGET", 300_000)
    run = Run([*(failing(number, "common") for number in range(50)), failing(50, "rare")])
    data = html_data.page_data(contents_of(run))
    report, _ = json.loads(data.json)
    assert len(data.json) <= 300_000
    assert len(report["rows"]) == 51
    assert list(report["details"])[:3] == ["0", "50", "1"]
    assert data.without_details == 51 - len(report["details"]) > 0
