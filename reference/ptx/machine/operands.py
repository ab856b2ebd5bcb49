"""Turns an operand into a function that reads it from a frame, or writes it there."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lanediff.reference.ptx.isa.forms import Unknown, Value, dtype, is_float
from lanediff.reference.ptx.isa.meanings import Computation, MemoryOperation
from lanediff.reference.ptx.syntax.nodes import Group, Immediate, Name, Operand, declared_name, width

from . import taint
from .inline import CARRY
from .literals import literal
from .program import Statement
from .registers import RAW, pick
from .state import Frame
from .taint import Taint, Tainted

Reader = Callable[[Frame], Tainted]
Writer = Callable[[Frame, Value, Taint], None]
Widths = dict[str, int]  # of each register, in bits


class Bound(NamedTuple):
    """An instruction's operands, in the places that its meaning gives them."""

    writers: list[Writer]  # fewer than its results, if it leaves out an optional one
    readers: list[Reader]
    address: Operand | None


def bind(statement: Statement, widths: Widths) -> Bound:
    meaning = statement.meaning
    operands = list(statement.code.operands)
    targets: list[Operand] = []
    address = None
    if meaning.results and operands:
        targets = _items(operands.pop(0), "{" if isinstance(meaning, MemoryOperation) else "|")
    if isinstance(meaning, MemoryOperation):
        address = operands.pop(0) if operands else None
        operands = [item for operand in operands for item in _items(operand, "{")]
        if len(targets) != len(meaning.results):
            raise Unknown
    if isinstance(meaning, Computation) and meaning.reads_carry:
        operands.append(Name(CARRY))
    if isinstance(meaning, Computation) and meaning.writes_carry:
        targets.append(Name(CARRY))
    if len(operands) != len(meaning.sources) or (meaning.results and not targets):
        raise Unknown(statement.code.text)
    writers = [writer(target, kind, widths) for target, kind in zip(targets, meaning.results, strict=False)]
    readers = [reader(operand, kind, widths) for operand, kind in zip(operands, meaning.sources, strict=True)]
    return Bound(writers, readers, address)


def _items(operand: Operand, bracket: str) -> list[Operand]:
    if isinstance(operand, Group) and operand.bracket == bracket:
        return list(operand.items)
    return [operand]


def reader(operand: Operand, kind: str, widths: Widths) -> Reader:
    match operand:
        case Immediate():
            fixed = literal(operand, kind), None
            return lambda frame: fixed
        case Group():
            share = _share(operand, kind)
            return _packing([reader(item, share, widths) for item in operand.items], kind)
        case Name() if operand.name not in widths and kind != "pred":
            return _symbol(operand, kind)
        case Name():
            return _register(operand, kind, widths)
    raise Unknown


def _register(operand: Name, kind: str, widths: Widths) -> Reader:
    _require_register(operand, kind, widths)
    name = operand.name
    wanted = dtype(kind)
    raw = RAW[width(kind)]

    def negated(frame: Frame) -> Tainted:
        value, stain = frame.get(name)
        return ~value, stain

    def retyped(frame: Frame) -> Tainted:
        value, stain = frame.get(name)
        return value.view(wanted), stain

    def narrowed(frame: Frame) -> Tainted:
        value, stain = frame.get(name)
        return value.astype(raw).view(wanted), stain

    if operand.negated:
        return negated
    if wanted == RAW[widths[name]]:
        return lambda frame: frame.get(name)
    return retyped if widths[name] == width(kind) else narrowed


def _require_register(operand: Name, kind: str, widths: Widths) -> None:
    """An instruction may use the low part of a wider register."""
    held = widths.get(operand.name, 0)
    is_predicate = kind == "pred"
    fits = held in RAW and held >= width(kind) and (held == 1) == is_predicate
    if not fits or operand.offset or (operand.negated and not is_predicate):
        raise Unknown(declared_name(operand.name))


def _share(vector: Group, kind: str) -> str:
    """The type of each item, when a vector of them makes up one value."""
    count = len(vector.items)
    if vector.bracket != "{" or count not in (1, 2, 4) or width(kind) < 8 * count:
        raise Unknown
    return f"b{width(kind) // count}"


def _symbol(operand: Name, kind: str) -> Reader:
    offset = np.int64(operand.offset).astype(np.uint64)
    raw = RAW[width(kind)]

    def read(frame: Frame) -> Tainted:
        value = pick(frame.machine.symbol(operand.name), frame.selection) + offset
        return value.astype(raw).view(dtype(kind)), None

    return read


def _packing(parts: list[Reader], kind: str) -> Reader:
    raw = RAW[width(kind)]
    share = width(kind) // len(parts)

    def read(frame: Frame) -> Tainted:
        packed = raw.type(0)
        merged = None
        for place, part in enumerate(parts):
            value, stain = part(frame)
            packed = packed | (value.astype(raw) << place * share)
            merged = taint.merge(merged, stain)
        return packed.view(dtype(kind)), merged

    return read


def writer(operand: Operand, kind: str, widths: Widths) -> Writer:
    if isinstance(operand, Group):
        share = _share(operand, kind)
        return _unpacking([writer(item, share, widths) for item in operand.items], share)
    if not isinstance(operand, Name):
        raise Unknown
    if operand.name == "_":
        return lambda frame, value, stain: None
    _require_register(operand, kind, widths)
    name = operand.name
    raw = RAW[widths[name]]
    # A register wider than the type gets the value extended by the type's sign.
    narrow = RAW[width(kind)] if is_float(kind) else dtype(kind)

    def whole(frame: Frame, value: Value, stain: Taint) -> None:
        frame.values[name] = value.view(raw), stain

    def extended(frame: Frame, value: Value, stain: Taint) -> None:
        frame.values[name] = value.view(narrow).astype(raw), stain

    return whole if widths[name] == width(kind) else extended


def _unpacking(parts: list[Writer], kind: str) -> Writer:
    def write(frame: Frame, value: Value, stain: Taint) -> None:
        bits = value.view(RAW[8 * value.itemsize])
        for place, part in enumerate(parts):
            part(frame, (bits >> place * width(kind)).astype(dtype(kind)), stain)

    return write
