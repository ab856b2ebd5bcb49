"""`lanediff fuzz` and `lanediff reduce`."""

from __future__ import annotations

import hashlib
import math
import secrets
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from lanediff.generators.casefile.selection import select_one
from lanediff.isolation.pool import Pool
from lanediff.isolation.runner import FUZZ_TIMEOUT, shared_runner
from lanediff.isolation.worker import usable_cores
from lanediff.oracle.verdict import Judge
from lanediff.reference.errors import InputError, LanediffError
from lanediff.reports.records import Campaign
from lanediff.reports.terminal import campaign_lines, error_lines, finding_lines, line
from lanediff.reports.text import counted
from lanediff.session.backends import Request, resolve_backends
from lanediff.session.batches import suites_folder
from lanediff.session.session import now

from . import options as o
from .console import announce, check_writable, progress, save_reports, show

DEFAULT_SECONDS = 60
DEFAULT_BACKEND = "ptx-O3"  # where the bugs are; `cuda` would spend most of its time in the other three


def fuzz(
    backend: Annotated[
        list[str] | None, Option(metavar="NAME", help=f"As for `run`, but {DEFAULT_BACKEND} by default.")
    ] = None,
    seed: Annotated[int | None, Option(min=0, help="Decides every program. Random by default.")] = None,
    seconds: Annotated[
        float | None, Option("--time", min=0, metavar="SECONDS", help="60 if there is no other limit.")
    ] = None,
    programs: Annotated[int | None, Option(min=1, help="Stop after this many programs.")] = None,
    max_findings: Annotated[int | None, Option(min=1, help="Stop after this many findings.")] = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="NAME,...", help="Operations, types or constructs to leave out.")
    ] = None,
    reduce: Annotated[bool, Option(help="Shrink each finding.")] = True,
    out: o.Out = Path("findings"),
    jobs: o.Jobs = None,
    scheduler: Annotated[str, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = "",
    timeout: o.Timeout = FUZZ_TIMEOUT,
    fault: o.Fault = "",
    ptxas: o.Ptxas = None,
    nvrtc: o.Nvrtc = None,
    ptxas_flags: o.PtxasFlags = None,
    nvrtc_flags: o.NvrtcFlags = None,
    device: o.Device = 0,
    json: o.Json = None,
    html: o.Html = None,
) -> None:
    """Run random programs against the reference, and shrink those that fail into bug reports."""
    from lanediff.fuzzing import cluster
    from lanediff.fuzzing.campaign import Limits, on_pool, run_campaign
    from lanediff.fuzzing.folder import reserved_prefix
    from lanediff.fuzzing.tasks import Task
    from lanediff.generators.fuzz.language.vocabulary import Vocabulary

    check_writable(json, html, out / "finding.yaml")
    if "reference" in (backend or ()):
        raise InputError("the reference cannot differ from itself", "fuzz `--backend cpu` or a GPU backend.")
    excluded = [name.strip() for names in exclude or () for name in names.split(",")]
    vocabulary = Vocabulary().without(filter(None, excluded))
    request = Request(
        backend or [DEFAULT_BACKEND], ptxas or (), nvrtc or (), ptxas_flags or (), nvrtc_flags or (), device, fault
    )
    if seconds is None:
        seconds = math.inf if programs else DEFAULT_SECONDS
    limits, started = Limits(seconds, programs or math.inf, max_findings or math.inf, reduce), time.monotonic()
    with ExitStack() as stack:
        if scheduler:
            client = stack.enter_context(cluster.connect(scheduler))
            lineup, supports = cluster.cluster_lineup(client, request)
            execute = cluster.on_cluster(client, request, lineup)
        else:
            lineup = resolve_backends(request, shared_runner())
            execute = on_pool(stack.enter_context(Pool(jobs or usable_cores())))
            supports = [shared_runner().support(spec) for spec in lineup.specs]
        for support in supports:
            vocabulary = vocabulary.within(support)
        seed = secrets.randbelow(10**9) if seed is None else seed
        record = Campaign(seed, toolchains=lineup.by_label, fault=fault, started=now())
        announce(lineup)
        prefix = stack.enter_context(reserved_prefix(out, seed))
        show([line(f"seed {seed}; findings go to {out / prefix}-N.yaml")])
        update = stack.enter_context(progress())

        def report() -> None:
            elapsed = time.monotonic() - started
            update(f"{elapsed:.0f} s, {record.programs:,} programs, {len(record.findings):,} findings")

        settings = Task(seed, range(0), lineup.specs, vocabulary, str(out), timeout, prefix)
        try:
            run_campaign(record, settings, limits, execute, report)
        except LanediffError as error:
            show(error_lines(error.located, error.fix), stderr=True)
    code = save_reports(record, json, html)
    show(campaign_lines(record))
    raise Exit(code)


def reduce(
    selectors: Annotated[list[str], Argument(metavar="[PATH] ID", help="One failing case.")],
    backend: Annotated[str, Option(metavar="NAME", help="On which it fails.")] = DEFAULT_BACKEND,
    seconds: Annotated[float, Option("--time", min=0, metavar="SECONDS", help="Stop shrinking after this long.")] = 120,
    out: o.Out = Path("findings"),
    timeout: o.Timeout = FUZZ_TIMEOUT,
    fault: o.Fault = "",
    ptxas: o.Ptxas = None,
    nvrtc: o.Nvrtc = None,
    ptxas_flags: o.PtxasFlags = None,
    nvrtc_flags: o.NvrtcFlags = None,
    device: o.Device = 0,
) -> None:
    """Shrink a failing case, and write it as a case file and a standalone reproducer."""
    from lanediff.fuzzing.findings import assign_causes, document
    from lanediff.fuzzing.folder import save
    from lanediff.fuzzing.shrink import failing_launch, shrink
    from lanediff.generators.fuzz.language.export import case_files

    check_writable(out / "finding.yaml")
    case = select_one(selectors, suites_folder()).build()
    request = Request([backend], ptxas or (), nvrtc or (), ptxas_flags or (), nvrtc_flags or (), device, fault)
    lineup = resolve_backends(request, shared_runner(), [DEFAULT_BACKEND])
    if len(lineup.specs) > 1 or backend == "reference":
        raise InputError("a case is reduced on one backend and one toolchain", "name the one on which it fails.")
    announce(lineup)
    judge = Judge(shared_runner(), lineup.specs[0], timeout)
    program = failing_launch(judge, case)
    # Cases of one id, from two folders or before and after an edit, must not overwrite each other's findings.
    identity = (case.id, judge.spec, case_files(program, ""))
    stem = "reduced-" + hashlib.sha256(repr(identity).encode()).hexdigest()[:8]
    found = document(judge, shrink(judge, program, seconds), stem, str(out))
    if not found:
        fix = "try again, or keep the case as it is."
        raise InputError("the failure came and went while it was being reduced", fix)
    found.finding.reduced = True
    assign_causes([found])
    save(found.files, out)
    show(
        [
            line(f"{counted(program.statements, 'statement')} became {found.finding.statements}"),
            *finding_lines(found.finding),
        ]
    )
