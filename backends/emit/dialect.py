"""How one language of the C family spells things. `c_family.py` decides what is written, and in which order.

The defaults are C. A dialect is asked only for text, so it keeps no state about the kernel being written.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeAlias

from lanediff.reference.errors import Unsupported
from lanediff.reference.language import nodes
from lanediff.reference.language.ops import SIGNATURES, Op
from lanediff.reference.types import Type

# An expression in the operands a, b and c, or statements that end in `;`. It can differ between tuples of types.
Row: TypeAlias = str | Mapping[tuple[Type, ...], str]


@dataclass(frozen=True)
class CArray:
    """A buffer or a shared array, under its name in the emitted code."""

    name: str
    type: Type
    is_shared: bool
    is_atomic: bool  # some atomic of the kernel acts on it


@dataclass(frozen=True)
class CFunction:
    """A small function that does one operation. It is defined once in a module."""

    name: str
    result: Type
    operands: Sequence[str]  # the spelled types of a, b and c
    body: str


@dataclass(frozen=True)
class CLoop:
    """A `for` loop. `counter`, `stop` and `step` name variables that nothing else assigns. `step` is a magnitude."""

    type: Type
    counter: str
    stop: str
    step: str
    downward: bool
    step_is_one: bool


@dataclass(frozen=True)
class CKernel:
    """A kernel whose body has been written. Every name is the one that the body uses."""

    name: str
    workgroup: nodes.Dim3
    params: Sequence[nodes.Param]  # in the order of a launch's arguments, so the lengths come last
    shared: Sequence[nodes.Shared]
    arrays: Mapping[str, CArray]
    body: Sequence[str]  # indented lines, which may assign to the scalar parameters


class Dialect(ABC):
    types: ClassVar[Mapping[Type, str]]  # the name of each type
    rows: ClassVar[Mapping[Op, Row]]  # every operation but the two conversions
    has_lambdas: ClassVar[bool] = False  # helpers become C++ lambdas, and are otherwise written in place

    # The module

    def preamble(self) -> Sequence[str]:
        return []

    @abstractmethod
    def kernel(self, kernel: CKernel) -> Sequence[str]:
        """The lines of a whole kernel, with whatever it needs before it at the module's scope."""

    def function(self, function: CFunction) -> str:
        params = ", ".join(f"{operand} {name}" for operand, name in zip(function.operands, "abc", strict=False))
        return f"{self.types[function.result]} {function.name}({params}) {{ {function.body} }}"

    # Values

    @abstractmethod
    def literal(self, kind: Type, bits: int) -> str:
        """The value that has these bits."""

    @abstractmethod
    def position(self, node: nodes.Id, workgroup: nodes.Dim3) -> str:
        """One of a lane's ids, as a u32."""

    def zero(self, kind: Type) -> str:
        return "0"

    def as_index(self, kind: Type, value: str) -> str:
        """An integer of any type, where an index or a u32 shift count is wanted."""
        return value

    # Operations

    def placeholders(self, kind: Type) -> Mapping[str, object]:
        """What a row can name in braces."""
        return {"T": self.types[kind], "bits": kind.bits}

    def operation(self, op: Op, kind: Type, **placeholders: str) -> str:
        """The body of the function that does an operation."""
        text = _variant(self.rows[op], kind).format(**self.placeholders(kind), **placeholders)
        if text.endswith(";"):
            return text
        return f"return {text};"

    def cast(self, target: Type, source: Type) -> str:
        """An expression for the value of `a` in another type."""
        raise self._lacks("cast")

    def bitcast(self, target: Type, source: Type) -> str:
        """An expression for the bits of `a` as another type."""
        raise self._lacks("bitcast")

    # Memory

    def load(self, array: CArray, index: str) -> str:
        return f"{array.name}[{index}]"

    def store(self, array: CArray, index: str, value: str) -> str:
        return f"{array.name}[{index}] = {value};"

    def atomic(self, op: Op, kind: Type, array: CArray) -> CFunction:
        """The function for an atomic. Its first operand is what `cell` gives."""
        name = self.types[kind]
        values = [name for _ in SIGNATURES[op].operands]
        return CFunction(f"{op}_{kind}", kind, [f"{name}*", *values], self.operation(op, kind))

    def cell(self, kind: Type, array: CArray, index: str) -> str:
        return f"({self.types[kind]}*)&{array.name}[{index}]"

    # Statements

    def declare(self, kind: Type, name: str) -> str:
        """A variable, without the `;` or ` = value;` that follows."""
        return f"{self.types[kind]} {name}"

    def discard(self, value: str) -> str:
        return f"(void){value};"

    def break_if(self, condition: str) -> str:
        return f"if ({condition}) break;"

    def barrier(self) -> str:
        raise self._lacks("barrier")

    def loop_head(self, loop: CLoop) -> str:
        """What stands before the braces of a `for` loop. The counter must not wrap."""
        if loop.downward:
            return self.counting(loop, low=loop.stop, high=loop.counter, sign="-")
        return self.counting(loop, low=loop.counter, high=loop.stop, sign="+")

    def counting(self, loop: CLoop, low: str, high: str, sign: str) -> str:
        if loop.step_is_one:
            return f"for (; {low} < {high}; {loop.counter}{sign}{sign})"
        # A longer step could wrap past the stop, so the last one lands on it.
        unsigned = f"({self.types[loop.type.unsigned]})"
        has_room = f"{unsigned}({unsigned}{high} - {unsigned}{low}) > {unsigned}{loop.step}"
        following = f"{has_room} ? {loop.counter} {sign} {loop.step} : {loop.stop}"
        return f"for (; {low} < {high}; {loop.counter} = {following})"

    def _lacks(self, method: str) -> Unsupported:
        name = type(self).__name__
        return Unsupported(f"the dialect `{name}` has no `{method}`", f"give `{name}` a `{method}` method.")


def _variant(row: Row, kind: Type) -> str:
    if isinstance(row, str):
        return row
    for kinds, text in row.items():
        if kind in kinds:
            return text
    raise KeyError(kind)
