"""Where the lanes of a warp wait for each other. They may meet from different places, if the form is the same.

A lane that arrives leaves its operands here and stops being scheduled. Once all that its mask names have arrived or
exited, the instruction is computed for the lot, with a row of each array for a warp. Whole warps need not wait.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from lanediff.reference.ptx.isa.collectives import LANE_BITS, packed
from lanediff.reference.ptx.isa.forms import Value, dtype
from lanediff.reference.ptx.isa.meanings import WARP, Collective
from lanediff.reference.ptx.syntax.nodes import Instruction
from lanediff.reference.types import Array

from . import taint
from .events import Place
from .operands import Bound, bind
from .registers import pick
from .state import Frame, Machine
from .statement import Statement
from .taint import Taint

NOWHERE = -1
WHOLE_WARP = np.uint32(0xFFFFFFFF)


def are_whole_warps(lanes: Array) -> bool:
    return not len(lanes) % WARP and bool(((lanes[::WARP] & -WARP) + WARP - 1 == lanes[WARP - 1 :: WARP]).all())


def _rows(values: Value) -> Value:
    return values.reshape(-1, WARP) if values is not None and values.ndim else values


class Rendezvous:
    """The lanes that wait at instructions of one form."""

    def __init__(self, machine: Machine, meaning: Collective) -> None:
        size = machine.tile.size
        self.machine = machine
        self.meaning = meaning
        self.waiting = 0
        self._block = np.full(size, NOWHERE, np.int32)  # where each lane waits
        self._operands = [np.zeros(size, dtype(kind)) for kind in meaning.sources]
        self._taint = np.zeros(size, np.uint16)
        self._sites: dict[int, tuple[Statement, Bound]] = {}  # by block

    def arrive(self, frame: Frame, block: int, statement: Statement) -> bool:
        """Says whether the instruction is done already."""
        if block not in self._sites:
            self._sites[block] = statement, bind(statement, self.machine.grid.program.widths)
        bound = self._sites[block][1]
        operands, stains = zip(*[read(frame) for read in bound.readers], strict=True)
        stain = reduce(taint.merge, map(self.machine.origins.whole, stains[1:]), stains[0])
        if not operands[-1].ndim and operands[-1] == WHOLE_WARP and are_whole_warps(frame.lanes):
            self._tell(statement, frame.lanes, frame.spread(WHOLE_WARP))
            self._run_at_once(frame, statement, bound, operands, stain)
            return True
        self._block[frame.lanes] = block
        self._taint[frame.lanes] = taint.or_clean(stain)
        self.waiting += len(frame.lanes)
        for staged, operand in zip(self._operands, operands, strict=True):
            staged[frame.lanes] = operand
        return False

    def _tell(self, statement: Statement, lanes: Array, masks: Array) -> None:
        if self.meaning.orders_memory:
            for observer in self.machine.observers:
                observer.synced_warps(lanes, masks)
        self.machine.ran(statement, lanes)

    def _run_at_once(self, frame: Frame, end: Statement, bound: Bound, operands: Sequence[Value], stain: Taint) -> None:
        if not bound.writers:
            return
        shape = (len(frame.lanes) // WARP, WARP)
        # A shuffle's pattern stays one row if all warps have the same.
        spread = operands[:1] if self.meaning.shuffles else operands[:-1]
        rows = [_rows(x) for x in (*map(frame.spread, spread), *operands[len(spread) : -1])]
        results, stain = self._exchange(end.code, np.broadcast_to(WHOLE_WARP, shape), rows, _rows(stain), None)
        self._deliver(Frame(self.machine, frame.lanes), bound, results, stain, shape, None)

    def waiters(self) -> Iterator[tuple[int, str, Instruction]]:
        for block, (statement, _) in self._sites.items():
            lanes = np.flatnonzero(self._block == block)
            _, first = np.unique(self._operands[-1][lanes], return_index=True)
            for lane in lanes[np.sort(first)]:
                yield int(lane), f"with mask {self._operands[-1][lane]:#010x}", statement.code

    def release(self) -> Iterator[tuple[int, Array]]:
        """Completes the instruction for the lanes that have all they wait for. Gives them by the block they were in."""
        here = _rows(self._block != NOWHERE)
        *operands, masks = map(_rows, self._operands)
        members = masks & packed(_rows(self.machine.alive))
        ready = here & (members & ~_companions(here, members) == 0)
        lanes = np.flatnonzero(ready)
        if not len(lanes):
            return
        blocks = self._block[lanes]
        self._require_membership(ready & (members & LANE_BITS == 0))
        statement = self._sites[int(blocks[0])][0]
        self._tell(statement, lanes, members.ravel()[lanes])
        results, stain = self._exchange(statement.code, members, operands, _rows(taint.present(self._taint)), ready)
        self._block[lanes] = NOWHERE
        self.waiting -= len(lanes)
        for block in np.flatnonzero(np.bincount(blocks)).tolist():
            frame = Frame(self.machine, lanes[blocks == block])
            self._deliver(frame, self._sites[block][1], results, stain, here.shape, frame.selection)
            yield block, frame.lanes

    def _require_membership(self, is_stranger: Array) -> None:
        if is_stranger.any():
            lane = int(is_stranger.argmax())
            name = self.machine.tile.name(lane)
            place = Place(f"its mask is {self._operands[-1][lane]:#010x}", self._sites[int(self._block[lane])][0].code)
            message = f"{name} runs a warp instruction whose mask leaves it out"
            self.machine.breach(message, "pass a mask of all the lanes that run it.", place)

    def _deliver(
        self, frame: Frame, bound: Bound, results: Sequence[Value], stain: Taint, shape: Value, chosen: Array | None
    ) -> None:
        def flat(rows: Value) -> Value:
            return pick(np.broadcast_to(rows, shape).ravel(), chosen) if rows is not None and rows.ndim else rows

        # The second result, a predicate, does not depend on the values that lanes exchange.
        for write, result, own_taint in zip(bound.writers, results, (stain, None), strict=False):
            write(frame, flat(result), taint.present(flat(own_taint)))
        frame.save(frame.values)

    def _exchange(
        self, code: Instruction, members: Array, operands: list[Array], stain: Taint, ready: Array | None
    ) -> tuple[Sequence[Value], Taint]:
        """`ready` is None if every lane of every warp takes part."""
        results = self.meaning.compute(members, *operands)
        if self.meaning.shuffles:
            source, inside = results
            stain = _from_lanes(stain, source)
            if ready is not None:
                origin = self.machine.origins.taint("a shuffle reads a lane that is not taking part", code)
                stain = taint.merge(stain, taint.where(ready & (members >> source.astype(np.uint32) & 1 == 0), origin))
            return (_from_lanes(operands[0], source), inside), stain
        stain = self.machine.origins.whole(stain)
        if stain is None or not stain.ndim:
            return results, stain
        if ready is None:
            return results, taint.merge_along(stain, 1)[:, None]
        heard = np.where(members[:, :, None] & LANE_BITS, stain[:, None, :], taint.CLEAN)
        return results, taint.merge_along(heard, 2)


def _from_lanes(rows: Value, source: Array) -> Value:
    if rows is None or not rows.ndim:
        return rows
    return rows.take(source, axis=1) if source.ndim == 1 else np.take_along_axis(rows, source, axis=1)


def _companions(here: Array, members: Array) -> Array:
    """For each lane, the mask of those that wait with the same member mask as it does."""
    if not np.count_nonzero(members != members[:, :1]):
        return packed(here)
    alike = (members[:, :, None] == members[:, None, :]) & here[:, None, :]
    return packed(alike.reshape(-1, WARP)).reshape(here.shape)
