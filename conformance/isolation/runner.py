"""Runs plans on a backend, in a worker process wherever a compiler or a device could crash or hang."""

from __future__ import annotations

import atexit
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, replace
from functools import cache
from typing import Any, TypeVar

from lanediff.backends.engine import Observation
from lanediff.backends.execute import Attempt, execute
from lanediff.backends.registry import engine_for
from lanediff.backends.spec import CUDA_BACKENDS, BackendSpec
from lanediff.reference.errors import Crash, LanediffError, Timeout, Unavailable
from lanediff.reference.language.support import Support
from lanediff.reference.launch.code import Code, OwnKernel
from lanediff.reference.launch.plan import Plan
from lanediff.reports.records import Toolchain

from .worker import Died, Overdue, Worker, as_error

T = TypeVar("T")
Ending = Observation | LanediffError

DEFAULT_TIMEOUT = 60.0
FUZZ_TIMEOUT = 20.0  # for the small programs of campaigns and reductions
STARTUP_TIMEOUT = 120.0  # for a process and its CUDA context, which many workers may be making at once
_last_compiled: dict[str, tuple[BackendSpec, list[Code], Sequence[Any]]] = {}


def _describe(spec: BackendSpec) -> Iterator[tuple[dict[str, str], Support, bool]]:
    engine = engine_for(spec)
    yield dict(engine.describe()), engine.support, engine.runs_own_kernels


def _code(spec: BackendSpec, kernels: list[Code]) -> Iterator[str]:
    yield "\n".join(map(engine_for(spec).code, kernels))


def _warm_up(spec: BackendSpec) -> Iterator[None]:
    engine_for(spec).compile([])
    _last_compiled.pop(spec.name, None)
    yield None


def _run(spec: BackendSpec, attempts: Sequence[Attempt], timeout: float, pooling: bool) -> Iterator[Observation | None]:
    """Yields None once everything is compiled, and then each outcome."""
    engine = engine_for(spec)
    kernels = list({id(kernel): kernel for plan, _ in attempts for kernel in plan.kernels}.values())
    if _last_compiled.get(spec.name, ())[:2] != (spec, kernels):
        _last_compiled.pop(spec.name, None)
        _last_compiled[spec.name] = (spec, kernels, engine.compile(kernels))
    compiled = dict(zip(map(id, kernels), _last_compiled[spec.name][2], strict=True))
    yield None
    yield from execute(engine, attempts, compiled, timeout, pooling)


