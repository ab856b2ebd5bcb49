"""Sorts a test's outcomes into kinds, and reads the histogram in which a device counted them."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from lanediff.reference.errors import InputError
from lanediff.reference.types import Array

from .model import Outcome, allowed_outcomes
from .threads import Litmus, Operation

MAX_BINS = 1 << 16
FORBIDDEN_SHOWN = 4


def _interleavings(threads: Sequence[Sequence[Operation]]) -> Iterator[list[Operation]]:
    if not any(threads):
        yield []
    for number, thread in enumerate(threads):
        if thread:
            rest = [*threads[:number], thread[1:], *threads[number + 1 :]]
            yield from ([thread[0], *later] for later in _interleavings(rest))


def _outcome_of(test: Litmus, in_order: Iterable[Operation]) -> Outcome:
    values = dict.fromkeys(test.observed, 0)
    for operation in in_order:
        if not operation.location or (operation.guard and not values[operation.guard]):
            continue
        old = values[operation.location]
        new = values[operation.value] if isinstance(operation.value, str) else operation.value
        if operation.update == "add":
            new += old
        if operation.writes:
            values[operation.location] = new
        if operation.register:
            values[operation.register] = old
    return tuple(values.values())


class Outcomes:
    """A histogram has a bin for each outcome, whose values are the digits of the bin's number."""

    def __init__(self, test: Litmus) -> None:
        self.test = test
        self.allowed = allowed_outcomes(test)
        accesses = [[operation for operation in thread if operation.location] for thread in test.threads]
        self.serial = {_outcome_of(test, itertools.chain(*order)) for order in itertools.permutations(accesses)}
        self.sequential = {_outcome_of(test, order) for order in _interleavings(accesses)}
        self.weak = self.allowed - self.sequential
        self.base = max(map(max, self.allowed)) + 2  # the highest digit stands for any value that is too large
        self.bins: int = self.base ** len(test.observed)
        if self.bins > MAX_BINS:
            raise InputError(f"the test has over {MAX_BINS:,} outcomes to count", "use smaller values or fewer loads.")

    def seen_in(self, histogram: Array) -> dict[Outcome, int]:
        shape = [self.base] * len(self.test.observed)
        by_outcome = histogram.reshape(shape)
        return {tuple(digits): int(by_outcome[tuple(digits)]) for digits in np.argwhere(by_outcome).tolist()}

    def counts(self, histogram: Array) -> dict[str, int]:
        """A weak outcome that never showed is listed too."""
        seen = self.seen_in(histogram)
        counts = {"runs": sum(seen.values())}
        if interleaved := self.sequential - self.serial:
            counts["interleaved"] = sum(seen.get(outcome, 0) for outcome in interleaved)
        for guard in (operation.guard for operation in self.test.operations if operation.guard):
            place = self.test.observed.index(guard)
            counts[f"loads behind @{guard}"] = sum(count for outcome, count in seen.items() if outcome[place])
        for outcome in sorted(self.weak):
            counts[f"weak {self.describe(outcome)}"] = seen.get(outcome, 0)
        counts["forbidden"] = sum(count for outcome, count in seen.items() if outcome not in self.allowed)
        return counts

    def objection(self, histogram: Array, runs: int) -> str | None:
        seen = self.seen_in(histogram)
        if sum(seen.values()) != runs:
            return f"the test ran {runs:,} times, and {sum(seen.values()):,} outcomes were counted"
        forbidden = sorted(seen.keys() - self.allowed, key=seen.__getitem__, reverse=True)
        lines = [
            f"the forbidden outcome {self.describe(outcome)} showed in {seen[outcome]:,} of {runs:,} runs"
            for outcome in forbidden[:FORBIDDEN_SHOWN]
        ]
        return "\n  ".join(lines) or None

    def describe(self, outcome: Outcome) -> str:
        """Leaves out a location that holds the only value that it can."""
        parts = []
        for place, (name, value) in enumerate(zip(self.test.observed, outcome, strict=True)):
            if value == self.base - 1:
                parts.append(f"{name}>{value - 1}")
            elif name in self.test.registers or any(other[place] != value for other in self.allowed):
                parts.append(f"{name}={value}")
        return " ".join(parts)
