"""Which accesses PTX orders: by barriers, by `bar.warp.sync`, and possibly by fences, which are not modelled."""

from __future__ import annotations

import numpy as np

from ..language.types import Array
from ..races import EPOCH_BITS, MAX_EPOCH, PRESENT, SITE_BITS, Ordering

WARP = 32


class Clocks(Ordering):
    """Each lane's clock ticks when it synchronises. Arrays by lane cover the tile that is running."""

    def __init__(self, slots: int, groups: int, barriers: bool, warp_syncs: bool) -> None:
        super().__init__(slots, barriers or warp_syncs)
        self.slots, self.warp_syncs = slots, warp_syncs
        self.fenced = np.zeros(groups, np.int32)  # for each workgroup, one past the clock of its latest fence

    def begin(self, first_group: int, groups: int) -> None:
        self.first_group = first_group
        group, local = np.divmod(np.arange(groups * self.slots), self.slots)
        self.now = self._unclocked = self.stamps(group + first_group, local)
        self.clock = np.zeros(groups * self.slots, np.uint64)
        self.floor = np.zeros(groups, np.uint64)  # a workgroup has synchronised past every earlier clock
        # For each lane, how far it has synchronised with each lane of its warp.
        self.known = np.zeros((groups * self.slots, WARP if self.warp_syncs else 0), np.uint32)

    def pass_barrier(self, groups: Array) -> None:
        clocks = self.clock.reshape(-1, self.slots)
        self.floor[groups] = np.minimum(clocks[groups].max(axis=1) + 1, MAX_EPOCH)
        clocks[groups] = self.floor[groups, None]
        self.now = self._unclocked | self.clock << self.epoch_shift

    def pass_warp_sync(self, lanes: Array, masks: Array) -> None:
        self.clock[lanes] = np.minimum(self.clock[lanes] + 1, MAX_EPOCH)
        self.known[lanes, lanes % WARP] = self.clock[lanes]
        for mask in np.unique(masks):
            members, met = np.flatnonzero(int(mask) >> np.arange(WARP) & 1), lanes[masks == mask]
            self.known[met] = self.known.reshape(-1, WARP, WARP)[:, members].max(axis=1)[met // WARP]
        # Catching up lets a fence by one of these lanes cover what the others did before they met.
        self.clock[lanes] = self.known[lanes].max(axis=1)
        self.now = self._unclocked | self.clock << self.epoch_shift

    def fence(self, lanes: Array) -> None:
        np.maximum.at(self.fenced, lanes // self.slots + self.first_group, self.clock[lanes].astype(np.int32) + 1)

    def _fields(self, records: Array) -> tuple[Array, Array, Array]:
        """The workgroup, clock and lane of each access."""
        local_bits = self.epoch_shift - SITE_BITS
        fields = ((records & ~np.uint64(PRESENT)) >> SITE_BITS).astype(np.intp)
        group, clock = fields >> (local_bits + EPOCH_BITS), (fields >> local_bits) & MAX_EPOCH
        return group, clock, fields & ((1 << local_bits) - 1)

    def concurrent(self, earlier: Array, later: Array) -> list[Array]:
        if not self.warp_syncs:
            return super().concurrent(earlier, later)
        (group, clock, local), (own_group, _, own_local) = self._fields(earlier), self._fields(later)
        here, real = own_group - self.first_group, earlier != 0
        unbarred = real & (group == own_group) & (clock >= self.floor[here]) & (local != own_local)
        same_warp = local // WARP == own_local // WARP
        unsynced = clock >= self.known[here * self.slots + own_local, local % WARP]
        return [unbarred & same_warp & unsynced, unbarred & ~same_warp, real & (group != own_group)]

    def may_be_fenced(self, earlier: Array) -> Array:
        """Whether a fence followed in the same workgroup, without which no flag could have ordered the access."""
        group, clock, _ = self._fields(earlier)
        return self.fenced[group] > clock
