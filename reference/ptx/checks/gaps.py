"""Accesses that stay inside a buffer, and yet touch none of the elements of the strided array that it holds."""

from __future__ import annotations

from lanediff.reference.ptx.machine.access import Access
from lanediff.reference.ptx.machine.events import Observer

from .findings import Findings

FIX = "work the address out from the array's strides and guard it by its shape, or pass a contiguous copy."


class Gaps(Observer):
    def __init__(self, findings: Findings) -> None:
        self._findings = findings

    def accessed(self, access: Access) -> None:
        region = access.region
        if region.gaps is None:
            return
        in_a_gap = access.take(region.gaps, access.size)
        if not in_a_gap.any():
            return
        position, byte = divmod(int(in_a_gap.argmax()), access.size)
        offset = int(access.index(access.size)[position]) * access.size + byte - region.lead
        lane = self.tile.name(access.lanes[position])
        place = region.describe(offset, access.size)
        message = f"{lane} {access.operation.kind} {place}, which is in a gap between the elements of the view"
        self._findings.note_at(f"gap in {region.name}", access.code, message, FIX)
