"""The Python API: run and compare kernels on NumPy arrays, and assert that a case conforms."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from lanediff.backends.descriptor import Place
from lanediff.backends.execute import Attempt
from lanediff.diagnosis.diffs import first_words
from lanediff.generators.arrays import Bound, bind_own, bind_program, elements_of
from lanediff.generators.casefile.case import Answer, Case
from lanediff.generators.tensors import Tensors
from lanediff.generators.views import type_of
from lanediff.isolation.runner import DEFAULT_TIMEOUT, shared_runner
from lanediff.isolation.signatures import signatures_of
from lanediff.launching.checked import CheckedLaunch, Divergence, backends_for, plan_of
from lanediff.launching.cuda import own_kernel
from lanediff.launching.rules import inputs_are_drawn, read_rule, require_buffer, rules_by_buffer
from lanediff.oracle.compare import Check, compare
from lanediff.oracle.judge import Judge
from lanediff.oracle.tolerances import require_tight
from lanediff.oracle.verdict import accidents
from lanediff.reference.errors import Crash, InputError, InvalidProgram, LanediffError, Unsafe, Unsupported
from lanediff.reference.interpreter.oracle import predict
from lanediff.reference.language.parser import parse_kernel
from lanediff.reference.launch import plan as p
from lanediff.reference.launch.code import Code, Dim3, OwnKernel
from lanediff.reference.launch.shapes import WORKGROUP_FIX, dim3, is_workgroup
from lanediff.reference.launch.signature import Signatures
from lanediff.reference.types import BOOL, Array
from lanediff.reports.records import Run, Status
from lanediff.reports.terminal import diff_lines
from lanediff.session.backends import ResolvedBackends
from lanediff.session.events import Finished
from lanediff.session.expectations import load_expectations
from lanediff.session.session import Session, Settings
from lanediff.session.suites import select_case, select_cases

REFUSALS = {Status.INVALID: InvalidProgram, Status.UNSUPPORTED: Unsupported}
Grid = int | Sequence[int]  # a number of lanes, or the workgroups in x, y and z


def run(
    *selectors: str | os.PathLike[str], backend: str = "cuda", repeat: int = 1, fault: str = "", jobs: int = 0
) -> Run:
    """What `lanediff run` does, without printing."""
    refs = select_cases(selectors)
    settings = Settings(repeat, expectations=load_expectations([], strict=bool(fault)), jobs=jobs)
    with Session(backends_for(backend, fault), settings) as session:
        [record] = [event.run for event in session.run(refs) if isinstance(event, Finished)]
    return record


def load_case(*selectors: str | os.PathLike[str]) -> Case:
    """One case: an id of the shipped suites, a file with one case, or a file and an id."""
    return select_case(selectors).build()


def assert_conforms(case: Case, backend: str = "cuda", *, fault: str = "", ptxas: str = "", device: int = 0) -> None:
    """Raises Divergence unless the backend's result is allowed, and InvalidProgram if the case has no meaning."""
    __tracebackhide__ = True
    _assert_on(case, backends_for(backend, fault, ptxas, device))


def _assert_on(case: Case, backends: ResolvedBackends, timeout: float = DEFAULT_TIMEOUT) -> None:
    __tracebackhide__ = True
    for event in Session(backends, Settings(timeout=timeout)).judge(case):
        result = event.result
        if not result.failure:
            continue
        if result.hazards:
            raise Unsafe.of([Unsafe(x.message, x.fix, x.where, tuple(x.lines)) for x in result.hazards])
        if result.status in REFUSALS:
            raise REFUSALS[result.status](result.failure.message, result.failure.fix)
        raise Divergence.of(result)


def assert_equal(
    actual: npt.ArrayLike, expected: npt.ArrayLike, *, ulp: int = 0, rtol: float = 0, atol: float = 0
) -> None:
    """Compares as a run does: by bits unless given a tolerance, with any NaN equal to any NaN."""
    __tracebackhide__ = True
    kind = type_of("actual", np.asarray(Tensors().as_array("actual", actual)).dtype)
    got = elements_of("actual", actual, kind)
    wanted = elements_of("expected", expected, kind)
    if len(got) != len(wanted):
        raise Divergence(f"there are {len(got)} elements, and {len(wanted)} were expected")
    check = Check("actual", kind, wanted, rule=read_rule({"ulp": ulp, "rtol": rtol, "atol": atol}))
    if not inputs_are_drawn():
        require_tight([check])
    if mismatch := compare(check, got):
        lines = [text.plain for text in diff_lines(first_words(mismatch))]
        raise Divergence("\n".join([f"{len(mismatch.wrong):,} of {len(got):,} words differ", *lines]))


