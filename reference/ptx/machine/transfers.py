"""Loads and stores, of scalars and vectors."""

from __future__ import annotations

from lanediff.reference.ptx.isa.forms import dtype
from lanediff.reference.ptx.isa.meanings import MemoryOperation

from . import taint
from .memory_access import MemoryAccess, Part, gathered
from .operands import bind
from .program import Program, Statement
from .registers import RAW, pick
from .state import Frame, Machine, Step
from .taint import Tainted


def load_step(statement: Statement, operation: MemoryOperation, program: Program) -> Step:
    writers, _, address = bind(statement, program.widths)
    memory = MemoryAccess(statement.code, operation, address, program)
    size = operation.element_size
    number = dtype(operation.type)

    def load(machine: Machine, part: Part, place: int) -> Tainted:
        access = memory.element(part, place)
        machine.accessed(access)
        stain = memory.read_taint(machine, part, access.cells)
        if access.result_varies is not False:
            stain = taint.merge(stain, taint.where(access.result_varies, taint.ORDERED))
        return part.region.words(size)[access.index], stain

    def step(frame: Frame) -> None:
        parts = list(memory.parts(frame))
        for place, write in enumerate(writers):
            values, stains = zip(*[load(frame.machine, part, place) for part in parts], strict=True)
            write(frame, gathered(frame, parts, values).view(number), gathered(frame, parts, stains))

    def parameter_step(frame: Frame) -> None:
        """All lanes read the same, which keeps what is computed from a parameter scalar."""
        words = frame.machine.grid.regions[memory.symbol].words(size)
        for place, write in enumerate(writers, memory.displacement // size):
            write(frame, words[place].view(number), None)

    for param in program.entry.params:
        inside = 0 <= memory.displacement <= param.size - operation.size
        if param.name == memory.symbol and inside and memory.displacement % size == 0:
            return parameter_step
    return step


def store_step(statement: Statement, operation: MemoryOperation, program: Program) -> Step:
    _, readers, address = bind(statement, program.widths)
    memory = MemoryAccess(statement.code, operation, address, program)
    size = operation.element_size

    def step(frame: Frame) -> None:
        for part in memory.parts(frame):
            words = part.region.words(size)
            for place, read in enumerate(readers):
                value, stain = read(frame)
                access = memory.element(part, place)
                access.before = words[access.index]
                access.stored = pick(value.view(RAW[8 * size]), part.chosen)
                words[access.index] = access.stored
                frame.machine.accessed(access)
                memory.write_taint(frame.machine, part, access.cells, pick(stain, part.chosen))

    return step
