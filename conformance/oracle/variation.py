"""Decides where a device may differ from the PTX interpreter, in the buffers for which nobody gave a rule.

An element that no uncertain value reaches may not differ at all. For the others, the interpreter runs again with other
schedules and with its arithmetic jittered, and the device may be a few times as far off as those runs are. The order of
lanes can also move whole values about, which no distance can judge, so such a buffer needs a rule.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from lanediff.backends.engine import Observation, Probe
from lanediff.backends.execute import Attempt
from lanediff.generators.casefile.case import Rule
from lanediff.isolation.runner import Ending
from lanediff.reference.errors import InvalidProgram
from lanediff.reference.launch.plan import Plan
from lanediff.reference.types import Array

from .compare import Check, compare
from .oracle import observed

MARGIN = 4
MAX_TRIALS = 32  # they end as soon as every difference is explained, which mostly takes a few
ROUNDING_PLACES = 16  # how far the order of a sum may move a narrow float, in places of the largest value

Interpret = Callable[[Sequence[Attempt]], list[Ending]]


def variations_of(
    plan: Plan, expected: Observation, actual: Observation, rules: Mapping[str, Rule], interpret: Interpret
) -> list[Variation]:
    """One for each buffer that differs."""
    variations = [Variation(plan, name, expected, actual) for name in plan.buffers if name not in rules]
    variations = [variation for variation in variations if len(variation.differing)]
    run_trials(plan, variations, interpret)
    return variations


def run_trials(plan: Plan, variations: Sequence[Variation], interpret: Interpret) -> None:
    for seed in range(1, MAX_TRIALS + 1):
        if all(variation.explained().all() for variation in variations):
            break
        [trial] = interpret([Attempt(plan, seed, probe=Probe.JITTER)])
        if not isinstance(trial, Observation) or trial.halted:
            break  # as when a loop waits for a value to stop changing
        for variation in variations:
            variation.add(trial)


class Variation:
    """What is known of the elements of one buffer in which the device differs."""

    def __init__(self, plan: Plan, name: str, expected: Observation, actual: Observation) -> None:
        self.name = name
        self._plan = plan
        self._buffer = plan.buffers[name]
        self._type = self._buffer.type
        self._expected = expected
        wanted = self._contents(expected)
        mismatch = compare(Check(name, self._type, wanted), self._contents(actual))
        self.differing = mismatch.wrong if mismatch else np.zeros(0, np.intp)
        self._wanted = wanted[self.differing]
        self._got = self._contents(actual)[self.differing]

        self._trials = 0
        self._spread = np.zeros(len(self.differing))
        self._was_seen = np.zeros(len(self.differing), bool)  # some trial gave the device's value
        self._inexact = np.zeros(len(self.differing), bool)
        self._ordered = np.zeros(len(self.differing), bool)
        self._add_doubts(expected)

    def _contents(self, observation: Observation) -> Array:
        return observation.changed.get(self.name, self._buffer.data)

    def _add_doubts(self, observation: Observation) -> None:
        if doubts := observation.doubts.get(self.name):
            self._inexact |= doubts.inexact[self.differing]
            self._ordered |= doubts.ordered[self.differing]

    def add(self, trial: Observation) -> None:
        self._trials += 1
        self._add_doubts(trial)
        other = self._contents(trial)[self.differing]
        self._was_seen |= _distance(other, self._got) == 0
        self._spread = np.maximum(self._spread, _distance(other, self._wanted))

    def explained(self) -> Array:
        if not self._type.is_float:
            # Each of two lanes may draw the first ticket, but not both.
            return np.asarray(self._was_seen & self._inexact & ~self._ordered)
        place = self._type.float_format.spacing(_numbers(self._wanted))
        # The last rounding of a trial is always a place off, which needs less of a margin.
        bound = np.maximum(MARGIN * self._spread - 2 * place, place)
        distance = _distance(self._got, self._wanted)
        is_near = (distance <= bound) & (np.isfinite(distance) | self._was_seen)
        is_rounding = np.where(self._ordered, distance <= self._rounding_of_sums(), self._inexact)
        return np.asarray(is_near & is_rounding)

    def _rounding_of_sums(self) -> float:
        """The most that the order of additions could change, by the largest value that the launch takes or gives."""
        final = observed(self._plan, self._expected).buffers
        largest = 0.0
        for name, buffer in self._plan.buffers.items():
            doubts = self._expected.doubts.get(name)
            if buffer.type.is_float and (doubts or name not in self._expected.changed):
                largest = max(largest, largest_finite(final[name][doubts.ordered] if doubts else final[name]))
        return largest * share_of_rounding(self._type.float_format.mantissa_bits, ROUNDING_PLACES)

    def _undecided(self) -> Array:
        """Those that no trial explains, and that may be legal all the same."""
        is_open = self._ordered.copy()
        if self.name in self._expected.ordered:  # another order may write where this one did not
            is_open |= _distance(self._wanted, self._buffer.data[self.differing]) == 0
        if not self._type.is_float or self._trials < MAX_TRIALS:
            is_open |= self._inexact
        return np.asarray(is_open & ~self.explained())

    def needs_a_rule(self) -> bool:
        return bool(self._undecided().any())

    def refusal(self) -> InvalidProgram:
        first = int(self._undecided().argmax())
        cause = "approximate or fusable float arithmetic"
        if self._ordered[first] or not self._inexact[first]:
            cause = "the order in which lanes run"
        index = self.differing[first] - self._buffer.lead_elements
        message = (
            f"`{self.name}` depends on {cause}, and only a rule can say whether the device's result is legal\n"
            f"  {self.name}[{index}] is {self._got[first]} on the device, and {self._wanted[first]} on the interpreter"
        )
        fix = (
            f'pass `compare={{"{self.name}": "unordered"}}` if its elements may come in any order, a tolerance such as '
            '`{"atol": 1}` in its place, or `"none"` if your test judges it.'
        )
        return InvalidProgram(message, fix, self._plan.kernels[0].source.file)

    def not_wrong(self) -> Array:
        """For each element of the buffer, whether it differs in a way that is legal, or may be."""
        legal = np.zeros(len(self._buffer.data), bool)
        legal[self.differing] = self.explained() | self._undecided()
        return legal

    def wrong(self) -> Array:
        """For each element of the buffer, whether it differs in a way that cannot be legal."""
        is_wrong = np.zeros(len(self._buffer.data), bool)
        is_wrong[self.differing] = ~self.explained() & ~self._undecided()
        return is_wrong


def share_of_rounding(mantissa_bits: int, places: int) -> float:
    """How much of a value another order of additions may change: half its digits, or at least so many last places."""
    return float(max(2 ** (-mantissa_bits / 2), places * 2.0**-mantissa_bits))


def largest_finite(values: Array) -> float:
    numbers = _numbers(values)
    return float(abs(numbers[np.isfinite(numbers)]).max(initial=0))


def _numbers(values: Array) -> Array:
    with np.errstate(invalid="ignore"):  # for a signalling NaN
        return values.astype(np.float64)


def _distance(first: Array, second: Array) -> Array:
    """0 between two NaNs, and infinite between a NaN and a number."""
    with np.errstate(all="ignore"):
        is_same = (first == second) | (np.isnan(first) & np.isnan(second))
        apart = np.nan_to_num(abs(_numbers(first) - _numbers(second)), nan=np.inf, posinf=np.inf)
    return np.where(is_same, 0, np.maximum(apart, np.finfo(np.float64).smallest_subnormal))
