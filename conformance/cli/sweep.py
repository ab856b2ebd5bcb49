"""`lanediff sweep`."""

from __future__ import annotations

import sys
from contextlib import suppress
from typing import Annotated

from typer import Argument, Exit, Option

from lanediff.backends.registry import SINGLE_GPU_BACKEND
from lanediff.reports.terminal import run_lines
from lanediff.session.backends import resolve_backends
from lanediff.session.session import Session, Settings

from . import options as o
from .console import announce, progress, show, writing_to
from .run_files import RunFiles


def sweep(
    prefixes: Annotated[
        list[str] | None, Argument(metavar="[FORM]...", help="Such as `ex2` or `cvt.rn.f16.f32`. All by default.")
    ] = None,
    backend: o.Backends = None,
    list_forms: Annotated[bool, Option("--list", help="Only list the forms.")] = False,
    jobs: o.Jobs = None,
    ptxas: o.Ptxas = None,
    ptxas_flags: o.PtxasFlags = None,
    device: o.Device = 0,
    json: o.Json = None,
    junit: o.Junit = None,
    html: o.Html = None,
) -> None:
    """Try every input of the PTX instructions that take up to 32 bits, on a GPU against the interpreter."""
    from lanediff.generators.isa.exhaustive import select_forms
    from lanediff.session.sweep import Sweep

    forms = select_forms(prefixes or [])
    if list_forms:
        with writing_to(sys.stdout):
            print(*forms, sep="\n")
        return
    files = RunFiles(json, junit, html)
    files.check()
    request = o.request(backend or [SINGLE_GPU_BACKEND], ptxas=ptxas, ptxas_flags=ptxas_flags, device=device)
    backends = resolve_backends(request)
    announce(backends)
    with Session(backends, Settings(jobs=jobs)) as session:
        events = Sweep(session, forms)
        with progress() as update, suppress(KeyboardInterrupt):
            for event in events:
                failed = sum(result.red for result in events.record.results)
                update(f"{events.done:,} of {events.total:,} inputs, at {event.job.form}; {failed:,} forms failed")
    record = events.finish()
    code = files.save(record)
    show(run_lines(record))
    raise Exit(code)
