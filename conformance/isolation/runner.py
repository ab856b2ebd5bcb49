"""Runs plans on a backend, in a worker process wherever a compiler or a device could crash or hang."""

from __future__ import annotations

import atexit
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache
from typing import TypeVar

from lanediff.backends.descriptor import FrontEnd, Place
from lanediff.backends.engine import Observation
from lanediff.backends.execute import Attempt
from lanediff.backends.registry import descriptor_of
from lanediff.backends.spec import BackendSpec
from lanediff.reference.errors import (
    CompilerCrash,
    CompilerTimeout,
    Crash,
    DeviceFault,
    HostFailure,
    LanediffError,
    Timeout,
    Unavailable,
)
from lanediff.reference.language.support import Support
from lanediff.reference.launch.code import Code, CodeKind, OwnKernel
from lanediff.reference.launch.plan import Plan
from lanediff.reports.records import Toolchain

from . import engine_calls
from .worker import Died, Overdue, Worker, as_error

T = TypeVar("T")
Ending = Observation | LanediffError

DEFAULT_TIMEOUT = 60.0
FUZZ_TIMEOUT = 20.0  # for the small programs of campaigns and reductions
STARTUP_TIMEOUT = 120.0  # for a process and its CUDA context, which many workers may be making at once


@dataclass
class _Progress:
    """How far some attempts got, up to the first error."""

    compiled: bool = False
    observations: list[Observation] = field(default_factory=list)
    error: LanediffError | None = None


