"""Reduces a failing program on a backend."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from lanediff.diagnosis.blame import DISPUTED, simpler_judges, status_on
from lanediff.generators.casefile.case import Case, Rule
from lanediff.generators.fuzz.language.program import Program
from lanediff.generators.fuzz.language.specimen import LanguageSpecimen
from lanediff.generators.fuzz.ptx.specimen import PtxSpecimen
from lanediff.generators.fuzz.specimen import Specimen
from lanediff.oracle.build import build_oracle
from lanediff.oracle.judge import Judge
from lanediff.oracle.oracle import Oracle
from lanediff.oracle.verdict import Verdict
from lanediff.reference.errors import FailureKind, InputError, LanediffError
from lanediff.reference.interpreter.execute import Execution
from lanediff.reference.interpreter.lanes import Conditions
from lanediff.reference.language.nodes import Kernel
from lanediff.reference.launch.code import OwnKernel, Role
from lanediff.reference.launch.plan import Buffer, Launch
from lanediff.reference.types import Array
from lanediff.reports.records import Status

S = TypeVar("S", bound=Specimen)

REDUCE_SECONDS = 25.0
HANG_TIMEOUT = 5.0  # while reducing a hang, of which each success costs this twice
ASSEMBLER_SECONDS = 1.0  # a random program takes about a hundredth of this
HUNG_ASSEMBLER_SECONDS = 0.2


class Manner(NamedTuple):
    """How a program fails. Only crashes and hangs are told apart further, by their stage and signal."""

    status: Status
    kind: FailureKind | None = None
    detail: str = ""


PASSING = Manner(Status.PASS)


def manner_of(verdict: Verdict) -> Manner:
    if verdict.status in (Status.CRASHED, Status.TIMEOUT):
        return Manner(verdict.status, verdict.kind, verdict.errors[0].detail)
    return Manner(verdict.status)


def oracle_of(judge: Judge, specimen: Specimen) -> Oracle | None:
    """None if the program is invalid, or outside what the backend supports."""
    try:
        oracle = build_oracle(specimen.case(), judge)
    except LanediffError:
        return None
    return None if judge.obstacle(oracle) else oracle


def hurried(judge: Judge, seconds: float = ASSEMBLER_SECONDS) -> Judge:
    """An assembler that crashes or hangs then costs little. What this judge finds must be shown again on the other."""
    return replace(judge, spec=replace(judge.spec, assembler_seconds=seconds))


class Bench:
    """Tries variants of a program that fails in some manner."""

    def __init__(self, judge: Judge, manner: Manner) -> None:
        is_hung = manner.kind is FailureKind.COMPILER_TIMEOUT
        judge = hurried(judge, HUNG_ASSEMBLER_SECONDS if is_hung else ASSEMBLER_SECONDS)
        self.judge = replace(judge, timeout=min(judge.timeout, HANG_TIMEOUT))
        self.manner = manner

    def manners(self, oracles: Sequence[Oracle]) -> Iterator[Manner]:
        if self.manner.kind:  # a crash takes its whole module with it, so those are tried one at a time
            return (manner_of(self.judge.verdict(oracle)) for oracle in oracles)
        return (manner_of(verdicts[0]) for verdicts in self.judge.verdicts(oracles))

    def outcomes(self, specimens: Sequence[Specimen]) -> list[Manner | None]:
        """None for one that cannot be judged."""
        oracles = [oracle_of(self.judge, specimen) for specimen in specimens]
        manners = self.manners(list(filter(None, oracles)))
        return [next(manners) if oracle else None for oracle in oracles]


def shrink(judge: Judge, specimen: S, seconds: float = REDUCE_SECONDS) -> S:
    """Each step fails in the same manner, and still passes on the nearest simpler backend on which it passed."""
    original = oracle_of(judge, specimen)
    if not original:
        return specimen
    verdict = hurried(judge).verdict(original)
    if not verdict.fails:
        return specimen
    bench = Bench(judge, manner_of(verdict))
    twins = [] if specimen.is_checked_by_blame else simpler_judges(bench.judge)
    control = next((twin for twin in reversed(twins) if status_on(twin, original) is Status.PASS), None)
    may_be_disputed = DISPUTED in original.edges  # if not, a step must not slip into it

    def first_failing(candidates: Sequence[S]) -> int | None:
        valid = {}
        for position, candidate in enumerate(candidates):
            oracle = oracle_of(judge, candidate)
            if oracle and (may_be_disputed or DISPUTED not in oracle.edges):
                valid[position] = oracle
        for position, manner in zip(valid, bench.manners(list(valid.values())), strict=True):
            if manner == bench.manner and (not control or control.verdict(valid[position]).status is Status.PASS):
                return position
        return None

    return specimen.reduced(first_failing, seconds)


def _alone(launch: Launch, state: Mapping[str, Array], rules: Mapping[str, Rule]) -> Program:
    """A launch as a program of its own. Of the rules it keeps the tolerances, since a replay settles the order."""
    assert isinstance(launch.kernel, Kernel)
    args: dict[str, Buffer | np.generic] = {}
    tolerances = {}
    for param in launch.kernel.params:
        arg = launch.args[param.name]
        if isinstance(arg, np.generic):
            args[param.name] = arg
            continue
        resident = launch.buffers[param.name]
        args[param.name] = Buffer(param.type, state[resident], blank=param.role is Role.OUT)
        rule = rules.get(resident)
        if rule and rule.is_tolerance:
            tolerances[param.name] = Rule(ulp=rule.ulp, rtol=rule.rtol, atol=rule.atol)
    return Program(launch.kernel, launch.groups, args, tolerances)


def _launches(judge: Judge, case: Case) -> Iterator[Specimen]:
    """Each from the state that the reference has before it."""
    if own := case.subject.kernels_of(OwnKernel):
        specimen = PtxSpecimen.beside(Path(own[0].path))
        if not specimen:
            message = "only programs in lanediff's language, and PTX as `lanediff fuzz` saved it, can be reduced"
            raise InputError(message, "reduce a .cu file with a C++ reducer.")
        yield specimen
        return
    plan = build_oracle(case, judge).case.subject
    for position, (_, launch) in enumerate(plan.actions()):
        if isinstance(launch, Launch):
            yield LanguageSpecimen(
                _alone(launch, Execution(plan, Conditions()).run(until=position).buffers, case.rules)
            )


def failing_launch(judge: Judge, case: Case) -> Specimen:
    """The first launch of a case that fails on its own."""
    for specimen in _launches(judge, case):
        oracle = oracle_of(judge, specimen)
        if oracle and judge.verdict(oracle).fails:
            return specimen
    message = f"no launch of {case.id} fails on {judge.spec.label}"
    raise InputError(message, "check that `lanediff run` fails with these options.")
