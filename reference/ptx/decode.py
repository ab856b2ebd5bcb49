"""Turns an instruction into a function of the frame that runs it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from . import bits, comparisons, conversions, integers, marks, reals  # noqa: F401  (each adds its instructions)
from .atomics import decode_atomic
from .forms import WORD, Form, Semantics, Unknown, instruction, semantics, uniform
from .inline import CARRY
from .link import Program, is_unrounded, sources_of
from .memory import SPACE_NAMES, WINDOW_SHIFT, WINDOWS
from .ordering import WARP
from .registers import Frame, Step, reader, writer
from .syntax import Group, Instruction, Name
from .transfers import decode_load, decode_store


@instruction("mov", f"pred|{WORD}")
def _move(form: Form) -> Semantics:
    return uniform(form.type, 1, lambda value: value)


@instruction("cvta", "u64")
def _convert_address(form: Form) -> Semantics:
    window, move = np.uint64(WINDOWS[SPACE_NAMES[form.need(*SPACE_NAMES)]]), np.subtract if form.take("to") else np.add
    return uniform("u64", 1, lambda address: move(address, window))


@instruction("isspacep", "")
def _is_in_space(form: Form) -> Semantics:
    window = WINDOWS[SPACE_NAMES[form.need(*SPACE_NAMES)]]
    return Semantics(lambda address: address >> WINDOW_SHIFT == window >> WINDOW_SHIFT, ["u64"], ["pred"])


def _computation(code: Instruction, program: Program) -> Step:
    meaning = semantics(code.form)
    if len(code.operands) != 1 + len(meaning.sources) - meaning.reads_carry:
        raise Unknown(code.text)
    target, *operands = code.operands
    targets = list(target.items) if isinstance(target, Group) and target.bracket == "|" else [target]
    operands += [Name(CARRY)] * meaning.reads_carry
    targets += [Name(CARRY)] * meaning.writes_carry
    readers = [reader(x, kind, program.widths) for x, kind in zip(operands, meaning.sources, strict=True)]
    writers = [writer(x, kind, program.widths) for x, kind in zip(targets, meaning.results, strict=False)]
    fusable = is_unrounded(code, ("add", "sub")) and not program.products.isdisjoint(sources_of(code))
    flags = meaning.approximate * marks.APPROXIMATE | fusable * marks.FUSABLE
    own_mark, several = np.uint16(flags) if flags else None, len(meaning.results) > 1
    cause = "a division by zero" if code.opcode in ("div", "rem") else f"`{code.form}` of these operands"
    unspecified = f"the ISA leaves {cause} unspecified"

    def step(frame: Frame) -> None:
        values, marked = zip(*[read(frame) for read in readers], strict=True)
        result, mark = meaning.compute(*values), own_mark
        if any(x is not None for x in marked):
            mark = marks.merge(mark, _inherited(meaning, values, marked))
        if meaning.unspecified:
            origin = frame.machine.reporter.origin(unspecified, code)
            mark = marks.merge(mark, marks.where(meaning.unspecified(*values), origin))
        for write, value in zip(writers, result if several else [result], strict=False):
            write(frame, value, mark)

    if several or meaning.unspecified or len(readers) != 2:
        return step
    (first, second), [write], compute = readers, writers, meaning.compute

    def binary_step(frame: Frame) -> None:
        """The same, for most instructions on most runs."""
        (a, a_mark), (b, b_mark) = first(frame), second(frame)
        write(frame, compute(a, b), own_mark) if a_mark is None and b_mark is None else step(frame)

    return binary_step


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
    if code.form != "activemask.b32" or len(code.operands) != 1:
        raise Unknown
    write = writer(code.operands[0], "b32", program.widths)

    def step(frame: Frame) -> None:
        warp, lane = np.divmod(frame.lanes, WARP)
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
