"""Tries a finding on other releases of the assembler."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from lanediff.backends.descriptor import Assembly
from lanediff.diagnosis.blame import status_on
from lanediff.generators.fuzz.specimen import Specimen
from lanediff.oracle.judge import Judge
from lanediff.reports.records import FAILING, Finding, Status

from .shrink import hurried, oracle_of


def add_history(finding: Finding, judge: Judge, specimen: Specimen, assemblers: Sequence[str]) -> None:
    oracle = oracle_of(judge, specimen)
    if judge.backend.assembly is not Assembly.PTXAS or not oracle or set(assemblers) <= {judge.spec.ptxas}:
        return
    statuses = {}
    for path in assemblers:
        other = replace(judge, spec=replace(judge.spec, ptxas=path, tag=""))
        if status := status_on(hurried(other), oracle):
            statuses[other.runner.toolchain(other.spec).version] = status
    statuses[judge.runner.toolchain(judge.spec).version] = finding.result.status
    versions = sorted(statuses, key=lambda version: list(map(int, re.findall(r"\d+", version))))
    finding.releases = {version: statuses[version] for version in versions}

    bad = [version for version in versions if statuses[version] in FAILING]
    later = versions[versions.index(bad[-1]) + 1 :]
    finding.first_bad = bad[0]
    finding.first_fixed = next((version for version in later if statuses[version] is Status.PASS), "")
