"""Tells a change that loops without end from one that is only slow, by counting trips and not seconds.

A timeout proves nothing, since a busy machine makes anything late. So each lane is made to count the labels that it
passes, and to trap past a limit. The least limit that the unchanged code stays under is found first. A change that
goes past several times that is wrong on any machine.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from lanediff.backends.spec import BackendSpec
from lanediff.isolation.runner import DEFAULT_TIMEOUT, shared_runner
from lanediff.oracle.judge import Judge
from lanediff.oracle.oracle import Oracle
from lanediff.oracle.verdict import INCONCLUSIVE, Verdict

LIMITS = [4**power for power in range(3, 12)]
MARGIN = 4  # a lane that retries an atomic makes more trips in some orders than in others

# Only the emitter's own PTX is read, so patterns serve.
_BODY = re.compile(r"^\{$", re.MULTILINE)
_LABEL = re.compile(r"^\$\w+:$", re.MULTILINE)
_COUNTER = ".reg .u32 %trips; .reg .pred %too_many; mov.u32 %trips, 0;"
_COUNT = "add.u32 %trips, %trips, 1; setp.gt.u32 %too_many, %trips, {limit}; @%too_many trap;"


@dataclass(frozen=True)
class TripLimit:
    """A change to PTX. It comes after the mutation, if there is one, which must not alter the counting."""

    limit: int
    mutation: Callable[[str], str] | None

    def __call__(self, ptx: str) -> str:
        if self.mutation:
            ptx = self.mutation(ptx)
        ptx = _BODY.sub(rf"\g<0> {_COUNTER}", ptx)
        return _LABEL.sub(rf"\g<0> {_COUNT.format(limit=self.limit)}", ptx)


def verdict_by_trips(oracle: Oracle, unchanged: BackendSpec, changed: BackendSpec) -> Verdict | None:
    """None if the unchanged code passes under no limit."""
    for limit in LIMITS:
        kind = _verdict_within(limit, oracle, unchanged).kind
        if kind is None:
            return _verdict_within(MARGIN * limit, oracle, changed)
        if kind in INCONCLUSIVE:
            break
    return None


def _verdict_within(limit: int, oracle: Oracle, spec: BackendSpec) -> Verdict:
    limited = replace(spec, mutation=TripLimit(limit, spec.mutation))
    return Judge(shared_runner(), limited, DEFAULT_TIMEOUT).verdict(oracle)
