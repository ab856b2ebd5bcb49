"""The units of a campaign. Each is a seed and some program numbers, so any machine can do any of them."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from lanediff.backends.spec import BackendSpec
from lanediff.generators.fuzz.choices import Seeded
from lanediff.generators.fuzz.language.generate import generate
from lanediff.generators.fuzz.language.program import Program
from lanediff.generators.fuzz.language.vocabulary import Vocabulary
from lanediff.isolation.pool import Event, Job, Recovery
from lanediff.isolation.runner import FUZZ_TIMEOUT, shared_runner
from lanediff.isolation.worker import Died
from lanediff.oracle.build import build_oracle
from lanediff.oracle.judge import Judge
from lanediff.oracle.oracle import Oracle
from lanediff.oracle.verdict import Verdict
from lanediff.reference.errors import FailureKind, HostFailure, LanediffError
from lanediff.reports.records import Status

from .findings import Found, document
from .shrink import shrink


@dataclass(frozen=True)
class Recipe:
    """What all the jobs of a campaign share."""

    seed: int
    vocabulary: Vocabulary
    folder: str
    timeout: float = FUZZ_TIMEOUT
    prefix: str = "program"  # of the findings' names

    def program(self, number: int) -> Program:
        return generate(Seeded(self.seed, number), self.vocabulary)

    def judge(self, spec: BackendSpec) -> Judge:
        return Judge(shared_runner(), spec, self.timeout)

    def document(self, judge: Judge, number: int, program: Program, earlier: Verdict | None = None) -> Found | None:
        found = document(judge, program, f"{self.prefix}-{number}", self.folder, earlier)
        if found:
            found.finding.program = number
        return found


@dataclass(frozen=True)
class Checked(Event):
    programs: int
    discards: Counter[str]  # by reason


@dataclass(frozen=True)
class Failed(Event):
    """A program has failed, or has been reduced."""

    found: Found
    spec: BackendSpec


def _oracle_for_all(judges: Sequence[Judge], program: Program) -> Oracle:
    """Raises the reason if the program is invalid, or if some backend cannot be judged on it."""
    oracle = build_oracle(program.case(), judges[0])
    for judge in judges:
        if obstacle := judge.obstacle(oracle):
            raise obstacle
    return oracle


def _reason(refusal: LanediffError) -> str:
    """The same for all the programs that it applies to, so it names no lane."""
    if refusal.kind is FailureKind.INVALID:
        return f"the reference refuses it: {refusal.fix.rstrip('.')}"
    return refusal.message.partition("\n")[0]


@dataclass(frozen=True)
class Check(Job):
    recipe: Recipe
    numbers: range
    specs: tuple[BackendSpec, ...]

    def perform(self) -> Iterator[Event]:
        judges = [self.recipe.judge(spec) for spec in self.specs]
        programs = {number: self.recipe.program(number) for number in self.numbers}
        oracles = {}
        discards: Counter[str] = Counter()
        for number, program in programs.items():
            try:
                oracles[number] = _oracle_for_all(judges, program)
            except LanediffError as refusal:
                discards[_reason(refusal)] += 1
        for judge in judges:
            for number, [verdict] in zip(list(oracles), judge.verdicts(list(oracles.values())), strict=True):
                if verdict.status is Status.PASS:
                    continue
                del oracles[number]  # one finding for a program is enough
                if not verdict.fails:
                    discards[_reason(verdict.errors[0])] += 1
                elif found := self.recipe.document(judge, number, programs[number], verdict):
                    yield Failed(found, judge.spec)
        yield Checked(len(programs) - discards.total(), discards)

    def recover(self, seen: Sequence[Event], death: Died) -> Recovery:
        """It runs again in halves. A program on which a worker dies alone stops the campaign."""
        if any(isinstance(event, Checked) for event in seen):
            return Recovery()
        if len(self.numbers) == 1:
            message = f"a worker {death} on program {self.numbers[0]} of seed {self.recipe.seed}"
            raise HostFailure(message, "check the host's memory.")
        middle = len(self.numbers) // 2
        return Recovery(jobs=[replace(self, numbers=half) for half in (self.numbers[:middle], self.numbers[middle:])])


@dataclass(frozen=True)
class Reduce(Job):
    recipe: Recipe
    number: int
    spec: BackendSpec

    def perform(self) -> Iterator[Event]:
        started = time.monotonic()
        judge = self.recipe.judge(self.spec)
        program = self.recipe.program(self.number)
        if found := self.recipe.document(judge, self.number, shrink(judge, program)):
            found.finding.reduced = True
            found.finding.original_statements = program.statements
            found.finding.reduce_seconds = round(time.monotonic() - started, 2)
            yield Failed(found, self.spec)

    def recover(self, seen: Sequence[Event], death: Died) -> Recovery:
        """The finding stays as it was saved, unreduced."""
        return Recovery()
