"""Registers. A block works on compact copies for the lanes that run it, and saves those that outlive it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from lanediff.reference.types import Array

from . import marks
from .forms import Unknown, dtype, is_float
from .syntax import Group, Immediate, Name, Operand, width

if TYPE_CHECKING:
    from .machine import Machine

RAW = {1: np.dtype(bool), **{bits: np.dtype(f"u{bits // 8}") for bits in (8, 16, 32, 64)}}


class RegisterFile:
    """A register that all lanes share is held as a scalar."""

    def __init__(self, size: int, widths: dict[str, int], uninitialised: int) -> None:
        self.size, self.widths, self.uninitialised = size, widths, np.uint16(uninitialised)
        self.values: dict[str, Any] = {}
        self.marks: dict[str, Any] = {}

    def fetch(self, name: str, lanes: Array | None) -> tuple[Any, Any]:
        if name not in self.values:
            return RAW[self.widths[name]].type(0), self.uninitialised
        value, mark = self.values[name], self.marks.get(name)
        if lanes is None:
            return value, marks.present(mark)
        return pick(value, lanes), marks.present(pick(mark, lanes))

    def save(self, name: str, lanes: Array | None, value: Any, mark: Any) -> None:
        if lanes is None:
            self.values[name], self.marks[name] = value, mark
            return
        before, marked = self.fetch(name, None) if name not in self.values else (self.values[name], self.marks[name])
        self.values[name] = self._updated(before, lanes, value)
        unmarked = mark is None and marked is None
        self.marks[name] = None if unmarked else self._updated(marks.or_zero(marked), lanes, marks.or_zero(mark))

    def _updated(self, before: Any, lanes: Array, value: Any) -> Array:
        # A copy, because `mov` lets registers share one array.
        after: Array = before.copy() if before.ndim else np.full(self.size, before)
        after[lanes] = value
        return after


def pick(value: Any, lanes: Any) -> Any:
    return value[lanes] if value is not None and value.ndim and lanes is not None else value


class Frame:
    """Some lanes, running one block. `selection` is None when they are the whole tile."""

    def __init__(self, machine: Machine, lanes: Array) -> None:
        self.machine, self.registers = machine, machine.registers
        self.selection = None if len(lanes) == machine.size else lanes
        self.lanes = machine.everyone if self.selection is None else lanes
        self.values: dict[str, tuple[Any, Any]] = {}

    def get(self, name: str) -> tuple[Any, Any]:
        if name not in self.values:
            self.values[name] = self.registers.fetch(name, self.selection)
        return self.values[name]

    def spread(self, value: Any) -> Any:
        return value if value.ndim else np.full(len(self.lanes), value)

    def save(self, names: set[str]) -> None:
        for name in names & self.values.keys():
            self.registers.save(name, self.selection, *self.values[name])


Reader = Callable[[Frame], tuple[Any, Any]]  # gives a value and its mark
Writer = Callable[[Frame, Any, Any], None]
Step = Callable[[Frame], None]


def constant(operand: Immediate, kind: str) -> Any:
    if kind == "pred":
        return np.bool_(operand.value)
    raw = RAW[width(kind)]
    if dtype(kind).kind == "f" and operand.float_bits != width(kind):
        if not operand.float_bits:
            raise Unknown
        written = RAW[operand.float_bits].type(operand.value).view(f"f{operand.float_bits // 8}")
        return written.astype(dtype(kind))
    return raw.type(operand.value % (1 << width(kind))).view(dtype(kind))


def reader(operand: Operand, kind: str, widths: dict[str, int]) -> Reader:
    wanted, bits = dtype(kind), width(kind)
    if isinstance(operand, Immediate):
        fixed = constant(operand, kind), None
        return lambda frame: fixed
    if isinstance(operand, Group):
        return _packing([reader(item, _share(operand, bits), widths) for item in operand.items], kind)
    if not isinstance(operand, Name):
        raise Unknown
    name, negated = operand.name, operand.negated
    if name not in widths and bits > 1:
        return _symbol(operand, kind)
    _require_register(operand, bits, widths)
    if wanted == RAW[widths[name]] and not negated:
        return lambda frame: frame.get(name)

    def read(frame: Frame) -> tuple[Any, Any]:
        value, mark = frame.get(name)
        return (~value if negated else value.astype(RAW[bits], copy=False).view(wanted)), mark

    return read


def _require_register(operand: Name, bits: int, widths: dict[str, int]) -> None:
    """An instruction may use the low part of a wider register."""
    held = widths.get(operand.name, 0)
    if held not in RAW or held < bits or (held == 1) != (bits == 1) or operand.offset or (operand.negated and bits > 1):
        raise Unknown(operand.name.partition("@")[0].partition("#")[0])


def _share(vector: Group, bits: int) -> str:
    """The type of each item, when a vector of them makes up one value."""
    if vector.bracket != "{" or len(vector.items) not in (1, 2, 4) or bits < 8 * len(vector.items):
        raise Unknown
    return f"b{bits // len(vector.items)}"


def _symbol(operand: Name, kind: str) -> Reader:
    offset = np.int64(operand.offset).astype(np.uint64)

    def read(frame: Frame) -> tuple[Any, Any]:
        value = pick(frame.machine.symbol(operand.name), frame.selection) + offset
        return value.astype(RAW[width(kind)]).view(dtype(kind)), None

    return read


def _packing(parts: list[Reader], kind: str) -> Reader:
    def read(frame: Frame) -> tuple[Any, Any]:
        packed, marked = RAW[width(kind)].type(0), None
        for place, part in enumerate(parts):
            value, mark = part(frame)
            packed = packed | (value.astype(packed.dtype) << (place * width(kind) // len(parts)))
            marked = marks.merge(marked, mark)
        return packed.view(dtype(kind)), marked

    return read


def writer(operand: Operand, kind: str, widths: dict[str, int]) -> Writer:
    bits = width(kind)
    if isinstance(operand, Group):
        return _unpacking(
            [writer(item, _share(operand, bits), widths) for item in operand.items], _share(operand, bits)
        )
    if not isinstance(operand, Name):
        raise Unknown
    if operand.name == "_":
        return lambda frame, value, mark: None
    _require_register(operand, bits, widths)
    name, raw = operand.name, RAW[widths[operand.name]]
    # A register wider than the type gets the value extended by the type's sign.
    narrow = RAW[bits] if is_float(kind) else dtype(kind)

    def write(frame: Frame, value: Any, mark: Any) -> None:
        stored = value.view(raw) if value.itemsize == raw.itemsize else value.view(narrow).astype(raw)
        frame.values[name] = stored, mark

    return write


def _unpacking(parts: list[Writer], kind: str) -> Writer:
    def write(frame: Frame, value: Any, mark: Any) -> None:
        for place, part in enumerate(parts):
            part(frame, (value.view(RAW[8 * value.itemsize]) >> place * width(kind)).astype(dtype(kind)), mark)

    return write
