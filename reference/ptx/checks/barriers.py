"""Barriers and warp instructions whose lanes do not meet as they must."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lanediff.reference.ptx.isa.meanings import WARP
from lanediff.reference.ptx.machine.events import Halt, Meeting, Observer, Waiter
from lanediff.reference.types import Array

from .findings import Findings


class Barriers(Observer):
    def __init__(self, findings: Findings) -> None:
        self._findings = findings

    def met(self, meeting: Meeting) -> None:
        if meeting.masks is not None:
            self._require_membership(meeting, meeting.masks)
        elif meeting.numbers is not None and len(meeting.codes) > 1:
            self._require_same(meeting, meeting.numbers, self.tile.slots)
            if meeting.meaning.aligned:
                self._require_same(meeting, meeting.sites, WARP)

    def deadlocked(self, waiters: Sequence[Waiter]) -> None:
        self._note_split(waiters[0], waiters[-1])

    def _require_membership(self, meeting: Meeting, masks: Array) -> None:
        strangers = np.flatnonzero(masks >> meeting.lanes % WARP & 1 == 0)
        if len(strangers):
            lane, code = _waiter(meeting, strangers[0])
            message = f"{self.tile.name(lane)} runs a warp instruction whose mask leaves it out"
            self._findings.note_at(code, message, "pass a mask of all the lanes that run it.")
            raise Halt

    def _require_same(self, meeting: Meeting, values: Array, unit: int) -> None:
        """Each lane must agree with the first of its warp or workgroup."""
        units = meeting.lanes // unit
        leaders = np.searchsorted(units, units)
        odd = np.flatnonzero(values != values[leaders])
        if len(odd):
            self._note_split(_waiter(meeting, leaders[odd[0]]), _waiter(meeting, odd[0]))
            raise Halt

    def _note_split(self, first: Waiter, second: Waiter) -> None:
        message = "lanes that must meet wait at different places"
        fix = "move the barrier or warp instruction out of the branch, so that all its lanes reach the same one."
        if first.code == second.code:
            message = "lanes that must meet pass different masks"
            fix = "give all the lanes of a mask that same mask."
        lines = [message]
        for lane, code in dict.fromkeys([first, second]):
            lines.append(f"{self.tile.name(lane)} waits at {self._findings.quote(code)}")
        self._findings.note(lines, fix, first.code, second.code)


def _waiter(meeting: Meeting, position: int) -> Waiter:
    return Waiter(int(meeting.lanes[position]), meeting.codes[int(meeting.sites[position])])
