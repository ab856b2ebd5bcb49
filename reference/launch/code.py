"""The code that a launch runs: a kernel in lanediff's language, or a user's own CUDA C++ or PTX."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar, Protocol, TypeAlias

from lanediff.reference.source import Source
from lanediff.reference.types import Type

Dim3: TypeAlias = tuple[int, int, int]
POINTER_BYTES = 8


class CodeKind(StrEnum):
    LANGUAGE = "language"
    CUDA = "CUDA C++"
    PTX = "PTX"


class Role(StrEnum):
    IN = "In"
    OUT = "Out"
    INOUT = "InOut"
    SCALAR = "scalar"


@dataclass(frozen=True)
class Param:
    name: str
    type: Type
    role: Role
    count: int = 1  # an own kernel's struct is a scalar of so many u8


class Code(Protocol):
    """All that is needed to launch a kernel, whatever it is written in."""

    @property
    def kind(self) -> CodeKind: ...

    @property
    def name(self) -> str: ...

    @property
    def source(self) -> Source: ...

    @property
    def params(self) -> tuple[Param, ...]: ...

    @property
    def measured(self) -> tuple[str, ...]:
        """The buffers whose lengths follow the parameters, each as a u32."""

    @property
    def workgroup(self) -> Dim3: ...

    @property
    def group_size(self) -> int: ...

    @property
    def shared_bytes(self) -> int:
        """The shared memory that a launch must ask for, beyond what the code declares."""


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
    flags: tuple[str, ...] = ()  # for the compiler
    unread_signature: str = ""  # why it could not be read; the kernel is then compiled, but never launched
    ptx: str = ""  # what Triton made of `source`, which is then Python

    @property
    def kind(self) -> CodeKind:
        return CodeKind.PTX if self.ptx or self.is_written_in_ptx else CodeKind.CUDA

    @property
    def is_written_in_ptx(self) -> bool:
        return self.path.endswith(".ptx")

    @property
    def group_size(self) -> int:
        return math.prod(self.workgroup)

    @property
    def translation_unit(self) -> Hashable:
        """The same for kernels that one compilation can give."""
        return self.path, self.source, self.includes, self.defines, self.flags, self.ptx


@dataclass(frozen=True)
class RandomPtx:
    """PTX that the fuzzer wrote. It is known to be well formed, and many can be joined into one module."""

    name: ClassVar[str] = "program"  # of its entry. Its functions' names start with this, and no other word has it
    kind: ClassVar[CodeKind] = CodeKind.PTX
    measured: ClassVar[tuple[str, ...]] = ()
    shared_bytes: ClassVar[int] = 0

    workgroup: Dim3
    params: tuple[Param, ...]
    source: Source

    @property
    def group_size(self) -> int:
        return math.prod(self.workgroup)
