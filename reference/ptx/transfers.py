"""Loads and stores, of scalars and vectors."""

from __future__ import annotations

from typing import Any

import numpy as np

from lanediff.reference.races import Kind
from lanediff.reference.types import Array

from . import marks
from .forms import WORD, Form, Unknown, dtype
from .link import Program, results_of
from .ports import Part, Port, gathered
from .registers import RAW, Frame, Step, pick, reader, writer
from .syntax import Group, Instruction, Operand, width


def _shape(code: Instruction, values_at: int, program: Program) -> tuple[Port, str, tuple[Operand, ...]]:
    form = Form(code.form)
    form.need_types(f"[bsu]8|{WORD}")
    count = int(form.take("v2", "v4", "v8")[1:] or 1)
    if len(code.operands) != 2:
        raise Unknown
    values = code.operands[values_at]
    items = values.items if isinstance(values, Group) else (values,)
    port = Port(code, form, code.operands[1 - values_at], count * width(form.type) // 8, program)
    form.finish()
    if len(items) != count:
        raise Unknown
    return port, form.type, items


def _element(part: Part, place: int, size: int) -> tuple[Array, Array]:
    """For one element of a vector: the cells under it, and its index among words of its size."""
    offset = part.offset + place * size if place else part.offset
    cells = part.region.cells(offset, size)
    return cells, cells[:, 0] if cells.shape[1] == 1 else offset // size


def decode_load(code: Instruction, program: Program) -> Step:
    port, kind, targets = _shape(code, 0, program)
    size, writers = width(kind) // 8, [writer(target, kind, program.widths) for target in targets]
    # CUDA's own recipe for a compare-and-swap loop starts from a plain load, whose value the swap then confirms.
    if not port.strength and not program.guesses.isdisjoint(results_of(code)):
        port.strength = "relaxed"

    def load(frame: Frame, part: Part, place: int) -> tuple[Any, Any]:
        cells, index = _element(part, place, size)
        port.check_race(frame, part, cells, Kind.READ)
        mark = port.read_marks(frame, part, cells)
        if port.strength and part.region.is_contended:
            mark = marks.merge(mark, np.uint16(marks.ORDERED))
        return (part, part.region.storage.words(size)[index]), (part, mark)

    def step(frame: Frame) -> None:
        region, start = frame.machine.regions.get(port.symbol), port.displacement
        if region and region.space == "param" and start % size == 0 and 0 <= start <= region.size - port.size:
            for place, write in enumerate(writers):
                write(frame, region.storage.words(size)[start // size + place].view(dtype(kind)), None)
            return
        parts = list(port.parts(frame, Kind.READ))
        for place, write in enumerate(writers):
            values, marked = zip(*[load(frame, part, place) for part in parts], strict=True)
            write(frame, gathered(frame, values).view(dtype(kind)), gathered(frame, marked))

    return step


def decode_store(code: Instruction, program: Program) -> Step:
    port, kind, sources = _shape(code, 1, program)
    size, readers = width(kind) // 8, [reader(source, kind, program.widths) for source in sources]

    def store(frame: Frame, part: Part, place: int, value: Any, mark: Any) -> None:
        (cells, index), words = _element(part, place, size), part.region.storage.words(size)
        before = words[index]
        words[index] = value
        port.check_race(frame, part, cells, Kind.WRITE, (lambda: before == value, lambda: words[index] == value))
        port.write_marks(frame, part, cells, mark)

    def step(frame: Frame) -> None:
        for part in port.parts(frame, Kind.WRITE):
            for place, read in enumerate(readers):
                value, mark = read(frame)
                store(frame, part, place, pick(value.view(RAW[size * 8]), part.chosen), pick(mark, part.chosen))

    return step
