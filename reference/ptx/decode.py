"""Turns an instruction into a function of the frame that runs it."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from . import bits, choices, integers, marks, reals  # noqa: F401  (each adds its rows to the tables)
from .atomics import decode_atomic
from .forms import FLOAT, INTEGER, Form, Semantics, Unknown, instruction, is_float, uniform
from .link import CARRY, Program, is_unrounded, sources_of
from .memory import SPACES, WINDOWS
from .registers import Frame, Step, reader, writer
from .syntax import Group, Instruction, Name
from .transfers import decode_load, decode_store


@instruction("mov", INTEGER, FLOAT)
def _move(form: Form) -> Semantics:
    return uniform(form.type, 1, lambda value: value)


@instruction("cvta", INTEGER)
def _convert_address(form: Form) -> Semantics:
    window = np.uint64(WINDOWS[form.need(*SPACES, "shared::cta").removesuffix("::cta")])
    if form.type != "u64":
        raise Unknown
    return uniform(
        "u64", 1, (lambda address: address - window) if form.take("to") else lambda address: address + window
    )


@instruction("isspacep", INTEGER)
def _is_in_space(form: Form) -> Semantics:
    window = WINDOWS[form.need(*SPACES)]
    return Semantics(lambda address: address >> 48 == window >> 48, ["u64"], ["pred"])


@cache
def semantics(text: str) -> Semantics:
    form = Form(text)
    table = FLOAT if any(map(is_float, form.types)) else INTEGER
    if form.opcode not in table or not (form.types or form.opcode == "isspacep"):
        raise Unknown
    decoded = table[form.opcode](form)
    form.finish()
    return decoded


def _computation(code: Instruction, program: Program) -> Step:
    meaning = semantics(code.form)
    if len(code.operands) != 1 + len(meaning.sources) - meaning.reads_carry:
        raise Unknown
    target, *operands = code.operands
    targets = list(target.items) if isinstance(target, Group) and target.bracket == "|" else [target]
    operands += [Name(CARRY)] * meaning.reads_carry
    targets += [Name(CARRY)] * meaning.writes_carry
    readers = [reader(x, kind, program.widths) for x, kind in zip(operands, meaning.sources, strict=True)]
    writers = [writer(x, kind, program.widths) for x, kind in zip(targets, meaning.results, strict=False)]
    fusable = is_unrounded(code, ("add", "sub")) and not program.products.isdisjoint(sources_of(code))
    flags = meaning.approximate * marks.APPROXIMATE | fusable * marks.FUSABLE
    own_mark, several = np.uint16(flags) if flags else None, len(meaning.results) > 1

    def step(frame: Frame) -> None:
        values, marked = zip(*[read(frame) for read in readers], strict=True)
        result, mark = meaning.compute(*values), own_mark
        if any(x is not None for x in marked):
            mark = marks.merge(mark, _inherited(meaning, values, marked))
        if meaning.unspecified:
            origin = frame.machine.reporter.origin("the ISA leaves a division by zero unspecified", code)
            mark = marks.merge(mark, marks.where(meaning.unspecified(*values), origin))
        for write, value in zip(writers, result if several else [result], strict=False):
            write(frame, value, mark)

    return step


def _inherited(meaning: Semantics, values: tuple[Any, ...], marked: tuple[Any, ...]) -> Any:
    ignored = meaning.ignores(*values) if meaning.ignores else None
    total = None
    for at, mark in enumerate(marked):
        if ignored and mark is not None:
            # The last operand, or for the last the first, is the one that makes this one irrelevant.
            certain = marks.or_zero(marked[-1 if at < len(marked) - 1 else 0]) <= marks.FLAGS
            mark = np.where(ignored[at] & certain, np.uint16(0), mark)
        total = marks.merge(total, mark)
    return marks.present(total)


def _fence(code: Instruction, program: Program) -> Step:
    return lambda frame: frame.machine.clocks.fence(frame.lanes)


def _active_mask(code: Instruction, program: Program) -> Step:
    write = writer(code.operands[0], "b32", program.widths)

    def step(frame: Frame) -> None:
        warp, lane = np.divmod(frame.lanes, 32)
        masks = np.bincount(warp, 2.0**lane).astype(np.uint32)
        write(frame, masks[warp], np.uint16(marks.ORDERED))

    return step


DECODERS: dict[str, Callable[[Instruction, Program], Step]] = {
    **dict.fromkeys(("ld", "ldu"), decode_load),
    "st": decode_store,
    **dict.fromkeys(("atom", "red"), decode_atomic),
    **dict.fromkeys(("fence", "membar"), _fence),
    **dict.fromkeys(("nanosleep", "prefetch"), lambda code, program: lambda frame: None),
    "activemask": _active_mask,
}


def decode(code: Instruction, program: Program) -> Step:
    return DECODERS.get(code.opcode, _computation)(code, program)
