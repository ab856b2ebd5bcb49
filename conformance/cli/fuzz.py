"""`lanediff fuzz` and `lanediff reduce`."""

from __future__ import annotations

import hashlib
import math
import os
import secrets
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from lanediff.backends.cuda.assemblers import Assembler
from lanediff.backends.descriptor import Assembly
from lanediff.backends.emit.targets import DEFAULT_TARGET
from lanediff.backends.registry import COMPILER, SINGLE_GPU_BACKEND, descriptor_of
from lanediff.isolation.runner import FUZZ_TIMEOUT, shared_runner
from lanediff.oracle.judge import Judge
from lanediff.reference.errors import InputError, LanediffError
from lanediff.reference.interpreter.deadline import time_limit
from lanediff.reference.language.support import Support
from lanediff.reports.terminal import campaign_lines, finding_lines, line
from lanediff.reports.text import counted
from lanediff.session.backends import Request, ResolvedBackends, resolve_backends
from lanediff.session.outputs import check_reports, check_writable, reports_of
from lanediff.session.session import Session, Settings
from lanediff.session.suites import select_case
from lanediff.session.supervision import build_safely

from . import options as o
from .console import announce, progress, save, show, show_error

if TYPE_CHECKING:
    from lanediff.fuzzing.campaign import Fuzzing


DEFAULT_SECONDS = 60

Releases = Annotated[
    list[str] | None,
    Option(metavar="PATH", help="Try each finding on this ptxas too. Repeatable.", rich_help_panel=o.TOOLCHAIN),
]


def fuzz(
    backend: Annotated[
        list[str] | None, Option(metavar="NAME", help=f"As for `run`, but {SINGLE_GPU_BACKEND} by default.")
    ] = None,
    generator: Annotated[
        list[str] | None, Option(metavar="language|ptx", help="What to draw programs from. All that fit by default.")
    ] = None,
    seed: Annotated[int | None, Option(min=0, help="Decides the programs. Random by default.")] = None,
    seconds: Annotated[
        float | None, Option("--time", min=0, metavar="SECONDS", help="60 if there is no other limit.")
    ] = None,
    programs: Annotated[int | None, Option(min=1, help="Stop after this many programs.")] = None,
    max_findings: Annotated[int | None, Option(min=1, help="Stop after this many findings.")] = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="NAME,...", help="Operations, types or constructs to leave out.")
    ] = None,
    reduce: Annotated[bool, Option(help="Shrink each finding.")] = True,
    steer: Annotated[bool, Option(help="Avoid known causes, and only count their repeats.")] = True,
    release: Releases = None,
    out: o.Out = Path("findings"),
    jobs: o.Jobs = None,
    scheduler: Annotated[str, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = "",
    timeout: o.Timeout = FUZZ_TIMEOUT,
    fault: o.Fault = "",
    ptxas: o.Ptxas = None,
    nvrtc: o.Nvrtc = None,
    compilers: o.Compilers = None,
    ptxas_flags: o.PtxasFlags = None,
    nvrtc_flags: o.NvrtcFlags = None,
    device: o.Device = 0,
    target: o.Target = "",
    json: o.Json = None,
    html: o.Html = None,
) -> None:
    """Run random programs against the reference, and shrink those that fail into bug reports."""
    from lanediff.fuzzing.campaign import Fuzzing, Limits
    from lanediff.fuzzing.folder import reserved_prefix
    from lanediff.fuzzing.generators import check_names, generators_for
    from lanediff.fuzzing.jobs import Recipe

    check_reports(json, html)
    check_writable(out / "finding.yaml")
    request = o.request(
        backend or [_default_backend(compilers)],
        ptxas=ptxas,
        ptxas_flags=ptxas_flags,
        device=device,
        nvrtc=nvrtc,
        nvrtc_flags=nvrtc_flags,
        compilers=compilers,
        target=target,
        fault=fault,
    )
    request.refuse_reference("the reference cannot differ from itself", "fuzz `--backend cpu` or a GPU backend.")
    excluded = [name.strip() for names in exclude or () for name in names.split(",") if name.strip()]
    check_names(generator or (), excluded)
    if seconds is None:
        seconds = math.inf if programs else DEFAULT_SECONDS
    if seed is None:
        seed = secrets.randbelow(10**9)
    limits = Limits(seconds, programs or math.inf, max_findings or math.inf, reduce, steer)

    session, supports = _open_session(request, jobs, scheduler)
    with session, reserved_prefix(out, seed) as prefix:
        generators = generators_for(session.backends, supports, generator or (), excluded)
        assemblers = _assemblers(session.backends, release or ())
        announce(session.backends)
        show([line(f"seed {seed}; findings go to {out / prefix}-N.yaml")])
        fuzzing = Fuzzing(session, Recipe(seed, generators, str(out), timeout, prefix, assemblers), limits)
        _follow(fuzzing)
    record = fuzzing.finish()
    code = save(reports_of(record, json, html), record.exit_code)
    show(campaign_lines(record))
    raise Exit(code)