class Runnable:
    """A kernel on one backend. It is compiled on its first call, and its inputs are never changed."""

    def __init__(self, kernel: Code, backends: ResolvedBackends, timeout: float = DEFAULT_TIMEOUT) -> None:
        self.kernel = kernel
        self._timeout = timeout
        self._backends = backends

    def run(self, grid: Grid, /, **args: Any) -> dict[str, Array]:
        """The final contents of each writable buffer, flat. A hazard in an own kernel raises Unsafe."""
        __tracebackhide__ = True
        bound, _ = self._bind(args)
        plan = plan_of(self.kernel, _groups(grid, self.kernel), bound)
        changed = self._changed(plan)
        final = {}
        for name, place in bound.places.items():
            if place.buffer in plan.writable:
                buffer = plan.buffers[place.buffer]
                data = changed.get(place.buffer, buffer.data)[place.elements]
                final[name] = data != 0 if buffer.type is BOOL else data.copy()
        return final

    def _changed(self, plan: p.Plan) -> Mapping[str, Array]:
        __tracebackhide__ = True
        judge = Judge(shared_runner(), self._backends.specs[0], self._timeout)
        prediction = None if plan.is_own else predict(plan)  # which also refuses an invalid program
        if judge.backend.place is Place.NOWHERE:
            if not prediction:
                raise Unsupported("the reference cannot run CUDA kernels", "use a CUDA backend, or `cpu`.")
            return prediction.expected.buffers
        if plan.is_own and judge.backend.place is Place.GPU:
            # As in a case, a kernel that the interpreter cannot run still gets to the device.
            with suppress(Unsupported):
                return CheckedLaunch(judge, plan, {}, needs_rules=False).run()
        [ending] = judge.run([Attempt(plan, unchecked=plan.is_own)])
        if isinstance(ending, LanediffError):
            raise ending
        if errors := accidents(plan, ending):
            raise Unsafe.of(errors) if plan.is_own else errors[0].recast(Crash)
        return ending.changed

    def check(
        self,
        grid: Grid,
        expect: Mapping[str, Any] | None = None,
        compare: Mapping[str, Mapping[str, Any] | str] | None = None,
        /,
        **args: Any,
    ) -> None:
        """Judges one launch as a case file would. `compare` gives buffers a rule, such as `{"rtol": 1e-5}`."""
        __tracebackhide__ = True
        bound, signatures = self._bind(args)
        plan = plan_of(self.kernel, _groups(grid, self.kernel), bound)
        answers = tuple(_answer(name, values, bound) for name, values in (expect or {}).items())
        rules = rules_by_buffer(compare or {}, bound, signatures)
        for name, rule in rules.items():
            if rule.ignored and (not plan.is_own or any(answer.buffer == name for answer in answers)):
                raise InputError(f"`none` would ignore the answers that `{name}` has", "remove it.")
        specification = None if plan.is_own else plan
        case = Case(self.kernel.name, plan, specification, answers, rules, drawn=inputs_are_drawn())
        _assert_on(case, self._backends, self._timeout)

    def _bind(self, args: Mapping[str, object]) -> tuple[Bound, Signatures]:
        kernel = self.kernel
        if not isinstance(kernel, OwnKernel):
            return bind_program(kernel, args), Signatures({})
        try:
            signatures = signatures_of(kernel, [kernel.name])
        except LanediffError as failure:  # the backend's own compiler has the first word
            try:
                bound = bind_own(kernel.name, None, args)
            except InputError:
                raise failure from None
            return replace(bound, unread_signature=failure.message), Signatures({})
        return bind_own(kernel.name, signatures.kernels[kernel.name], args), signatures


def _answer(name: str, values: npt.ArrayLike, bound: Bound) -> Answer:
    require_buffer(name, bound)
    place = bound.places[name]
    data = elements_of(name, values, bound.buffers[place.buffer].type)
    if len(data) != place.count:
        raise InputError(f"`expect` and `{name}` differ in length", "give a value for each element.")
    return Answer(place.buffer, place.start, data, "`expect`", shape=np.shape(values))


def _groups(grid: Grid, kernel: Code) -> Dim3:
    sizes = np.ravel(grid).tolist()
    if not 1 <= len(sizes) <= 3 or not all(isinstance(size, int) for size in sizes):
        raise InputError(f"`{grid}` is not a grid", "pass a whole number of lanes, or workgroups as `(x, y, z)`.")
    groups = dim3(sizes) if np.ndim(grid) else p.groups_for(sizes[0], kernel)
    if min(groups) < 1 or math.prod(groups) * kernel.group_size > p.MAX_LANES:
        raise InputError(f"a launch has from 1 to {p.MAX_LANES:,} lanes", "change the first argument.")
    if any(size > limit for size, limit in zip(groups, p.MAX_GROUPS, strict=True)):
        raise InputError(f"a launch has at most {p.MAX_GROUPS} workgroups", "put the largest extent in x.")
    return groups


def kernel(source: str, backend: str = "cuda", *, device: int = 0) -> Runnable:
    """A kernel in lanediff's language. Here `cuda` means `ptx-O3`."""
    return Runnable(parse_kernel(source), backends_for(backend, device=device, single=True))


def cuda_kernel(
    file: str | os.PathLike[str],
    entry: str,
    workgroup: int | Sequence[int],
    backend: str = "cuda",
    *,
    include: Sequence[str | os.PathLike[str]] = (),
    define: Mapping[str, object] | None = None,
    flags: Sequence[str] = (),
    shared_bytes: int = 0,
    device: int = 0,
    timeout: float = DEFAULT_TIMEOUT,
) -> Runnable:
    """A kernel of a .cu or .ptx file. Its arguments are passed by the names of its parameters."""
    sizes = list(workgroup) if isinstance(workgroup, Sequence) else [workgroup]
    if not is_workgroup(sizes):
        raise InputError("this is not a workgroup that a GPU can launch", WORKGROUP_FIX)
    own = replace(
        own_kernel(Path(file), include, define, flags), name=entry, workgroup=dim3(sizes), shared_bytes=shared_bytes
    )
    return Runnable(own, backends_for(backend, device=device, single=True), timeout)
