"""What a runner asks of an engine. Each is a generator, so that it can be streamed from a worker."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from lanediff.backends.engine import Handle, Observation
from lanediff.backends.execute import Attempt, execute
from lanediff.backends.frontend.files import CudaFile, fingerprints
from lanediff.backends.lowering import Lowerer
from lanediff.backends.registry import descriptor_of, engine_for
from lanediff.backends.spec import BackendSpec
from lanediff.reference.language.support import Support
from lanediff.reference.launch.code import Code, OwnKernel


class Description(NamedTuple):
    facts: dict[str, str]
    support: Support


class Compiled(NamedTuple):
    """Every kernel is compiled, so whatever goes wrong from here on is in running one."""

    notes: Sequence[str] = ()


class _Compilation(NamedTuple):
    spec: BackendSpec
    kernels: list[Code]
    headers: list[str]  # fingerprints of those that the kernels include
    handles: Sequence[Handle]


_latest: dict[str, _Compilation] = {}  # by backend; reruns and calls from Python then compile nothing


def describe(spec: BackendSpec) -> Iterator[Description]:
    engine = engine_for(spec)
    yield Description(dict(engine.describe()), engine.support)


def code(spec: BackendSpec, kernels: list[Code]) -> Iterator[str]:
    yield "\n".join(map(engine_for(spec).code, kernels))


def ptx(spec: BackendSpec, kernel: Code) -> Iterator[str]:
    """What the backend's front end makes of the kernel, for the spec's target."""
    for unit in Lowerer(descriptor_of(spec.name), spec).units([kernel]):
        yield unit.ptx


def own_ptx(spec: BackendSpec, kernel: OwnKernel) -> Iterator[tuple[str, str]]:
    entries = [kernel.name] if kernel.name else []
    compiled = Lowerer(descriptor_of(spec.name), spec).compile_file(CudaFile.of_kernel(kernel), entries)
    yield compiled.ptx, compiled.entries.get(kernel.name, "")


def reproducer(spec: BackendSpec, kernel: Code) -> Iterator[Mapping[str, str]]:
    yield engine_for(spec).reproducer(kernel)


def warm_up(spec: BackendSpec) -> Iterator[Compiled]:
    """Makes the context, which must not count toward any case's time."""
    engine_for(spec).compile([])
    _latest.pop(spec.name, None)
    yield Compiled()


def run(
    spec: BackendSpec, attempts: Sequence[Attempt], timeout: float, pooling: bool
) -> Iterator[Compiled | Observation]:
    kernels = list({id(kernel): kernel for attempt in attempts for kernel in attempt.plan.kernels}.values())
    handles = dict(zip(map(id, kernels), _compile(spec, kernels), strict=True))
    yield Compiled(engine_for(spec).notes())
    yield from execute(engine_for(spec), attempts, handles, timeout, pooling)


def _compile(spec: BackendSpec, kernels: list[Code]) -> Sequence[Handle]:
    latest = _latest.pop(spec.name, None)
    headers = fingerprints(kernels)
    if not latest or (latest.spec, latest.kernels, latest.headers) != (spec, kernels, headers):
        latest = _Compilation(spec, kernels, headers, engine_for(spec).compile(kernels))
    _latest[spec.name] = latest
    return latest.handles
