"""What a case's results are held to. It is worked out once, for all backends."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lanediff.backends.engine import Observation
from lanediff.generators.casefile.case import Answer, Case
from lanediff.generators.casefile.criteria import objections
from lanediff.reference.errors import LanediffError
from lanediff.reference.interpreter.execute import Snapshot
from lanediff.reference.interpreter.leeway import Leeway
from lanediff.reference.interpreter.oracle import Prediction, edges_met
from lanediff.reference.language.support import Edge, Support
from lanediff.reference.launch.plan import Plan
from lanediff.reference.launch.sparse import Part
from lanediff.reference.types import Array

from .atomic_log import LoggedPlan
from .compare import EXACT, Bounds, Check, Mismatch, compare


class View(NamedTuple):
    """Some words that a run lets the host see: a range that is read back, or final contents."""

    buffer: str
    read: int | None  # which range; None for the final contents
    start: int
    size: int

    def of(self, snapshot: Snapshot) -> Array:
        if self.read is not None:
            return snapshot.reads[self.read]
        data = snapshot.buffers[self.buffer]
        return data if self.size == len(data) else data[self.start : self.start + self.size]

    def part(self, start: int, size: int) -> slice:
        """Where some elements of the buffer lie in this view."""
        return slice(start - self.start, start - self.start + size)


class Coverage(NamedTuple):
    compared: int  # words, in any pass
    skipped: int  # writable words that the unlogged pass does not compare


def observed(plan: Plan, observation: Observation) -> Snapshot:
    buffers = {name: observation.changed.get(name, buffer.data) for name, buffer in plan.buffers.items()}
    for name, parts in observation.parts.items():
        buffers[name] = plan.buffers[name].overwritten(parts).data
    return Snapshot(buffers, observation.reads)


@dataclass
class Oracle:
    case: Case  # with its blank buffers poisoned
    prediction: Prediction | None  # None if only known answers can judge the case
    unchecked: bool = False  # no interpreter could run the subject
    parts: Mapping[str, Sequence[Part]] = field(default_factory=dict)  # of large buffers, that the prediction changed
    logged: LoggedPlan | None = field(default=None, repr=False)
    watched: set[str] = field(default_factory=set)  # buffers in which a `compare` function has noticed wrong values
    hazards: Sequence[LanediffError] = ()  # of an own kernel
    fault: LanediffError | None = None  # of the case, which matters only once its hazards are accepted
    leeways: dict[Support, Leeway | None] = field(default_factory=dict, init=False, repr=False)  # those found so far

    @property
    def self_referential(self) -> bool:
        """Whether the prediction comes from the subject itself, on the PTX interpreter."""
        return self.prediction is not None and self.case.specification is None

    @cached_property
    def edges(self) -> set[Edge]:
        return edges_met(self.case.specification) if self.case.specification else set()

    @cached_property
    def views(self) -> dict[tuple[str, int | None], View]:
        plan = self.case.subject
        views = [View(span.buffer, read, span.start, span.count) for read, (_, span) in enumerate(plan.spans())]
        views += [View(name, None, 0, len(buffer.data)) for name, buffer in plan.buffers.items()]
        return {(view.buffer, view.read): view for view in views}

    @cached_property
    def checks(self) -> list[Check]:
        predicted = self.checks_against(self.prediction) if self.prediction else []
        answers = [answer for answer in self.case.answers if answer is not self._handed_over.get(answer.buffer)]
        return predicted + self.checks_on(self.parts) + [self._answer_check(answer) for answer in answers]

    @cached_property
    def _handed_over(self) -> dict[str, Answer]:
        """With no program, a function that takes `expected` gets the buffer's answer, and makes the comparison."""
        case = self.case
        return {
            answer.buffer: answer
            for answer in case.answers
            if not case.specification and case.rules.get(answer.buffer, EXACT).takes_expected
            if answer.read is None and len(answer.data) == len(case.subject.buffers[answer.buffer].data)
        }

    @property
    def held_to_itself(self) -> list[str]:
        """The buffers whose functions would get the subject's own result, on the interpreter, as `expected`."""
        if not self.self_referential:
            return []
        return [name for name, rule in self.case.rules.items() if rule.takes_expected and name not in self._handed_over]

    def checks_against(self, prediction: Prediction) -> list[Check]:
        buffers = self.case.subject.buffers
        views = [view for view in self.views.values() if view.read is not None or not buffers[view.buffer].sparse]
        return list(filter(None, (self._predicted_check(prediction, view) for view in views)))

    def checks_on(self, parts: Mapping[str, Sequence[Part]]) -> list[Check]:
        """A large buffer is compared only where the prediction or the run changed it."""
        if not self.prediction:
            return []
        views = [View(name, None, part.start, len(part.data)) for name in parts for part in parts[name]]
        return list(filter(None, (self._predicted_check(self.prediction, view) for view in views)))

    def _predicted_check(self, prediction: Prediction, view: View) -> Check | None:
        buffer = self.case.subject.buffers[view.buffer]
        rule = self.case.rules.get(view.buffer)
        if self.case.checks_only or (rule and rule.ignored):
            return None
        reach = prediction.order.reach.get(view.buffer)
        is_inexact = view.buffer in prediction.inexact
        if prediction.log and rule and not rule.is_tolerance and not is_inexact:
            rule = None  # a replay leaves nothing to order, so against one only a tolerance loosens the comparison
        if rule and rule.check and (reach is not None or is_inexact or self.self_referential):
            rule = None  # the function alone judges it
            reach = np.broadcast_to(True, len(buffer.data))
        if rule and rule.unordered and view.read is not None:
            return None
        return Check(
            view.buffer,
            buffer.type,
            view.of(prediction.expected),
            start=view.start,
            read=view.read,
            rule=rule or EXACT,
            bounds=self._bounds(prediction, view),
            skip=None if reach is None or rule else reach[view.start : view.start + view.size],
        )

    def _answer_check(self, answer: Answer) -> Check:
        view = self.views[answer.buffer, answer.read]
        rule = self.case.rules.get(answer.buffer, EXACT)
        if rule.unordered and len(answer.data) % rule.unordered:
            rule = replace(rule, unordered=1)
        bounds = self._bounds(self.prediction, view) if self.prediction else None
        part = view.part(answer.start, len(answer.data))
        return Check(
            answer.buffer,
            self.case.subject.buffers[answer.buffer].type,
            answer.data,
            start=answer.start,
            read=answer.read,
            rule=rule,
            bounds=(bounds[0][part], bounds[1][part]) if bounds else None,
            origin=f"{answer.origin} at {answer.where}" if answer.where else answer.origin,
        )

    def _bounds(self, prediction: Prediction, view: View) -> Bounds | None:
        if not prediction.bounds or view.buffer in prediction.inexact or self.case.rules.get(view.buffer) == EXACT:
            return None
        lowest, highest = prediction.bounds
        return view.of(lowest), view.of(highest)

    def mismatches(self, checks: list[Check], actual: Snapshot) -> list[Mismatch]:
        found = []
        for check in checks:
            view = self.views[check.buffer, check.read]
            words = view.of(actual)
            if len(words) != len(check.expected):
                words = words[view.part(check.start, len(check.expected))]
            if mismatch := compare(check, words):
                found.append(mismatch)
        return found

    def objections(self, actual: Snapshot) -> list[str]:
        """What the case's `compare` functions have against a result."""
        expected = {name: answer.data for name, answer in self._handed_over.items()}
        if self.prediction:
            names = self.held_to_itself if self.self_referential else self.case.rules
            expected |= {name: self.prediction.expected.buffers[name] for name in names}
        return objections(self.case, expected, actual.buffers)

    def coverage(self, independent_only: bool = False) -> Coverage:
        """With `independent_only`, a comparison with the prediction does not count."""
        compared = 0
        total = 0
        for view in self._output_views():
            if view.read is None and self.case.subject.buffers[view.buffer].sparse:
                large = self._large_coverage(view.buffer, independent_only)
                compared += large
                total += large
                continue
            compared += int(np.count_nonzero(self._covered(view, independent_only)))
            total += view.size
        if self.logged and not independent_only:
            return Coverage(total, total - compared)
        return Coverage(compared, total - compared)

    def _large_coverage(self, name: str, independent_only: bool) -> int:
        """Of a large buffer, only the answers count, or else the pages that changed."""
        checks = [check for check in self.checks if (check.buffer, check.read) == (name, None)]
        answered = sum(len(check.expected) for check in checks if check.origin)
        if answered or (independent_only and not self.case.rules.get(name, EXACT).check):
            return answered
        return sum(len(check.expected) for check in checks)

    def _output_views(self) -> Iterator[View]:
        outputs = self.case.subject.writable - self._inputs()
        return (view for view in self.views.values() if view.read is not None or view.buffer in outputs)

    def _covered(self, view: View, independent_only: bool) -> Array:
        covered = np.full(view.size, bool(self.case.rules.get(view.buffer, EXACT).check))
        for check in self.checks:
            if (check.buffer, check.read) == (view.buffer, view.read) and (check.origin or not independent_only):
                covered[view.part(check.start, len(check.expected))] |= True if check.skip is None else ~check.skip
        return covered

    def _inputs(self) -> set[str]:
        """An own kernel does not say which buffers it only reads, so they are known by staying as they were."""
        if not (self.prediction and self.self_referential):
            return set()
        final = self.prediction.expected.buffers
        buffers = self.case.subject.buffers
        unchanged = {name for name, buffer in buffers.items() if final[name] is buffer.data and not buffer.blank}
        return unchanged - {*self.case.rules, *(answer.buffer for answer in self.case.answers)}
