"""`lanediff mutate`."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from lanediff.backends.registry import INTERPRETER
from lanediff.reports.terminal import columns
from lanediff.session.backends import Request, resolve_backends
from lanediff.session.events import Started
from lanediff.session.outputs import check_reports
from lanediff.session.session import Session, Settings
from lanediff.session.suites import select_cases

from . import options as o
from .console import announce, progress, save, show

if TYPE_CHECKING:
    from lanediff.mutation.scoring import Scoring


def mutate(
    selectors: o.Selectors = None,
    backend: Annotated[str, Option(metavar="NAME", help="Where the changed code runs.")] = INTERPRETER,
    mutants: Annotated[
        int | None, Option(min=0, help="Try a stable sample of this many; 0 for the named faults alone.")
    ] = None,
    only: Annotated[list[str] | None, Option(metavar="TEXT", help="Try those whose names start so.")] = None,
    exhaustive: Annotated[bool, Option("--exhaustive", help="Find every case that kills each, not just one.")] = False,
    verbose: Annotated[bool, Option("--verbose", help="Show every mutant, and the case that killed it.")] = False,
    list_faults: Annotated[bool, Option("--list", help="Only list the named faults.")] = False,
    jobs: o.Jobs = None,
    device: o.Device = 0,
    json: o.Json = None,
) -> None:
    """Inject bugs into the lowering, and report which the cases catch."""
    from lanediff.backends.faults.named import FAULTS
    from lanediff.mutation.scoring import Extent, Scoring
    from lanediff.reports.json_file import to_json
    from lanediff.reports.score import score_lines

    if list_faults:
        show(columns([["fault", ""], *([name, fault.summary] for name, fault in FAULTS.items())], 0))
        return
    check_reports(json, inputs=map(Path, selectors or ()))
    refs = select_cases(selectors)
    request = Request([backend], device=device, single=True)
    request.refuse_reference("the reference has no lowering to change", "use `--backend cpu` or a GPU backend.")
    backends = resolve_backends(request)
    announce(backends)
    with Session(backends, Settings(jobs=jobs)) as session:
        scoring = Scoring(session, refs, Extent(mutants, exhaustive, tuple(only or [""])))
        _follow(scoring)
    score = scoring.finish()
    code = save({json: lambda: to_json(score)}, score.exit_code)
    show(score_lines(score, verbose))
    raise Exit(code)


def _follow(scoring: Scoring) -> None:
    """Shows progress. Ctrl-C ends it early, with the trials so far."""
    from lanediff.mutation.jobs import Surveyed, Tried

    score = scoring.record
    total = 0
    done = 0
    with progress() as update, suppress(KeyboardInterrupt):
        for event in scoring:
            done += 1
            match event:
                case Started():
                    total = event.total
                    done = 0
                case Surveyed():
                    update(f"{done:,} of {total:,} cases run with nothing injected")
                case Tried():
                    update(f"{done:,} of {total:,} tried, {score.mutants - score.killed:,} survived")
