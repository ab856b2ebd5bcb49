"""`lanediff run`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from lanediff.generators.casefile.selection import select
from lanediff.isolation.pool import Pool
from lanediff.isolation.runner import DEFAULT_TIMEOUT, shared_runner
from lanediff.isolation.worker import usable_cores
from lanediff.reports.records import Result
from lanediff.reports.terminal import line, run_lines
from lanediff.session.backends import Request, resolve_backends
from lanediff.session.batches import suites_folder
from lanediff.session.expectations import load_expectations, to_expectations
from lanediff.session.session import Settings, in_shard, run_cases

from . import options as o
from .console import announce, check_writable, progress, save, save_reports, show


def run(
    selectors: o.Selectors = None,
    backend: o.Backends = None,
    repeat: Annotated[int, Option(min=1, max=1_000_000, help="Run each case this often, to show flakes.")] = 1,
    shard: o.Shard = "1/1",
    jobs: o.Jobs = None,
    timeout: o.Timeout = DEFAULT_TIMEOUT,
    fault: o.Fault = "",
    expectations: Annotated[list[Path] | None, Option(metavar="FILE", help="Known failures. Repeatable.")] = None,
    write_expectations: Annotated[
        Path | None, Option(metavar="FILE", help="Record this run's failures as known.")
    ] = None,
    strict: Annotated[bool, Option("--strict", help="Fail on the vendor bugs that lanediff knows of, too.")] = False,
    ptxas: o.Ptxas = None,
    nvrtc: o.Nvrtc = None,
    ptxas_flags: o.PtxasFlags = None,
    nvrtc_flags: o.NvrtcFlags = None,
    device: o.Device = 0,
    json: o.Json = None,
    junit: o.Junit = None,
    html: o.Html = None,
) -> None:
    """Run cases on the reference and on each backend, and compare them lane by lane."""
    check_writable(json, junit, html, write_expectations)
    refs = select(selectors or [], suites_folder())
    request = Request(
        backend or ["cuda"], ptxas or (), nvrtc or (), ptxas_flags or (), nvrtc_flags or (), device, fault
    )
    known = load_expectations(expectations or [], strict or request.alters_toolchains)
    earlier = (
        load_expectations([write_expectations], True) if write_expectations and write_expectations.exists() else []
    )
    settings = Settings(repeat, timeout, o.read_shard(shard), known, strict)
    lineup = resolve_backends(request, shared_runner())
    announce(lineup)
    total, done, failed = len(in_shard(refs, settings.shard)) * len(lineup.specs), 0, 0
    with Pool(jobs or usable_cores()) as pool, progress() as update:

        def count(result: Result) -> None:
            nonlocal done, failed
            done, failed = done + 1, failed + (result.red or result.refused)
            update(f"{done:,} of {total:,} results, {failed:,} failed")

        record = run_cases(refs, lineup, pool, settings, count)
    code = save_reports(record, json, html, junit)
    if not save({write_expectations: lambda: to_expectations(record, earlier)}):
        code = code or 2
    show([*map(line, record.notes[len(lineup.notes) :]), *run_lines(record)])
    raise Exit(code)
