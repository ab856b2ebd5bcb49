"""A launch plan: resident buffers, and the steps that run over them. The reference and every backend take one."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from .nodes import Dim3, Kernel, Param, Role
from .source import Source
from .types import Array, Type

MAX_LANES = 1 << 27
MAX_BUFFER_BYTES = 1 << 31  # over all the buffers of a plan
MAX_GROUPS: Dim3 = (2**31 - 1, 65535, 65535)


@dataclass(frozen=True)
class OwnKernel:
    """A user's CUDA C++ or PTX kernel, which lanediff launches but does not lower."""

    name: str
    workgroup: Dim3
    params: tuple[Param, ...]
    source: Source
    path: str
    includes: tuple[str, ...] = ()
    defines: tuple[str, ...] = ()
    shared_bytes: int = 0
    measured: tuple[str, ...] = ()

    @property
    def group_size(self) -> int:
        return math.prod(self.workgroup)

    @property
    def is_ptx(self) -> bool:
        return self.path.endswith(".ptx")


AnyKernel: TypeAlias = Kernel | OwnKernel


@dataclass(frozen=True, eq=False)
class Buffer:
    type: Type
    data: Array  # of `type.storage`
    blank: bool = False  # nothing has written it yet, so `data` is poison

    @staticmethod
    def unwritten(kind: Type, count: int) -> Buffer:
        return Buffer(kind, np.zeros(count, kind.storage), blank=True)


@dataclass(frozen=True, eq=False)
class Launch:
    kernel: AnyKernel
    groups: Dim3
    args: Mapping[str, Any]  # by parameter: the name of a resident buffer, or a NumPy scalar

    @property
    def lanes(self) -> int:
        return math.prod(self.groups) * self.kernel.group_size

    @property
    def written(self) -> list[str]:
        return [self.args[param.name] for param in self.kernel.params if param.role in (Role.OUT, Role.INOUT)]


@dataclass(frozen=True, eq=False)
class Upload:
    buffer: str
    data: Array
    start: int = 0


@dataclass(frozen=True)
class Span:
    buffer: str
    start: int
    count: int

    @property
    def elements(self) -> slice:
        return slice(self.start, self.start + self.count)


@dataclass(frozen=True, eq=False)
class Read:
    """Copies ranges to the host, which then waits for them, unless they are a window's flag."""

    spans: tuple[Span, ...]
    is_flag: bool = False


@dataclass(frozen=True, eq=False)
class Clear:
    buffer: str


@dataclass(frozen=True, eq=False)
class Window:
    """Steps repeated with no host round trip. `flag` is cleared before each pass, and must stay 0 in the last."""

    times: int
    steps: tuple[Step, ...]
    flag: Span | None = None


Action: TypeAlias = Launch | Upload | Read | Clear
Step: TypeAlias = Launch | Upload | Read | Clear | Window


@dataclass(frozen=True, eq=False)
class Plan:
    buffers: Mapping[str, Buffer]
    steps: tuple[Step, ...]

    def actions(self) -> Iterator[tuple[str, Action]]:
        """What runs, in order and with windows unrolled, each under a label such as `step 2, pass 5, step 1`."""
        return _unroll(self.steps, "")

    def spans(self) -> list[tuple[str, Span]]:
        """Every range that is read back, in order, with the label of its step."""
        return [(label, span) for label, step in self.actions() if isinstance(step, Read) for span in step.spans]

    @cached_property
    def launches(self) -> list[Launch]:
        return list(dict.fromkeys(step for _, step in self.actions() if isinstance(step, Launch)))

    @cached_property
    def kernels(self) -> list[AnyKernel]:
        return list({id(launch.kernel): launch.kernel for launch in self.launches}.values())

    @cached_property
    def programs(self) -> list[Kernel]:
        return [kernel for kernel in self.kernels if isinstance(kernel, Kernel)]

    @cached_property
    def writable(self) -> set[str]:
        return {name for launch in self.launches for name in launch.written}

    def map_launches(self, change: Callable[[Launch], Launch]) -> Plan:
        def changed(step: Step) -> Step:
            if isinstance(step, Window):
                return replace(step, steps=tuple(map(changed, step.steps)))
            return change(step) if isinstance(step, Launch) else step

        return replace(self, steps=tuple(map(changed, self.steps)))


def _unroll(steps: tuple[Step, ...], prefix: str) -> Iterator[tuple[str, Action]]:
    for number, step in enumerate(steps, 1):
        label = f"{prefix}step {number}"
        if not isinstance(step, Window):
            yield label, step
            continue
        for turn in range(1, step.times + 1):
            if step.flag:
                yield label, Clear(step.flag.buffer)
            yield from _unroll(step.steps, f"{label}, pass {turn}, ")
        if step.flag:
            yield label, Read((step.flag,), is_flag=True)


def groups_for(lanes: int, kernel: AnyKernel) -> Dim3:
    return (-(-lanes // kernel.group_size), 1, 1)


def single_launch(kernel: AnyKernel, groups: Dim3, args: Mapping[str, Any]) -> Plan:
    """The plan that runs one kernel once, on a `Buffer` or a NumPy scalar for each parameter."""
    buffers = {name: value for name, value in args.items() if isinstance(value, Buffer)}
    return Plan(buffers, (Launch(kernel, groups, {**args, **{name: name for name in buffers}}),))
