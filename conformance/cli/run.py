"""`lanediff run`."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from lanediff.isolation.runner import DEFAULT_TIMEOUT
from lanediff.reports.records import Run
from lanediff.reports.terminal import line, run_lines
from lanediff.session.backends import resolve_backends
from lanediff.session.events import Finished, Judged, Started
from lanediff.session.expectations import load_expectations
from lanediff.session.session import CaseRun, Session, Settings
from lanediff.session.suites import select_cases

from . import options as o
from .console import announce, progress, show
from .run_files import RunFiles


def run(
    selectors: o.Selectors = None,
    backend: o.Backends = None,
    repeat: Annotated[int, Option(min=1, max=1_000_000, help="Run each case this often, to show flakes.")] = 1,
    shard: o.Shard = "1/1",
    jobs: o.Jobs = None,
    timeout: o.Timeout = DEFAULT_TIMEOUT,
    fault: o.Fault = "",
    expectations: o.Expectations = None,
    write_expectations: o.WriteExpectations = None,
    strict: Annotated[bool, Option("--strict", help="Fail on the vendor bugs that lanediff knows of, too.")] = False,
    ptxas: o.Ptxas = None,
    nvrtc: o.Nvrtc = None,
    compilers: o.Compilers = None,
    ptxas_flags: o.PtxasFlags = None,
    nvrtc_flags: o.NvrtcFlags = None,
    device: o.Device = 0,
    target: o.Target = "",
    front_end: o.FrontEnd = None,
    json: o.Json = None,
    junit: o.Junit = None,
    html: o.Html = None,
) -> None:
    """Run cases on the reference and on each backend, and compare them lane by lane."""
    files = RunFiles(json, junit, html, write_expectations)
    files.check(inputs=[*map(Path, selectors or ()), *(expectations or ())])
    refs = select_cases(selectors)
    request = o.request(
        backend or ["cuda"],
        ptxas=ptxas,
        ptxas_flags=ptxas_flags,
        device=device,
        nvrtc=nvrtc,
        nvrtc_flags=nvrtc_flags,
        compilers=compilers,
        target=target,
        fault=fault,
        front_end=front_end,
    )
    known = load_expectations(expectations or [], strict or request.alters_toolchains)
    settings = Settings(repeat, timeout, o.read_shard(shard), known, strict, jobs)
    backends = resolve_backends(request)
    announce(backends)
    with Session(backends, settings) as session:
        record = _follow(session.run(refs))

    code = files.save(record)
    show([*map(line, record.notes[len(backends.notes) :]), *run_lines(record)])
    raise Exit(code)


def _follow(events: CaseRun) -> Run:
    """Shows progress. Ctrl-C ends it early, with the results so far."""
    total = 0
    done = 0
    failed = 0
    with progress() as update, suppress(KeyboardInterrupt):
        for event in events:
            match event:
                case Started():
                    total = event.total
                case Judged(result):
                    done += 1
                    if result.red or result.refused:
                        failed += 1
                    update(f"{done:,} of {total:,} results, {failed:,} failed")
                case Finished(record):
                    return record
    return events.finish()
