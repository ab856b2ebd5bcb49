"""`lanediff report`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from lanediff.reference.errors import InputError
from lanediff.reports.errors import ReportError
from lanediff.reports.records import Campaign, Run
from lanediff.reports.terminal import campaign_lines, line, run_lines, toolchain_lines
from lanediff.session.files import is_stream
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
    check_reports(json, inputs=against or ())
    check_reports(junit, html, inputs=[*files, *(against or ())])
    record = _load(files)
    _check_results_are_kept(record, json, [junit, html], is_merging=len(files) > 1)
    if not against:
        show(toolchain_lines(record.toolchains))
        show(run_lines(record) if isinstance(record, Run) else campaign_lines(record))
        raise Exit(save(reports_of(record, json, html, junit), record.exit_code))
    earlier = _load(against)
    if not isinstance(record, Run) or not isinstance(earlier, Run):
        raise InputError("only runs can be compared, not fuzz campaigns", "run a campaign's findings as cases.")
    comparison = compare(earlier, record)
    code = save(reports_of(comparison, json, html, junit), comparison.exit_code)
    show([line(describe(comparison))])
    raise Exit(code)


def _check_results_are_kept(
    record: Run | Campaign, json: Path | None, others: list[Path | None], is_merging: bool
) -> None:
    """A shell turns `--json *.json` into an option that names the first of the saved files."""
    for path in filter(None, [json, *others]):
        saved = _saved_in(path)
        is_an_earlier_merge = is_merging and isinstance(saved, Run) and saved.merged
        if not saved or (path is json and (saved == record or is_an_earlier_merge)):
            continue
        fix = "put a new name right after the option, as in `--json merged.json`, or remove that file first."
        raise InputError(f"a report would overwrite the results that are saved in {path}", fix)


def _saved_in(path: Path) -> Run | Campaign | None:
    if is_stream(path):
        return None
    try:
        return _read(path)
    except InputError:
        return None


def _read(path: Path) -> Run | Campaign:
    from lanediff.reports.json_file import from_json

    try:
        return from_json(path.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeDecodeError) as problem:
        raise InputError(f"cannot read the file: {problem}", "give a file that `--json` wrote.", str(path)) from None
    except ReportError as problem:
        raise InputError(problem.message, problem.fix, str(path)) from None


def _load(files: list[Path]) -> Run | Campaign:
    from lanediff.reports.merge import merge

    records = [_read(path) for path in files]
    runs = [record for record in records if isinstance(record, Run)]
    if len(runs) < len(records) and len(records) > 1:
        raise InputError("a fuzz campaign cannot be merged", "report it on its own.")
    return merge(runs) if runs else records[0]
