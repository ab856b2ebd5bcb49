"""Where a kernel's shared variables lie.

ptxas packs them in the order declared, each as far aligned as it asks to be and no further, with the dynamic one last.
Here each address is aligned as it is there, but the variables lie apart, so that an overrun lands in none.
"""

from __future__ import annotations

import numpy as np

from lanediff.reference.ptx.syntax.nodes import Variable, source_name

from .memory import WIDEST_ACCESS, WINDOW_GAP, Owner, Region, window

RESERVED_BYTES = 1024  # the system's, before the first variable
RESERVED_OFFSETS = {
    "%reserved_smem_offset_begin": 0,
    "%reserved_smem_offset_0": 0,
    "%reserved_smem_offset_1": 256,
    "%reserved_smem_offset_end": RESERVED_BYTES,
    "%reserved_smem_offset_cap": RESERVED_BYTES,
}
WIDEST_ALIGNMENT = 1024  # that any instruction cares about
DYNAMIC_ALIGNMENT = 16
DESCRIBED_BYTES = 1 << 18  # the addresses that a matrix descriptor can hold
ELEMENT = 4  # until a narrower access is made


class SharedLayout:
    def __init__(self, is_tight: bool) -> None:
        """A tight layout leaves the high bits of addresses free, for descriptors and for ranks in a cluster."""
        self.space = window("shared")
        self.static_bytes = 0
        self.bytes = 0
        self._is_tight = is_tight

    def add_reserved(self) -> Region:
        region = self._region("reserved shared memory", RESERVED_BYTES)
        self.space.allocations.append(region)
        return region

    def add_variables(self, variables: dict[str, Variable], dynamic_bytes: int) -> dict[str, Region]:
        """All `extern __shared__` arrays are one."""
        static = {name: variable for name, variable in variables.items() if variable.size}
        dynamic = [name for name in variables if name not in static]
        spare = DESCRIBED_BYTES - sum(x.size + x.alignment for x in variables.values()) - dynamic_bytes - RESERVED_BYTES
        gap = max(spare, 0) // (len(static) + 2) if self._is_tight else WINDOW_GAP
        gap -= gap % WIDEST_ALIGNMENT
        regions = {name: self._add(name, x.size, x.alignment, gap) for name, x in static.items()}
        self.static_bytes = self.bytes
        if dynamic:
            alignment = max(DYNAMIC_ALIGNMENT, *(variables[name].alignment for name in dynamic))
            region = self._add(dynamic[0], dynamic_bytes, alignment, gap)
            region.is_dynamic = True
            regions |= dict.fromkeys(dynamic, region)
        return regions

    def _region(self, name: str, size: int) -> Region:
        return Region(name, size, space="shared", data=np.zeros(0, np.uint8), element=ELEMENT, owner=Owner.WORKGROUP)

    def _add(self, name: str, size: int, alignment: int, gap: int) -> Region:
        self.bytes += -self.bytes % alignment
        region = self._region(source_name(name), size)
        region.address = RESERVED_BYTES + self.bytes + gap * (len(self.space.allocations) + 1)
        region.lead = region.address % WIDEST_ACCESS
        region.alignment = alignment
        self.space.allocations.append(region)
        self.bytes += size
        return region
