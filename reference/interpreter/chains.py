"""Checks that some order of a cell's atomics explains what each of them returned.

Each atomic is a *step* from the value that it saw to the value that it left. The steps on one cell, from one plain
store to the next, are a *chain*. Take a chain's values as the nodes of a graph and its steps as the edges. A legal
order is a walk that starts at the chain's first value and takes every edge once: an Euler trail. One exists exactly
when

1. no value is replaced more often than it arises, where being the first value counts as arising once, and
2. every step is connected to the first value, so that no cycle of steps vouches for itself.

The atomics of one lane must also take effect in program order. If no value of a chain arises twice, its steps form one
path, and so the order is known. Then

3. a lane's later step must not start nearer the first value than its earlier step ended, and
4. nor must a step that follows a barrier, against any step of its workgroup before that barrier.

All the chains are checked at once, as the parts of one graph, with array operations only. Where a value does recur
there may be many trails, and `order_search` stands in for rules 3 and 4.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from lanediff.reference.types import Array

from .order_search import MOST_STEPS, OrderSearch, Step


@dataclass
class Steps:
    """Atomic steps in the order in which each lane took them. Values are bit patterns."""

    chain: Array  # which cell, between which plain stores
    start: Array  # the chain's first value
    old: Array
    new: Array
    lane: Array
    barriers: Array  # that the lane had passed

    @staticmethod
    def joined(batches: list[Steps]) -> Steps:
        return Steps(
            chain=np.concatenate([batch.chain for batch in batches]),
            start=np.concatenate([batch.start for batch in batches]),
            old=np.concatenate([batch.old for batch in batches]),
            new=np.concatenate([batch.new for batch in batches]),
            lane=np.concatenate([batch.lane for batch in batches]),
            barriers=np.concatenate([batch.barriers for batch in batches]),
        )


class BreakKind(Enum):
    REPEATED = auto()  # two steps replaced a value that arose less often
    UNWRITTEN = auto()  # a step saw a value that no order leaves there
    REORDERED = auto()  # a lane's steps took effect against its program order
    ACROSS_A_BARRIER = auto()  # a step after a barrier took effect before one that came before it
    NO_ORDER = auto()  # one or the other, whichever trail is taken
    UNDECIDED = auto()  # no fault was found, but there were too many trails to try


@dataclass(frozen=True)
class Break:
    kind: BreakKind
    step: int
    other: int  # the second step involved, or the same one again


class _Graph:
    """A node for each value of each chain, and an edge from `source` to `target` for each step."""

    def __init__(self, steps: Steps) -> None:
        one_of_each = _one_step_of_each_chain(steps)
        nodes = _ranks(np.concatenate([steps.old, steps.new, steps.start[one_of_each]]))
        if len(one_of_each) > 1:  # the same value in two chains must be two nodes
            chains = np.concatenate([steps.chain, steps.chain, steps.chain[one_of_each]])
            nodes = _ranks((chains.astype(np.int64) << 32) | nodes)
        count = len(steps.old)
        self.size = int(nodes.max()) + 1
        self.source = nodes[:count]
        self.target = nodes[count : 2 * count]
        self.roots = nodes[2 * count :]  # each chain's first value

        self.moves = self.source != self.target  # a load or a failed compare-and-swap replaces nothing
        self.arisings = _tally(self.target[self.moves], self.size)
        self.arisings[self.roots] += 1


def find_break(steps: Steps, group_size: int) -> Break | None:
    graph = _Graph(steps)
    found = _replaced_too_often(graph)
    if found:
        return found
    component = _components(graph)
    found = _disconnected(graph, component)
    if found:
        return found
    on_paths = _steps_apart_from(np.flatnonzero(graph.arisings > 1), graph, component)
    return _out_of_order(steps, graph, on_paths, group_size) or _in_no_order(steps, on_paths, group_size)


def _replaced_too_often(graph: _Graph) -> Break | None:
    is_overdrawn = _tally(graph.source[graph.moves], graph.size) > graph.arisings
    guilty = np.flatnonzero(graph.moves & is_overdrawn[graph.source])
    if not guilty.size:
        return None
    first = int(guilty[0])
    rivals = guilty[graph.source[guilty] == graph.source[first]]
    if len(rivals) > 1:
        return Break(BreakKind.REPEATED, first, int(rivals[1]))
    return Break(BreakKind.UNWRITTEN, first, first)


def _disconnected(graph: _Graph, component: Array) -> Break | None:
    stranded = _steps_apart_from(graph.roots, graph, component)
    if not stranded.size:
        return None
    return Break(BreakKind.UNWRITTEN, int(stranded[0]), int(stranded[0]))


def _out_of_order(steps: Steps, graph: _Graph, on_paths: Array, group_size: int) -> Break | None:
    earlier, later = _in_program_order(steps, on_paths)
    has_barriers = steps.barriers.min() < steps.barriers.max()
    if not len(earlier) and not has_barriers:
        return None
    moving = on_paths[graph.moves[on_paths]]
    depth = _depths(graph.size, graph.source[moving], graph.target[moving])
    pairs = {BreakKind.REORDERED: (earlier, later)}
    if has_barriers:
        places = depth[graph.source[on_paths]] + depth[graph.target[on_paths]]
        pairs[BreakKind.ACROSS_A_BARRIER] = _around_barriers(steps, on_paths, places, group_size)
    for kind, (earlier, later) in pairs.items():
        backward = np.flatnonzero(depth[graph.source[later]] < depth[graph.target[earlier]])
        if backward.size:
            return Break(kind, int(earlier[backward[0]]), int(later[backward[0]]))
    return None


def _in_program_order(steps: Steps, chosen: Array) -> tuple[Array, Array]:
    """Pairs each step with the next that its lane took on that chain. The sort is stable."""
    by_lane = chosen[np.lexsort((steps.lane[chosen], steps.chain[chosen]))]
    earlier = by_lane[:-1]
    later = by_lane[1:]
    is_pair = (steps.lane[earlier] == steps.lane[later]) & (steps.chain[earlier] == steps.chain[later])
    return earlier[is_pair], later[is_pair]


def _around_barriers(steps: Steps, chosen: Array, places: Array, group_size: int) -> tuple[Array, Array]:
    """Pairs a workgroup's last step on a chain before a barrier with its first after it, by their `places` there."""
    groups = steps.lane // group_size
    by_phase = chosen[np.lexsort((places, steps.barriers[chosen], groups[chosen], steps.chain[chosen]))]
    earlier = by_phase[:-1]
    later = by_phase[1:]
    is_pair = (groups[earlier] == groups[later]) & (steps.chain[earlier] == steps.chain[later])
    is_pair &= steps.barriers[earlier] != steps.barriers[later]
    return earlier[is_pair], later[is_pair]


