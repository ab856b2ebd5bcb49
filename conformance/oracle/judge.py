"""Runs cases on one backend and decides whether what happened is allowed."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lanediff.backends.descriptor import Descriptor, Place
from lanediff.backends.emit.targets import runs_on
from lanediff.backends.engine import Observation
from lanediff.backends.execute import Attempt
from lanediff.backends.registry import INTERPRETER, descriptor_of, own_compiler_of, with_own_compiler
from lanediff.backends.spec import BackendSpec
from lanediff.isolation.runner import Ending, Runner
from lanediff.reference.errors import InputError, InvalidProgram, LanediffError, Unsafe, Unsupported
from lanediff.reference.interpreter.execute import Snapshot, unconverged
from lanediff.reference.interpreter.leeway import Leeway
from lanediff.reference.interpreter.oracle import replay
from lanediff.reference.interpreter.replay import ImpossibleLog
from lanediff.reference.language.nodes import Kernel
from lanediff.reference.language.support import EVERYTHING, Support
from lanediff.reference.launch.code import CodeKind
from lanediff.reference.launch.plan import Plan, Read
from lanediff.reports.records import Status

from .atomic_log import MAX_RECORDS, LoggedPlan, with_log
from .auto_rule import allow_variation
from .blind_spots import blind_spots
from .budgets import counts_of, overspending
from .excuses import excused, leeway_in_order, leeway_of, unexcused, without_open_words
from .oracle import Coverage, Oracle, observed
from .verdict import Verdict, accidents

UNDECIDED_ORDER = "runs with too many atomics on a cell to check their program order"
NO_ANSWER_FIX = (
    "add a `program`, `model` or `expect`, or ask for the race and memory checks alone with `compare: none`."
)
OBJECTION_FIX = "compare the result with what the function asks of it; `--backend reference` shows that it can be met."


@dataclass(frozen=True)
class Judge:
    runner: Runner
    spec: BackendSpec
    timeout: float

    @property
    def backend(self) -> Descriptor:
        return descriptor_of(self.spec.name)

    @property
    def support(self) -> Support:
        return self.runner.support(self.spec)

    def on(self, backend: str) -> Judge:
        """With the same toolchain, target and fault, on another backend."""
        target = self.spec.target
        if self.backend.place is Place.GPU and descriptor_of(backend).place is not Place.GPU:
            target = target or self.runner.toolchain(self.spec).arch
        return self.using(replace(self.spec, name=backend, target=target, tag=""))

    def using(self, spec: BackendSpec) -> Judge:
        """With other settings, but the same compiler for a user's files."""
        return replace(self, spec=with_own_compiler(spec, own_compiler_of(self.spec)))

    def run(self, attempts: Sequence[Attempt]) -> list[Ending]:
        return self.runner.run(self.spec, attempts, self.timeout)

    def interpret(self, attempts: Sequence[Attempt]) -> list[Ending]:
        """On the PTX interpreter, with no fault injected."""
        return replace(self, spec=replace(self.spec, fault="")).on(INTERPRETER).run(attempts)

    def coverage(self, oracle: Oracle) -> Coverage:
        """It proves nothing that the PTX interpreter agrees with itself."""
        independent_only = oracle.self_referential and self.backend.place is Place.INTERPRETER
        return without_open_words(oracle, leeway_of(oracle, self.support), oracle.coverage(independent_only))

    def unmet(self, needs: str) -> Unsupported | None:
        """Why this backend is no device for a case that tests one, if it is not."""
        if not needs:
            return None
        backend = self.backend
        if backend.place not in (Place.INTERPRETER, Place.NOWHERE) and CodeKind.PTX in backend.accepts:
            arch = self.runner.toolchain(self.spec).arch
            if not arch.startswith("sm_") or runs_on(needs, arch):
                return None
        message = f"it tests a GPU of {needs} or later, and `{self.spec.name}` has none"
        return Unsupported(message, "run it on such a GPU, with `--backend cuda`.")

    def obstacle(self, oracle: Oracle) -> LanediffError | None:
        """Why this backend cannot judge this case, if it cannot."""
        case = oracle.case
        name = self.spec.name
        if oracle.hazards:
            return Unsafe.of(oracle.hazards)
        if oracle.fault:
            return oracle.fault
        if not case.subject.kinds <= self.backend.accepts:
            return Unsupported(f"`{name}` cannot run CUDA kernels", "use a CUDA backend, or `cpu`.")
        compares_with_itself = oracle.self_referential and self.backend.place is Place.INTERPRETER
        if compares_with_itself and not case.checks_only and not self.coverage(oracle).compared:
            message = "on the PTX interpreter this kernel would be compared only with itself"
            return InvalidProgram(message, NO_ANSWER_FIX, case.where)
        if compares_with_itself and oracle.held_to_itself:
            buffer = oracle.held_to_itself[0]
            message = f"the `compare` function of `{buffer}` would get the kernel's own result as `expected`"
            fix = "give the whole buffer's answer in a `model` or `expect`, or have the function work it out."
            return InvalidProgram(message, fix, case.where)
        if lacking := self._lacking(oracle):
            fix = "implement it, and add it to the backend's `support`."
            return Unsupported(f"`{name}` does not support {lacking}", fix)
        try:
            leeway_of(oracle, self.support)
        except Unsupported as refusal:
            return refusal
        return None

    def _lacking(self, oracle: Oracle) -> str:
        support = self.support
        if support == EVERYTHING:
            return ""
        plan = oracle.logged.plan if oracle.logged else oracle.case.subject
        for kernel in plan.kernels_of(Kernel):
            if lacking := support.lacking(kernel):
                return lacking
        return ""

    def verdict(self, oracle: Oracle) -> Verdict:
        return next(self.verdicts([oracle]))[0]

    def verdicts(self, oracles: Sequence[Oracle], seeds: Sequence[int] = (0,)) -> Iterator[list[Verdict]]:
        """For each case, a verdict for each seed. All the kernels are compiled together."""
        attempts = []
        for oracle in oracles:
            for seed in seeds:
                attempts.append(Attempt(oracle.case.subject, seed, oracle.unchecked))
                if oracle.logged:
                    attempts.append(Attempt(oracle.logged.plan, seed))
        endings = self.run(attempts)[::-1]  # taken from the end, so that each is freed once it is judged
        for oracle in oracles:
            logged = oracle.logged
            leeway = leeway_of(oracle, self.support)
            verdicts = []
            for seed in seeds:
                verdicts.append(_plain_verdict(oracle, leeway, endings.pop(), self))
                if logged:
                    logged_pass = self._with_room(oracle, logged, endings.pop(), seed)
                    _add_logged_pass(verdicts[-1], oracle, self.support, *logged_pass)
            yield verdicts

    def _with_room(self, oracle: Oracle, logged: LoggedPlan, ending: Ending, seed: int) -> tuple[LoggedPlan, Ending]:
        """Runs the logged pass again for as long as its log overflows."""
        while isinstance(ending, Observation) and not ending.hazards and logged.records(ending) > logged.capacity:
            if logged.capacity >= MAX_RECORDS:
                message = f"the atomics would log over {MAX_RECORDS:,} values"
                return logged, Unsupported(message, "use fewer lanes on each cell.")
            logged = with_log(oracle.case.subject, logged.logged, min(2 * logged.records(ending), MAX_RECORDS))
            oracle.logged = logged
            [ending] = self.run([Attempt(logged.plan, seed)])
        return logged, ending


