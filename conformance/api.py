"""The Python API: run and compare kernels on NumPy arrays, and assert that a case conforms."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from lanediff.backends.spec import BackendSpec
from lanediff.diagnosis.diffs import first_words
from lanediff.diagnosis.results import results_for
from lanediff.generators.casefile.case import Answer, Case, Rule
from lanediff.generators.casefile.data import as_elements
from lanediff.generators.casefile.selection import select, select_one
from lanediff.generators.casefile.tree import read_text
from lanediff.isolation.pool import Pool
from lanediff.isolation.runner import DEFAULT_TIMEOUT, shared_runner
from lanediff.isolation.worker import usable_cores
from lanediff.oracle.compare import Check, compare, poison
from lanediff.oracle.oracle import build_oracle
from lanediff.oracle.verdict import Judge, accidents
from lanediff.reference.errors import Crash, InputError, InvalidProgram, LanediffError, Unsupported, suggest
from lanediff.reference.interpreter.oracle import predict
from lanediff.reference.language.parser import WORKGROUP_FIX, dim3, is_workgroup, parse_kernel
from lanediff.reference.launch import plan as p
from lanediff.reference.launch.code import Code, Dim3, OwnKernel, Param, Role
from lanediff.reference.source import Source
from lanediff.reference.types import ALL_TYPES, BOOL, Array, Type
from lanediff.reports.records import Result, Run, Status
from lanediff.reports.terminal import describe_result, diff_lines
from lanediff.session.backends import Request, ResolvedBackends, resolve_backends
from lanediff.session.batches import suites_folder
from lanediff.session.expectations import load_expectations
from lanediff.session.session import Settings, run_cases

RULE_KEYS = ("ulp", "rtol", "atol", "unordered")
REFUSALS = {Status.INVALID: InvalidProgram, Status.UNSUPPORTED: Unsupported}
Grid = int | Sequence[int]  # a number of lanes, or the workgroups in x, y and z


class Divergence(AssertionError):
    """A result that is not allowed. `result` holds the record, where a backend was judged."""

    result: Result | None = None


@dataclass(frozen=True)
class Out:
    """A buffer that the kernel must write before anything reads it."""

    dtype: npt.DTypeLike
    count: int


@cache
def _lineup(backend: str, fault: str = "", ptxas: str = "", device: int = 0, single: bool = False) -> ResolvedBackends:
    request = Request([backend], [ptxas] if ptxas else [], device=device, fault=fault)
    return (
        resolve_backends(request, shared_runner(), ["ptx-O3"]) if single else resolve_backends(request, shared_runner())
    )


def run(
    *selectors: str | os.PathLike[str], backend: str = "cuda", repeat: int = 1, fault: str = "", jobs: int = 0
) -> Run:
    """What `lanediff run` does, without printing."""
    refs = select([os.fspath(selector) for selector in selectors], suites_folder())
    with Pool(jobs or usable_cores()) as pool:
        record = run_cases(
            refs, _lineup(backend, fault), pool, Settings(repeat, expectations=load_expectations([], bool(fault)))
        )
    if not record.complete:
        raise KeyboardInterrupt
    return record


def load_case(*selectors: str | os.PathLike[str]) -> Case:
    """One case: an id of the shipped suites, a file with one case, or a file and an id."""
    return select_one([os.fspath(selector) for selector in selectors], suites_folder()).build()


def assert_conforms(case: Case, backend: str = "cuda", *, fault: str = "", ptxas: str = "", device: int = 0) -> None:
    """Raises Divergence unless the backend's result is allowed, and InvalidProgram if the case has no meaning."""
    __tracebackhide__ = True
    _assert_on(case, _lineup(backend, fault, ptxas, device).specs)


def _assert_on(case: Case, specs: Sequence[BackendSpec]) -> None:
    __tracebackhide__ = True
    oracle = build_oracle(case, shared_runner(), specs[0], DEFAULT_TIMEOUT)
    for spec in specs:
        [result] = results_for(Judge(shared_runner(), spec, DEFAULT_TIMEOUT), [oracle])
        if not result.failure:
            continue
        if result.status in REFUSALS:
            raise REFUSALS[result.status](result.failure.message, result.failure.fix)
        error = Divergence(describe_result(result))
        error.result = result
        raise error


def assert_equal(
    actual: npt.ArrayLike, expected: npt.ArrayLike, *, ulp: int = 0, rtol: float = 0, atol: float = 0
) -> None:
    """Compares as a run does: by bits unless given a tolerance, with any NaN equal to any NaN."""
    __tracebackhide__ = True
    kind = _type_of("actual", np.asarray(actual).dtype)
    got, wanted = _elements("actual", actual, kind), _elements("expected", expected, kind)
    if len(got) != len(wanted):
        raise Divergence(f"there are {len(got)} elements, and {len(wanted)} were expected")
    if mismatch := compare(Check("actual", kind, wanted, rule=Rule(0, ulp, rtol, atol)), got):
        lines = [text.plain for text in diff_lines(first_words(mismatch))]
        raise Divergence("\n".join([f"{len(mismatch.wrong):,} of {len(got):,} words differ", *lines]))


def _type_of(name: str, dtype: npt.DTypeLike) -> Type:
    for kind in ALL_TYPES:
        if kind.dtype == np.dtype(dtype):
            return kind
    raise InputError(f"`{name}` holds {np.dtype(dtype)}", "pass its bits, as in `array.view(np.uint16)`.")


def _elements(name: str, values: Any, kind: Type) -> Array:
    try:
        return as_elements(values, kind)
    except ValueError as problem:
        raise InputError(f"`{name}` does not fit {kind}: {problem}", f"give it numbers of type {kind}.") from None


