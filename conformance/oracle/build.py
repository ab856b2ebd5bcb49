"""Builds the oracle of a case, or finds that the case itself is at fault.

The specification, if there is one, runs on the reference. A subject that the user wrote also runs on the PTX
interpreter, which checks it, says which buffers may legally vary, and stands in for a missing specification.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

from lanediff.backends.engine import Observation
from lanediff.backends.execute import Attempt
from lanediff.generators.casefile.case import Case
from lanediff.isolation.runner import Ending
from lanediff.isolation.worker import as_error
from lanediff.reference.errors import InvalidProgram, LanediffError, Unsafe, Unsupported
from lanediff.reference.interpreter.oracle import Prediction, predict
from lanediff.reference.launch.code import OwnKernel
from lanediff.reference.launch.plan import Buffer, Plan

from .atomic_log import first_capacity, with_log
from .compare import poisoned
from .judge import Judge
from .oracle import Oracle, observed
from .poison_choice import unmistakable_poison, would_show_old_poison
from .tolerances import require_tight


def build_oracle(case: Case, judge: Judge) -> Oracle:
    """Raises a LanediffError if the case is at fault. `judge` gives the toolchain that compiles an own kernel."""
    case = _poisoned(case)
    return _build(case, judge, _interpret([case], judge)[0])


def build_oracles(cases: Sequence[Case], judge: Judge) -> list[Oracle | LanediffError]:
    """The same for many, with the kernels of one file compiled together."""
    cases = [_poisoned(case) for case in cases]
    built: list[Oracle | LanediffError] = []
    for case, ending in zip(cases, _interpret(cases, judge), strict=True):
        try:
            built.append(_build(case, judge, ending))
        except Exception as problem:
            built.append(as_error(problem))
    return built


def _poisoned(case: Case) -> Case:
    buffers = case.subject.buffers
    return _with_buffers(case, {name: poisoned(buffer) for name, buffer in buffers.items() if buffer.blank})


def _with_buffers(case: Case, changed: Mapping[str, Buffer]) -> Case:
    def replaced(plan: Plan) -> Plan:
        return replace(plan, buffers={name: changed.get(name, buffer) for name, buffer in plan.buffers.items()})

    return case.map_plans(replaced)


def _interpret(cases: Sequence[Case], judge: Judge) -> list[Ending | None]:
    """How each subject ends on the PTX interpreter. None for one in the language, which the reference checks."""
    by_file: dict[Hashable, list[int]] = {}
    for position, case in enumerate(cases):
        if kernels := case.subject.kernels_of(OwnKernel):
            by_file.setdefault(kernels[0].translation_unit, []).append(position)
    endings: dict[int, Ending] = {}
    for positions in by_file.values():
        try:
            plans = [cases[position].rehearsal or cases[position].subject for position in positions]
            ended = judge.interpret([Attempt(plan) for plan in plans])
        except LanediffError as problem:
            ended = [problem for _ in positions]
        endings.update(zip(positions, ended, strict=True))
    return [endings.get(position) for position in range(len(cases))]


def _build(case: Case, judge: Judge, interpreted: Ending | None) -> Oracle:
    """The hazards of an own kernel come before any fault of its case, since they may be its cause."""
    if not isinstance(interpreted, Observation) or not interpreted.hazards:
        return _build_for_values(case, judge, interpreted)
    hazards = [hazard.recast(Unsafe) for hazard in interpreted.hazards]
    try:
        return replace(_build_for_values(case, judge, interpreted), hazards=hazards)
    except LanediffError as fault:
        return Oracle(case, None, hazards=hazards, fault=fault)


def _build_for_values(case: Case, judge: Judge, interpreted: Ending | None) -> Oracle:
    oracle = _predicted(case, interpreted)
    if flipped := unmistakable_poison(oracle):
        case = _with_buffers(case, flipped)
        if would_show_old_poison(oracle, flipped):
            oracle = _predicted(case, _interpret([case], judge)[0])
        else:
            oracle = replace(oracle, case=case)
    if not case.checks_only and not any(len(case.subject.buffers[name].data) for name in case.subject.writable):
        message = "the case can write no word, so there is nothing to compare"
        raise InvalidProgram(message, "add an Out or InOut buffer that is not empty.")
    if not case.drawn:
        _require_tight_tolerances(oracle)
    if oracle.prediction and case.specification:
        _check_reference(oracle, oracle.prediction)
    if oracle.prediction and _can_log(case, oracle.prediction):
        order = oracle.prediction.order
        oracle.logged = with_log(case.subject, order.logged, first_capacity(order.steps))
    return oracle


def _can_log(case: Case, prediction: Prediction) -> bool:
    """An approximate value that reaches an atomic would be replayed as a slightly different one."""
    logged = prediction.order.logged
    return bool(logged) and not case.subject.is_own and not logged & prediction.inexact


def _predicted(case: Case, interpreted: Ending | None) -> Oracle:
    prediction = predict(case.specification) if case.specification else None
    inexact: set[str] = set()
    ordered: set[str] = set()
    if prediction:
        inexact |= prediction.inexact
    if prediction and not _can_log(case, prediction):
        ordered |= prediction.order.reach.keys()
    observation = _checked(case, interpreted)
    if case.rehearsal:  # which predicts nothing about the subject
        return Oracle(case, None)
    if observation:
        inexact |= observation.inexact
        ordered |= observation.ordered
    if observation and not prediction:
        prediction = Prediction(observed(case.subject, observation), observation.written, inexact=frozenset(inexact))
    if not case.checks_only:
        for name in case.subject.buffers:
            _require_tolerance(case, name, name in inexact, prediction)
            _require_rule(case, name, name in ordered)
    parts = observation.parts if observation else {}
    return Oracle(case, prediction, unchecked=isinstance(interpreted, Unsupported), parts=parts)


def _checked(case: Case, interpreted: Ending | None) -> Observation | None:
    """None if a hazard stopped the kernel, or the checks could not run and something else can judge the case."""
    has_other_judge = case.specification or case.answers or any(rule.check for rule in case.rules.values())
    if interpreted is None or (isinstance(interpreted, Unsupported) and has_other_judge and not case.needs):
        return None
    if isinstance(interpreted, LanediffError):
        raise interpreted
    return None if interpreted.halted else interpreted


def _require_tolerance(case: Case, name: str, is_inexact: bool, prediction: Prediction | None) -> None:
    rule = case.rules.get(name)
    if not rule:
        lacks_one = is_inexact
        wanted = "rtol: 1e-5"
    else:
        # Sorting parts each value from its own error bound.
        lacks_one = bool(rule.unordered) and not rule.is_tolerance and (is_inexact or _has_slack(prediction, name))
        wanted = f"unordered: {rule.unordered}, rtol: 1e-5"
    if lacks_one:
        message = f"`{name}` depends on approximate or fusable float arithmetic, so its last bits may vary"
        raise InvalidProgram(message, f"declare a tolerance, as in `compare: {{{name}: {{{wanted}}}}}`.", case.where)


def _require_rule(case: Case, name: str, is_ordered: bool) -> None:
    if is_ordered and name not in case.rules:
        message = f"the order of atomics reaches `{name}`, and this kernel's order cannot be logged"
        fix = f"declare `compare: {{{name}: exact}}` if it cannot vary, or `unordered`, a tolerance or a function."
        raise InvalidProgram(message, fix, case.where)


def _require_tight_tolerances(oracle: Oracle) -> None:
    """Known answers say what is true. Only where they leave a gap is the prediction taken for the answer."""
    case = oracle.case
    for name in (name for name, rule in case.rules.items() if rule.is_tolerance):
        checks = [check for check in oracle.checks if check.buffer == name]
        answers = [check for check in checks if check.origin]
        is_whole = any(len(check.expected) == len(case.subject.buffers[name].data) for check in answers)
        if is_whole or (answers and not case.specification):
            require_tight(answers, where=case.where)
        elif oracle.prediction:
            require_tight(checks, oracle.prediction.written.get(name), case.where)


def _has_slack(prediction: Prediction | None, name: str) -> bool:
    if not prediction or not prediction.bounds:
        return False
    lowest, highest = prediction.bounds
    return bool((lowest.buffers[name] < highest.buffers[name]).any())


def _check_reference(oracle: Oracle, prediction: Prediction) -> None:
    """Known answers check the reference too. If they disagree, no backend can be judged."""
    answers = [check for check in oracle.checks if check.origin]
    if mismatches := oracle.mismatches(answers, prediction.expected):
        found = mismatches[0]
        check = found.check
        index = found.wrong[0]
        wanted, got = (int(side.view(check.type.raw)[index]) for side in (found.expected, found.actual))
        message = (
            f"the reference and {check.origin} disagree on "
            f"{len(found.wrong)} of {len(check.expected)} words of `{check.buffer}`\n"
            f"  {check.buffer}[{check.start + index}] is {check.type.hexadecimal(got)} ({check.type.show(got)}), "
            f"not {check.type.hexadecimal(wanted)} ({check.type.show(wanted)})"
        )
        raise InvalidProgram(message, "correct the answer or the program; if order decides the value, use `compare`.")
    if objections := oracle.objections(prediction.expected):
        raise InvalidProgram(f"on the reference's own result, {objections[0]}", "correct the function or the program.")
