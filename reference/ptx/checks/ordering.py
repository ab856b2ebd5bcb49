"""Whether one access happens before another, as the PTX ISA's memory model has it.

The launch has one clock, which ticks whenever any lane synchronises. An access happens before what a lane does now if:

- the lane made it;
- a lane of its workgroup made it before their last barrier, whose time is the lane's floor;
- a lane made it before the two last met at a `__syncwarp`; or
- the lane's view, a node in the graph of knowledge, says so.

The first three are a few passes over arrays, and are all that most kernels need. Views are fed by `handoffs`, for flags
and the other barriers, and by `completions`, for what runs asynchronously.
"""

from __future__ import annotations

import numpy as np

from lanediff.reference.errors import Unsupported
from lanediff.reference.ptx.isa.meanings import WARP, Channel, Scope
from lanediff.reference.ptx.machine.events import Observer
from lanediff.reference.ptx.machine.grid import Grid
from lanediff.reference.ptx.machine.tile import Tile
from lanediff.reference.types import Array

from .knowledge import ALL_LANES, NOTHING, Fact, Graph, over_runs, run_starts
from .stamps import WARP_BITS, Stamps

# The rows of what lanes know. A lane's `cp.async` before COPIED are done. Only a snapshot has a TIME.
FLOOR, MET_MASK, MET_TIME, VIEW, COPIED, TIME = range(6)
FOR_EVER = 1 << 62


