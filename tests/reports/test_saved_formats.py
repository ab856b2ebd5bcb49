"""Files as a release wrote them. They must keep opening, so never regenerate one."""

import json
from pathlib import Path

from lanediff.reports.json_file import from_json, to_json

SAVED = Path(__file__).with_name("saved")


def contains(whole, part):
    if isinstance(part, dict):
        return all(key in whole and contains(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(contains, whole, part))
    return whole == part


def test_a_run_in_format_1_opens_whole():
    text = (SAVED / "run-format-1.json").read_text()
    run = from_json(text)
    assert (run.exit_code, run.findings()[0][0].failure.blame.stage) == (1, "optimiser")
    assert contains(json.loads(to_json(run)), json.loads(text))
