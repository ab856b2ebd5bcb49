"""Where lanes wait for each other. They may meet from different places in the code, if the form is the same.

A lane that arrives leaves its operands here and stops being scheduled. Once all that it waits for have arrived or
exited, the instruction is computed for the lot, with a row of each array for a warp, or at a barrier for a workgroup.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from lanediff.reference.ptx.isa.collectives import LANE_BITS, packed
from lanediff.reference.ptx.isa.forms import Unknown, Value, dtype
from lanediff.reference.ptx.isa.meanings import WARP, Collective, Members
from lanediff.reference.ptx.syntax.nodes import Immediate, Instruction
from lanediff.reference.types import Array

from . import taint
from .events import Meeting, Waiter
from .operands import Bound, bind
from .program import Statement
from .registers import pick
from .state import Frame, Machine
from .taint import Taint

NOWHERE = -1


class Rendezvous:
    """The lanes that wait at instructions of one form."""

    def __init__(self, machine: Machine, meaning: Collective) -> None:
        size = machine.tile.size
        self.machine = machine
        self.meaning = meaning
        self.is_barrier = meaning.waits_for is Members.WORKGROUP
        self.waiting = 0
        self._width = machine.tile.slots if self.is_barrier else WARP
        self._block = np.full(size, NOWHERE, np.int32)  # where each lane waits
        self._operands = [np.zeros(size, dtype(kind)) for kind in meaning.sources]
        self._taint: Array | None = None
        self._codes: dict[int, Instruction] = {}  # by block
        self._bound: dict[int, Bound] = {}

    def arrive(self, frame: Frame, block: int, statement: Statement) -> None:
        if block not in self._bound:
            self._bind(block, statement)
        lanes = slice(None) if frame.selection is None else frame.lanes
        self._block[lanes] = block
        self.waiting += len(frame.lanes)
        brought = None
        for staged, read in zip(self._operands, self._bound[block].readers, strict=True):
            staged[lanes], stain = read(frame)
            brought = taint.merge(brought, stain)
        if brought is not None and self._taint is None:
            self._taint = np.zeros(self.machine.tile.size, np.uint16)
        if self._taint is not None:
            self._taint[lanes] = taint.or_clean(brought)

    def _bind(self, block: int, statement: Statement) -> None:
        self._bound[block] = bind(statement, self.machine.grid.program.widths)
        self._codes[block] = statement.code
        sources = statement.code.operands[-len(self.meaning.sources) :]
        if self.is_barrier and not isinstance(sources[0], Immediate):
            raise Unknown(statement.code.text)

    def first_waiter(self) -> Waiter:
        lane = int(np.argmax(self._block != NOWHERE))
        return Waiter(lane, self._codes[int(self._block[lane])])

    def _rows(self, values: Array) -> Array:
        return values.reshape(-1, self._width)

    def release(self) -> Iterator[tuple[int, Array]]:
        """Completes the instruction for the lanes that have all they wait for. Gives them by the block they were in."""
        here = self._rows(self._block != NOWHERE)
        alive = self._rows(self.machine.alive)
        operands = [self._rows(operand) for operand in self._operands]
        if self.is_barrier:
            members = here
            ready = here & (here == alive).all(axis=1, keepdims=True)
        else:
            members = operands.pop() & packed(alive)
            ready = here & (members & ~_companions(here, members) == 0)
        lanes = np.flatnonzero(ready)
        if not len(lanes):
            return
        blocks = self._block[lanes]
        self._announce(lanes, blocks, members, ready)
        exchange = self._shuffled if self.meaning.shuffles else self._combined
        results, stain = exchange(members, operands, ready)
        self._block[lanes] = NOWHERE
        self.waiting -= len(lanes)
        distinct = np.unique(blocks).tolist() if np.count_nonzero(blocks != blocks[0]) else [int(blocks[0])]
        for block in distinct:
            yield block, self._deliver(block, lanes[blocks == block], results, stain)

    def _announce(self, lanes: Array, blocks: Array, members: Array, ready: Array) -> None:
        if self.is_barrier:
            meeting = Meeting(self.meaning, lanes, None, self._operands[0][lanes], blocks, self._codes)
        else:
            meeting = Meeting(self.meaning, lanes, members.ravel()[lanes], None, blocks, self._codes)
        for observer in self.machine.observers:
            observer.met(meeting)
        if self.is_barrier:
            groups = np.flatnonzero(ready.any(axis=1))
            for observer in self.machine.observers:
                observer.passed_barrier(groups)

    def _deliver(self, block: int, lanes: Array, results: tuple[Value, ...], stain: Taint) -> Array:
        frame = Frame(self.machine, lanes)
        shape = (self.machine.tile.size // self._width, self._width)
        # The second result, a predicate, does not depend on the values that lanes exchange.
        for write, result, own_taint in zip(self._bound[block].writers, results, (stain, None), strict=False):
            flat = np.broadcast_to(result, shape).ravel()
            write(frame, pick(flat, frame.selection), taint.present(pick(own_taint, frame.selection)))
        frame.save(frame.values)
        return frame.lanes

    def _shuffled(self, members: Array, operands: list[Array], ready: Array) -> tuple[tuple[Value, ...], Taint]:
        source, inside = self.meaning.compute(members, *operands)
        absent = members >> source.astype(np.uint32) & 1 == 0
        code = self._codes[int(self._block[ready.argmax()])]
        origin = self.machine.origins.taint("a shuffle reads a lane that is not taking part", code)
        stain = taint.where(absent & ready, origin)
        if self._taint is not None:
            stain = taint.merge(stain, np.take_along_axis(self._rows(self._taint), source, axis=1))
        moved = np.take_along_axis(operands[0], source, axis=1)
        return (moved, inside), None if stain is None else stain.ravel()

    def _combined(self, members: Array, operands: list[Array], ready: Array) -> tuple[tuple[Value, ...], Taint]:
        results = self.meaning.compute(members, *operands)
        if self._taint is None:
            return results, None
        brought = np.where(ready, self._rows(self._taint), taint.CLEAN)
        if self.is_barrier:
            return results, taint.merge_rows(brought).repeat(self._width)
        heard = np.where(members[:, :, None] & LANE_BITS, brought[:, None, :], taint.CLEAN)
        return results, taint.merge_rows(heard.reshape(-1, WARP))


def _companions(here: Array, members: Array) -> Array:
    """For each lane, the mask of those that wait with the same member mask as it does."""
    if not np.count_nonzero(members != members[:, :1]):
        return packed(here)
    alike = (members[:, :, None] == members[:, None, :]) & here[:, None, :]
    return packed(alike.reshape(-1, WARP)).reshape(here.shape)
