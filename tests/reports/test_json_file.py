import json
import math
import re
import subprocess
import sys
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lanediff.reports.errors import ReportError
from lanediff.reports.json_file import from_json, to_json
from lanediff.reports.records import Blame, Campaign, Diff, Failure, Finding, LaneMap, Result, Run, Status, Word

FAILED = Result(
    "a/b\udc80\x00",
    "ptx-O3",
    Status.DIVERGED,
    telemetry={"launches": 2},
    failure=Failure(
        "wrong",
        "fix it",
        diffs=[Diff("out", "u32", 2, 1, [Word(0, "0xd", "0x6", "13", "6", 0)], "", LaneMap(2, 2, 1, {"0": "1"}, [1]))],
        blame=Blame("optimiser", "ptxas 13.0", True, {"cpu": "pass"}),
    ),
)


@pytest.mark.parametrize("record", [Run([FAILED], shard=[2, 3]), Campaign(7, 10, findings=[Finding(3, FAILED, 2, 9)])])
def test_nested_records_come_back_equal(record):
    assert from_json(to_json(record).encode().decode()) == record


@settings(derandomize=True, max_examples=30, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.from_type(Run) | st.from_type(Campaign))
def test_any_record_comes_back(record):
    text = to_json(record)
    assert to_json(from_json(text)) == text


def test_values_that_strict_json_lacks_come_back():
    result = Result(
        "\ud800", "cpu", Status.PASS, words_compared=2**200, seconds=math.inf, telemetry={"\udcff": -(2**64)}
    )
    run = from_json(to_json(Run([result], seconds=math.nan)))
    assert run.results == [result]
    assert math.isnan(run.seconds)


def test_saving_does_not_import_msgspec():
    program = """
import sys
from lanediff.reports import json_file, records
json_file.to_json(records.Run())
print("msgspec" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"


def test_a_campaign_has_the_public_keys():
    document = json.loads(to_json(Campaign(7, 10, findings=[Finding(3, FAILED, 2, 9)])))
    assert (document["format"], document["programs"], len(document["findings"])) == (1, 10, 1)
    assert document["results"] == [{"id": FAILED.id, "backend": "ptx-O3", "status": "diverged"}]


def test_any_dataclass_can_be_saved():
    @dataclass
    class Score:
        mutants: int
        killed: int

    assert json.loads(to_json(Score(4, 3))) == {"format": 1, "mutants": 4, "killed": 3}


def saved(**changes):
    return json.dumps({"format": 1, "results": [{"id": "a", "backend": "cpu", "status": "pass", **changes}]})


def test_missing_fields_take_defaults_and_unknown_ones_are_ignored():
    run = from_json(saved(colour="red", seconds=2))
    assert run == Run([Result("a", "cpu", Status.PASS, seconds=2.0)])
    assert run.results[0].status is Status.PASS


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "not JSON"),
        pytest.param("[" * 100_000, "not JSON", id="deep"),
        ("[]", "no `format`"),
        ('{"format": true, "results": []}', "no `format`"),
        ('{"format": 2, "results": []}', "format 2"),
        ('{"format": 1}', "neither"),
        ('{"format": 1, "mutants": 0, "results": []}', "a mutation score"),
        ('{"format": 1, "results": {}}', "Expected `array`, got `object` - at `$.results`"),
        ('{"format": 1, "results": [{"id": "a"}]}', "missing required field `backend` - at `$.results[0]`"),
        ('{"format": 1, "programs": 3}', "missing required field `seed`"),
        (saved(status="fine"), "'fine' - at `$.results[0].status`"),
        (saved(words_compared=True), "Expected `int`, got `bool` - at `$.results[0].words_compared`"),
        (saved(words_compared=1.0), "Expected `int`, got `float` - at `$.results[0].words_compared`"),
        (saved(seconds=10**400), "out of range - at `$.results[0].seconds`"),
        (saved(id=None), "Expected `str`, got `null` - at `$.results[0].id`"),
        (saved(telemetry={"n": "1"}), "Expected `int`, got `str` - at `$.results[0].telemetry[...]`"),
        (saved(failure=[]), "Expected `object | null`, got `array` - at `$.results[0].failure`"),
        (saved(status="pa\udc80ss"), r'"pa\udc80ss" is not a valid key or value'),
        (saved(**{"col\udc80our": "red"}), r'"col\udc80our" is not a valid key or value'),
    ],
)
def test_bad_files_are_refused_with_the_place(text, complaint):
    with pytest.raises(ReportError, match=re.escape(complaint)) as caught:
        from_json(text)
    assert caught.value.fix