class Ordering(Observer):
    def __init__(self, grid: Grid) -> None:
        self.stamps = Stamps(grid)
        self.graph = Graph()
        self.now = 1
        self.last_handover = 0  # when any lane last let others know what it had done
        self._cluster_size = grid.shape.cluster_size
        self._rows = np.zeros((0, 0), np.int64)
        self._is_stamped = False  # whether any access has the present time
        # For each workgroup: nothing outside it can tell apart what its lanes did before this time.
        self._quiet_until = np.zeros(grid.shape.group_count, np.int64)

    def tile_started(self, tile: Tile) -> None:
        self.tile = tile
        self.stamps.start(tile)
        if self._rows.shape[1] != tile.size:
            self._rows = np.empty((TIME + 1, tile.size), np.int64)
        self._rows.fill(0)  # which is quicker than fresh pages
        self._common_floor = 0  # of all lanes, if the rows have yet to be told
        self._settled = self._rows[TIME]  # each lane's COPIED at its workgroup's last barrier
        self._has_spoken = np.zeros(tile.groups, bool)
        self._has_met = False
        self.has_views = False
        self.has_copies = False

    @property
    def known(self) -> Array:
        """A column for each lane."""
        if self._common_floor:
            self._rows[FLOOR] = self._common_floor
            self._common_floor = 0
        return self._rows[:TIME]

    def tile_finished(self) -> None:
        self._quiet_until[self.tile.first_group + np.flatnonzero(~self._has_spoken)] = FOR_EVER
        self.tick()

    def time_of_access(self) -> int:
        self._is_stamped = True
        return self.now

    def tick(self) -> int:
        """Gives a time that is after every access so far."""
        self.now += self._is_stamped
        self._is_stamped = False
        if self.now > self.stamps.last_time:
            message = f"the launch synchronises over {self.stamps.last_time:,} times, which the race check cannot count"
            raise Unsupported(message, "launch fewer workgroups.")
        return self.now

    def passed_barrier(self, groups: Array) -> None:
        tile = self.tile
        now = self.last_handover = self.tick()
        is_everyone = len(groups) == tile.groups
        if self.has_views or self.has_copies:
            lanes = tile.everyone.reshape(tile.groups, -1)[groups].ravel()
            self._share_copies(lanes, tile.group[lanes])
            self._settled[lanes] = self.known[COPIED, lanes]
            self.known[VIEW, lanes] = self.graph.pooled(self.known[VIEW, lanes], tile.group[lanes])
        if is_everyone:
            self._common_floor = now
        else:
            self.known[FLOOR].reshape(tile.groups, -1)[groups] = now
        self._quiet_until[tile.first_group + groups[~self._has_spoken[groups]]] = now

    def synced_warps(self, lanes: Array, masks: Array) -> None:
        """A lane keeps only its last meeting. An earlier one that this does not cover moves into its view."""
        known = self.known[:, lanes]
        teams = lanes >> WARP_BITS << WARP | masks
        is_lost = (known[MET_MASK] & ~masks.astype(np.int64) != 0) & (known[MET_TIME] > known[FLOOR])
        if is_lost.any():
            self._share(lanes, teams)
        elif self.has_views or self.has_copies:
            self._share_copies(lanes, teams)
            self.known[VIEW, lanes] = self.graph.pooled(self.known[VIEW, lanes], teams)
        self.known[MET_MASK, lanes] = masks
        self.known[MET_TIME, lanes] = self.last_handover = self.tick()
        self._has_met = True

    def _share_copies(self, lanes: Array, teams: Array) -> None:
        if self.has_copies and (self.known[COPIED, lanes] > self._settled[lanes]).any():
            self._share(lanes, teams)

    def _share(self, lanes: Array, teams: Array) -> None:
        self.known[VIEW, lanes] = self.summaries(lanes, teams, self._snapshot(lanes))
        self.has_views = True

    def learn(self, lanes: Array, nodes: Array) -> None:
        if nodes.any():
            self.known[VIEW, lanes] = self.graph.join_each(self.known[VIEW, lanes], nodes)
            self.has_views = True

    def _snapshot(self, lanes: Array) -> Array:
        return np.vstack([self.known[:, lanes], np.full(len(lanes), self.tick())])

    def snapshot(self, lanes: Array) -> Array:
        """What they know and have done so far, to be handed to others."""
        self._has_spoken[self.tile.group[lanes]] = True
        self.last_handover = self.tick()
        return self._snapshot(lanes)

    def summaries(self, lanes: Array, teams: Array, snapshot: Array) -> Array:
        """For each lane, a node of all that is in its team's snapshots."""
        stamps = self.stamps
        actors = stamps.actors[lanes]
        starts = run_starts(teams, actors >> WARP_BITS, *snapshot)
        masks = np.bitwise_or.reduceat(1 << (actors & WARP - 1), starts)
        in_turn = teams[starts].tolist()
        facts: dict[int, dict[tuple[int, int], int]] = {}  # by team, and then by where and time, a mask
        views: dict[int, list[int]] = {}
        runs = zip(in_turn, actors[starts].tolist(), masks.tolist(), snapshot[:, starts].T.tolist(), strict=True)
        for team, actor, mask, known in runs:
            own = facts.setdefault(team, {})
            for where, members, time in (
                (actor >> WARP_BITS, mask, known[TIME]),
                (actor >> WARP_BITS, known[MET_MASK], known[MET_TIME]),
                (-1 - stamps.group(actor), ALL_LANES, known[FLOOR]),
                (stamps.on_channel(actor, Channel.COPY) >> WARP_BITS, mask, known[COPIED]),
            ):
                if time:
                    own[where, time] = own.get((where, time), 0) | members
            views.setdefault(team, []).append(known[VIEW])
        nodes = {}
        for team, own in facts.items():
            nodes[team] = self.graph.add([Fact(where, mask, time) for (where, time), mask in own.items()], views[team])
        return over_runs((nodes[team] for team in in_turn), starts, len(lanes))

    def plainly_precede(self, earlier: Array, lanes: Array) -> Array:
        """For each stamp, whether it is none, or is ordered before its lane with no need to search."""
        stamps = self.stamps
        actors = stamps.actor(earlier)
        time = stamps.time(earlier)
        apart = actors ^ stamps.actors[lanes]
        group_span = 1 << stamps.lane_bits
        ordered: Array = (earlier == 0) | (apart == 0) | ((apart < group_span) & (time < self.known[FLOOR][lanes]))
        if self._has_met:
            is_member = self.known[MET_MASK][lanes] >> (actors & WARP - 1) & 1 == 1
            ordered |= (apart < WARP) & is_member & (time < self.known[MET_TIME][lanes])
        if self.has_copies:
            apart ^= Channel.COPY << stamps.lane_bits
            owners = lanes - self.tile.local[lanes] + stamps.local(actors)
            ordered |= (apart == 0) & (time < self.known[COPIED][lanes])
            ordered |= (apart < group_span) & (time < self._settled.take(owners, mode="clip"))
        return ordered

    def are_known(self, earlier: Array, roots: Array, fenced_for: str = "") -> Array:
        """For each stamp, whether a node knows of it."""
        if not roots.any():
            return np.zeros(len(earlier), bool)
        stamps = self.stamps
        actors = stamps.actor(earlier)
        times = stamps.time(earlier)
        starts = run_starts(roots, actors >> WARP_BITS, times)
        wanted = np.bitwise_or.reduceat(1 << (actors & WARP - 1), starts)
        columns = (roots[starts], actors[starts] & -WARP, wanted, times[starts])
        questions = list(zip(*(column.tolist() for column in columns), strict=True))
        answers = {question: self._answer(fenced_for, *question) for question in dict.fromkeys(questions)}
        masks = over_runs((answers[question] for question in questions), starts, len(earlier))
        known: Array = masks >> (actors & WARP - 1) & 1 == 1
        return known

    def _answer(self, fenced_for: str, root: int, actor: int, wanted: int, time: int) -> int:
        if root == NOTHING:
            return 0
        group = None if self.stamps.channel(actor) else self.stamps.group(actor)
        return self.graph.known(root, Fact(actor >> WARP_BITS, wanted, time), group, fenced_for)

    def precede(self, earlier: Array, lanes: Array) -> Array:
        ordered = self.plainly_precede(earlier, lanes)
        doubtful = np.flatnonzero(~ordered)
        ordered[doubtful] = self.are_known(earlier[doubtful], self.known[VIEW][lanes[doubtful]])
        return ordered

    def are_within(self, scope: Scope, earlier: Array, lanes: Array) -> Array:
        """Whether each stamp's actor and its lane are in each other's scope."""
        groups = {Scope.CTA: 1, Scope.CLUSTER: self._cluster_size}.get(scope, FOR_EVER)
        own = self.stamps.group(self.stamps.actors[lanes])
        within: Array = self.stamps.group(self.stamps.actor(earlier)) // groups == own // groups
        return within

    def likeness(self, stamps: Array) -> Array:
        """Of accesses for which this is the same, whoever knows of the last knows of all."""
        actors = self.stamps.actor(stamps)
        groups = self.stamps.group(actors)
        quiet_until = self._quiet_until[groups]
        is_quiet = (self.stamps.time(stamps) < quiet_until) & (self.stamps.channel(actors) == Channel.LANE)
        return np.where(quiet_until == FOR_EVER, -1, np.where(is_quiet, -2 - groups, actors))

    def outlooks(self) -> Array:
        """For each lane, a number that it shares with its neighbours if they know the same of others."""
        starts = run_starts(self.tile.group, *self.known, self.tile.everyone // WARP * self._has_met)
        return over_runs(range(len(starts)), starts, self.tile.size)
