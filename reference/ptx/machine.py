"""Runs the blocks of a program for a tile of whole workgroups. Lanes at the same block run together."""

from __future__ import annotations

import math
import time
from typing import Any

import numpy as np

from lanediff.reference.errors import Crash, Timeout, Unsupported
from lanediff.reference.types import Array

from . import marks
from .decode import decode
from .forms import Unknown
from .grid import Grid
from .link import COLLECTIVE, Block
from .meetings import Meeting
from .ordering import WARP
from .registers import Frame, RegisterFile, Step, reader
from .syntax import Immediate, Instruction

COHORTS = 3  # where order can show, warps are dealt into this many groups, which take turns at random
Queue = dict[int, list[Array]]  # lanes, by the block that they will run next


class Machine:
    """Each workgroup is padded to whole warps, so it takes `slots` places of which `group_size` are alive."""

    def __init__(self, grid: Grid, first_group: int, groups: int) -> None:
        self.grid, self.first_group = grid, first_group
        self.program, self.reporter, self.random = grid.program, grid.reporter, grid.random
        self.memory, self.regions, self.clocks, self.sites = grid.memory, grid.regions, grid.clocks, grid.sites
        self.slots, self.group_size, self.size = grid.slots, grid.group_size, groups * grid.slots
        self.everyone = np.arange(self.size)
        self.group, self.local = np.divmod(self.everyone, self.slots)
        self.alive = self.local < self.group_size
        uninitialised = self.reporter.origin("a variable is read before it is assigned", None)
        self.registers = RegisterFile(self.size, self.program.widths, uninitialised)
        self.steered: Array | None = None  # for each lane, the flags of the values that it has branched on
        self._meetings: dict[str, Meeting] = {}
        # Where each lane runs one atomic once, shuffling the lanes within it already gives every order.
        cohorts = COHORTS if self.program.retries or sum(block.yields for block in self.program.blocks) > 1 else 1
        self._queues: list[Queue] = [{} for _ in range(cohorts)]
        self._cohort = self.random.integers(cohorts, size=self.size // WARP).repeat(WARP) if cohorts > 1 else None
        self._current = 0
        grid.begin_tile(first_group, groups)

    def name(self, lane: Any) -> str:
        return f"lane {(self.first_group + self.group[lane]) * self.group_size + self.local[lane]}"

    def symbol(self, name: str) -> Any:
        """The address of a variable, or the value of a special register."""
        if name in self.regions:
            return np.uint64(self.regions[name].base)
        return np.asarray(self.grid.special(name, self.first_group + self.group, self.local)).astype(np.uint64)

    def require_defined(self, lanes: Array, mark: Any, use: str, code: Instruction) -> Any:
        """Notes the use of an undefined value, and gives the flags that remain."""
        if mark is None:
            return None
        if (worst := int(mark.max())) > marks.FLAGS:
            self.reporter.note(self.reporter.undefined_use(worst, self.name(lanes[mark.argmax()]), use, code))
        return marks.present(mark & marks.FLAGS)

    def pass_barrier(self, groups: Array) -> None:
        self.clocks.pass_barrier(groups)
        if len(groups) * self.slots == self.size:
            self.grid.forget_shared_accesses()

    def run(self) -> None:
        self._deal(0, np.flatnonzero(self.alive))
        while self._choose_queue() or self._release_all():
            queue = self._queues[self._current]
            if not queue:
                continue
            # The earliest block first, so that lanes which parted at a branch meet again after it.
            number = min(queue)
            arrivals = queue.pop(number)
            self._run_block(number, arrivals[0] if len(arrivals) == 1 else np.concatenate(arrivals))
            if time.monotonic() > self.grid.deadline:
                fix = "look for a loop that never ends, or raise `--timeout`."
                raise Timeout("the kernel was still running on the PTX interpreter at its deadline", fix)
        if stuck := [meeting for meeting in self._meetings.values() if meeting.waiting]:
            raise stuck[0].split(stuck[0].first_waiting(), stuck[-1], stuck[-1].first_waiting())

    def _choose_queue(self, switch: bool = False) -> bool:
        if self._queues[self._current] and not switch:
            return True
        busy = [number for number, queue in enumerate(self._queues) if queue]
        if busy:
            self._current = busy[self.random.integers(len(busy))]
        return bool(busy)

    def _send(self, number: int, lanes: Array, later: bool = False) -> None:
        if len(lanes):
            self._queues[(self._current + later) % len(self._queues)].setdefault(number, []).append(lanes)

    def _deal(self, number: int, lanes: Array) -> None:
        for cohort, queue in enumerate(self._queues):
            if len(members := lanes if self._cohort is None else lanes[self._cohort[lanes] == cohort]):
                queue.setdefault(number, []).append(members)

    def _release(self, meeting: Meeting) -> None:
        for number, lanes in meeting.release() if meeting.waiting else ():
            (self._deal if meeting.meaning.whole_group else self._send)(number + 1, lanes)

    def _release_all(self) -> bool:
        """Lanes that have exited no longer hold anyone up."""
        for meeting in self._meetings.values():
            self._release(meeting)
        return any(self._queues)

    def _run_block(self, number: int, lanes: Array) -> None:
        block, frame = self.program.blocks[number], Frame(self, lanes)
        code = block.end  # the instruction in hand, for the handler to name
        try:
            if block.steps is None:
                decoded: list[tuple[Instruction, Step]] = []
                for code in block.body:
                    decoded.append((code, decode(code, self.program)))
                block.steps = decoded
            for code, step in block.steps:  # noqa: B007
                step(frame)
            frame.save(block.saved)
            code = block.end
            self._leave(number, block, frame)
        except Unknown as lacking:
            assert code
            raise self._unsupported(code, " ".join(str(lacking).split()) or code.form) from None
        if block.yields:
            self._choose_queue(switch=True)

    def _unsupported(self, code: Instruction, what: str) -> Unsupported:
        fix = "run the case on a GPU against a `program`, a `model` or `expect`, or avoid the instruction."
        return Unsupported(*self.reporter.at(code, f"the PTX interpreter does not have `{what}`", fix).args)

    def _leave(self, number: int, block: Block, frame: Frame) -> None:
        code, lanes = block.end, frame.lanes
        if code is None:
            self._send(number + 1, lanes)
        elif code.form == "bar.sync" and frame.selection is None and code.operands == (Immediate(0),):
            self.pass_barrier(np.arange(self.size // self.slots))  # all are here, so nobody waits
            self._deal(number + 1, lanes)
        elif code.opcode in COLLECTIVE:
            if code.form not in self._meetings:
                self._meetings[code.form] = Meeting(self, code)
            self._meetings[code.form].arrive(frame, number, code)
            self._release(self._meetings[code.form])
        elif code.opcode == "bra":
            self._jump(number, block, frame, code)
        elif code.opcode == "trap":
            fix = "find why this point is reached: it is a trap or a failed assertion."
            raise Crash(*self.reporter.at(code, f"{self.name(lanes[0])} traps", fix).args)
        else:
            self.alive[lanes] = False
            if self.program.retries:
                self._release_all()

    def _jump(self, number: int, block: Block, frame: Frame, code: Instruction) -> None:
        if block.target < 0:
            raise Unknown
        lanes, taken = frame.lanes, np.True_
        if code.guard:
            taken, mark = reader(code.guard, "pred", self.program.widths)(frame)
            if (flags := self.require_defined(lanes, mark, "a branch", code)) is not None:
                self.steered = np.zeros(self.size, np.uint16) if self.steered is None else self.steered
                self.steered[lanes] |= flags
        count = np.count_nonzero(taken) * (1 if taken.ndim else len(lanes))
        # A lane that retries lets the others go first, since it may be waiting for one of them.
        if count:
            self._send(block.target, lanes if count == len(lanes) else lanes[taken], later=block.retries)
        if count < len(lanes):
            self._send(number + 1, lanes[~taken] if count else lanes)


def run_grid(grid: Grid) -> None:
    total = math.prod(grid.groups)
    with np.errstate(all="ignore"):
        for first in range(0, total, grid.tile_groups):
            Machine(grid, first, min(grid.tile_groups, total - first)).run()