class Runner:
    def __init__(self) -> None:
        self.workers: dict[tuple[str, bool], Worker] = {}
        self._warm: set[tuple[int, BackendSpec]] = set()
        self._descriptions: dict[BackendSpec, tuple[Toolchain, Support, bool]] = {}

    def close(self) -> None:
        for worker in self.workers.values():
            worker.stop()

    def _worker(self, spec: BackendSpec, kernels: Sequence[Code] = ()) -> Worker | None:
        if spec.name == "cpu" and not any(isinstance(kernel, OwnKernel) for kernel in kernels):
            return None  # pure Python, with a deadline of its own
        # A process can load only one NVRTC, and flags such as -G can disturb its later compilations.
        return self.workers.setdefault((spec.nvrtc, bool(spec.nvrtc_flags)), Worker())

    def _ask(self, worker: Worker | None, function: Callable[..., Iterator[T]], spec: BackendSpec, *args: Any) -> T:
        try:
            [answer] = (
                worker.stream(function, spec, *args, patience=STARTUP_TIMEOUT) if worker else function(spec, *args)
            )
        except (Died, Overdue) as problem:
            message = f"the process for `{spec.label}` {str(problem) or 'hung'} as it started"
            raise Unavailable(message, "check the driver and the toolchain with `lanediff doctor`.") from None
        return answer

    def _description(self, spec: BackendSpec) -> tuple[Toolchain, Support, bool]:
        spec = replace(spec, fault="", mutation=None, tag="")
        if spec not in self._descriptions:
            facts, support, runs_own = self._ask(self._worker(spec), _describe, spec)
            known = {field.name: str(facts[field.name]) for field in fields(Toolchain) if field.name in facts}
            self._descriptions[spec] = Toolchain(**known), support, runs_own
        return self._descriptions[spec]

    def toolchain(self, spec: BackendSpec) -> Toolchain:
        """Raises Unavailable if the backend cannot start."""
        return self._description(spec)[0]

    def support(self, spec: BackendSpec) -> Support:
        return self._description(spec)[1]

    def runs_own_kernels(self, spec: BackendSpec) -> bool:
        return self._description(spec)[2]

    def code(self, spec: BackendSpec, plan: Plan) -> str:
        kernels = _faulty(plan, spec).kernels
        return self._ask(self._worker(spec, kernels), _code, spec, kernels)

    def run(self, spec: BackendSpec, attempts: Sequence[Attempt], timeout: float) -> list[Ending]:
        """One ending for each attempt. A failure costs only the attempt that caused it.

        Raises Unavailable if the backend cannot run them at all, which says nothing about any of them.
        """
        plans = {id(plan): plan for plan, _ in attempts}
        faulty = {key: _faulty(plan, spec) for key, plan in plans.items()}
        return self._run_all(spec, [(faulty[id(plan)], seed) for plan, seed in attempts], timeout)

    def _run_all(
        self, spec: BackendSpec, attempts: Sequence[Attempt], timeout: float, pooling: bool = True
    ) -> list[Ending]:
        endings: list[Ending] = []
        pooling &= len(attempts) > 1 and spec.name in CUDA_BACKENDS
        while rest := attempts[len(endings) :]:
            outcomes, compiled, error = self._run_batch(spec, rest, timeout, pooling)
            endings += outcomes
            plans = list(dict.fromkeys(plan for plan, _ in rest))
            if not error:
                break
            if not compiled and len(plans) > 1:
                # Not by halves: each crash costs a new process and context, which is far more than small modules do.
                alone = (list(same) for _, same in itertools.groupby(rest, key=lambda attempt: id(attempt[0])))
                return endings + [ending for same in alone for ending in self._run_all(spec, same, timeout)]
            if compiled and pooling:
                return endings + self._find_culprit(spec, rest, timeout, error)
            if isinstance(error, Timeout) and spec.mutation is None:
                # A busy machine can make anything late, so it counts only if it is late again on its own.
                outcomes, compiled, error = self._run_batch(spec, [attempts[len(endings)]], timeout, pooling=False)
                endings += outcomes
            if error:
                endings += [error] * (1 if compiled or len(plans) > 1 else len(attempts) - len(endings))
        return endings

    def _find_culprit(
        self, spec: BackendSpec, attempts: Sequence[Attempt], timeout: float, error: LanediffError
    ) -> list[Ending]:
        """Any of the pooled launches may have caused it. A fault of the device that does not recur still counts."""
        endings = self._run_all(spec, attempts, timeout, pooling=False)
        if "CUDA_ERROR" in error.message and all(isinstance(ending, Observation) for ending in endings):
            message = f"{error.message} in one of {len(attempts)} launches that ran together, and in none of them alone"
            endings[0] = Crash(
                message, "run again with `--repeat`; if it stays elusive, check the GPU with `nvidia-smi`."
            )
        return endings

    def _run_batch(
        self, spec: BackendSpec, attempts: Sequence[Attempt], timeout: float, pooling: bool
    ) -> tuple[list[Observation], bool, LanediffError | None]:
        """The outcomes up to the first error, whether everything was compiled, and that error."""
        worker = self._worker(spec, [kernel for plan, _ in attempts for kernel in plan.kernels])
        outcomes: list[Observation] = []
        error: LanediffError | None = None
        compiled, request = False, (spec, attempts, timeout, pooling)
        try:
            if worker and not (worker.process and (worker.process.pid, spec) in self._warm):
                self._ask(worker, _warm_up, spec)
                self._warm.add((worker.process.pid if worker.process else 0, spec))
            for outcome in worker.stream(_run, *request, patience=timeout + 1) if worker else _run(*request):
                compiled = True
                outcomes += [outcome] if outcome else []
        except Died as death:
            error = _death(str(death), compiled)
        except Overdue:
            fix = "raise `--timeout` if it is only slow; otherwise `lanediff reduce` shrinks the case for a report."
            error = Timeout(f"the {'kernel' if compiled else 'compiler'} did not finish within {timeout:g} s", fix)
        except Unavailable:
            if worker and compiled:
                worker.stop()  # it is halfway through a plan
            raise
        except Exception as problem:
            error = as_error(problem)
        if worker and isinstance(error, Crash) and (compiled or "CUDA_ERROR" in error.message):
            worker.stop()  # after a trap, only a new process has a working context
        return outcomes, compiled, error


def _death(how: str, compiled: bool) -> Crash:
    killed = "something outside lanediff killed it, perhaps for memory: run the case again, with fewer `--jobs`."
    crashed = "this is a bug in the toolchain: `lanediff reduce` shrinks the case for a report."
    return Crash(
        f"the worker {how} while {'running' if compiled else 'compiling'} the kernel",
        killed if "KILL" in how else crashed,
    )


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