def _plain_verdict(oracle: Oracle, leeway: Leeway | None, ending: Ending, judge: Judge) -> Verdict:
    ending = excused(oracle, leeway, ending)
    if isinstance(ending, LanediffError):
        return Verdict([ending])
    plan = oracle.case.subject
    if plan.is_own and ending.halted:
        return Verdict(accidents(plan, ending), halted=True)
    actual = observed(plan, ending)
    verdict = Verdict(
        errors=accidents(plan, ending, checked=not oracle.unchecked),
        mismatches=unexcused(oracle, leeway, oracle.mismatches(oracle.checks + oracle.checks_on(ending.parts), actual)),
        prediction=oracle.prediction,
        telemetry=counts_of(ending),
        overruns=ending.overruns,
    )
    allow_variation(oracle.case, verdict, judge.interpret)
    if verdict.without_hazards().status is Status.PASS:
        verdict.errors += _unconverged(plan, ending)
    if verdict.without_hazards().status is not Status.INVALID and (objections := _objections(oracle, actual)):
        verdict.errors += objections
        verdict.rejected = hashlib.sha256(b"".join(data.tobytes() for data in actual.buffers.values())).digest()
    if verdict.status is Status.PASS:
        is_interpreted = (
            judge.backend.place is Place.INTERPRETER and not oracle.case.needs
        )  # such a case is there only for blame
        verdict.errors += blind_spots(oracle, ending, actual, is_interpreted)
    verdict.errors += overspending(oracle, verdict.telemetry)
    if oracle.case.count:
        verdict.counts = oracle.case.count(actual.buffers)
    return verdict