class Runner:
    def __init__(self) -> None:
        self._workers: dict[tuple[str, bool], Worker] = {}
        self._warm: set[tuple[int, BackendSpec]] = set()  # by process id
        self._descriptions: dict[BackendSpec, engine_calls.Description] = {}
        self._notes: dict[str, None] = {}

    def take_notes(self) -> list[str]:
        """What a report should say of the compilations since the last call, such as which compiler made the PTX."""
        notes = list(self._notes)
        self._notes.clear()
        return notes

    def close(self) -> None:
        for worker in self._workers.values():
            worker.stop()

    def toolchain(self, spec: BackendSpec) -> Toolchain:
        """Raises Unavailable if the backend cannot start."""
        if descriptor_of(spec.name).place is Place.NOWHERE:
            return Toolchain(device="reference interpreter")
        facts = self._description(spec).facts
        return Toolchain(**{fact.name: str(facts[fact.name]) for fact in fields(Toolchain) if fact.name in facts})

    def support(self, spec: BackendSpec) -> Support:
        return self._description(spec).support

    def code(self, spec: BackendSpec, plan: Plan) -> str:
        return self._ask(self._worker(spec, [plan]), engine_calls.code, spec, _faulty(plan, spec).kernels)

    def ptx(self, spec: BackendSpec, kernel: Code) -> str:
        return self._ask(self._worker(spec), engine_calls.ptx, spec, kernel)

    def own_ptx(self, spec: BackendSpec, kernel: OwnKernel) -> tuple[str, str]:
        """The PTX of its whole file, and its symbol there. Its parameters do not matter, and it need have no name."""
        if kernel.kind is CodeKind.PTX:
            return kernel.source.text, kernel.name
        worker = self._workers.setdefault((spec.nvrtc, bool(spec.nvrtc_flags)), Worker())
        return self._ask(worker, engine_calls.own_ptx, spec, kernel)

    def reproducer(self, spec: BackendSpec, plan: Plan) -> Mapping[str, str]:
        return self._ask(self._worker(spec, [plan]), engine_calls.reproducer, spec, *_faulty(plan, spec).kernels)

    def run(self, spec: BackendSpec, attempts: Sequence[Attempt], timeout: float) -> list[Ending]:
        """One ending for each attempt. A failure costs only the attempt that caused it.

        Raises Unavailable if the backend cannot run them at all, which says nothing about any of them.
        """
        faulty = {plan: _faulty(plan, spec) for plan in dict.fromkeys(attempt.plan for attempt in attempts)}
        attempts = [attempt._replace(plan=faulty[attempt.plan]) for attempt in attempts]
        return self._run_all(spec, attempts, timeout)

    def _worker(self, spec: BackendSpec, plans: Sequence[Plan] = ()) -> Worker | None:
        """None where nothing but lanediff's own Python will run, which keeps its own deadline."""
        backend = descriptor_of(spec.name)
        is_ours = backend.place is Place.INTERPRETER and backend.front_end is FrontEnd.EMITTER
        if is_ours and not any(plan.is_own for plan in plans):
            return None
        # A process can load only one NVRTC, and flags such as -G can disturb its later compilations.
        return self._workers.setdefault((spec.nvrtc, bool(spec.nvrtc_flags)), Worker())

    def _ask(self, worker: Worker | None, call: Callable[..., Iterator[T]], spec: BackendSpec, *args: object) -> T:
        try:
            [answer] = _stream(worker, call, spec, *args, patience=STARTUP_TIMEOUT)
        except (Died, Overdue) as problem:
            message = f"the process for `{spec.label}` {problem} as it started"
            raise Unavailable(message, "check the driver and the toolchain with `lanediff doctor`.") from None
        return answer

    def _description(self, spec: BackendSpec) -> engine_calls.Description:
        spec = replace(spec, fault="", mutation=None, tag="", assembler_seconds=0)
        if spec not in self._descriptions:
            self._descriptions[spec] = self._ask(self._worker(spec), engine_calls.describe, spec)
        return self._descriptions[spec]

    def _run_all(
        self, spec: BackendSpec, attempts: Sequence[Attempt], timeout: float, may_pool: bool = True
    ) -> list[Ending]:
        pooling = may_pool and len(attempts) > 1 and descriptor_of(spec.name).place is Place.GPU
        endings: list[Ending] = []
        while rest := attempts[len(endings) :]:
            progress = self._run_batch(spec, rest, timeout, pooling)
            endings += progress.observations
            if not progress.error:
                break
            has_several_plans = any(attempt.plan is not rest[0].plan for attempt in rest)
            if not progress.compiled and has_several_plans:
                return endings + self._run_each_plan_alone(spec, rest, timeout)
            if progress.compiled and pooling:
                return endings + self._find_culprit(spec, attempts[len(endings) :], timeout, progress.error)
            if isinstance(progress.error, Timeout) and spec.mutation is None:
                # A busy machine can make anything late, so it counts only if it is late again on its own.
                progress = self._run_batch(spec, [attempts[len(endings)]], timeout, pooling=False)
                endings += progress.observations
            if progress.error and (progress.compiled or has_several_plans):
                endings.append(progress.error)
            elif progress.error:  # the one plan that is left does not compile, whatever the seed
                endings += [progress.error for _ in attempts[len(endings) :]]
        return endings

    def _run_each_plan_alone(self, spec: BackendSpec, attempts: Sequence[Attempt], timeout: float) -> list[Ending]:
        """Not by halves: each crash costs a new process and context, which is far more than small modules do."""
        endings = []
        for _, of_one_plan in itertools.groupby(attempts, key=lambda attempt: attempt.plan):
            endings += self._run_all(spec, list(of_one_plan), timeout)
        return endings

    def _find_culprit(
        self, spec: BackendSpec, attempts: Sequence[Attempt], timeout: float, error: LanediffError
    ) -> list[Ending]:
        """Any of the pooled launches may have caused it. A fault of the device that does not recur still counts."""
        endings = self._run_all(spec, attempts, timeout, may_pool=False)
        if isinstance(error, DeviceFault) and all(isinstance(ending, Observation) for ending in endings):
            message = f"{error.message} in one of {len(attempts)} launches that ran together, and in none of them alone"
            fix = "run again with `--repeat`; if it stays elusive, check the GPU with `nvidia-smi`."
            endings[0] = DeviceFault(message, fix, detail=error.detail)
        return endings

    def _run_batch(self, spec: BackendSpec, attempts: Sequence[Attempt], timeout: float, pooling: bool) -> _Progress:
        worker = self._worker(spec, [attempt.plan for attempt in attempts])
        progress = _Progress()
        try:
            if worker:
                self._warm_up(worker, spec)
            for item in _stream(worker, engine_calls.run, spec, attempts, timeout, pooling, patience=timeout + 1):
                progress.compiled = True
                if isinstance(item, Observation):
                    progress.observations.append(item)
                else:
                    self._notes |= dict.fromkeys(item.notes)
        except Died as death:
            progress.error = _death(death, progress.compiled)
        except Overdue:
            progress.error = _lateness(timeout, progress.compiled)
        except Unavailable:
            if worker and progress.compiled:
                worker.stop()  # it is halfway through a plan
            raise
        except Exception as problem:
            progress.error = as_error(problem)
        crashed_running = progress.compiled and isinstance(progress.error, Crash)
        if worker and (crashed_running or isinstance(progress.error, DeviceFault)):
            worker.stop()  # after a trap, only a new process has a working context
        return progress

    def _warm_up(self, worker: Worker, spec: BackendSpec) -> None:
        if worker.process and (worker.process.pid, spec) in self._warm:
            return
        self._ask(worker, engine_calls.warm_up, spec)
        if worker.process:
            self._warm.add((worker.process.pid, spec))


def _stream(
    worker: Worker | None, call: Callable[..., Iterator[T]], *args: object, patience: float = math.inf
) -> Iterator[T]:
    return worker.stream(call, *args, patience=patience) if worker else call(*args)


def _death(death: Died, compiled: bool) -> Crash:
    message = f"the worker {death} while {'running' if compiled else 'compiling'} the kernel"
    if death.signal == "SIGKILL":
        fix = "something outside lanediff killed it, perhaps for memory: run the case again, with fewer `--jobs`."
        return HostFailure(message, fix)
    fix = "this is a bug in the toolchain: `lanediff reduce` shrinks the case for a report."
    kind = Crash if compiled else CompilerCrash
    return kind(message, fix, detail=str(death))


def _lateness(timeout: float, compiled: bool) -> Timeout:
    fix = "raise `--timeout` if it is only slow; otherwise `lanediff reduce` shrinks the case for a report."
    if compiled:
        return Timeout(f"the kernel did not finish within {timeout:g} s", fix)
    return CompilerTimeout(f"the compiler did not finish within {timeout:g} s", fix)


def _faulty(plan: Plan, spec: BackendSpec) -> Plan:
    if not spec.fault:
        return plan
    from lanediff.backends.faults.named import with_fault

    return with_fault(plan, spec.fault)


@cache
def shared_runner() -> Runner:
    """The one for this process."""
    runner = Runner()
    atexit.register(runner.close)
    return runner
