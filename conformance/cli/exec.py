"""`lanediff exec`."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Exit, Option
from typer.core import TyperCommand

from lanediff.backends.registry import INTERPRETER
from lanediff.reference.errors import InputError
from lanediff.reports.terminal import line, run_lines
from lanediff.session.backends import resolve_backends
from lanediff.session.expectations import load_expectations
from lanediff.session.session import Settings

from . import options as o
from .console import show
from .run_files import RunFiles

DEFAULT_TIMEOUT = 600.0
PROGRAM_ARGUMENTS = "lanediff.program_arguments"
TYPED = "lanediff.typed"


class ProgramCommand(TyperCommand):
    """Options that lanediff does not know are the compiler's, and all after `--` is the program's."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """The class of a context differs among Typer's releases."""
        end = args.index("--") if "--" in args else len(args)
        ctx.ignore_unknown_options = True
        ctx.meta[PROGRAM_ARGUMENTS] = args[end + 1 :]
        ctx.meta[TYPED] = list(args)
        return super().parse_args(ctx, args[:end])


def exec_program(
    context: Context,
    words: Annotated[
        list[str],
        Argument(metavar="PROGRAM_OR_SOURCE [FLAG]... [-- ARG...]", help="An executable, or what you would give nvcc."),
    ],
    backend: Annotated[
        list[str] | None,
        Option("--backend", metavar="NAME", help="Also run launches there, as on `cuda`, and compare. Repeatable."),
    ] = None,
    save: Annotated[Path | None, Option(metavar="DIR", help="Write launches as case files.")] = None,
    every_launch: Annotated[
        bool, Option("--every-launch", help="Save and compare all, and not each kernel's 1st, 2nd, 4th and so on.")
    ] = False,
    no_unwritten_copies: Annotated[
        bool, Option("--no-unwritten-copies", help="Fail if a copy to the host has any byte that nothing wrote.")
    ] = False,
    timeout: Annotated[
        float, Option(min=0.1, max=1e6, metavar="SECONDS", help="For the whole program, and for each replay.")
    ] = DEFAULT_TIMEOUT,
    jobs: o.Jobs = None,
    expectations: o.Expectations = None,
    write_expectations: o.WriteExpectations = None,
    ptxas: o.Ptxas = None,
    ptxas_flags: o.PtxasFlags = None,
    device: o.Device = 0,
    json: o.Json = None,
    junit: o.Junit = None,
    html: o.Html = None,
) -> None:
    """Run a whole CUDA program with no GPU, and check every launch and every call of the runtime."""
    from lanediff.programs.checking import ProgramCheck, check_program

    files = RunFiles(json, junit, html, write_expectations)
    files.check(inputs=[*map(Path, words), *(expectations or ())])
    settings = Settings(timeout=timeout, expectations=load_expectations(expectations or [], strict=True), jobs=jobs)
    others = [name for name in backend or () if name != INTERPRETER]
    if (ptxas or ptxas_flags) and not others:
        raise InputError("no backend of this run uses the ptxas options", "add `--backend ptx-O3`.")
    backends = None
    if others:
        backends = resolve_backends(o.request(others, ptxas=ptxas, ptxas_flags=ptxas_flags, device=device))
    check = ProgramCheck(
        words,
        args=context.meta[PROGRAM_ARGUMENTS],
        command=shlex.join(["lanediff", "exec", *context.meta[TYPED]]),
        backends=backends,
        settings=settings,
        save=save,
        every_launch=every_launch,
        forbids_unwritten_copies=no_unwritten_copies,
    )
    record = check_program(check)

    code = files.save(record)
    *findings, tally = run_lines(record, counts_words=bool(backends))
    show([*findings, *map(line, record.notes), tally], stderr=True)  # the standard output is the program's
    raise Exit(code)