def _default_backend(compilers: list[str] | None) -> str:
    return COMPILER if compilers else SINGLE_GPU_BACKEND


def _assemblers(backends: ResolvedBackends, releases: Sequence[str]) -> tuple[str, ...]:
    """All on which a finding is tried: those that are fuzzed, and the other releases."""
    if releases and not any(descriptor_of(spec.name).assembly is Assembly.PTXAS for spec in backends.specs):
        raise InputError("no backend of this run uses `--release`", "add `--backend ptx-O3`.")
    paths = [spec.ptxas for spec in backends.specs if spec.ptxas]
    for release in releases:
        paths.append(os.path.abspath(shutil.which(release) or release))
        Assembler(DEFAULT_TARGET, 0, paths[-1]).describe()  # which refuses one that does not work
    return tuple(dict.fromkeys(paths))


def _open_session(request: Request, jobs: int | None, scheduler: str) -> tuple[Session, list[Support]]:
    """Also gives what each of its backends supports."""
    from lanediff.fuzzing.cluster import Cluster

    if scheduler:
        cluster = Cluster(scheduler, request)
        return Session(cluster.backends, executor=cluster), cluster.supports
    backends = resolve_backends(request)
    return Session(backends, Settings(jobs=jobs)), [shared_runner().support(spec) for spec in backends.specs]


def _follow(fuzzing: Fuzzing) -> None:
    """Shows progress. Ctrl-C or an error ends it early, with the findings so far."""
    record = fuzzing.record
    with progress() as update, suppress(KeyboardInterrupt):
        try:
            for _ in fuzzing:
                update(f"{fuzzing.elapsed:.0f} s, {record.programs:,} programs, {len(record.findings):,} findings")
        except LanediffError as error:
            show_error(error)


def reduce(
    selectors: Annotated[list[str], Argument(metavar="[PATH] ID", help="One failing case.")],
    backend: Annotated[str, Option(metavar="NAME", help=f"On which it fails; {SINGLE_GPU_BACKEND} by default.")] = "",
    seconds: Annotated[float, Option("--time", min=0, metavar="SECONDS", help="Stop shrinking after this long.")] = 120,
    out: o.Out = Path("findings"),
    timeout: o.Timeout = FUZZ_TIMEOUT,
    fault: o.Fault = "",
    ptxas: o.Ptxas = None,
    nvrtc: o.Nvrtc = None,
    compilers: o.Compilers = None,
    ptxas_flags: o.PtxasFlags = None,
    nvrtc_flags: o.NvrtcFlags = None,
    device: o.Device = 0,
    target: o.Target = "",
    release: Releases = None,
) -> None:
    """Shrink a failing case, and write it as a case file and a standalone reproducer."""
    from lanediff.fuzzing import folder
    from lanediff.fuzzing.findings import document
    from lanediff.fuzzing.grouping import assign_causes
    from lanediff.fuzzing.jobs import explain_reduced
    from lanediff.fuzzing.shrink import failing_launch, shrink

    check_writable(out / "finding.yaml")
    case = build_safely(select_case(selectors), timeout)
    request = o.request(
        [backend or _default_backend(compilers)],
        ptxas=ptxas,
        ptxas_flags=ptxas_flags,
        device=device,
        nvrtc=nvrtc,
        nvrtc_flags=nvrtc_flags,
        compilers=compilers,
        target=target,
        fault=fault,
        single=True,
    )
    one_only = ("a case is reduced on one backend and one toolchain", "name the one on which it fails.")
    request.refuse_reference(*one_only)
    backends = resolve_backends(request)
    if len(backends.specs) > 1:
        raise InputError(*one_only)
    assemblers = _assemblers(backends, release or ())
    announce(backends)
    judge = Judge(shared_runner(), backends.specs[0], timeout)
    with time_limit(timeout):
        program = failing_launch(judge, case)
    # Cases of one id, from two folders or before and after an edit, must not overwrite each other's findings.
    identity = (case.id, judge.spec, program.files("", (), {}))
    stem = "reduced-" + hashlib.sha256(repr(identity).encode()).hexdigest()[:8]
    reduced = shrink(judge, program, seconds)
    found = document(judge, reduced, stem, str(out))
    if not found:
        fix = "try again, or keep the case as it is."
        raise InputError("the failure came and went while it was being reduced", fix)
    explain_reduced(found, judge, reduced, stem, assemblers)
    assign_causes([found])
    folder.save(found.files, out)
    show([line(f"{counted(program.statements, 'statement')} became {found.finding.statements}")])
    show(finding_lines(found.finding))
