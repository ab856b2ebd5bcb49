"""Barriers that the lanes of a workgroup do not all reach, and the rules that the machine finds broken."""

from __future__ import annotations

import re

import numpy as np

from lanediff.reference.ptx.isa.barriers import Barrier
from lanediff.reference.ptx.machine.access import Access
from lanediff.reference.ptx.machine.barriers import SPLIT, SPLIT_FIX
from lanediff.reference.ptx.machine.blocks import reachable, successors
from lanediff.reference.ptx.machine.events import Breach, Halt, Observer, Place
from lanediff.reference.ptx.machine.program import Program
from lanediff.reference.ptx.machine.tile import Tile
from lanediff.reference.ptx.syntax.nodes import Instruction
from lanediff.reference.races import Kind
from lanediff.reference.types import Array

from .findings import Findings

NO_WORK = -1
MAX_RECENT = 64
SKIP_FIX = "move the barrier out of the branch, so that every lane reaches it; or let the others return before it."


class Barriers(Observer):
    def __init__(self, findings: Findings, program: Program) -> None:
        self._findings = findings
        self._blocks = program.blocks
        self._has_barriers = bool(program.meanings_of(Barrier))
        self._writes: list[Instruction] = []
        self._numbers: dict[int, int] = {}  # by the identity of each of those
        self._judged: set[tuple[int, int]] = set()

    def tile_started(self, tile: Tile) -> None:
        self.tile = tile
        self._last_write = np.full(tile.size, NO_WORK, np.int32)  # each lane's, since its last barrier
        self._is_noted = False
        self._recent: list[tuple[int, Array]] = []  # writes that are not noted there yet, and mostly need never be

    def breached(self, breach: Breach) -> None:
        lines = [f"{deed} at {self._findings.quote(code)}" for deed, code in breach.places]
        kind = re.sub(r"\b(0x)?\d+\b", "N", breach.message)
        codes = list({self._findings.source_map.place(code): code for _, code in breach.places}.values())
        self._findings.note(kind, [breach.message, *dict.fromkeys(lines)], breach.fix, codes)

    def accessed(self, access: Access) -> None:
        is_work = access.operation.kind is not Kind.READ and access.region.is_contended
        if is_work and self._has_barriers and access.lanes is not self.tile.everyone:
            if id(access.code) not in self._numbers:
                self._numbers[id(access.code)] = len(self._writes)
                self._writes.append(access.code)
            self._recent.append((self._numbers[id(access.code)], access.lanes))
            if len(self._recent) > MAX_RECENT:
                self._note_recent()

    def _note_recent(self) -> None:
        for number, lanes in self._recent:
            self._last_write[lanes] = number
        self._is_noted |= bool(self._recent)
        self._recent.clear()

    def passed_barrier(self, groups: Array) -> None:
        if len(groups) == self.tile.groups:
            self._recent.clear()
        self._note_recent()
        if self._is_noted:
            self._last_write.reshape(self.tile.groups, -1)[groups] = NO_WORK
            self._is_noted = len(groups) < self.tile.groups

    def gathered(self, lanes: Array, blocks: Array) -> None:
        self._note_recent()
        groups = self.tile.group[lanes]
        if blocks.min() != blocks.max():
            self._require_one_place(lanes, blocks, np.searchsorted(groups, groups))
        barriers = np.full(self.tile.groups, NO_WORK)
        barriers[groups] = blocks
        is_gone = (self._last_write != NO_WORK) & (barriers[self.tile.group] != NO_WORK)
        is_gone[lanes] = False
        gone = np.flatnonzero(is_gone)
        pairs = barriers[self.tile.group[gone]] * len(self._writes) + self._last_write[gone]
        for lane in gone[np.unique(pairs, return_index=True)[1]].tolist():
            waiter = lanes[np.searchsorted(groups, self.tile.group[lane])]
            self._judge_skip(int(barriers[self.tile.group[lane]]), waiter, lane)

    def _end(self, block: int) -> Instruction:
        end = self._blocks[block].end
        assert end
        return end.code

    def _is_aligned(self, block: int) -> bool:
        end = self._blocks[block].end
        return bool(end and isinstance(end.meaning, Barrier) and end.meaning.aligned)

    def _require_one_place(self, lanes: Array, blocks: Array, leaders: Array) -> None:
        """An aligned barrier, as `__syncthreads()` is, must be the same instruction for the whole workgroup."""
        aligned = [block for block in np.unique(blocks).tolist() if self._is_aligned(block)]
        odd = np.flatnonzero(
            (blocks != blocks[leaders]) & (np.isin(blocks, aligned) | np.isin(blocks[leaders], aligned))
        )
        if not len(odd):
            return
        waits = sorted((int(blocks[at]), int(lanes[at])) for at in (leaders[odd[0]], odd[0]))
        places = [Place(f"{self.tile.name(lane)} waits", self._end(block)) for block, lane in waits]
        fix = SPLIT_FIX
        if branched := [block for block, _ in waits if self._skipping_jumps(block, waits[0][0] + waits[1][0] - block)]:
            barrier = self._findings.source_map.place(self._end(branched[0]))
            fix = f"move the barrier at {barrier} out of its branch, so that every warp reaches it."
        self.breached(Breach(SPLIT, fix, places))
        raise Halt

    def _skipping_jumps(self, barrier: int, later: int) -> list[int]:
        """The blocks at whose end a lane can choose between the barrier, and a way round it to what follows it."""
        if later not in reachable(self._blocks, barrier + 1):
            return []
        ways = {number: reachable(self._blocks, number, avoiding=barrier) for number in self._branch_targets()}
        jumps = []
        for number in range(len(self._blocks)):
            targets = [ways[target] for target in successors(self._blocks, number) if target in ways]
            if len(targets) == 2 and any(later in way for way in targets):
                meets = [barrier in way for way in targets]
                if any(meets) and (not all(meets) or not all(later in way for way in targets)):
                    jumps.append(number)
        return jumps

    def _branch_targets(self) -> set[int]:
        choices = (successors(self._blocks, number) for number in range(len(self._blocks)))
        return {target for targets in choices if len(targets) == 2 for target in targets}

    def _judge_skip(self, barrier: int, waiter: int, lane: int) -> None:
        """A lane has exited while others wait. That is legal, unless it went on to work that follows the barrier."""
        if (pair := (barrier, int(self._last_write[lane]))) in self._judged:
            return
        self._judged.add(pair)
        write = self._writes[pair[1]]
        block = next(n for n, block in enumerate(self._blocks) if any(x.code is write for x in block.body))
        jumps = self._skipping_jumps(barrier, block)
        if not jumps or barrier in reachable(self._blocks, block) or not self._is_aligned(barrier):
            return
        # A compiler merges the last store of an early return with one after the barrier. Only the source tells.
        if re.search(r"\breturn\b", self._findings.source_map.text_between(self._end(jumps[-1]), self._end(barrier))):
            return
        places = [
            Place(f"{self.tile.name(lane)} goes round it, and writes", write),
            Place(f"{self.tile.name(waiter)} waits", self._end(barrier)),
        ]
        self.breached(Breach("some lanes skip a barrier and work on", SKIP_FIX, places))
