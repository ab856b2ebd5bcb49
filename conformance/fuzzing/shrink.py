"""Reduces a failing program on a backend."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lanediff.diagnosis.blame import DISPUTED, simpler_judges, status_on
from lanediff.generators.casefile.case import Case, Rule
from lanediff.generators.fuzz.language.program import Program
from lanediff.generators.fuzz.language.reduce import reduce
from lanediff.oracle.build import build_oracle
from lanediff.oracle.judge import Judge
from lanediff.oracle.oracle import Oracle
from lanediff.oracle.verdict import Verdict
from lanediff.reference.errors import FailureKind, InputError, LanediffError
from lanediff.reference.interpreter.execute import Execution
from lanediff.reference.interpreter.lanes import Conditions
from lanediff.reference.language.nodes import Kernel
from lanediff.reference.launch.code import Role
from lanediff.reference.launch.plan import Buffer, Launch
from lanediff.reference.types import Array
from lanediff.reports.records import Status

REDUCE_SECONDS = 25.0
HANG_TIMEOUT = 5.0  # while reducing a hang, of which each success costs this twice


class Manner(NamedTuple):
    """How a program fails. Only crashes and hangs are told apart further, by their stage and signal."""

    status: Status
    kind: FailureKind | None = None
    detail: str = ""


def oracle_of(judge: Judge, program: Program, case_id: str = "program") -> Oracle | None:
    """None if the program is invalid, or outside what the backend supports."""
    try:
        oracle = build_oracle(program.case(case_id), judge)
    except LanediffError:
        return None
    return None if judge.obstacle(oracle) else oracle


def _manner(verdict: Verdict) -> Manner:
    if verdict.status in (Status.CRASHED, Status.TIMEOUT):
        return Manner(verdict.status, verdict.kind, verdict.errors[0].detail)
    return Manner(verdict.status)


def shrink(judge: Judge, program: Program, seconds: float = REDUCE_SECONDS) -> Program:
    """Each step fails in the same manner, and still passes on the nearest simpler backend on which it passed."""
    original = oracle_of(judge, program)
    if not original:
        return program
    verdict = judge.verdict(original)
    if not verdict.fails:
        return program
    manner = _manner(verdict)
    passing = (simpler for simpler in reversed(simpler_judges(judge)) if status_on(simpler, original) is Status.PASS)
    control = next(passing, None)
    judge = replace(judge, timeout=min(judge.timeout, HANG_TIMEOUT))
    may_be_disputed = DISPUTED in original.edges  # if not, a step must not slip into it

    def verdicts_on(oracles: list[Oracle]) -> Iterator[Verdict]:
        if manner.kind:  # a crash takes its whole module with it, so those are tried one at a time
            return map(judge.verdict, oracles)
        return (verdicts[0] for verdicts in judge.verdicts(oracles))

    def first_failing(candidates: Sequence[Program]) -> int | None:
        valid = {}
        for position, candidate in enumerate(candidates):
            oracle = oracle_of(judge, candidate)
            if oracle and (may_be_disputed or DISPUTED not in oracle.edges):
                valid[position] = oracle
        for position, verdict in zip(valid, verdicts_on(list(valid.values())), strict=True):
            if _manner(verdict) == manner and (not control or control.verdict(valid[position]).status is Status.PASS):
                return position
        return None

    return reduce(program, first_failing, seconds)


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


def failing_launch(judge: Judge, case: Case) -> Program:
    """The first launch of a case that fails on its own, from the state that the reference has before it."""
    if case.subject.is_own:
        raise InputError("only programs in lanediff's language can be reduced", "reduce a .cu file with a C++ reducer.")
    plan = build_oracle(case, judge).case.subject
    for position, (_, launch) in enumerate(plan.actions()):
        if not isinstance(launch, Launch):
            continue
        program = _alone(launch, Execution(plan, Conditions()).run(until=position).buffers, case.rules)
        oracle = oracle_of(judge, program)
        if oracle and judge.verdict(oracle).fails:
            return program
    message = f"no launch of {case.id} fails on {judge.spec.label}"
    raise InputError(message, "check that `lanediff run` fails with these options.")
