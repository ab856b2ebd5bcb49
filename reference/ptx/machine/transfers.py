"""Moves elements and their taint to and from memory, and runs loads and stores."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lanediff.reference.ptx.isa.forms import Value, dtype
from lanediff.reference.ptx.isa.meanings import MemoryOperation
from lanediff.reference.types import Array

from . import taint
from .access import Access
from .addressing import Addressing
from .memory import Owner
from .operands import bind
from .program import Program
from .registers import RAW, pick
from .state import Frame, Machine, Step
from .statement import Statement
from .taint import Origin, Taint, Tainted

SURVEY_RATIO = 4  # it pays to look at all of a region's taint if that has no more cells than this for each lane


def as_column(values: Value) -> Value:
    """One for each lane, shaped to go with a row of elements for each."""
    return values[:, None] if isinstance(values, np.ndarray) and values.ndim else values


def read_taint(machine: Machine, access: Access, element: int) -> Taint:
    """With a row of elements for each lane, unless all have the same."""
    region = access.region
    stain: Taint = None
    if (uniform := region.uniform_taint(SURVEY_RATIO * len(access.lanes))) is not None:
        stain = uniform or None
    elif region.taint is not None:
        region.narrow(element, machine.origins)
        cells = access.take(region.taint, access.size // region.cell)
        stain = taint.present(cells)
        if taint.has_origin(stain):
            reason = f"{region.name} is read where nothing has written it"
            origin = machine.origins.taint(reason, access.code, region.name)
            stain = cells = np.where(cells & ~taint.FLAGS == taint.UNWRITTEN, origin, cells)
        if stain is not None and stain.ndim:
            parts = element // region.cell
            stain = machine.origins.joined([cells[:, part::parts] for part in range(parts)], 8 * region.cell)
    return taint.merge(stain, as_column(access.address_flags))


def write_taint(machine: Machine, access: Access, element: int, stain: Taint) -> None:
    """An undefined value may rest in shared or local memory. It matters once it reaches a buffer."""
    region = access.region
    if region.space == "global" and taint.has_origin(stain):
        stain = _fit_for_a_buffer(machine, access, element, stain)
    stain = taint.merge(stain, as_column(access.address_flags))
    if machine.steered is not None:
        stain = taint.merge(stain, as_column(taint.present(machine.steered.take(access.lanes))))
    if region.taint is None and stain is None:
        return
    if not isinstance(stain, np.ndarray) and region.uniform_taint(0) == taint.or_clean(stain):
        return
    region.taint_changed()
    region.narrow(element, machine.origins)
    if region.taint is None:
        region.taint = np.zeros(region.cell_count, np.uint16)
    stain = taint.or_clean(stain)
    if stain.ndim or stain > taint.FLAGS:
        rows = np.broadcast_to(stain, (len(access.lanes), access.size // element))
        stain = machine.origins.split(rows, element // region.cell, 8 * region.cell).reshape(len(rows), -1)
    access.put(region.taint, access.size // region.cell, np.asarray(stain))


def _fit_for_a_buffer(machine: Machine, access: Access, element: int, stain: Taint) -> Taint:
    """A store to one bit-field writes back the unwritten bits around it, and they stay unwritten."""
    origins = machine.origins
    rows = np.broadcast_to(stain, (len(access.lanes), access.size // element))
    bits = origins.undefined_bits(rows, 8 * element)
    there = taint.or_clean(read_taint(machine, access, element))
    is_its_own = np.isin(rows, [x for x in np.unique(rows).tolist() if _was_read_there(origins.of(x), access)])
    is_its_own |= origins.whole(rows) & ~taint.FLAGS == origins.whole(there) & ~taint.FLAGS
    stays_unwritten = bits & ~origins.undefined_bits(there, 8 * element) == 0
    is_written_back = is_its_own & stays_unwritten & (rows != origins.whole(rows))
    worst = np.where(is_written_back, taint.CLEAN, rows).max(axis=1)
    machine.require_defined(access.lanes, worst, "a store", access.code)
    return np.where(is_written_back, rows, rows & taint.FLAGS)


def _was_read_there(origin: Origin, access: Access) -> bool:
    return origin.instruction is not None and access.code.operands[0] in origin.instruction.operands[1:]


def _load(machine: Machine, access: Access, element: int) -> Tainted:
    machine.accessed(access)
    stain = read_taint(machine, access, element)
    if access.result_varies is not False:
        stain = taint.merge(stain, as_column(taint.where(access.result_varies, taint.ORDERED)))
    return access.read(element), stain


def gathered(accesses: Sequence[Access], pieces: Sequence[Tainted], shape: tuple[int, int], element: int) -> Tainted:
    """The rows for all the addresses of an instruction, from those of each access. A stray one gets zeros."""
    if accesses and accesses[0].chosen is None:
        return pieces[0]
    values = np.zeros(shape, f"u{element}")
    stains = np.zeros(shape, np.uint16)
    for access, (value, stain) in zip(accesses, pieces, strict=True):
        values[access.chosen] = value
        stains[access.chosen] = taint.or_clean(stain)
    return values, taint.present(stains)


def load(machine: Machine, accesses: Sequence[Access], shape: tuple[int, int], element: int) -> Tainted:
    """The bits of a row of elements for each address."""
    return gathered(accesses, [_load(machine, access, element) for access in accesses], shape, element)


def store(machine: Machine, accesses: Sequence[Access], rows: Array, stain: Taint) -> None:
    for access in accesses:
        access.stored = np.ascontiguousarray(pick(rows, access.chosen))
        machine.accessed(access)
        access.put(access.region.data, access.size, access.stored.view(np.uint8))
        access.stored = None  # the checks may keep the access for long
        varies = as_column(taint.where(access.cell_varies, taint.ORDERED)) if access.cell_varies is not False else None
        write_taint(machine, access, rows.itemsize, taint.merge(pick(stain, access.chosen), varies))


def columns(rows: Value, count: int) -> Sequence[Value]:
    """Of values or of taint."""
    if rows is None or not rows.ndim:
        return [rows] * count
    if rows.shape[1] < count:  # the same for each element
        return [rows[:, 0]] * count
    return list(np.ascontiguousarray(rows.T))


def stacked(frame: Frame, operands: Sequence[Tainted], bits: int) -> Tainted:
    """The reverse, for some operands."""
    if len(operands) == 1:
        [(value, stain)] = operands
        return frame.spread(value.view(RAW[bits]))[:, None], as_column(stain)
    rows = np.stack([frame.spread(value.view(RAW[bits])) for value, _ in operands], axis=1)
    if all(stain is operands[0][1] for _, stain in operands):
        return rows, as_column(operands[0][1])
    return rows, taint.present(np.stack([frame.spread(taint.or_clean(stain)) for _, stain in operands], axis=1))


def load_step(statement: Statement, operation: MemoryOperation, program: Program) -> Step:
    writers, _, [address] = bind(statement, program.widths)
    memory = Addressing(statement.code, operation, address, program)
    element = operation.element_size
    size = operation.size
    count = operation.count
    number = dtype(operation.type)

    def step(frame: Frame) -> None:
        accesses = memory.accesses(frame, size)
        rows, stain = load(frame.machine, accesses, (len(frame.lanes), count), element)
        values = columns(rows.view(number), count)
        if len(accesses) == 1 and _is_one_place(accesses[0]):
            values = [value[0] for value in values]  # what is computed from it stays scalar
        for write, value, own_taint in zip(writers, values, columns(stain, count), strict=True):
            write(frame, value, own_taint)

    def parameter_step(frame: Frame) -> None:
        words = frame.machine.grid.regions[address.base].words(element)
        for place, write in enumerate(writers, address.offset // element):
            write(frame, words[place].view(number), None)

    for param in program.entry.params:
        if param.name == address.base and 0 <= address.offset <= param.size - size and address.offset % element == 0:
            return parameter_step
    return step


def _is_one_place(access: Access) -> bool:
    return not access.spread.reach and access.chosen is None and access.region.owner is Owner.LAUNCH


def store_step(statement: Statement, operation: MemoryOperation, program: Program) -> Step:
    _, readers, [address] = bind(statement, program.widths)
    memory = Addressing(statement.code, operation, address, program)

    def step(frame: Frame) -> None:
        rows, stain = stacked(frame, [read(frame) for read in readers], 8 * operation.element_size)
        store(frame.machine, memory.accesses(frame, operation.size), rows, stain)

    return step
