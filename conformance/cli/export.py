"""`lanediff export`."""

from __future__ import annotations

import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
from typer import Option

from lanediff.backends.registry import INTERPRETER
from lanediff.isolation.runner import DEFAULT_TIMEOUT, shared_runner
from lanediff.oracle.build import build_oracle
from lanediff.oracle.excuses import leeway_of
from lanediff.oracle.judge import Judge
from lanediff.reference.errors import InputError, LanediffError, Unsupported
from lanediff.reports.terminal import line
from lanediff.reports.text import counted
from lanediff.session.backends import Request, resolve_backends
from lanediff.session.outputs import check_reports
from lanediff.session.suites import select_cases

from . import options as o
from .console import progress, show, writing_to

if TYPE_CHECKING:
    from lanediff.generators.casefile.case import Case


def export(
    selectors: o.Selectors = None,
    out: Annotated[Path, Option(metavar="FILE", help="Gets a line of JSON for each case.")] = Path("cases.jsonl"),
    backend: Annotated[
        str, Option(metavar="NAME", help="Keep to this backend's support, and allow what it leaves open.")
    ] = INTERPRETER,
    shard: o.Shard = "1/1",
    schema: Annotated[bool, Option("--schema", help="Print the JSON Schema of cases and of the pipe.")] = False,
) -> None:
    """Write cases with their answers as JSON, for a test runner of your own."""
    from lanediff.backends.pipe import messages

    if schema:
        with writing_to(sys.stdout):
            print(messages.schema())
        return
    check_reports(out, inputs=map(Path, selectors or ()), example="--out cases.jsonl")
    refs = o.read_shard(shard).take(select_cases(selectors))
    request = Request([backend], single=True)
    request.refuse_reference("`reference` declares no support", "leave `--backend` out.")
    judge = Judge(shared_runner(), resolve_backends(request).specs[0], DEFAULT_TIMEOUT)

    left_out: Counter[str] = Counter()
    partial = out.with_name(f".{out.name}.partial")  # so that a run which stops leaves no file that looks whole
    try:
        with partial.open("wb") as file, progress() as update:
            for number, ref in enumerate(refs):
                update(f"{number:,} of {len(refs):,} cases")
                try:
                    if ref.needs():
                        raise Unsupported("it needs a device", "select other cases.")
                    file.write(_line_of(ref.build(), judge))
                except Unsupported as refusal:
                    left_out[refusal.message] += 1
                except LanediffError as error:
                    raise InputError(f"{ref.id}: {error.located}", error.fix) from None
        show(line((f"{count:,} left out: ", "yellow"), reason) for reason, count in left_out.most_common())
        if left_out.total() == len(refs):
            raise InputError("no case could be exported", "select cases in lanediff's language, with known answers.")
        partial.replace(out)
    finally:
        partial.unlink(missing_ok=True)
    show([line(f"{counted(len(refs) - left_out.total(), 'case')} written to {out}")])


def _line_of(case: Case, judge: Judge) -> bytes:
    from lanediff.oracle.exported import exported_case

    if case.subject.is_own:
        raise Unsupported("a CUDA or PTX kernel has no JSON form", "select cases in lanediff's language.")
    oracle = build_oracle(case, judge)
    if obstacle := judge.obstacle(oracle):
        raise obstacle
    exported = exported_case(oracle, leeway_of(oracle, judge.support))
    outputs = [answer for answer in exported.answers if answer.buffer in case.subject.writable]
    if not any(answer.unchecked is None or not all(answer.unchecked) for answer in outputs):
        raise Unsupported("no result has one right answer, so only lanediff can judge it", "run it through a pipe.")
    return msgspec.json.encode(exported) + b"\n"
