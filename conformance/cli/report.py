"""`lanediff report`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from lanediff.reference.errors import InputError
from lanediff.reports.errors import ReportError
from lanediff.reports.records import Campaign, Run
from lanediff.reports.terminal import campaign_lines, line, run_lines, toolchain_lines
from lanediff.session.outputs import check_reports, check_writable, reports_of

from . import options as o
from .console import save, show


def report(
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="Saved results: one run, its shards, or a campaign.")
    ],
    against: Annotated[
        list[Path] | None, Option(metavar="FILE", help="An earlier run to compare with. Repeat it for shards.")
    ] = None,
    json: o.Json = None,
    junit: o.Junit = None,
    html: o.Html = None,
) -> None:
    """Render saved results, merge shards, or compare two runs."""
    from lanediff.reports.comparison import compare, describe

    check_writable(json, junit, html)
    check_reports(json)
    check_reports(junit, html, inputs=[*files, *(against or ())])
    record = _load(files)
    reports = reports_of(record, json, html, junit)
    if not against:
        show(toolchain_lines(record.toolchains))
        show(run_lines(record) if isinstance(record, Run) else campaign_lines(record))
        raise Exit(save(reports, record.exit_code))
    earlier = _load(against)
    if not isinstance(record, Run) or not isinstance(earlier, Run):
        raise InputError("only runs can be compared, not fuzz campaigns", "run a campaign's findings as cases.")
    comparison = compare(earlier, record)
    code = save(reports, comparison.exit_code)
    show([line(describe(comparison))])
    raise Exit(code)


def _load(files: list[Path]) -> Run | Campaign:
    from lanediff.reports.json_file import from_json
    from lanediff.reports.merge import merge

    records = []
    for path in files:
        try:
            records.append(from_json(path.read_text(encoding="utf-8-sig")))
        except (OSError, UnicodeDecodeError) as problem:
            raise InputError(
                f"cannot read the file: {problem}", "give a file that `--json` wrote.", str(path)
            ) from None
        except ReportError as problem:
            raise InputError(problem.message, problem.fix, str(path)) from None
    runs = [record for record in records if isinstance(record, Run)]
    if len(runs) < len(records) and len(records) > 1:
        raise InputError("a fuzz campaign cannot be merged", "report it on its own.")
    return merge(runs) if runs else records[0]
