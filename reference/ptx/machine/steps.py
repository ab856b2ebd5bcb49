"""Turns a statement into a step: a function of the frame that runs it. A guard becomes a mask."""

from __future__ import annotations

import numpy as np

from lanediff.reference.ptx.isa.forms import Unknown, Value
from lanediff.reference.ptx.isa.meanings import WARP, ActiveMask, Computation, Fence, Hint, MemoryOperation
from lanediff.reference.races import Kind

from . import taint
from .atomics import atomic_step
from .computations import computation_step
from .operands import bind, reader
from .program import Program, Statement
from .registers import RAW, pick, scatter, scatter_taint
from .state import Frame, Step
from .transfers import load_step, store_step

MEMORY_STEPS = {Kind.READ: load_step, Kind.WRITE: store_step, Kind.UPDATE: atomic_step}


def step_for(statement: Statement, program: Program) -> Step:
    """The step raises Unknown if the instruction cannot be run, and a lane gets that far."""
    try:
        step = _unguarded(statement, program)
    except Unknown as lacking:
        step = _refusing(str(lacking))
    return _guarded(statement, step, program) if statement.code.guard else step


def _unguarded(statement: Statement, program: Program) -> Step:
    match statement.meaning:
        case Computation() as computation:
            return computation_step(statement, computation, program)
        case MemoryOperation() as operation:
            return MEMORY_STEPS[operation.kind](statement, operation, program)
        case Fence() as fence:
            return _fence_step(fence)
        case ActiveMask():
            return _active_mask_step(statement, program)
        case Hint():
            return lambda frame: None
    raise Unknown


def _refusing(what: str) -> Step:
    def step(frame: Frame) -> None:
        raise Unknown(what)

    return step


def _fence_step(fence: Fence) -> Step:
    def step(frame: Frame) -> None:
        for observer in frame.machine.observers:
            observer.fenced(frame.lanes, fence)

    return step


def _active_mask_step(statement: Statement, program: Program) -> Step:
    write = bind(statement, program.widths).writers[0]

    def step(frame: Frame) -> None:
        warp, lane = np.divmod(frame.lanes, WARP)
        masks = np.bincount(warp, 2.0**lane).astype(np.uint32)
        write(frame, masks[warp], taint.ORDERED)

    return step


def _guarded(statement: Statement, step: Step, program: Program) -> Step:
    assert statement.code.guard
    read_guard = reader(statement.code.guard, "pred", program.widths)
    reads = [name for name in statement.reads if program.widths.get(name) in RAW]
    writes = [name for name in statement.writes if program.widths.get(name) in RAW]

    def blended(frame: Frame, taken: Value) -> None:
        """A computation does no harm in the other lanes, so all run it and those get their old values back."""
        before = [frame.get(name) for name in writes]
        step(frame)
        for name, (old, old_taint) in zip(writes, before, strict=True):
            new, stain = frame.values[name]
            if stain is not None or old_taint is not None:
                stain = taint.present(np.where(taken, taint.or_clean(stain), taint.or_clean(old_taint)))
            frame.values[name] = np.where(taken, new, old), stain

    def narrowed(frame: Frame, taken: Value) -> None:
        chosen = np.flatnonzero(taken)
        inner = Frame(frame.machine, frame.lanes[chosen])
        for name in reads:
            value, stain = frame.get(name)
            inner.values[name] = pick(value, chosen), taint.present(pick(stain, chosen))
        step(inner)
        for name in writes:
            old, old_taint = frame.get(name)
            new, stain = inner.values[name]
            size = len(frame.lanes)
            frame.values[name] = scatter(old, size, chosen, new), scatter_taint(old_taint, size, chosen, stain)

    run_some = blended if isinstance(statement.meaning, Computation) else narrowed

    def guarded(frame: Frame) -> None:
        taken, stain = read_guard(frame)
        frame.machine.branch_on(frame.lanes, stain, statement.code)
        count = np.count_nonzero(taken)
        if count == taken.size:
            step(frame)
        elif count:
            run_some(frame, taken)

    return guarded
