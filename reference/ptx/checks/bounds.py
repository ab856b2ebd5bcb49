"""Accesses outside any variable, at a misaligned address, or to memory that cannot be written."""

from __future__ import annotations

from lanediff.reference.ptx.machine.events import Observer, Stray, StrayAccess
from lanediff.reference.ptx.machine.memory import Region

from .findings import Findings

GUARD_FIX = "guard the access, or correct its index; lanes are rounded up to whole workgroups."
POINTER_FIX = "correct the pointer or its index, and give each pointer parameter a buffer, not a single `value`."
CLUSTER_FIX = "map the address to a rank that the cluster has, and use it with a generic or `.shared::cluster` access."


class Bounds(Observer):
    def __init__(self, findings: Findings) -> None:
        self._findings = findings

    def strayed(self, access: StrayAccess) -> None:
        what, fix = _in_region(access, access.region) if access.region else _nowhere(access)
        kind = access.how.name.lower().replace("_", " ")
        if access.region:
            kind += f" in {access.region.name}"
        message = f"{self.tile.name(access.lane)} {access.operation.kind} {what}"
        self._findings.note_at(kind, access.code, message, fix)


def _nowhere(access: StrayAccess) -> tuple[str, str]:
    if access.how is Stray.OUTSIDE_CLUSTER:
        return f"the shared memory of rank {access.address}, which it cannot reach", CLUSTER_FIX
    return f"{access.address % 2**64:#x}, which is in no buffer", POINTER_FIX


def _in_region(access: StrayAccess, region: Region) -> tuple[str, str]:
    size = access.size
    offset = access.address - region.address
    place = region.describe(offset, size)
    element = region.element
    match access.how:
        case Stray.MISALIGNED if region.address % size and region.space == "global":
            what = f"{size} bytes at a misaligned address: {region.name} starts {region.lead} bytes into its memory"
            return what, f"pass a copy of `{region.name}`, or a slice that starts at a multiple of {size} bytes."
        case Stray.MISALIGNED if region.address % size:
            what = f"{size} bytes at a misaligned address: {region.name} is only aligned to {region.alignment}"
            return what, f"declare `{region.name}` with `alignas({size})`."
        case Stray.MISALIGNED:
            what = f"{size} bytes at a misaligned address, {offset} bytes into {region.name}"
            return what, f"make the address a multiple of {size}."
        case Stray.FREED:
            return f"{place}, which has been freed", "free it only after the last launch that uses it."
        case Stray.READ_ONLY if region.space == "const":
            return f"{place}: a write to constant memory", "write to a `__device__` variable or a buffer."
        case Stray.READ_ONLY:
            return f"{place}, which is read-only", "write to a copy of it."
    if 0 <= offset + 2**32 * element < region.size and region.size > 2**31:
        return (
            f"{place}, out of bounds: its index has overflowed 32 bits",
            "work the index out in 64 bits, as `size_t`.",
        )
    fix = f"raise `shared_bytes`, or {GUARD_FIX}" if region.is_dynamic else GUARD_FIX
    return f"{place}, out of bounds: it has {region.size} bytes", fix
