"""The units of a campaign. Each is a seed and some program numbers, so any machine can do any of them."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

from lanediff.backends.spec import BackendSpec
from lanediff.generators.fuzz.choices import Seeded
from lanediff.generators.fuzz.language.generate import generate
from lanediff.generators.fuzz.language.program import Program
from lanediff.generators.fuzz.language.vocabulary import Vocabulary
from lanediff.isolation.runner import FUZZ_TIMEOUT, shared_runner
from lanediff.oracle.verdict import Judge
from lanediff.reports.records import FAILING, Status

from .findings import Found, document
from .shrink import oracle_of, shrink


@dataclass(frozen=True)
class Task:
    seed: int
    numbers: range
    specs: tuple[BackendSpec, ...]
    vocabulary: Vocabulary
    folder: str
    timeout: float = FUZZ_TIMEOUT
    prefix: str = "program"  # of the findings' names
    reducing: bool = False

    def program(self, number: int) -> Program:
        return generate(Seeded(self.seed, number), self.vocabulary)


@dataclass(frozen=True)
class Checked:
    programs: int
    discarded: int


Event = Checked | tuple[Found, BackendSpec]


def perform(task: Task) -> Iterator[Event]:
    return _reduce(task) if task.reducing else _check(task)


def _check(task: Task) -> Iterator[Event]:
    judges = [Judge(shared_runner(), spec, task.timeout) for spec in task.specs]
    programs = {number: task.program(number) for number in task.numbers}
    oracles = {number: x for number, program in programs.items() if (x := oracle_of(judges[0], program))}
    discarded = len(programs) - len(oracles)
    for judge in judges:
        for number, [verdict] in zip(list(oracles), judge.verdicts(list(oracles.values())), strict=True):
            if verdict.status is not Status.PASS:
                del oracles[number]  # one finding for a program is enough
                discarded += verdict.status not in FAILING
            if verdict.status in FAILING:
                found = document(judge, programs[number], f"{task.prefix}-{number}", task.folder, verdict)
                assert found
                found.finding.program = number
                yield found, judge.spec
    yield Checked(len(programs) - discarded, discarded)


def _reduce(task: Task) -> Iterator[Event]:
    [number], [spec], started = task.numbers, task.specs, time.monotonic()
    judge, program = Judge(shared_runner(), spec, task.timeout), task.program(number)
    if found := document(judge, shrink(judge, program), f"{task.prefix}-{number}", task.folder):
        seconds = round(time.monotonic() - started, 2)
        found.finding = replace(
            found.finding, program=number, original_statements=program.statements, reduced=True, reduce_seconds=seconds
        )
        yield found, spec
