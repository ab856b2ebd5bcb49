"""Reduces a failing program on a backend."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from lanediff.diagnosis.blame import DISPUTED, simpler_judges, status_on
from lanediff.diagnosis.results import obstacle
from lanediff.generators.casefile.case import Case, Rule
from lanediff.generators.fuzz.language.program import Program
from lanediff.generators.fuzz.language.reduce import reduce
from lanediff.oracle.oracle import Oracle, build_oracle
from lanediff.oracle.verdict import Judge, Verdict
from lanediff.reference.errors import InputError, LanediffError
from lanediff.reference.interpreter.execute import Execution
from lanediff.reference.interpreter.lanes import Conditions
from lanediff.reference.language.nodes import Kernel
from lanediff.reference.launch.code import Role
from lanediff.reference.launch.plan import Buffer, Launch
from lanediff.reference.types import Array
from lanediff.reports.records import FAILING, Status

REDUCE_SECONDS = 25.0
HANG_TIMEOUT = 5.0  # while reducing a hang, of which each success costs this twice


def oracle_of(judge: Judge, program: Program, case_id: str = "program") -> Oracle | None:
    """None if the program is invalid, or outside what the backend supports."""
    try:
        oracle = build_oracle(program.case(case_id), judge.runner, judge.spec, judge.timeout)
    except LanediffError:
        return None
    return None if obstacle(judge, oracle) else oracle


def _manner(verdict: Verdict) -> tuple[Status, str]:
    """Crashes are told apart by their first words, which name the stage and the signal."""
    if verdict.status not in (Status.CRASHED, Status.TIMEOUT):
        return verdict.status, ""
    return verdict.status, verdict.errors[0].message.partition(":")[0].partition(" within")[0]


def shrink(judge: Judge, program: Program, seconds: float = REDUCE_SECONDS) -> Program:
    """Each step fails in the same manner, and still passes on the nearest simpler backend on which it passed."""
    original = oracle_of(judge, program)
    if not original or (manner := _manner(judge.verdict(original)))[0] not in FAILING:
        return program
    control = next((x for x, _ in reversed(simpler_judges(judge)) if status_on(x, original) is Status.PASS), None)
    judge = replace(judge, timeout=min(judge.timeout, HANG_TIMEOUT))

    disputed = DISPUTED in original.edges  # if not, a step must not slip into it

    def first_failing(candidates: Sequence[Program]) -> int | None:
        valid = {at: x for at, candidate in enumerate(candidates) if (x := oracle_of(judge, candidate))}
        valid = {at: x for at, x in valid.items() if disputed or DISPUTED not in x.edges}
        # A crash takes its whole module with it, so those are tried one at a time.
        together = (verdicts[0] for verdicts in judge.verdicts(list(valid.values())))
        verdicts = map(judge.verdict, valid.values()) if manner[1] else together
        for (at, oracle), verdict in zip(valid.items(), verdicts, strict=True):
            if _manner(verdict) == manner and (not control or control.verdict(oracle).status is Status.PASS):
                return at
        return None

    return reduce(program, first_failing, seconds)


def _alone(launch: Launch, state: Mapping[str, Array], rules: Mapping[str, Rule]) -> Program:
    """A launch as a program of its own. Of the rules it keeps the tolerances, since a replay settles the order."""
    assert isinstance(launch.kernel, Kernel)
    args, tolerances = dict(launch.args), {}
    for param in launch.kernel.params:
        if param.role is not Role.SCALAR:
            resident = launch.buffers[param.name]
            args[param.name] = Buffer(param.type, state[resident], blank=param.role is Role.OUT)
            if (rule := rules.get(resident)) and rule.is_tolerance:
                tolerances[param.name] = Rule(ulp=rule.ulp, rtol=rule.rtol, atol=rule.atol)
    return Program(launch.kernel, launch.groups, args, tolerances)


def failing_launch(judge: Judge, case: Case) -> Program:
    """The first launch of a case that fails on its own, from the state that the reference has before it."""
    if not case.specification or case.subject.is_own:
        raise InputError("only programs in lanediff's language can be reduced", "reduce a .cu file with a C++ reducer.")
    plan = build_oracle(case, judge.runner, judge.spec, judge.timeout).case.subject
    for position, (_, launch) in enumerate(plan.actions()):
        if not isinstance(launch, Launch):
            continue
        program = _alone(launch, Execution(plan, Conditions()).run(until=position).buffers, case.rules)
        if (oracle := oracle_of(judge, program)) and judge.verdict(oracle).status in FAILING:
            return program
    raise InputError(
        f"no launch of {case.id} fails on {judge.spec.label}", "check that `lanediff run` fails with these options."
    )