class Runnable:
    """A kernel on one backend. It is compiled on its first call, and its inputs are never changed."""

    def __init__(self, kernel: Code, spec: BackendSpec) -> None:
        self.kernel, self.spec = kernel, spec

    def run(self, grid: Grid, /, **args: Any) -> dict[str, Array]:
        """The final contents of each writable buffer, flat. On `cpu`, a race or a bad access raises InvalidProgram."""
        __tracebackhide__ = True
        plan = self._plan(grid, args)
        if self.spec.name == "reference" and not plan.is_own:
            changed = predict(plan).expected.buffers
        else:
            if not plan.is_own:
                predict(plan)
            [ending] = shared_runner().run(self.spec, [(plan, 0)], DEFAULT_TIMEOUT)
            if isinstance(ending, LanediffError):
                raise ending
            for error in accidents(ending, own=plan.is_own):
                raise error if isinstance(error, InvalidProgram) else Crash(*error.args)
            changed = ending.changed
        final = {name: changed.get(name, x.data) for name, x in plan.buffers.items() if name in plan.writable}
        return {name: data != 0 if plan.buffers[name].type is BOOL else data.copy() for name, data in final.items()}

    def check(
        self,
        grid: Grid,
        expect: Mapping[str, Any] | None = None,
        compare: Mapping[str, Mapping[str, Any]] | None = None,
        /,
        **args: Any,
    ) -> None:
        """Judges one launch as a case file would. `compare` gives buffers `ulp`, `rtol`, `atol` or `unordered`."""
        __tracebackhide__ = True
        plan, answers = self._plan(grid, args), []
        for name in {*(expect or {}), *(compare or {})} - plan.buffers.keys():
            raise InputError(f"`{name}` is not a buffer of this launch", f"use one of: {', '.join(plan.buffers)}.")
        for name, values in (expect or {}).items():
            answers.append(Answer(name, 0, _elements(name, values, plan.buffers[name].type), "`expect`"))
            if len(answers[-1].data) != len(plan.buffers[name].data):
                raise InputError(f"`expect` and `{name}` differ in length", "give a value for each element.")
        for key in {key for rule in (compare or {}).values() for key in rule} - {*RULE_KEYS}:
            raise InputError(f"`{key}` is not a way to compare", suggest(key, RULE_KEYS))
        rules = {name: Rule(**rule) for name, rule in (compare or {}).items()}
        specification = None if plan.is_own else plan
        _assert_on(Case(self.kernel.name, plan, specification, tuple(answers), rules), [self.spec])

    def _plan(self, grid: Grid, args: Mapping[str, Any]) -> p.Plan:
        kernel = self.kernel
        if isinstance(kernel, OwnKernel):
            kernel = replace(kernel, params=tuple(_parameter(name, value) for name, value in args.items()))
        if args.keys() != {param.name for param in kernel.params}:
            names = ", ".join(param.name for param in kernel.params)
            raise InputError(f"`{kernel.name}` takes {names}", "pass each of them, by name.")
        values = {param.name: _argument(param, args[param.name]) for param in kernel.params}
        return p.single_launch(kernel, _groups(grid, kernel), values)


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


def _parameter(name: str, value: Any) -> Param:
    if not isinstance(value, Out | np.ndarray | np.generic):
        raise InputError(f"`{name}` has no type", "pass a NumPy array, a scalar such as `np.uint32(7)`, or an `Out`.")
    role = Role.OUT if isinstance(value, Out) else Role.INOUT if np.ndim(value) else Role.SCALAR
    return Param(name, _type_of(name, value.dtype), role)


def _argument(param: Param, value: Any) -> Any:
    kind = param.type
    is_out = isinstance(value, Out)
    if is_out != (param.role is Role.OUT) or (is_out and (np.dtype(value.dtype) != kind.dtype or value.count < 0)):
        wanted = f"`Out(np.{kind.dtype}, count)`" if param.role is Role.OUT else "its values"
        raise InputError(f"`{param.name}` is {param.role} of {kind}", f"pass {wanted}.")
    if is_out:
        return p.Buffer(kind, poison(kind, value.count), blank=True)
    elements = _elements(param.name, value, kind)
    if param.role is Role.SCALAR and np.ndim(value):
        raise InputError(f"`{param.name}` is a scalar", "pass one number.")
    return elements.view(kind.dtype)[0] if param.role is Role.SCALAR else p.Buffer(kind, elements)


def kernel(source: str, backend: str = "cuda", *, device: int = 0) -> Runnable:
    """A kernel in lanediff's language. Here `cuda` means `ptx-O3`."""
    return Runnable(parse_kernel(source), _lineup(backend, device=device, single=True).specs[0])


def cuda_kernel(
    file: str | os.PathLike[str],
    entry: str,
    workgroup: int | Sequence[int],
    backend: str = "cuda",
    *,
    include: Sequence[str | os.PathLike[str]] = (),
    define: Mapping[str, object] | None = None,
    shared_bytes: int = 0,
    device: int = 0,
) -> Runnable:
    """A kernel of a .cu or .ptx file. Its arguments are passed by name, in parameter order."""
    sizes, shown = list(workgroup) if isinstance(workgroup, Sequence) else [workgroup], os.fspath(file)
    if not is_workgroup(sizes):
        raise InputError("this is not a workgroup that a GPU can launch", WORKGROUP_FIX)
    source, folders = Source(read_text(Path(file), shown), shown), tuple(map(os.path.abspath, include))
    defines = tuple(f"{name}={value}" for name, value in (define or {}).items())
    own = OwnKernel(entry, dim3(sizes), (), source, os.path.realpath(file), folders, defines, shared_bytes)
    return Runnable(own, _lineup(backend, device=device, single=True).specs[0])
