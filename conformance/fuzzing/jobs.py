"""The units of a campaign. Each carries all that it needs, so any machine can do any of them."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import msgspec

from lanediff.backends.spec import BackendSpec
from lanediff.generators.fuzz.specimen import Specimen
from lanediff.isolation.pool import Event, Job, Recovery
from lanediff.isolation.runner import FUZZ_TIMEOUT, shared_runner
from lanediff.isolation.worker import Died
from lanediff.oracle.build import build_oracle
from lanediff.oracle.judge import Judge
from lanediff.oracle.oracle import Oracle
from lanediff.oracle.verdict import Verdict
from lanediff.reference.errors import FailureKind, HostFailure, LanediffError
from lanediff.reports.records import Status

from .causes import Cause, learn, recognise, toolchain_of
from .findings import Found, document
from .folder import CAUSE_SUFFIX
from .generators import Generators
from .releases import add_history
from .shrink import Manner, hurried, manner_of, shrink


@dataclass(frozen=True)
class Recipe:
    """What all the jobs of a campaign share."""

    seed: int
    generators: Generators
    folder: str
    timeout: float = FUZZ_TIMEOUT
    prefix: str = "program"  # of the findings' names
    assemblers: tuple[str, ...] = ()  # on which each reduced finding is tried too

    def judge(self, spec: BackendSpec) -> Judge:
        return Judge(shared_runner(), spec, self.timeout)

    def name(self, number: int) -> str:
        return f"{self.prefix}-{number}"

    def document(self, judge: Judge, number: int, specimen: Specimen, earlier: Verdict | None = None) -> Found | None:
        found = document(judge, specimen, self.name(number), self.folder, earlier)
        if found:
            found.finding.program = number
        return found


@dataclass(frozen=True)
class Checked(Event):
    programs: Counter[str]  # by generator
    discards: Counter[str]  # by reason


@dataclass(frozen=True)
class Failed(Event):
    """A program has failed, or has been reduced."""

    found: Found
    reduction: Reduce | None = None  # if it needs one


@dataclass(frozen=True)
class Recognised(Event):
    """A program has failed through a cause that is known."""

    number: int
    cause: Cause


def _oracle_for_all(judges: Sequence[Judge], specimen: Specimen) -> Oracle:
    """Raises the reason if the program is invalid, or if some backend cannot be judged on it."""
    oracle = build_oracle(specimen.case(), judges[0])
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
    known: tuple[Cause, ...] = ()

    def perform(self) -> Iterator[Event]:
        judges = [self.recipe.judge(spec) for spec in self.specs]
        toolchains = set(map(toolchain_of, judges))
        generators = self.recipe.generators.avoiding([cause for cause in self.known if cause.toolchain in toolchains])
        specimens = {number: generators.draw(self.recipe.seed, number) for number in self.numbers}
        oracles = {}
        discards: dict[int, str] = {}
        for number, specimen in specimens.items():
            try:
                oracles[number] = _oracle_for_all(judges, specimen)
            except LanediffError as refusal:
                discards[number] = _reason(refusal)
        for judge in judges:
            for number, [verdict] in zip(list(oracles), hurried(judge).verdicts(list(oracles.values())), strict=True):
                if verdict.status is Status.PASS:
                    continue
                del oracles[number]  # one finding for a program is enough
                if verdict.fails:
                    yield from self._failure(judge, number, specimens[number], verdict)
                else:
                    discards[number] = _reason(verdict.errors[0])
        checked = Counter(specimen.generator for number, specimen in specimens.items() if number not in discards)
        yield Checked(checked, Counter(discards.values()))

    def _failure(self, judge: Judge, number: int, specimen: Specimen, verdict: Verdict) -> Iterator[Event]:
        manner = manner_of(verdict)
        cause = recognise(judge, specimen, manner, self.known)
        if not cause or not cause.is_shown:
            was_only_hurried = verdict.kind is FailureKind.COMPILER_TIMEOUT
            found = self.recipe.document(judge, number, specimen, None if was_only_hurried else verdict)
            if not found:
                return
            yield Failed(found, None if cause else Reduce(self.recipe, number, judge.spec, specimen, manner))
        if cause:
            yield Recognised(number, cause)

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
    specimen: Specimen
    manner: Manner
    known: tuple[Cause, ...] = ()  # there may be more now than when it failed

    def perform(self) -> Iterator[Event]:
        started = time.monotonic()
        judge = self.recipe.judge(self.spec)
        if cause := recognise(judge, self.specimen, self.manner, self.known):
            yield Recognised(self.number, cause)
            return
        reduced = shrink(judge, self.specimen)
        seconds = time.monotonic() - started
        found = self.recipe.document(judge, self.number, reduced)
        if not found:
            return
        found.finding.original_statements = self.specimen.statements
        found.finding.reduce_seconds = round(seconds, 2)
        name = self.recipe.name(self.number)
        explain_reduced(found, judge, reduced, name, self.recipe.assemblers)
        if found.cause:
            found.files[name + CAUSE_SUFFIX] = msgspec.json.encode(found.cause, order="deterministic")
        yield Failed(found)

    def recover(self, seen: Sequence[Event], death: Died) -> Recovery:
        """The finding stays as it was saved, unreduced."""
        return Recovery()


def explain_reduced(found: Found, judge: Judge, reduced: Specimen, name: str, assemblers: Sequence[str]) -> None:
    found.finding.reduced = True
    found.cause = learn(judge, reduced, name)
    if found.cause:
        found.finding.cures = found.cause.cures
    add_history(found.finding, judge, reduced, assemblers)
    if releases := found.finding.releases:
        lines = [f"{version}: {status}\n" for version, status in releases.items()]
        found.files[f"{name}.releases.txt"] = "".join(lines).encode()
