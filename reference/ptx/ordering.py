"""Which accesses PTX orders: by barriers, by `bar.warp.sync`, and possibly by fences.

Of a fence only the releasing side is modelled: an access that one covers may be ordered before anything.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any

import numpy as np

from lanediff.reference.races import EPOCH_BITS, MAX_EPOCH, PRESENT, SITE_BITS, Ordering
from lanediff.reference.types import Array

WARP = 32
RELEASING = re.compile(r"(fence|membar)\b|st\b.*\.volatile|.*\.(release|acq_rel)")


class Clocks(Ordering):
    """Each lane's clock ticks when it synchronises. Arrays by lane cover the tile that is running."""

    def __init__(self, slots: int, groups: int, forms: Collection[str]) -> None:
        barriers = {form for form in forms if form.startswith("bar")}
        super().__init__(slots, bool(barriers))
        self.slots, self.warp_syncs = slots, any(".warp" in form for form in barriers)
        self.fences = any(map(RELEASING.match, forms))
        # For each workgroup, and each lane of the whole launch: a fence has covered every earlier clock.
        self.group_fenced = np.zeros(groups * self.fences, np.uint32)
        self.lane_fenced = np.zeros((groups * self.fences, slots), np.uint32)

    def begin(self, first_group: int, groups: int) -> None:
        self.first_group = first_group
        group, local = np.divmod(np.arange(groups * self.slots), self.slots)
        self.now = self._unclocked = self.stamps(group + first_group, local)
        self.clock = np.zeros(groups * self.slots, np.uint64)
        self.floor = np.zeros(groups, np.uint64)  # a workgroup has synchronised past every earlier clock
        # For each lane, how far it has synchronised with each lane of its warp.
        self.known = np.zeros((groups * self.slots, WARP if self.warp_syncs else 0), np.uint32)

    def _restamp(self) -> None:
        """A clock too large for a stamp is held at the largest, which can hide a race but cannot invent one."""
        self.now = self._unclocked | (np.minimum(self.clock, MAX_EPOCH) << self.epoch_shift)

    def pass_barrier(self, groups: Array) -> None:
        clocks = self.clock.reshape(-1, self.slots)
        self.floor[groups] = clocks[groups].max(axis=1) + 1
        clocks[groups] = self.floor[groups, None]
        self._restamp()

    def pass_warp_sync(self, lanes: Array, masks: Array) -> None:
        self.clock[lanes] += 1
        self.known[lanes, lanes % WARP] = self.clock[lanes]
        for mask in np.unique(masks):
            members, met = np.flatnonzero(int(mask) >> np.arange(WARP) & 1), lanes[masks == mask]
            self.known[met] = self.known.reshape(-1, WARP, WARP)[:, members].max(axis=1)[met // WARP]
        self._restamp()

    def fence(self, lanes: Array) -> None:
        """It covers what these lanes have done, and what was done before they last met others."""
        self.clock[lanes] += 1
        self._restamp()
        groups = lanes // self.slots
        self.group_fenced[self.first_group + groups] = self.floor[groups]
        covered = self.lane_fenced[self.first_group :].reshape(-1)
        if self.warp_syncs:
            np.maximum.at(covered.reshape(-1, WARP), lanes // WARP, self.known[lanes])
        covered[lanes] = self.clock[lanes]

    def _fields(self, records: Array) -> tuple[Array, Array, Array]:
        """The workgroup, clock and lane of each access."""
        local_bits = self.epoch_shift - SITE_BITS
        fields = ((records & ~np.uint64(PRESENT)) >> SITE_BITS).astype(np.intp)
        group, clock = fields >> (local_bits + EPOCH_BITS), (fields >> local_bits) & MAX_EPOCH
        return group, clock, fields & ((1 << local_bits) - 1)

    def concurrent(self, earlier: Array, later: Array) -> list[Array]:
        if not self.warp_syncs and not self.fences:
            return super().concurrent(earlier, later)
        (group, clock, local), (own_group, _, own_local) = self._fields(earlier), self._fields(later)
        here, real = own_group - self.first_group, earlier != 0
        unbarred = real & (group == own_group) & (clock >= self.floor[here]) & (local != own_local)
        elsewhere = real & (group != own_group)
        if not self.warp_syncs:
            return [unbarred, elsewhere]
        same_warp = local // WARP == own_local // WARP
        unsynced = clock >= self.known[here * self.slots + own_local, local % WARP]
        return [unbarred & same_warp & unsynced, unbarred & ~same_warp, elsewhere]

    def may_be_fenced(self, earlier: Array) -> Any:
        """Whether a fence covers the access, without which no flag could have ordered it."""
        if not self.fences:
            return False
        group, clock, local = self._fields(earlier)
        return clock < np.maximum(self.group_fenced[group], self.lane_fenced[group, local])
