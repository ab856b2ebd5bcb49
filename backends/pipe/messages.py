"""The messages of the pipe, and the cases that `lanediff export` writes. docs/pipe.md says what they mean."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Annotated, TypeAlias

import msgspec
import numpy as np
from msgspec import Meta, Struct, field

from lanediff.backends import steps
from lanediff.backends.steps import Memory
from lanediff.reference.language.ops import Op
from lanediff.reference.language.support import EVERYTHING, Accuracy, Edge, Liberty, Support
from lanediff.reference.launch.code import Dim3
from lanediff.reference.types import BY_DTYPE_NAME, Type

from .kernels import Bits, Kernel

PROTOCOL = 1  # a new field that can be ignored does not change it
Count: TypeAlias = Annotated[int, Meta(ge=0)]
Amount: TypeAlias = Annotated[float, Meta(ge=0)]


# Buffers and steps


class Buffer(Struct):
    """`image` holds guard bytes, `count` little-endian elements from byte `offset`, and more guard bytes."""

    name: str
    type: Type
    count: int
    offset: int
    image: bytes


class BufferArgument(Struct, tag_field="arg", tag="buffer"):
    buffer: str


class ScalarArgument(Struct, tag_field="arg", tag="scalar"):
    type: Type
    bits: Bits


class Step(Struct, tag_field="step", tag=str.lower):
    pass


class Launch(Step):
    """`kernel` is a position in the list of kernels."""

    kernel: int
    groups: Dim3
    args: list[BufferArgument | ScalarArgument]


class Upload(Step):
    """`offset` counts bytes from element 0."""

    buffer: str
    offset: int
    data: bytes


class Clear(Step):
    """Sets every element to 0."""

    buffer: str


class Read(Step):
    """Asks for `size` bytes as they are at this step. `offset` counts bytes from element 0."""

    buffer: str
    offset: int
    size: int


class Wait(Step):
    """The host needs what has been read."""


AnyStep: TypeAlias = Launch | Upload | Clear | Read | Wait


def encoded_buffers(memories: Sequence[Memory]) -> list[Buffer]:
    return [Buffer(x.name, x.type, x.count, x.offset, x.image.tobytes()) for x in memories]


def encoded_step(step: steps.Step) -> AnyStep:
    """What was compiled for a launch must be its kernel's position."""
    match step:
        case steps.Launch():
            return Launch(step.compiled, step.groups, list(map(_argument, step.args)))
        case steps.Upload():
            return Upload(step.memory.name, step.offset, step.data.tobytes())
        case steps.Clear():
            return Clear(step.memory.name)
        case steps.Read():
            return Read(step.memory.name, step.offset, len(step.into))
    return Wait()


def _argument(arg: Memory | np.generic) -> BufferArgument | ScalarArgument:
    if isinstance(arg, Memory):
        return BufferArgument(arg.name)
    kind = BY_DTYPE_NAME[arg.dtype.name]
    return ScalarArgument(kind, hex(int.from_bytes(arg.tobytes(), "little")))


# Requests


class Message(Struct, tag_field="message", tag=str.lower):
    """A reply has the `id` of its request."""

    id: int


class Hello(Message):
    protocol: int


class Compile(Message):
    """These kernels take the place of all earlier ones."""

    kernels: list[Kernel]


class Show(Message):
    """Asks what a kernel is lowered to, for reports. It leaves the compiled kernels as they are."""

    kernel: Kernel


class Run(Message):
    buffers: list[Buffer]
    steps: list[AnyStep]


Request: TypeAlias = Hello | Compile | Show | Run


# Replies

EDGES = {edge.name.lower(): edge for edge in Edge}
LIBERTIES = {liberty.name.lower(): liberty for liberty in Liberty}
EdgeName: TypeAlias = Annotated[str, Meta(pattern=f"^({'|'.join(EDGES)})$")]
LibertyName: TypeAlias = Annotated[str, Meta(pattern=f"^({'|'.join(LIBERTIES)})$")]


