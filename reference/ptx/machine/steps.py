"""Turns a statement into a step: a function of the frame that runs it. A guard becomes a mask."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from lanediff.reference.ptx.isa.barriers import MbarrierSetup, MbarrierUpdate
from lanediff.reference.ptx.isa.copies import AsyncCopy, AsyncStore, BulkCopy, Commit, GroupWait
from lanediff.reference.ptx.isa.forms import Unknown, Value
from lanediff.reference.ptx.isa.matrices import (
    MatrixProduct,
    MatrixTransfer,
    TileTransfer,
    Transposition,
    WarpgroupFence,
    WarpgroupProduct,
)
from lanediff.reference.ptx.isa.meanings import (
    WARP,
    ActiveMask,
    Computation,
    Fence,
    Hint,
    Meaning,
    MemoryOperation,
    Print,
    ProxyFence,
)
from lanediff.reference.races import Kind

from . import copies, matrices, mbarriers, taint
from .atomics import atomic_step
from .computations import computation_step
from .operands import bind, reader, writer
from .printing import print_step
from .program import Program
from .registers import RAW, pick, scatter, scatter_taint
from .state import Frame, Step
from .statement import Statement
from .transfers import load_step, store_step

MEMORY_STEPS = {Kind.READ: load_step, Kind.WRITE: store_step, Kind.UPDATE: atomic_step}


def step_for(statement: Statement, program: Program, repeats: bool) -> Step:
    """The step raises Unknown if the instruction cannot be run, and a lane gets that far."""
    meaning = statement.meaning
    try:
        kind = next((kind for kind in type(meaning).__mro__ if kind in STEPS), None)
        if not kind:
            raise Unknown
        step = STEPS[kind](statement, meaning, program)
        if repeats and kind is Computation and program.varying_names.isdisjoint(statement.reads):
            step = _remembered(statement, step, program)
        if program.accumulators and _concerns_a_product(statement, program):
            step = _announced(statement, step)
        return _guarded(statement, step, program) if statement.code.guard else step
    except Unknown as lacking:
        refusal = _refusing(str(lacking))
        return _guarded(statement, refusal, program) if statement.code.guard else refusal


def _remembered(statement: Statement, step: Step, program: Program) -> Step:
    """A computation on steady operands is done in the first tile, and looked up in the others."""
    registers = [name for name in statement.reads if program.widths.get(name) in RAW]
    writes = [name for name in statement.writes if name in program.widths]

    def remembered(frame: Frame) -> None:
        operands = [part for name in registers for part in frame.get(name)]
        key = frame.repeats.key(frame.lanes, *operands)
        if key is None:
            step(frame)
            return
        results = frame.repeats.recall((statement, key))
        if results is None:
            step(frame)
            results = tuple((_compact(frame.values[name][0]), frame.values[name][1]) for name in writes)
            frame.repeats.remember((statement, key), results)
        frame.values.update(zip(writes, results, strict=True))

    return remembered


def _compact(value: Value) -> Value:
    """As a scalar, if every lane has the same."""
    if value.ndim and value[0] == value[-1] and not np.count_nonzero(value != value[0]):
        return value[0]
    return value


def _concerns_a_product(statement: Statement, program: Program) -> bool:
    loads_a_factor = bool(statement.meaning.accesses) and not program.factors.isdisjoint(statement.writes)
    return loads_a_factor or not program.accumulators.isdisjoint(statement.reads + statement.writes)


def _announced(statement: Statement, step: Step) -> Step:
    def announced(frame: Frame) -> None:
        frame.machine.ran(statement, frame.lanes)
        step(frame)

    return announced


def _refusing(what: str) -> Step:
    def step(frame: Frame) -> None:
        raise Unknown(what)

    return step


def _ordering_step(statement: Statement, meaning: Meaning, program: Program) -> Step:
    """Everything takes effect at once here, so a fence or a wait matters only to the checks."""
    return lambda frame: frame.machine.ran(statement, frame.lanes)


def _hint_step(statement: Statement, meaning: Hint, program: Program) -> Step:
    if not meaning.results:
        return lambda frame: None
    write = writer(statement.code.operands[0], meaning.results[0], program.widths)
    return lambda frame: write(frame, np.uint64(0), None)


def _active_mask_step(statement: Statement, meaning: ActiveMask, program: Program) -> Step:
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

    run_some = blended if isinstance(statement.meaning, Computation) and not program.accumulators else narrowed

    def guarded(frame: Frame) -> None:
        taken, stain = read_guard(frame)
        frame.machine.branch_on(frame.lanes, stain, statement.code)
        count = np.count_nonzero(taken)
        if count == taken.size:
            step(frame)
        elif count:
            run_some(frame, taken)

    return guarded


# How to run each class of meaning. The scheduler runs those that jump or wait.
STEPS: dict[type[Meaning], Callable[[Statement, Any, Program], Step]] = {
    Computation: computation_step,
    MemoryOperation: lambda statement, meaning, program: MEMORY_STEPS[meaning.kind](statement, meaning, program),
    ActiveMask: _active_mask_step,
    Hint: _hint_step,
    Print: print_step,
    **dict.fromkeys((Fence, ProxyFence, WarpgroupFence, Commit, GroupWait), _ordering_step),
    MbarrierSetup: mbarriers.setup_step,
    MbarrierUpdate: mbarriers.update_step,
    AsyncCopy: copies.async_copy_step,
    AsyncStore: copies.async_store_step,
    BulkCopy: copies.BulkCopyStep,
    MatrixProduct: matrices.product_step,
    WarpgroupProduct: matrices.WarpgroupProductStep,
    TileTransfer: matrices.tile_transfer_step,
    Transposition: matrices.transposition_step,
    MatrixTransfer: matrices.matrix_transfer_step,
}
