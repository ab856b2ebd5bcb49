"""The table of calls. A row is a function: its annotations give the C signature, from which the glue is generated.

An `int` is a pointer, a handle or a size, and an `Int` is C's `int`, `unsigned` or an enumeration. A parameter with a
default is left out of the names that are given as `without`. Returning None is success.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

from lanediff.programs.runtime import Runtime

Int: TypeAlias = int
Extent: TypeAlias = tuple[int, int, int]  # its width is in bytes
Pitched: TypeAlias = tuple[int, int, int, int]  # an address, a pitch, a width and a height
Handler = TypeVar("Handler", bound=Callable[..., int | None])


class CType(NamedTuple):
    spelling: str
    parts: int = 0  # of a struct that is passed by value


C_TYPES = {
    "int": CType("word"),
    "Int": CType("int"),
    "int | None": CType("word"),
    "Dim3": CType("Dim3", 3),
    "Extent": CType("Extent", 3),
    "Pitched": CType("Pitched", 4),
}
PER_THREAD_SUFFIXES = ("_ptsz", "_ptds")  # of the names that `--default-stream per-thread` calls


class Call(NamedTuple):
    handler: Callable[..., int | None]
    parameters: tuple[CType, ...]
    needs_the_device: bool  # so it fails once a kernel has trapped

    def run(self, runtime: Runtime, words: Sequence[int]) -> int | None:
        args: list[int | tuple[int, ...]] = []
        remaining = iter(words)
        for kind in self.parameters:
            if kind.parts:
                args.append(tuple(next(remaining) for _ in range(kind.parts)))
            elif kind.spelling == "int":
                args.append((next(remaining) + 2**31) % 2**32 - 2**31)
            else:
                args.append(next(remaining))
        return self.handler(runtime, *args)


class Export(NamedTuple):
    name: str
    plain_name: str
    call: Call

    @property
    def is_per_thread(self) -> bool:
        return self.name != self.plain_name


EXPORTS: list[Export] = []


def call(
    names: str, without: str = "", *, has_stream: bool = False, needs_the_device: bool = True
) -> Callable[[Handler], Handler]:
    """`has_stream` says that it uses the default stream, or may be given it."""

    def add(handler: Handler) -> Handler:
        _, *parameters = inspect.signature(handler).parameters.values()
        required = [parameter for parameter in parameters if parameter.default is parameter.empty]
        for listed, taken in ((names, parameters), (without, required)):
            row = Call(handler, tuple(C_TYPES[parameter.annotation] for parameter in taken), needs_the_device)
            suffixes = ("", *PER_THREAD_SUFFIXES) if has_stream else ("",)
            EXPORTS.extend(Export(name + suffix, name, row) for name in listed.split() for suffix in suffixes)
        return handler

    return add