class DeclaredAccuracy(Struct, forbid_unknown_fields=True):
    op: Op
    ulps: Amount = 0
    ulps_per_unit: Amount = 0
    absolute: Amount = 0
    smallest: Amount = 0
    largest: Amount | None = None

    def decoded(self) -> Accuracy:
        largest = math.inf if self.largest is None else self.largest
        return Accuracy(self.op, self.ulps, self.ulps_per_unit, self.absolute, self.smallest, largest)


class DeclaredSupport(Struct, forbid_unknown_fields=True):
    """The fields of `Support`. One that is left out promises all that the language does, but f16 and bf16."""

    types: frozenset[Type] = field(default_factory=lambda: Support().types)
    operations: frozenset[Op] = field(default_factory=lambda: EVERYTHING.operations)
    edges: list[EdgeName] = field(default_factory=lambda: list(EDGES))
    atomic_types: frozenset[Type] = field(default_factory=lambda: EVERYTHING.atomic_types)
    max_workgroup: Count = EVERYTHING.max_workgroup
    max_shared_bytes: Count = EVERYTHING.max_shared_bytes
    gaps: list[tuple[Op, Type]] = field(default_factory=list)
    liberties: list[LibertyName] = field(default_factory=list)
    accuracies: list[DeclaredAccuracy] = field(default_factory=list)

    def decoded(self) -> Support:
        return Support(
            types=self.types,
            operations=self.operations,
            edges=frozenset(EDGES[name] for name in self.edges),
            atomic_types=self.atomic_types,
            max_workgroup=self.max_workgroup,
            max_shared_bytes=self.max_shared_bytes,
            gaps=frozenset(self.gaps),
            liberties=frozenset(LIBERTIES[name] for name in self.liberties),
            accuracies=frozenset(accuracy.decoded() for accuracy in self.accuracies),
        )


class Ready(Message):
    """`toolchain` has any of compiler, version, flags, device, uuid, arch and driver."""

    protocol: int
    toolchain: dict[str, str] = field(default_factory=dict)
    support: DeclaredSupport = field(default_factory=DeclaredSupport)


class Compiled(Message):
    pass


class Code(Message):
    text: str


class Ran(Message):
    """`images` follows the request's buffers, and `reads` its `read` steps."""

    images: list[bytes]
    reads: list[bytes] = field(default_factory=list)
    counts: dict[str, Count] = field(default_factory=dict)


class Unsupported(Message):
    """For a limit that `support` cannot state. It is no failure."""

    reason: str


class Failed(Message):
    reason: str


Reply: TypeAlias = Ready | Compiled | Code | Ran | Unsupported | Failed


# Exported cases


class Answer(Struct, omit_defaults=True):
    """What the elements of a buffer must be, from element `start`: at the end, or in the `read` step of that number.

    An element is right if it has the bits in `expected`, if both are NaN, if it lies between `lowest` and `highest`,
    or if its byte in `unchecked` is 1. With `unordered`, records of that many elements are first sorted.
    """

    buffer: str
    type: Type
    start: int
    expected: bytes
    read: int | None = None
    lowest: bytes | None = None
    highest: bytes | None = None
    unchecked: bytes | None = None
    unordered: int = 0


class Limit(Struct):
    """`counter` must stand in `relation` to `amount`, times the counter `per` if that is not empty."""

    counter: str
    relation: str
    amount: int
    per: str


class Case(Struct):
    """`omitted` says what lanediff itself would check besides the answers, the guard bytes and the budget.

    Through what the target leaves open, a case `may_not_finish`, and may store in the guards of those `unguarded`.
    """

    protocol: int
    id: str
    kernels: list[Kernel]
    buffers: list[Buffer]
    steps: list[AnyStep]
    answers: list[Answer]
    budget: list[Limit]
    omitted: list[str]
    may_not_finish: bool = False
    unguarded: list[str] = field(default_factory=list)


def schema() -> str:
    """JSON Schema, with a definition each of a `Request`, a `Reply` and a `Case`."""
    (request, reply, _), definitions = msgspec.json.schema_components([Request, Reply, Case])
    document = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"lanediff's pipe and exported cases, protocol {PROTOCOL}",
        "anyOf": [{"$ref": f"#/$defs/{name}"} for name in ("Request", "Reply", "Case")],
        "$defs": {"Request": request, "Reply": reply, **definitions},
    }
    return msgspec.json.format(msgspec.json.encode(document)).decode()
