"""Accesses outside any variable, at a misaligned address, or to memory that cannot be written."""

from __future__ import annotations

from lanediff.reference.ptx.machine.events import Observer, Stray, StrayAccess

from .findings import Findings

GUARD_FIX = "guard the access, or correct its index; lanes are rounded up to whole workgroups."
POINTER_FIX = "correct the pointer or its index, and give each pointer parameter a buffer, not a single `value`."


class Bounds(Observer):
    def __init__(self, findings: Findings) -> None:
        self._findings = findings

    def strayed(self, access: StrayAccess) -> None:
        what, fix = _describe(access)
        self._findings.note_at(access.code, f"{self.tile.name(access.lane)} {access.operation.kind} {what}", fix)


def _describe(access: StrayAccess) -> tuple[str, str]:
    region = access.region
    size = access.operation.size
    if not region:
        return f"{access.address:#x}, which is in no buffer", POINTER_FIX
    if access.how is Stray.MISALIGNED:
        return f"{size} bytes at a misaligned address", f"make the address a multiple of {size}."
    place = region.describe(access.offset, size)
    if access.how is Stray.READ_ONLY:
        return f"{place}, which is read-only", "write to a copy of it."
    fix = f"raise `shared_bytes`, or {GUARD_FIX}" if region.is_dynamic else GUARD_FIX
    return f"{place}, out of bounds: it has {region.size} bytes", fix
