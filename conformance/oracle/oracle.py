"""Works out, once for all backends, what a case's results will be held to."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from lanediff.backends.engine import Observation
from lanediff.backends.spec import BackendSpec
from lanediff.generators.casefile.case import Case
from lanediff.generators.casefile.criteria import objections
from lanediff.isolation.runner import Runner
from lanediff.reference.errors import InvalidProgram, LanediffError, Unsupported
from lanediff.reference.interpreter.execute import Snapshot
from lanediff.reference.interpreter.oracle import Prediction, edges_met, predict
from lanediff.reference.interpreter.order import Order
from lanediff.reference.language.support import Edge
from lanediff.reference.launch.plan import Plan
from lanediff.reference.types import Array

from .atomic_log import LoggedPlan, first_capacity, with_log
from .compare import EXACT, Check, Mismatch, compare, poison


@dataclass
class Oracle:
    case: Case  # with its blank buffers poisoned
    prediction: Prediction | None  # None if only known answers can judge the case
    self_referential: bool = False  # the prediction comes from the own kernel itself, on the PTX interpreter
    logged: LoggedPlan | None = field(default=None, repr=False)

    @cached_property
    def edges(self) -> set[Edge]:
        return edges_met(self.case.specification) if self.case.specification else set()

    @cached_property
    def checks(self) -> list[Check]:
        return [*self.reference_checks(self.prediction), *self.answer_checks()]

    def _places(self) -> Iterator[tuple[str, int | None, slice]]:
        plan = self.case.subject
        yield from ((span.buffer, at, span.elements) for at, (_, span) in enumerate(plan.spans()))
        yield from ((name, None, slice(0, None)) for name in plan.buffers)

    def _bounds(self, prediction: Prediction, name: str, read: int | None) -> tuple[Array, Array] | None:
        if not prediction.bounds or name in prediction.inexact or self.case.rules.get(name) == EXACT:
            return None
        return _at(prediction.bounds[0], name, read), _at(prediction.bounds[1], name, read)

    def reference_checks(self, prediction: Prediction | None) -> Iterator[Check]:
        """A replay leaves nothing to order, so against one only a tolerance loosens the comparison."""
        for name, read, elements in self._places() if prediction and not self.case.checks_only else ():
            assert prediction
            rule, reach = self.case.rules.get(name), prediction.order.reach.get(name)
            if prediction.log and rule and not rule.is_tolerance and name not in prediction.inexact:
                rule = None
            if rule and rule.check and (reach is not None or name in prediction.inexact or self.self_referential):
                reach, rule = np.ones(len(self.case.subject.buffers[name].data), bool), None
            if rule and rule.unordered and read is not None:
                continue
            expected, bounds = _at(prediction.expected, name, read), self._bounds(prediction, name, read)
            skip = None if reach is None or rule else reach[elements]
            yield Check(
                name, self.case.subject.buffers[name].type, expected, elements.start, read, rule or EXACT, bounds, skip
            )

    def answer_checks(self) -> Iterator[Check]:
        spans = self.case.subject.spans()
        for answer in self.case.answers:
            kind, rule = self.case.subject.buffers[answer.buffer].type, self.case.rules.get(answer.buffer, EXACT)
            bounds = self._bounds(self.prediction, answer.buffer, answer.read) if self.prediction else None
            first = answer.start - (0 if answer.read is None else spans[answer.read][1].start)
            part = slice(first, first + len(answer.data))
            rule = replace(rule, unordered=1) if rule.unordered and len(answer.data) % rule.unordered else rule
            origin = f"{answer.origin} at {answer.where}" if answer.where else answer.origin
            yield Check(
                answer.buffer,
                kind,
                answer.data,
                answer.start,
                answer.read,
                rule,
                bounds and (bounds[0][part], bounds[1][part]),
                None,
                origin,
            )

    def mismatches(self, checks: list[Check], actual: Snapshot) -> list[Mismatch]:
        spans = self.case.subject.spans() if actual.reads else []
        found: list[Mismatch] = []
        for check in checks:
            first = check.start - (0 if check.read is None else spans[check.read][1].start)
            whole = _at(actual, check.buffer, check.read)
            part = whole if len(whole) == len(check.expected) else whole[first : first + len(check.expected)]
            found += filter(None, [compare(check, part)])
        return found

    def objections(self, actual: Snapshot) -> list[str]:
        return objections(self.case, self.prediction.expected.buffers if self.prediction else None, actual.buffers)

    def observed(self, outcome: Observation) -> Snapshot:
        buffers = self.case.subject.buffers
        return Snapshot(
            {name: outcome.changed.get(name, buffer.data) for name, buffer in buffers.items()}, outcome.reads
        )

    def _inputs(self) -> set[str]:
        """An own kernel does not say which buffers it only reads, so they are known by staying as they were."""
        if not (self.prediction and self.self_referential):
            return set()
        final, buffers = self.prediction.expected.buffers, self.case.subject.buffers
        judged = {*self.case.rules, *(answer.buffer for answer in self.case.answers)}
        return {name for name, buffer in buffers.items() if final[name] is buffer.data and not buffer.blank} - judged

    def coverage(self, independent_only: bool) -> tuple[int, int]:
        """The words compared in any pass, and the writable words that the unlogged pass skips."""
        plan, compared, total = self.case.subject, 0, 0
        places = [(name, None, len(plan.buffers[name].data), 0) for name in plan.writable - self._inputs()]
        for name, read, count, first in [
            *places,
            *((x.buffer, at, x.count, x.start) for at, (_, x) in enumerate(plan.spans())),
        ]:
            covered = np.full(count, name in self.case.rules and bool(self.case.rules[name].check))
            for check in self.checks:
                if (check.buffer, check.read) == (name, read) and (check.origin or not independent_only):
                    covered[check.start - first :][: len(check.expected)] |= True if check.skip is None else ~check.skip
            compared, total = compared + int(np.count_nonzero(covered)), total + count
        return total if self.logged and not independent_only else compared, total - compared


def _at(snapshot: Snapshot, name: str, read: int | None) -> Array:
    return snapshot.buffers[name] if read is None else snapshot.reads[read]


def _with_data(case: Case, data: Mapping[str, Array]) -> Case:
    def changed(plan: Plan) -> Plan:
        return replace(plan, buffers={k: replace(x, data=data[k]) if k in data else x for k, x in plan.buffers.items()})

    return case.map_plans(changed)


def build_oracle(case: Case, runner: Runner, spec: BackendSpec, timeout: float) -> Oracle:
    """Raises a LanediffError if the case itself is at fault. `spec` gives the compiler for an own kernel."""
    blank = {name: poison(x.type, len(x.data)) for name, x in case.subject.buffers.items() if x.blank}
    oracle = _predicted(_with_data(case, blank), runner, spec, timeout)
    if flipped := _unmistakable_poison(oracle):
        case = _with_data(oracle.case, flipped)
        oracle = (
            _predicted(case, runner, spec, timeout)
            if case.subject.spans() or any(rule.unordered for rule in case.rules.values())
            else Oracle(case, oracle.prediction, oracle.self_referential)
        )
    prediction, case = oracle.prediction, oracle.case
    if not any(len(case.subject.buffers[name].data) for name in case.subject.writable):
        raise InvalidProgram(
            "the case can write no word, so there is nothing to compare",
            "add an Out or InOut buffer that is not empty.",
        )
    if prediction and not oracle.self_referential:
        _check_reference(oracle, prediction)
    # An approximate value that reaches an atomic would be replayed as a slightly different one.
    if (
        prediction
        and prediction.order.logged
        and not case.subject.is_own
        and not prediction.order.logged & prediction.inexact
    ):
        oracle.logged = with_log(case.subject, prediction.order.logged, first_capacity(prediction.order.steps))
    return oracle


def _unmistakable_poison(oracle: Oracle) -> dict[str, Array]:
    """Where the poison would pass for the right answer, its complement is used."""
    flipped: dict[str, Array] = {}
    written = oracle.prediction.written if oracle.prediction else {}
    for check in oracle.checks if any(buffer.blank for buffer in oracle.case.subject.buffers.values()) else ():
        buffer = oracle.case.subject.buffers[check.buffer]
        if buffer.blank:
            passing = (
                np.array(written[check.buffer][check.elements])
                if check.buffer in written
                else np.ones(len(check.expected), bool)
            )
            if found := compare(
                replace(check, skip=None, rule=replace(check.rule, unordered=0)), buffer.data[check.elements]
            ):
                passing[found.wrong] = False
            if passing.any():
                data = flipped.setdefault(check.buffer, buffer.data.copy())
                # In an unordered buffer the answer may land anywhere.
                where = slice(None) if check.rule.unordered else np.flatnonzero(passing) + check.start
                data.view(buffer.type.raw)[where] = ~buffer.data.view(buffer.type.raw)[0]
    return flipped


def _predicted(case: Case, runner: Runner, spec: BackendSpec, timeout: float) -> Oracle:
    prediction = predict(case.specification) if case.specification else None
    inexact, ordered = set(prediction.inexact if prediction else ()), set[str]()
    if case.subject.is_own:
        ordered = set(prediction.order.reach if prediction else ())
        if interpreted := _interpret(case, runner, spec, timeout):
            inexact, ordered = inexact | interpreted.inexact, ordered | interpreted.ordered
            if not prediction:
                prediction = Prediction(Oracle(case, None).observed(interpreted), interpreted.written, Order())
                prediction.inexact = frozenset(inexact)
    elif prediction and prediction.order.logged & inexact:
        ordered = set(prediction.order.reach)
    for name in case.subject.buffers if not case.checks_only else ():
        rule = case.rules.get(name)
        # Sorting parts each value from its own error bound.
        sorted_exactly = rule and rule.unordered and not rule.is_tolerance
        if (name in inexact and not rule) or (sorted_exactly and (name in inexact or _has_slack(prediction, name))):
            message = f"`{name}` depends on approximate or fusable float arithmetic, so its last bits may vary"
            wanted = (f"unordered: {rule.unordered}, " if rule else "") + "rtol: 1e-5"
            raise InvalidProgram(
                message, f"declare a tolerance, as in `compare: {{{name}: {{{wanted}}}}}`.", case.where
            )
        if name in ordered and name not in case.rules:
            fix = f"declare `compare: {{{name}: exact}}` if it cannot vary, or `unordered`, a tolerance or a function."
            raise InvalidProgram(
                f"the order of atomics reaches `{name}`, and this kernel's order cannot be logged", fix, case.where
            )
    return Oracle(case, prediction, self_referential=bool(prediction and not case.specification))


def _has_slack(prediction: Prediction | None, name: str) -> bool:
    bounds = prediction.bounds if prediction else None
    return bool(bounds and (bounds[0].buffers[name] < bounds[1].buffers[name]).any())


def _interpret(case: Case, runner: Runner, spec: BackendSpec, timeout: float) -> Observation | None:
    """The race and memory checks on an own kernel. None if they cannot run and something else can judge it."""
    [ending] = runner.run(replace(spec, name="cpu", fault="", tag=""), [(case.subject, 0)], timeout)
    if isinstance(ending, Unsupported) and (
        case.specification or case.answers or any(x.check for x in case.rules.values())
    ):
        return None
    if isinstance(ending, LanediffError):
        raise ending
    if ending.hazards:
        raise InvalidProgram(*ending.hazards[0].args)
    return ending


def _check_reference(oracle: Oracle, prediction: Prediction) -> None:
    """Known answers check the reference too. If they disagree, no backend can be judged."""
    for found in oracle.mismatches([check for check in oracle.checks if check.origin], prediction.expected):
        check, at = found.check, found.wrong[0]
        wanted, got = (int(side.view(check.type.raw)[at]) for side in (found.expected, found.actual))
        message = (
            f"the reference and {check.origin} disagree on "
            f"{len(found.wrong)} of {len(check.expected)} words of `{check.buffer}`\n"
            f"  {check.buffer}[{check.start + at}] is {check.type.hexadecimal(got)} ({check.type.show(got)}), "
            f"not {check.type.hexadecimal(wanted)} ({check.type.show(wanted)})"
        )
        raise InvalidProgram(message, "correct the answer or the program; if order decides the value, use `compare`.")
    for objection in oracle.objections(prediction.expected):
        raise InvalidProgram(f"on the reference's own result, {objection}", "correct the function or the program.")