def _in_no_order(steps: Steps, on_paths: Array, group_size: int) -> Break | None:
    """Searches the chains in which a value recurs, and in which some step must follow another."""
    recurs = np.ones(len(steps.chain), bool)
    recurs[on_paths] = False
    chosen = np.flatnonzero(recurs)
    _, after_own = _in_program_order(steps, chosen)
    _, after_barrier = _around_barriers(steps, chosen, chosen, group_size)
    by_chain = chosen[np.argsort(steps.chain[chosen], kind="stable")]
    chains = steps.chain[by_chain]
    search = OrderSearch()
    undecided = None
    for chain in np.union1d(steps.chain[after_own], steps.chain[after_barrier]):
        own = by_chain[np.searchsorted(chains, chain) : np.searchsorted(chains, chain, side="right")]
        first = int(own[0])
        if len(own) > MOST_STEPS:
            undecided = Break(BreakKind.UNDECIDED, first, first)
            continue
        lanes = steps.lane[own]
        columns = (lanes // group_size, steps.barriers[own], steps.old[own], steps.new[own])
        taken = map(Step, *(column.tolist() for column in columns))
        if search.is_impossible(int(steps.start[first]), zip(lanes.tolist(), taken, strict=True)):
            return Break(BreakKind.NO_ORDER, first, first)
        if search.budget <= 0:
            return Break(BreakKind.UNDECIDED, first, first)
    return undecided


def _steps_apart_from(nodes: Array, graph: _Graph, component: Array) -> Array:
    """The steps that are connected to none of these nodes."""
    has_one = np.zeros(graph.size, bool)
    has_one[component[nodes]] = True
    return np.flatnonzero(~has_one[component[graph.source]])


def _one_step_of_each_chain(steps: Steps) -> Array:
    by_chain = np.full(int(steps.chain.max()) + 1, -1, np.int32)
    by_chain[steps.chain] = np.arange(len(steps.chain), dtype=np.int32)
    return by_chain[by_chain >= 0]


def _tally(nodes: Array, size: int) -> Array:
    """As `np.bincount`, in half the memory."""
    counts = np.zeros(size, np.int32)
    np.add.at(counts, nodes, np.int32(1))
    return counts


def _ranks(values: Array) -> Array:
    """Numbers the distinct values from 0. It is the inverse that `np.unique` gives, in a third of the memory."""
    order = _sorting_order(values)
    values = values[order]
    ranks = np.zeros(len(order), np.int32)
    ranks[order[1:]] = np.cumsum(values[1:] != values[:-1], dtype=np.int32)
    return ranks


def _sorting_order(values: Array) -> Array:
    """NumPy sorts several times faster than it finds an order, so narrow values take their positions along."""
    if values.itemsize > 4:
        return values.argsort()
    keys = values.astype(np.int64)
    keys <<= 32
    keys |= np.arange(len(values), dtype=np.uint32)
    keys.sort()
    return keys.astype(np.uint32)


def _components(graph: _Graph) -> Array:
    """For each node, the lowest one that it is connected to.

    Each round hangs the higher end of every edge under its lowest neighbour, and moves the edges up to the roots of the
    trees that this makes. An edge is dropped once it lies inside one tree.
    """
    parent = np.arange(graph.size, dtype=np.int32)
    source = graph.source
    target = graph.target
    crossing = graph.moves
    while crossing.any():
        source = source[crossing]
        target = target[crossing]
        higher = np.maximum(source, target)
        np.minimum.at(parent, higher, np.minimum(source, target))
        _point_at_roots(parent, higher)
        source = parent[source]
        target = parent[target]
        crossing = source != target
    _point_at_roots(parent, slice(None))
    return parent


def _point_at_roots(parent: Array, nodes: Array | slice) -> None:
    while True:
        parents = parent[nodes]
        grandparents = parent[parents]
        if np.array_equal(grandparents, parents):
            return
        parent[nodes] = grandparents


def _depths(size: int, source: Array, target: Array) -> Array:
    """How far each node is along its path. Each round doubles how far back `ancestor` reaches."""
    ancestor = np.arange(size, dtype=np.int32)
    ancestor[target] = source
    depth = np.zeros(size, np.int32)  # below its ancestor
    depth[target] = 1
    while True:
        further = depth[ancestor]
        if not further.any():
            return depth
        depth += further
        ancestor = ancestor[ancestor]
