"""Which accesses PTX orders: by barriers, by `bar.warp.sync`, and possibly by fences.

Of a fence only the releasing side is modelled: an access that one covers may be ordered before anything.
"""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from lanediff.reference.ptx.isa.forms import Value
from lanediff.reference.ptx.isa.meanings import WARP, Collective, Fence, Meaning, Members, MemoryOperation, Order
from lanediff.reference.ptx.machine.events import Access, Meeting, Observer
from lanediff.reference.ptx.machine.tile import Shape, Tile
from lanediff.reference.races import EPOCH_BITS, MAX_EPOCH, PRESENT, SITE_BITS, Kind, Ordering
from lanediff.reference.types import Array


def _releases(meaning: Meaning) -> bool:
    if not isinstance(meaning, MemoryOperation):
        return isinstance(meaning, Fence)
    return meaning.order.releases or (meaning.order is Order.VOLATILE and meaning.kind is Kind.WRITE)


class Clocks(Ordering, Observer):
    """Each lane's clock ticks when it synchronises. Arrays by lane cover the tile that is running."""

    def __init__(self, shape: Shape, meanings: Collection[Meaning]) -> None:
        barriers = [meaning for meaning in meanings if isinstance(meaning, Collective) and meaning.orders_memory]
        super().__init__(shape.slots, bool(barriers))
        self.slots = shape.slots
        self.warp_syncs = any(barrier.waits_for is Members.MASK for barrier in barriers)
        self._releasing = set(filter(_releases, meanings))
        groups = shape.group_count if self._releasing else 0
        # For each workgroup, and each lane of the whole launch: a fence has covered every earlier clock.
        self.group_fenced = np.zeros(groups, np.uint32)
        self.lane_fenced = np.zeros((groups, self.slots), np.uint32)

    def tile_started(self, tile: Tile) -> None:
        self.first_group = tile.first_group
        self.now = self._unclocked = self.stamps(tile.group + tile.first_group, tile.local)
        self.clock = np.zeros(tile.size, np.uint64)
        self.floor = np.zeros(tile.groups, np.uint64)  # a workgroup has synchronised past every earlier clock
        # For each lane, how far it has synchronised with each lane of its warp.
        self.known = np.zeros((tile.size, WARP if self.warp_syncs else 0), np.uint32)

    def _restamp(self) -> None:
        """A clock too large for a stamp is held at the largest, which can hide a race but cannot invent one."""
        self.now = self._unclocked | (np.minimum(self.clock, MAX_EPOCH) << self.epoch_shift)

    def passed_barrier(self, groups: Array) -> None:
        clocks = self.clock.reshape(-1, self.slots)
        self.floor[groups] = clocks[groups].max(axis=1) + 1
        clocks[groups] = self.floor[groups, None]
        self._restamp()

    def met(self, meeting: Meeting) -> None:
        if meeting.masks is None or not meeting.meaning.orders_memory:
            return
        lanes = meeting.lanes
        self.clock[lanes] += 1
        self.known[lanes, lanes % WARP] = self.clock[lanes]
        for mask in np.unique(meeting.masks):
            members = np.flatnonzero(int(mask) >> np.arange(WARP) & 1)
            met = lanes[meeting.masks == mask]
            self.known[met] = self.known.reshape(-1, WARP, WARP)[:, members].max(axis=1)[met // WARP]
        self._restamp()

    def accessed(self, access: Access) -> None:
        if access.operation in self._releasing:
            self._release(access.lanes)

    def fenced(self, lanes: Array, fence: Fence) -> None:
        self._release(lanes)

    def _release(self, lanes: Array) -> None:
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
        return fields >> (local_bits + EPOCH_BITS), (fields >> local_bits) & MAX_EPOCH, fields & ((1 << local_bits) - 1)

    def concurrent(self, earlier: Array, later: Array) -> list[Array]:
        if not self.warp_syncs and not self._releasing:
            return super().concurrent(earlier, later)
        group, clock, local = self._fields(earlier)
        own_group, _, own_local = self._fields(later)
        here = own_group - self.first_group
        real = earlier != 0
        unbarred = real & (group == own_group) & (clock >= self.floor[here]) & (local != own_local)
        elsewhere = real & (group != own_group)
        if not self.warp_syncs:
            return [unbarred, elsewhere]
        same_warp = local // WARP == own_local // WARP
        unsynced = clock >= self.known[here * self.slots + own_local, local % WARP]
        return [unbarred & same_warp & unsynced, unbarred & ~same_warp, elsewhere]

    def may_be_fenced(self, earlier: Array) -> Value:
        """Whether a fence covers the access, without which no flag could have ordered it."""
        if not self._releasing:
            return False
        group, clock, local = self._fields(earlier)
        return clock < np.maximum(self.group_fenced[group], self.lane_fenced[group, local])
