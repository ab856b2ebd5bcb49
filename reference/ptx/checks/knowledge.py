"""What a lane knows to have happened, as a graph that is searched only when a conflict needs it.

Vector clocks would have an entry for each of a million lanes. Here a lane holds one number instead: a node, which has a
few facts and links to the nodes that it was learnt from. A fact says that all which some lanes of one warp, or a whole
workgroup, did before some time has happened. To learn something is to make a node, at a fixed cost. To ask is to search
from a node, the newest first, and no further back than the access that is asked about.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from lanediff.reference.types import Array

NOTHING = 0  # the node of a lane that has learnt nothing
ALL_LANES = 0xFFFFFFFF
SEARCHES_KEPT = 2048


class Fact(NamedTuple):
    where: int  # a warp of actors, or for a whole workgroup -1 less its number
    lanes: int  # a mask
    time: int


class Node(NamedTuple):
    time: int  # of the newest fact in it or behind it
    facts: list[Fact]
    sources: tuple[int, ...]
    # If it has any, what lies behind it has passed a proxy fence for these spaces, and counts for nothing else.
    fenced: frozenset[str]


def run_starts(*columns: Array) -> Array:
    """The positions at which any of the columns changes, and the first."""
    changes = np.zeros(len(columns[0]), bool)
    changes[:1] = True
    for column in columns:
        changes[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(changes)


def over_runs(values: Iterable[int], starts: Array, length: int) -> Array:
    """A value for each position, from one for each run."""
    return np.fromiter(values, np.int64, len(starts)).repeat(np.diff(starts, append=length))


class Graph:
    def __init__(self) -> None:
        self._nodes = [Node(0, [], (), frozenset())]
        self._searches: dict[tuple[int, str], _Search] = {}

    def add(self, facts: list[Fact], sources: Iterable[int] = (), fenced: frozenset[str] = frozenset()) -> int:
        sources = tuple(set(sources) - {NOTHING})
        if not facts and not fenced and len(sources) <= 1:
            return sources[0] if sources else NOTHING
        times = [fact.time for fact in facts] + [self._nodes[source].time for source in sources]
        self._nodes.append(Node(max(times, default=0), facts, sources, fenced))
        return len(self._nodes) - 1

    def join(self, old: int, new: int) -> int:
        if new in (NOTHING, old) or self._leads_to(old, new):
            return old
        return new if self._leads_to(new, old) else self.add([], (old, new))

    def _leads_to(self, node: int, source: int) -> bool:
        return source in self._nodes[node].sources and not self._nodes[node].fenced

    def join_each(self, olds: Array, news: Array) -> Array:
        starts = run_starts(olds, news)
        pairs = list(zip(olds[starts].tolist(), news[starts].tolist(), strict=True))
        joined = {pair: self.join(*pair) for pair in dict.fromkeys(pairs)}
        return over_runs((joined[pair] for pair in pairs), starts, len(olds))

    def pooled(self, nodes: Array, teams: Array) -> Array:
        """For each lane, all that the lanes of its team know."""
        starts = run_starts(teams, nodes)
        in_turn = teams[starts].tolist()
        brought: dict[int, list[int]] = {}
        for team, node in zip(in_turn, nodes[starts].tolist(), strict=True):
            brought.setdefault(team, []).append(node)
        shared = {team: self.add([], sources) for team, sources in brought.items()}
        return over_runs((shared[team] for team in in_turn), starts, len(nodes))

    def known(self, root: int, question: Fact, group: int | None, fenced_for: str = "") -> int:
        """The mask of those among some lanes whose accesses at some time have happened, as far as a node knows.

        With `group`, a fact about that whole workgroup counts too.
        """
        if (root, fenced_for) not in self._searches:
            if len(self._searches) >= SEARCHES_KEPT:
                self._searches.clear()
            self._searches[root, fenced_for] = _Search(self._nodes, root, fenced_for)
        return self._searches[root, fenced_for].known(question, group)


class _Search:
    """From one node. It goes on from where the last question left it."""

    def __init__(self, nodes: list[Node], root: int, fenced_for: str) -> None:
        self._nodes = nodes
        self._root = root
        self._fenced_for = fenced_for
        self._found: dict[int, dict[int, int]] = {}  # by where and then by mask, the latest time
        self._visited: set[tuple[int, bool]] = set()
        self._frontier = [(-nodes[root].time, -root, not fenced_for)]  # with whether facts count there

    def _mask(self, where: int, time: int) -> int:
        mask = 0
        for lanes, until in self._found.get(where, {}).items():
            if until > time:
                mask |= lanes
        return mask

    def known(self, question: Fact, group: int | None) -> int:
        places = (question.where,) if group is None else (question.where, -1 - group)
        mask = self._mask(places[0], question.time) | self._mask(places[-1], question.time)
        steps = 0
        while question.lanes & ~mask and self._frontier and -self._frontier[0][0] > question.time:
            steps += 1
            for fact in self._step():
                if fact.where in places and fact.time > question.time:
                    mask |= fact.lanes
        if steps > len(places) * 32 and mask and not self._fenced_for:
            # The nodes that follow this one are likely to ask the same, and need not go so far back.
            self._nodes[self._root].facts.append(Fact(question.where, mask, question.time + 1))
        return mask

    def _step(self) -> list[Fact]:
        _, negated, counts = heapq.heappop(self._frontier)
        node = self._nodes[-negated]
        if node.fenced and self._fenced_for not in node.fenced:
            return []
        counts = counts or bool(node.fenced)
        for source in node.sources:
            if (source, counts) not in self._visited:
                self._visited.add((source, counts))
                heapq.heappush(self._frontier, (-self._nodes[source].time, -source, counts))
        for where, lanes, time in node.facts if counts else ():
            times = self._found.setdefault(where, {})
            times[lanes] = max(time, times.get(lanes, 0))
        return node.facts if counts else []
