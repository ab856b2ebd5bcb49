"""Measures the HTML report of 20,000 results: its size, the time to write it, and the time Chromium takes to open it.

Run `python benchmarks/html_report.py`. It needs `chromium` on PATH, and exits 1 if a report misses a limit.
"""

import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from lanediff.reports.html import to_html
from lanediff.reports.html_data import page_data
from lanediff.reports.records import Blame, Diff, Failure, LaneMap, Result, Run, Status, Toolchain, Word

RESULTS = 20_000
SUITES = 12
LANES = 2**20
WORKGROUP = 256
BACKENDS = ("ptx-jit", "ptx-O3", "ptx-O0", "nvrtc")
SHAPES = ((1, 1), (5_000, 40), (RESULTS, RESULTS))  # failures, and their causes
OPENINGS = 5
MAX_BYTES = 10_000_000
MAX_SECONDS = 2.0

# The second frame starts only after the first was painted.
PAINTED = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => done(performance.now()))))"


def million_lane_failure(number: int, cause: int) -> Failure:
    """Every lane is wrong. The source and the PTX differ from those of every other failure."""
    words = [
        Word(lane, f"{number + lane + 1:#010x}", "0x00000000", str(number + lane + 1), "0", lane, 20)
        for lane in range(8)
    ]
    lanes = LaneMap(LANES, WORKGROUP, LANES, {str(group): "f" * 64 for group in range(16)}, [LANES // 256] * 256)
    return Failure(
        message=f"{LANES:,} of {LANES:,} words in `out` are wrong: expected {number + 1}, got 0",
        fix="Assemble this kernel at -O0, and send the reproducer to the vendor.",
        cause=f"optimiser, ptxas 13.0.88, pattern {cause}",
        command=f"lanediff run case{number}",
        diffs=[Diff("out", "u32", LANES, LANES, words, "Every lane is wrong.", lanes)],
        blame=Blame("optimiser", "ptxas 13.0.88", True, {"cpu": "pass", "ptx-O0": "pass", "ptx-O3": "diverged"}),
        source="".join(f"    v{line} = xs[global_id.x] << {number}\n" for line in range(30)),
        code="".join(f"\tadd.u32 %r{line + 1}, %r{line}, {number};\n" for line in range(200)),
    )


def large_run(failures: int, causes: int) -> Run:
    run = Run(toolchains=dict.fromkeys(BACKENDS, Toolchain("ptxas", "13.0.88")))
    for number in range(RESULTS):
        name = f"suite{number % SUITES}/reduce/bucketed[op=add,type=u32,lanes={LANES},seed={number}]"
        backend = BACKENDS[number // SUITES % len(BACKENDS)]
        result = Result(name, backend, Status.PASS, LANES, seconds=0.012)
        if number < failures:
            result.status = Status.DIVERGED
            result.failure = million_lane_failure(number, number % causes)
        run.results.append(result)
    return run


def seconds_to_open(browser: Browser, path: Path) -> float:
    page = browser.new_page()
    page.goto(path.as_uri())
    milliseconds: float = page.evaluate(PAINTED)
    assert page.locator("#findings .lane.wrong").count() and page.locator("#rows .result").count()
    page.close()
    return milliseconds / 1000


def main() -> int:
    exit_code = 0
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        path = Path(folder) / "report.html"
        print(f"Chromium {browser.version}, {RESULTS:,} results, {OPENINGS} openings each")
        print("failures  causes  with details     MB  write s  open s: median  worst")
        for failures, causes in SHAPES:
            run = large_run(failures, causes)
            started = time.perf_counter()
            size = path.write_bytes(to_html(run).encode())
            writing = time.perf_counter() - started
            times = [seconds_to_open(browser, path) for _ in range(OPENINGS)]
            detailed = failures - page_data(run).without_details
            print(
                f"{failures:8,} {causes:7,} {detailed:13,} {size / 1e6:6.2f} {writing:8.2f}"
                f" {statistics.median(times):15.2f} {max(times):6.2f}"
            )
            if size >= MAX_BYTES or max(times) >= MAX_SECONDS:
                exit_code = 1
    return exit_code


if __name__ == "__main__":
    sys.exit(main())
