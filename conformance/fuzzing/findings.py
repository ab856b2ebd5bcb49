"""Turns a failing program into a finding: its record, a case file, and a reproducer."""

from __future__ import annotations

import os
from base64 import b64encode
from dataclasses import dataclass, replace

from lanediff.diagnosis.blame import COMPILER_REPORT, OWN_REPORT, REPORT
from lanediff.diagnosis.commands import fill_in_commands
from lanediff.diagnosis.results import result_of
from lanediff.generators.fuzz.specimen import Specimen
from lanediff.oracle.build import build_oracle
from lanediff.oracle.judge import Judge
from lanediff.oracle.oracle import Oracle
from lanediff.oracle.verdict import Verdict
from lanediff.reference.types import Array
from lanediff.reports.records import Failure, Finding, Status

from .causes import Cause
from .reproducer import reproducer_files

COMMENT_LINES = 2  # of a case file, above `program:`


@dataclass
class Found:
    finding: Finding
    files: dict[str, bytes]  # by path within the findings folder
    cause: Cause | None = None


def document(judge: Judge, specimen: Specimen, stem: str, folder: str, earlier: Verdict | None = None) -> Found | None:
    """None if it does not fail now. `earlier` is a failure seen before, which stands as a flake in that event."""
    path = os.path.join(folder, f"{stem}.yaml")
    oracle = build_oracle(replace(specimen.saved_case(stem, path, COMMENT_LINES), selector=(path,)), judge)
    verdicts = [judge.verdict(oracle)]
    if verdicts[0].status is Status.PASS:
        if not earlier:
            return None
        verdicts.append(earlier)
    result = result_of(judge, oracle, verdicts)
    assert result.failure
    finding = Finding(0, result, specimen.statements, specimen.statements, case_file=path)
    finding.generator = specimen.generator

    toolchain = judge.runner.toolchain(judge.spec)
    comments = [f"{result.status.capitalize()} on {judge.spec.label}: {toolchain}.", _evidence(result.failure)]
    files = specimen.files(stem, comments, _answers(oracle))
    case_file, *data_files = files
    finding.case_text = files[case_file].decode()
    finding.data_files = {name: b64encode(files[name]).decode() for name in data_files}
    if reproducer := reproducer_files(judge, oracle, result, verdicts[-1], toolchain):
        files |= {f"{stem}/{name}": content.encode() for name, content in reproducer.items()}
        finding.reproducer = os.path.join(folder, stem, "run.sh")
        result.failure.fix = result.failure.fix.replace(REPORT, "send NVIDIA the reproducer")
        result.failure.fix = result.failure.fix.replace(OWN_REPORT, "send NVIDIA the reproducer")
        result.failure.fix = result.failure.fix.replace(COMPILER_REPORT, "Send its authors the reproducer")
    fill_in_commands(result.failure, (path,), judge.spec, is_own=False)
    return Found(finding, files)


def _evidence(failure: Failure) -> str:
    if not failure.diffs:
        return "".join(filter(str.isprintable, failure.message.partition("\n")[0]))
    diff = failure.diffs[0]
    word = diff.words[0]
    actual = f"{word.actual} ({word.actual_value})"
    return f"{diff.buffer}[{word.index}] was {actual}, not {word.expected} ({word.expected_value})."


def _answers(oracle: Oracle) -> dict[str, Array]:
    """For the buffers that have one right answer in every word."""
    prediction = oracle.prediction
    plan = oracle.case.subject
    if not prediction or prediction.bounds:
        return {}
    answers = {}
    for name in plan.buffers:
        is_whole = name not in prediction.written or prediction.written[name].all()
        if name in plan.writable and is_whole and name not in prediction.order.reach:
            answers[name] = prediction.expected.buffers[name]
    return answers
