"""`lanediff.load`: the kernels of a CUDA C++ or PTX file, launched as `module[entry][grid, block](*args)`."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from lanediff.generators.arrays import Mapped, bind_in_place
from lanediff.generators.casefile.tensor_maps import element_for
from lanediff.generators.tensors import Tensors
from lanediff.generators.views import type_of
from lanediff.isolation.runner import DEFAULT_TIMEOUT
from lanediff.isolation.signatures import signatures_of
from lanediff.oracle.judge import Judge
from lanediff.reference.errors import InputError
from lanediff.reference.launch.code import Dim3, OwnKernel
from lanediff.reference.launch.signature import Parameter
from lanediff.reference.launch.tensor_map import TensorLayout
from lanediff.reference.source import Source, read_source
from lanediff.reference.types import Array

from .checked import CheckedLaunch, extents_of, judge_for, plan_of
from .rules import Compare, rules_by_buffer
from .variables import Variables

Paths = Sequence[str | os.PathLike[str]]
_IS_PTX = re.compile(r"^\s*\.version\s+\d", re.M)


def own_kernel(
    file_or_source: str | os.PathLike[str], include: Paths, define: Mapping[str, object] | None, flags: Sequence[str]
) -> OwnKernel:
    """With no entry or workgroup yet."""
    given = os.fspath(file_or_source)
    if isinstance(file_or_source, str) and ("{" in given or "\n" in given) and not os.path.isfile(given):
        source = Source(given, "source.ptx" if _IS_PTX.search(given) else "source.cu")
    else:
        source = read_source(Path(given), given)
    if isinstance(include, str | os.PathLike) or isinstance(flags, str):
        raise InputError("`include` and `flags` are lists", "put brackets around the one that you have.")
    folders = tuple(map(os.path.abspath, include))
    defines = tuple(f"{name}={value}" for name, value in (define or {}).items())
    return OwnKernel("", (1, 1, 1), (), source, os.path.realpath(source.file), folders, defines, flags=tuple(flags))


def load(
    file_or_source: str | os.PathLike[str],
    backend: str = "auto",
    *,
    include: Paths = (),
    define: Mapping[str, object] | None = None,
    flags: Sequence[str] = (),
    target: str = "",
    device: int = 0,
    timeout: float = DEFAULT_TIMEOUT,
) -> Module:
    """A .cu or .ptx file, or its text. `module[entry][grid, block, shared_bytes](*args)` runs a kernel in place."""
    return Module(own_kernel(file_or_source, include, define, flags), judge_for(backend, device, target, timeout))


class Module:
    def __init__(self, file: OwnKernel, judge: Judge) -> None:
        self.file = file
        self.judge = judge
        self.variables = Variables(file, judge)

    def __getitem__(self, entry: str) -> Entry:
        __tracebackhide__ = True
        if not isinstance(entry, str):
            raise InputError("a launch names its kernel first", 'write `module["name"][grid, block](...)`.')
        signatures_of(self.file, [entry])  # so that a mistake shows here
        return Entry(self, entry)


@dataclass(frozen=True)
class Entry:
    module: Module
    name: str
    compare: Compare = field(default_factory=dict)
    cluster: Dim3 | None = None
    cooperative: bool = False

    def options(
        self, *, compare: Compare | None = None, cluster: int | Sequence[int] | None = None, cooperative: bool = False
    ) -> Entry:
        """The same kernel, with rules for comparing the device with the interpreter, or attributes for its launch."""
        extents = None if cluster is None else extents_of("cluster", cluster)
        return replace(self, compare=compare or {}, cluster=extents, cooperative=cooperative)

    def __call__(self, *args: object, **named: object) -> None:
        raise InputError(f"`{self.name}` has no grid or block", "launch it as `kernel[grid, block](...)`.")

    def __getitem__(self, shape: tuple[object, ...]) -> Callable[..., None]:
        __tracebackhide__ = True
        if not isinstance(shape, tuple) or len(shape) not in (2, 3):
            raise InputError(
                "this is not a launch", "write `kernel[grid, block]` or `kernel[grid, block, shared_bytes]`."
            )
        grid, block = shape[:2]
        shared_bytes = shape[2] if len(shape) == 3 else 0
        if not isinstance(shared_bytes, int | np.integer) or shared_bytes < 0:
            raise InputError(f"`{shared_bytes}` is not a size of shared memory", "pass a whole number of bytes.")
        groups = extents_of("grid", grid)
        kernel = replace(
            self.module.file, name=self.name, workgroup=extents_of("block", block), shared_bytes=int(shared_bytes)
        )

        def launch(*args: object, **named: object) -> None:
            __tracebackhide__ = True
            self._launch(kernel, groups, args, named)

        return launch

    def _launch(self, kernel: OwnKernel, groups: Dim3, args: Sequence[object], named: Mapping[str, object]) -> None:
        __tracebackhide__ = True
        signatures = signatures_of(kernel, [self.name])
        parameters = signatures.kernels[self.name]
        bound = bind_in_place(parameters, _by_name(self.name, parameters, args, named))
        self.module.variables.add_to(bound, kernel, signatures)
        plan = plan_of(kernel, groups, bound, self.cluster, self.cooperative)
        rules = rules_by_buffer(self.compare, bound, signatures)
        observation = CheckedLaunch(self.module.judge, plan, rules).observe()
        bound.write_back(observation.changed)
        self.module.variables.lost |= observation.lost_variables


def _by_name(
    entry: str, parameters: Sequence[Parameter], args: Sequence[object], named: Mapping[str, object]
) -> dict[str, object]:
    names = [parameter.name for parameter in parameters]
    if len(args) > len(names) or named.keys() != set(names[len(args) :]):
        message = f"`{entry}` takes {', '.join(names) or 'nothing'}, and was given {len(args) + len(named)} arguments"
        raise InputError(message, "pass each of them once, in order or by name.")
    return dict(zip(names, args, strict=False)) | dict(named)


def tensor_map(array: object, box: Sequence[int], *, swizzle: int = 0, fill_nan: bool = False) -> Mapped:
    """A `CUtensorMap` of an array or a tensor. `box` has the order of its shape, and `swizzle` is a span in bytes."""
    shown: Array = np.asarray(Tensors().as_array("the tensor map's array", array))
    kind = type_of("the tensor map's array", shown.dtype)
    if not shown.ndim or shown.strides[-1] != kind.size or len(box) != shown.ndim or min(shown.strides) < 0:
        message = "a tensor map needs an array whose last axis is contiguous, and a size of its box for each axis"
        raise InputError(message, "pass a contiguous copy, and a `box` in the order of its shape.")
    layout = TensorLayout(
        element=element_for(kind),
        extents=shown.shape[::-1],
        strides=shown.strides[-2::-1],
        box=tuple(box)[::-1],
        steps=(1,) * shown.ndim,
        swizzle=swizzle,
        fills_nan=fill_nan,
    )
    return Mapped(array, layout)
