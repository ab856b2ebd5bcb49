"""Follows docs/own-backend.md from an empty folder."""

import json
import re
import shlex
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "own-backend.md").read_text()


def block(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


@pytest.mark.parametrize(("removed", "code", "shift"), [("", 0, "pass"), (" % 32", 1, "diverged")])
def test_the_page_does_what_it_says(cli, write, tmp_path, removed, code, shift):
    write(block("python").replace(removed, ""), "tiny.py")
    write(block("yaml"), "first.yaml")
    done = cli(*shlex.split(block("sh"))[1:], "--json", "run.json")
    assert done.returncode == code
    results = json.loads((tmp_path / "run.json").read_text())["results"]
    assert [x["status"] for x in results] == ["pass", "pass", shift, "unsupported"]
