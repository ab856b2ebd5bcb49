"""A plan: resident buffers, and the launches and copies that run over them. The reference and each backend take one."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, TypeAlias, TypeVar

import numpy as np

from lanediff.reference.types import BY_DTYPE_NAME, U8, Array, Type

from .code import POINTER_BYTES, Code, CodeKind, Dim3, Param, Role
from .sparse import Part, Sparse
from .tensor_map import TENSOR_MAP_BYTES, TensorLayout

MAX_LANES = 1 << 27
MAX_BUFFER_BYTES = 1 << 31  # over all the buffers of a plan that are not sparse
MAX_SPARSE_BYTES = 1 << 36  # over those that are
MAX_GROUPS: Dim3 = (2**31 - 1, 65535, 65535)

SomeCode = TypeVar("SomeCode", bound=Code)


@dataclass(frozen=True)
class Pointer:
    """An address in one of the plan's buffers. A kernel in the language always gets a whole buffer."""

    buffer: str
    offset: int = 0  # in bytes

    size: ClassVar[int] = POINTER_BYTES


@dataclass(frozen=True)
class TensorMap:
    base: Pointer
    layout: TensorLayout

    size: ClassVar[int] = TENSOR_MAP_BYTES


# Bytes that only a device can give, once it has placed the buffers.
Link: TypeAlias = Pointer | TensorMap


@dataclass(frozen=True)
class Record:
    """A struct or a tensor map that is passed by value."""

    data: bytes
    links: Mapping[int, Link] = field(default_factory=dict)  # by the offset of the bytes that each replaces


Argument: TypeAlias = np.generic | bytes | Pointer | Record
NULL = np.uint64(0)


@dataclass(frozen=True, eq=False)
class Buffer:
    type: Type
    data: Array  # of `type.storage`
    blank: bool = False  # nothing has written it yet, so `data` is poison
    # The rest is for own kernels.
    links: Mapping[int, Link] = field(default_factory=dict)  # as in a Record; results show `data` in their place
    variable: str = ""  # the `__device__` or `__constant__` variable that it is, as C++ or the PTX names it
    sparse: Sparse | None = None  # what `data` was made from, if that is too large to copy or scan
    lead: int = 0  # bytes at the start of `data` that are no part of it, but make the rest as misaligned as a slice is
    gaps: Array | None = None  # for each byte of `data`, whether it lies between the elements of a strided array
    shape: tuple[int, ...] = ()  # that the user gave its elements, if any; only reports use it

    @property
    def lead_elements(self) -> int:
        return self.lead // self.type.size

    @staticmethod
    def unwritten(kind: Type, count: int) -> Buffer:
        return Buffer(kind, np.zeros(count, kind.storage), blank=True)

    @staticmethod
    def large(kind: Type, sparse: Sparse, blank: bool = False) -> Buffer:
        return Buffer(kind, sparse.array(), blank, sparse=sparse)

    def copy_of_data(self) -> Array:
        return self.sparse.array() if self.sparse else self.data.copy()

    def overwritten(self, parts: Iterable[Part]) -> Buffer:
        if self.sparse:
            return Buffer.large(self.type, self.sparse.with_parts(parts), self.blank)
        data = self.data.copy()
        for part in parts:
            data[part.elements] = part.data
        return replace(self, data=data)

    def __reduce__(self) -> tuple[Callable[..., Buffer], tuple[object, ...]]:
        """A large buffer goes to a worker as its description."""
        if self.sparse:
            return Buffer.large, (self.type, self.sparse, self.blank)
        layout = self.lead, self.gaps, self.shape
        return Buffer, (self.type, self.data, self.blank, self.links, self.variable, None, *layout)


@dataclass(frozen=True, eq=False)
class Launch:
    kernel: Code
    groups: Dim3
    args: Mapping[str, Argument]  # by parameter
    cluster: Dim3 | None = None  # in workgroups; None leaves it to the kernel
    cooperative: bool = False  # a kernel that synchronises its grid is launched so even without this

    @property
    def lanes(self) -> int:
        return math.prod(self.groups) * self.kernel.group_size

    @cached_property
    def buffers(self) -> dict[str, str]:
        """For each pointer parameter, the buffer that it points into."""
        return {name: arg.buffer for name, arg in self.args.items() if isinstance(arg, Pointer)}

    @property
    def written(self) -> list[str]:
        """The buffers that the kernel may write."""
        return [self.buffers[param.name] for param in self.kernel.params if param.role in (Role.OUT, Role.INOUT)]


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
    aliases: Mapping[str, str] = field(default_factory=dict)  # other names for buffers, by which users may ask for them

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
    def kernels(self) -> list[Code]:
        return list({id(launch.kernel): launch.kernel for launch in self.launches}.values())

    def kernels_of(self, kind: type[SomeCode]) -> list[SomeCode]:
        return [kernel for kernel in self.kernels if isinstance(kernel, kind)]

    @cached_property
    def kinds(self) -> frozenset[CodeKind]:
        return frozenset(kernel.kind for kernel in self.kernels)

    @property
    def is_own(self) -> bool:
        """Whether the user wrote the code as it runs. Otherwise it is in the language, and a backend lowers it."""
        return CodeKind.LANGUAGE not in self.kinds

    @cached_property
    def writable(self) -> set[str]:
        if self.is_own:  # such code does not say what it only reads, and it may follow pointers
            return set(self.buffers)
        return {name for launch in self.launches for name in launch.written}

    @property
    def names(self) -> dict[str, str]:
        """The buffer that each name stands for."""
        return {name: name for name in self.buffers} | dict(self.aliases)

    @property
    def nbytes(self) -> int:
        return sum(buffer.data.nbytes for buffer in self.buffers.values())

    def map_launches(self, change: Callable[[Launch], Launch]) -> Plan:
        def changed(step: Step) -> Step:
            match step:
                case Window():
                    return replace(step, steps=tuple(map(changed, step.steps)))
                case Launch():
                    return change(step)
            return step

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


def groups_for(lanes: int, kernel: Code) -> Dim3:
    """The fewest workgroups that hold this many lanes."""
    return (-(-lanes // kernel.group_size), 1, 1)


def param_for(name: str, arg: Argument, buffers: Mapping[str, Buffer]) -> Param:
    """The parameter of an own kernel, as far as launching it with this argument needs one."""
    if isinstance(arg, Pointer):
        buffer = buffers[arg.buffer]
        return Param(name, buffer.type, Role.OUT if buffer.blank else Role.INOUT)
    if isinstance(arg, Record | bytes):
        return Param(name, U8, Role.SCALAR, count=len(arg.data if isinstance(arg, Record) else arg))
    return Param(name, BY_DTYPE_NAME[arg.dtype.name], Role.SCALAR)


def single_launch(kernel: Code, groups: Dim3, values: Mapping[str, Buffer | Argument]) -> Plan:
    """The plan that runs one kernel once. Each buffer takes the name of its parameter."""
    buffers: dict[str, Buffer] = {}
    args: dict[str, Argument] = {}
    for name, value in values.items():
        if isinstance(value, Buffer):
            buffers[name] = value
            args[name] = Pointer(name)
        else:
            args[name] = value
    return Plan(buffers, (Launch(kernel, groups, args),))
