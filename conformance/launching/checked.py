"""One launch: on the interpreter with every check, and then on the device, which must agree with it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from lanediff.backends.descriptor import Place
from lanediff.backends.engine import Observation, Probe
from lanediff.backends.execute import Attempt
from lanediff.backends.registry import INTERPRETER
from lanediff.diagnosis.commands import without_commands
from lanediff.diagnosis.results import result_of
from lanediff.generators.arrays import Bound
from lanediff.generators.casefile.case import Case, Rule
from lanediff.isolation.runner import DEFAULT_TIMEOUT, shared_runner
from lanediff.oracle.compare import poisoned
from lanediff.oracle.judge import Judge
from lanediff.oracle.oracle import Oracle, observed
from lanediff.oracle.tolerances import require_tight
from lanediff.oracle.variation import variations_of
from lanediff.oracle.verdict import Verdict, accidents
from lanediff.reference.errors import InputError, LanediffError, Timeout, Unsafe, Unsupported
from lanediff.reference.interpreter.oracle import Prediction
from lanediff.reference.interpreter.order import Order
from lanediff.reference.launch import plan as p
from lanediff.reference.launch.code import Code, Dim3, OwnKernel
from lanediff.reference.launch.shapes import dim3
from lanediff.reference.types import Array
from lanediff.reports.records import Result
from lanediff.reports.terminal import describe_result
from lanediff.session.backends import Request, ResolvedBackends, resolve_backends

from .rules import inputs_are_drawn

SLOW_FIX = "if it is only slow, launch it on smaller arrays or pass a longer `timeout=`."
UNCHECKED_FIX = "avoid the instruction, or run the kernel on a GPU without the checks, with `lanediff.cuda_kernel`."


class Divergence(AssertionError):
    """A result that is not allowed. `result` holds the record, where a backend was judged."""

    result: Result | None = None

    @staticmethod
    def of(result: Result) -> Divergence:
        if result.failure and not result.failure.command:
            result.failure.fix = without_commands(result.failure.fix)
        error = Divergence(describe_result(result))
        error.result = result
        return error


@cache
def backends_for(
    name: str, fault: str = "", ptxas: str = "", device: int = 0, single: bool = False, target: str = ""
) -> ResolvedBackends:
    request = Request([name], [ptxas] if ptxas else [], device=device, fault=fault, single=single, target=target)
    return resolve_backends(request)


def judge_for(backend: str, device: int = 0, target: str = "", timeout: float = DEFAULT_TIMEOUT) -> Judge:
    if not timeout > 0:
        raise InputError("a timeout is a positive number of seconds", "pass one such as `timeout=300`.")
    judge = Judge(shared_runner(), backends_for(backend, device=device, single=True, target=target).specs[0], timeout)
    if judge.backend.place not in (Place.INTERPRETER, Place.GPU):
        raise Unsupported(f"`{backend}` cannot run CUDA kernels", "use a CUDA backend, or `cpu`.")
    return judge


def plan_of(kernel: Code, groups: Dim3, bound: Bound, cluster: Dim3 | None = None, cooperative: bool = False) -> p.Plan:
    if isinstance(kernel, OwnKernel):
        params = tuple(p.param_for(name, arg, bound.buffers) for name, arg in bound.args.items())
        kernel = replace(kernel, params=params, unread_signature=bound.unread_signature)
    launch = p.Launch(kernel, groups, bound.args, cluster, cooperative)
    if launch.lanes > p.MAX_LANES:
        raise InputError(f"a launch has at most {p.MAX_LANES:,} lanes", "use a smaller grid.")
    return p.Plan({name: poisoned(buffer) for name, buffer in bound.buffers.items()}, (launch,))


@dataclass(frozen=True)
class CheckedLaunch:
    judge: Judge
    plan: p.Plan
    rules: Mapping[str, Rule]
    needs_rules: bool = True  # if not, a difference that only a rule could judge is left to the caller

    def run(self) -> Mapping[str, Array]:
        """The final contents of the buffers that changed."""
        __tracebackhide__ = True
        return self.observe().changed

    def observe(self) -> Observation:
        __tracebackhide__ = True
        if self.judge.backend.place is Place.INTERPRETER:
            return self._checked(self.judge, Probe.NOTHING)
        expected = self._checked(self._interpreter, Probe.DOUBTS)
        actual = self.on(self.judge, Attempt(self.plan))
        self.compare(expected, actual)
        return replace(expected, changed=actual.changed)

    @property
    def _interpreter(self) -> Judge:
        return self.judge.on(INTERPRETER)

    def on(self, judge: Judge, attempt: Attempt) -> Observation:
        __tracebackhide__ = True
        [ending] = judge.run([attempt])
        if isinstance(ending, Timeout):
            ending.fix = SLOW_FIX
        if isinstance(ending, LanediffError):
            ending.fix = without_commands(ending.fix)
            raise ending.with_traceback(None)
        return ending

    def _checked(self, judge: Judge, probe: Probe) -> Observation:
        __tracebackhide__ = True
        try:
            observation = self.on(judge, Attempt(self.plan, probe=probe))
        except Unsupported as refusal:
            if "`expect`" in refusal.fix:  # which only a case has
                refusal.fix = UNCHECKED_FIX
            raise
        if hazards := accidents(self.plan, observation):
            raise Unsafe.of(hazards)
        return observation

    def compare(self, expected: Observation, actual: Observation) -> None:
        """Holds what the device did against what the interpreter did."""
        __tracebackhide__ = True
        plan = self.plan
        variations = variations_of(plan, expected, actual, self.rules, self._interpreter.run)
        undecided = [variation for variation in variations if variation.needs_a_rule()]
        legal = {variation.name: variation.not_wrong() for variation in variations}
        case = Case(plan.kernels[0].name, plan, None, rules=self.rules, drawn=True)
        oracle = Oracle(case, Prediction(observed(plan, expected), expected.written, Order(reach=legal)))
        if not inputs_are_drawn():
            for check in oracle.checks:
                require_tight([check])
        mismatches = oracle.mismatches(oracle.checks, observed(plan, actual))
        verdict = Verdict(accidents(plan, actual, checked=True), mismatches, oracle.prediction)
        if verdict.fails:
            raise Divergence.of(result_of(self.judge, oracle, [verdict]))
        if undecided and self.needs_rules:
            raise undecided[0].refusal()


def extents_of(what: str, sizes: object) -> Dim3:
    """From a number, or a sequence of up to three."""
    given = np.ravel(np.array(sizes, object)).tolist()
    if not 1 <= len(given) <= 3 or not all(isinstance(size, int | np.integer) for size in given):
        raise InputError(f"`{sizes}` is not a {what}", "pass a whole number, or `(x, y, z)`.")
    return dim3([int(size) for size in given])
