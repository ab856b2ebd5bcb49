"""Follows docs/own-backend.md from an empty folder."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "own-backend.md").read_text()

needs_cc = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")

# Each `return` has its own number of loops to leave, and one helper is called from a loop's condition.
RETURNS_FROM_LOOPS = """
    program: |
      def search(x):
          for a in range(1, 9, 3):
              b = 0
              while b < 5:
                  b += 1
                  if x < a * b:
                      return a * 100 + b
                  if (x & 3) < b:
                      break
              if x < 30 + a:
                  return a
          return 0

      @kernel(workgroup=64)
      def main(out: Out[u32]):
          total = 0
          while total < search(global_id.x + total):
              total += 7
          out[global_id.x] = total * 1000 + search(global_id.x)
    lanes: 64
    args:
      out: {count: 64}
"""


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture
def follow(cli, write, tmp_path):
    """Saves the page's files, runs one of its commands, and gives the exit code and the statuses."""

    def run(command, *more_cases, removed=""):
        tiny, tiny_c = blocks("python")
        write(tiny.replace(removed, ""), "tiny.py")
        write(tiny_c, "tiny_c.py")
        write(blocks("yaml")[0], "first.yaml")
        done = cli(*shlex.split(command)[1:], *more_cases, "--json", "run.json")
        results = json.loads((tmp_path / "run.json").read_text())["results"]
        return done.returncode, [result["status"] for result in results]

    return run


@pytest.mark.parametrize(("removed", "code", "shift"), [("", 0, "pass"), (" % 32", 1, "diverged")])
def test_the_page_does_what_it_says(follow, removed, code, shift):
    assert follow(blocks("sh")[0], removed=removed) == (code, ["pass", "pass", shift, "unsupported"])


@pytest.mark.full
@needs_cc
def test_the_c_dialect_gives_the_same_verdicts_and_runs_helpers(follow, write):
    helpers = write(RETURNS_FROM_LOOPS, "helpers.yaml")
    assert follow(blocks("sh")[1], helpers) == (0, ["pass", "pass", "pass", "unsupported", "pass"])
