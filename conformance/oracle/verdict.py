"""What was wrong with one run of a case, if anything."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from lanediff.backends.engine import Observation
from lanediff.reference.errors import FailureKind, Hazard, LanediffError, Unsafe
from lanediff.reference.interpreter.oracle import Prediction
from lanediff.reference.launch.plan import Plan
from lanediff.reports.records import FAILING, Status

from .atomic_log import LoggedPlan
from .compare import Mismatch

STATUSES = {
    FailureKind.WRONG_RESULT: Status.DIVERGED,
    FailureKind.HAZARD: Status.DIVERGED,
    FailureKind.UNSAFE: Status.UNSAFE,
    FailureKind.BUDGET: Status.DIVERGED,
    FailureKind.CONTRACT: Status.DIVERGED,
    FailureKind.INPUT: Status.INVALID,
    FailureKind.INVALID: Status.INVALID,
    FailureKind.UNSUPPORTED: Status.UNSUPPORTED,
    FailureKind.UNAVAILABLE: Status.CRASHED,
    FailureKind.CRASH: Status.CRASHED,
    FailureKind.COMPILER_CRASH: Status.CRASHED,
    FailureKind.DEVICE_FAULT: Status.CRASHED,
    FailureKind.HOST: Status.CRASHED,
    FailureKind.INTERNAL: Status.CRASHED,
    FailureKind.TIMEOUT: Status.TIMEOUT,
    FailureKind.COMPILER_TIMEOUT: Status.TIMEOUT,
}
# These fail a case without showing that the code under test is wrong.
INCONCLUSIVE = frozenset({FailureKind.TIMEOUT, FailureKind.COMPILER_TIMEOUT, FailureKind.HOST, FailureKind.INTERNAL})
LOWERING_FIX = "the program is valid, so look for a guard, barrier, atomic or rounding that was lost in lowering it."


@dataclass
class Verdict:
    """On one run of a case, with its logged pass if it has one."""

    errors: list[LanediffError] = field(default_factory=list)
    mismatches: list[Mismatch] = field(default_factory=list)
    prediction: Prediction | None = None  # what the mismatches were found against
    telemetry: dict[str, int] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)  # the case's own, and what could not be checked
    order: bytes = b""  # identifies the order that the atomics took
    overruns: Sequence[tuple[str, int]] = ()
    unexplained: tuple[LoggedPlan, Observation] | None = None  # a logged pass that no replay gives
    rejected: bytes = b""  # identifies the buffers that a `compare` function rejected
    halted: bool = False  # a hazard stopped an own kernel, so nothing else could be judged

    @property
    def hazards(self) -> list[LanediffError]:
        """Those of an own kernel."""
        return [error for error in self.errors if error.kind is FailureKind.UNSAFE]

    def without_hazards(self) -> Verdict:
        return replace(self, errors=[error for error in self.errors if error.kind is not FailureKind.UNSAFE])

    @property
    def kind(self) -> FailureKind | None:
        if self.errors:
            return self.errors[0].kind
        return FailureKind.WRONG_RESULT if self.mismatches else None

    @property
    def status(self) -> Status:
        return STATUSES[self.kind] if self.kind else Status.PASS

    @property
    def fails(self) -> bool:
        return self.status in FAILING


def accidents(plan: Plan, observation: Observation, checked: bool = False) -> list[LanediffError]:
    """A hazard is an own kernel's fault. In a program that the reference passed, it is the lowering's.

    So is a stray store on a device, if the interpreter has `checked` the kernel.
    """
    errors: list[LanediffError]
    if plan.is_own:
        errors = [hazard.recast(Unsafe) for hazard in observation.hazards]
    else:
        errors = [_of_the_lowering(hazard) for hazard in observation.hazards[:1]]
    stray = Unsafe if plan.is_own and not checked else Hazard
    for name, index in observation.overruns:
        message = f"a store to {name}[{index}] landed in the guard words outside the buffer"
        fix = "a lane that a guard should turn away is storing: check the branch around the store."
        errors.append(stray(message, fix))
    return errors


def _of_the_lowering(hazard: LanediffError) -> Hazard:
    error = Hazard(hazard.message, LOWERING_FIX)
    error.moments = hazard.moments
    error.ptx = hazard.ptx
    return error
