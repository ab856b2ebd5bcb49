"""`lanediff mutate`."""

from __future__ import annotations

from typing import Annotated

from typer import Exit, Option

from lanediff.generators.casefile.selection import select
from lanediff.isolation.pool import Pool
from lanediff.isolation.runner import shared_runner
from lanediff.isolation.worker import usable_cores
from lanediff.reference.errors import InputError
from lanediff.reports.records import Score
from lanediff.reports.terminal import columns
from lanediff.session.backends import Request, resolve_backends
from lanediff.session.batches import suites_folder

from . import options as o
from .console import announce, check_writable, progress, save, show


def mutate(
    selectors: o.Selectors = None,
    backend: Annotated[str, Option(metavar="NAME", help="Where the changed code runs.")] = "cpu",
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
    from lanediff.mutation.scoring import Extent, score_cases
    from lanediff.reports.json_file import to_json
    from lanediff.reports.score import score_lines

    if list_faults:
        show(columns([["fault", ""], *([name, fault.summary] for name, fault in FAULTS.items())], 0))
        return
    check_writable(json)
    refs = select(selectors or [], suites_folder())
    if backend == "reference":
        raise InputError("the reference has no lowering to change", "use `--backend cpu` or a GPU backend.")
    lineup = resolve_backends(Request([backend], device=device), shared_runner(), ["ptx-O3"])
    announce(lineup)
    score = Score(toolchains=lineup.by_label)
    with Pool(jobs or usable_cores()) as pool, progress() as update:
        score_cases(score, refs, lineup.specs[0], pool, Extent(mutants, exhaustive, tuple(only or [""])), update)
    saved = save({json: lambda: to_json(score)})
    show(score_lines(score, verbose))
    raise Exit(score.exit_code or (0 if saved else 2))
