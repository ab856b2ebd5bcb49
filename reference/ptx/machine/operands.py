"""Turns an operand into a function that reads it from a frame, or writes it there."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from lanediff.reference.ptx.isa.forms import Unknown, Value, dtype, is_float
from lanediff.reference.ptx.isa.meanings import Computation
from lanediff.reference.ptx.syntax.nodes import Address, Group, Immediate, Name, Operand, declared_name, width

from .literals import literal
from .registers import RAW, pick
from .state import Frame
from .statement import CARRY, Statement
from .taint import Taint, Tainted

Reader = Callable[[Frame], Tainted]
Writer = Callable[[Frame, Value, Taint], None]
Widths = dict[str, int]  # of each register, in bits


class Bound(NamedTuple):
    """An instruction's operands, in the places that its meaning gives them."""

    writers: list[Writer]  # fewer than its results, if it leaves out an optional one
    readers: list[Reader]
    addresses: list[Address]


def bind(statement: Statement, widths: Widths, sources: Sequence[str] | None = None) -> Bound:
    """`sources` is for an instruction whose form alone does not say what they are."""
    meaning = statement.meaning
    kinds = meaning.sources if sources is None else sources
    targets, operands = _targets_and_sources(statement)
    if meaning.default and len(operands) == len(kinds) - 1:
        operands.insert(meaning.default.position, Immediate(meaning.default.value))
    lacks_results = len(targets) != len(meaning.results) if meaning.takes_vectors else meaning.results and not targets
    addresses = statement.addresses
    lacks_addresses = not meaning.accumulates and len(addresses) != len(meaning.accesses)
    if len(operands) != len(kinds) or lacks_results or lacks_addresses:
        raise Unknown(statement.code.text)
    writers = [writer(target, kind, widths) for target, kind in zip(targets, meaning.results, strict=False)]
    readers = [reader(operand, kind, widths) for operand, kind in zip(operands, kinds, strict=True)]
    return Bound(writers, readers, addresses)


def _targets_and_sources(statement: Statement) -> tuple[list[Operand], list[Operand]]:
    meaning = statement.meaning
    operands = list(statement.code.operands[: -meaning.ignored or None])
    targets: list[Operand] = []
    if meaning.results and operands:
        targets = _items(operands.pop(0), "{" if meaning.takes_vectors else "|")
    sources = list(targets) if meaning.accumulates else []
    for operand in operands:
        if isinstance(operand, Group) and operand.bracket == "[":
            sources += operand.items[1:]
        elif not isinstance(operand, Address):
            sources += _items(operand, "{") if meaning.takes_vectors else [operand]
    sources += map(Name, meaning.implied)
    if isinstance(meaning, Computation) and meaning.reads_carry:
        sources.append(Name(CARRY))
    if isinstance(meaning, Computation) and meaning.writes_carry:
        targets.append(Name(CARRY))
    return targets, sources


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
        case Name() if operand.name not in widths:
            return _symbol(operand, kind)
        case Name() if operand.offset and dtype(kind).kind in "iu":
            return _plus_constant(_register(operand._replace(offset=0), kind, widths), operand.offset)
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
        value, stain = frame.values.get(name) or frame.get(name)
        return value.view(wanted), stain

    def narrowed(frame: Frame) -> Tainted:
        value, stain = frame.get(name)
        return value.astype(raw).view(wanted), frame.machine.origins.part(stain, 0, width(kind))

    if operand.negated:
        return negated
    if wanted == RAW[widths[name]]:
        return lambda frame: frame.get(name)
    return retyped if widths[name] == width(kind) else narrowed


def _plus_constant(read: Reader, constant: int) -> Reader:
    def plus(frame: Frame) -> Tainted:
        value, stain = read(frame)
        return value + np.int64(constant).astype(value.dtype), frame.machine.origins.whole(stain)

    return plus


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
        value, stain = frame.machine.symbol(operand.name)
        value = pick(value, frame.selection)
        if operand.offset:
            value = value + offset
        return value.astype(raw).view(dtype(kind)), stain

    return read


def _packing(parts: list[Reader], kind: str) -> Reader:
    raw = RAW[width(kind)]
    share = width(kind) // len(parts)

    def read(frame: Frame) -> Tainted:
        packed = raw.type(0)
        stains = []
        for place, part in enumerate(parts):
            value, stain = part(frame)
            packed = packed | (value.astype(raw) << place * share)
            stains.append(stain)
        return packed.view(dtype(kind)), frame.machine.origins.joined(stains, share)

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
    padding = [None] * (widths[name] // width(kind) - 1)

    def whole(frame: Frame, value: Value, stain: Taint) -> None:
        frame.values[name] = value.view(raw), stain

    def extended(frame: Frame, value: Value, stain: Taint) -> None:
        origins = frame.machine.origins
        stain = origins.whole(stain) if narrow.kind == "i" else origins.joined([stain, *padding], width(kind))
        frame.values[name] = value.view(narrow).astype(raw), stain

    return whole if widths[name] == width(kind) else extended


def _unpacking(parts: list[Writer], kind: str) -> Writer:
    def write(frame: Frame, value: Value, stain: Taint) -> None:
        bits = value.view(RAW[8 * value.itemsize])
        for place, part in enumerate(parts):
            shift = place * width(kind)
            part(frame, (bits >> shift).astype(dtype(kind)), frame.machine.origins.part(stain, shift, width(kind)))

    return write