def _objections(oracle: Oracle, actual: Snapshot) -> list[LanediffError]:
    try:
        return [
            LanediffError(objection, oracle.case.advice or OBJECTION_FIX) for objection in oracle.objections(actual)
        ]
    except InputError as error:
        if not oracle.case.specification:
            raise
        # The function ran on the reference's result, so it is this result that it cannot make sense of.
        return [LanediffError(error.message, OBJECTION_FIX, error.where)]


def _unconverged(plan: Plan, observation: Observation) -> Iterator[LanediffError]:
    """Order may decide how soon a window converges. One that did not is never reported as a result."""
    steps = [(label, step) for label, step in plan.actions() if isinstance(step, Read) for _ in step.spans]
    for (label, step), data in zip(steps, observation.reads, strict=True):
        if step.is_flag and data.any():
            yield unconverged(label, step.spans[0].buffer)


def _add_logged_pass(verdict: Verdict, oracle: Oracle, support: Support, logged: LoggedPlan, ending: Ending) -> None:
    """The result must be one that the reference gives when it replays the order that the log shows."""
    plan = oracle.case.subject
    ending = excused(oracle, leeway_of(oracle, support), ending)
    if isinstance(ending, LanediffError):
        _add_mishaps(verdict, [ending])
        return
    if mishaps := accidents(plan, ending):
        _add_mishaps(verdict, mishaps)
        return
    log = logged.log(ending)
    actual = observed(plan, ending)
    verdict.order = hashlib.sha256(log.values[np.argsort(log.lanes, kind="stable")].tobytes()).digest()
    closest = None
    try:
        leeway = leeway_in_order(oracle, support, log)
    except Unsupported as refusal:
        _add_mishaps(verdict, [refusal])
        return
    try:
        for prediction in replay(plan, log):
            mismatches = unexcused(oracle, leeway, oracle.mismatches(oracle.checks_against(prediction), actual))
            if not mismatches:
                if prediction.is_order_undecided:
                    verdict.counts[UNDECIDED_ORDER] = 1
                return
            closest = closest or (mismatches, prediction)
    except (ImpossibleLog, InvalidProgram) as error:
        verdict.errors.append(error)
    # This pass fails, whether or not the plain one could be judged.
    verdict.errors = [error for error in verdict.errors if not isinstance(error, Unsupported)]
    verdict.unexplained = logged, ending
    if closest and not verdict.mismatches:
        verdict.mismatches, verdict.prediction = closest


def _add_mishaps(verdict: Verdict, mishaps: list[LanediffError]) -> None:
    """Of a logged pass. That one pass is unsupported must not hide that the other fails."""
    if isinstance(mishaps[0], Unsupported) and verdict.fails:
        return
    if not verdict.errors or verdict.status is Status.UNSUPPORTED:
        verdict.errors = mishaps
