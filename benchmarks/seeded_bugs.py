"""Sets `lanediff exec` beside compute-sanitizer's four tools, on the bugs of examples/programs/bugs.cu.

It needs a GPU and the CUDA toolkit, which only compute-sanitizer uses. Both get the same executable, and each time is
that of a whole command. It prints a table in Markdown.
"""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

SOURCE = Path(__file__).parent.parent / "examples" / "programs" / "bugs.cu"
FLAGS = ["-lineinfo", "-cudart=shared", "--no-compress", "-arch=sm_90"]
TOOLS = ("memcheck", "racecheck", "initcheck", "synccheck")
_COUNT = re.compile(r"(?:ERROR|RACECHECK) SUMMARY: (\d+)")


class Outcome(NamedTuple):
    verdict: str  # empty for a miss
    seconds: float
    log: str


def timed(*command: str) -> tuple[int, float, str]:
    started = time.perf_counter()
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return done.returncode, time.perf_counter() - started, done.stdout


def by_lanediff(program: str, *args: str) -> Outcome:
    code, seconds, log = timed(sys.executable, "-m", "lanediff", "exec", program, "--", *args)
    if code == 1 and "UNSAFE" in log:
        return Outcome("found", seconds, log)
    if code:
        sys.exit(log)
    return Outcome("a note" if "Note: " in log else "", seconds, log)


def by_sanitizer(tool: str, program: str, *args: str) -> Outcome:
    _, seconds, log = timed("compute-sanitizer", "--tool", tool, program, *args)
    count = _COUNT.search(log)
    if not count or "not supported" in log:
        sys.exit(log)
    return Outcome(tool if int(count[1]) else "", seconds, log)


def row(program: str, shows_logs: bool, bug: str) -> str:
    ours = by_lanediff(program, bug)
    theirs = [by_sanitizer(tool, program, bug) for tool in TOOLS]
    if shows_logs:
        print(f"# {bug}", *(outcome.log[:1500] for outcome in [ours, *theirs]), sep="\n", file=sys.stderr)
    finders = ", ".join(outcome.verdict for outcome in theirs if outcome.verdict)
    seconds = sum(outcome.seconds for outcome in theirs)
    return f"| `{bug}` | {ours.verdict or 'missed'} | {ours.seconds:.1f} | {finders or 'missed'} | {seconds:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1, help="bugs at once")
    parser.add_argument("--logs", action="store_true", help="also print how each tool's report begins")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(options.jobs) as pool:
        program = f"{folder}/bugs"
        subprocess.run(["nvcc", *FLAGS, SOURCE, "-o", program], check=True)
        bugs = re.findall(r"BUG\((\w+)\),", SOURCE.read_text())
        print("| Bug | lanediff | Seconds | compute-sanitizer | Seconds, all four |\n|---|---|---|---|---|")
        for line in pool.map(partial(row, program, options.logs), bugs):
            print(line, flush=True)


if __name__ == "__main__":
    main()
