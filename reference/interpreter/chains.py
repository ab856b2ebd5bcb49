"""Checks that the steps of each cell chain from its first value to its last, each used once: an Euler trail."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lanediff.reference.types import Array


@dataclass
class Steps:
    """Atomic steps in the order in which each lane took them. Values are bit patterns."""

    chain: Array  # which cell, between which plain stores
    start: Array  # the chain's first value
    old: Array
    new: Array
    lane: Array


@dataclass(frozen=True)
class Break:
    kind: str  # "repeated", "unwritten" or "reordered"
    step: int
    other: int | None = None


def find_break(steps: Steps) -> Break | None:
    source, target, roots = _number(steps)
    nodes = int(max(source.max(), target.max(), roots.max())) + 1
    moves = source != target
    arriving = _tally(target[moves], nodes)
    arriving[roots] += 1
    # A value must arise as often as it is replaced. That leaves one value of each chain over, which is its last.
    if (overdrawn := np.flatnonzero(moves & (_tally(source[moves], nodes) > arriving)[source])).size:
        rivals = overdrawn[source[overdrawn] == source[overdrawn[0]]]
        return Break("repeated", int(rivals[0]), int(rivals[1])) if len(rivals) > 1 else Break("unwritten", rivals[0])
    component = _components(nodes, source, target)
    rooted, recurring = np.zeros((2, nodes), bool)
    rooted[component[roots]] = recurring[component[arriving > 1]] = True
    if (stranded := np.flatnonzero(~rooted[component[source]])).size:
        return Break("unwritten", int(stranded[0]))
    # Where no value recurs there is only one trail, so each lane's own order can be held to it.
    held = np.flatnonzero(~recurring[component[source]])
    order = held[np.lexsort((steps.lane[held], steps.chain[held]))]
    first, then = order[:-1], order[1:]
    same = (steps.lane[first] == steps.lane[then]) & (steps.chain[first] == steps.chain[then])
    if not same.any():
        return None
    ranked = held[moves[held]]
    depth = _depths(nodes, source[ranked], target[ranked])
    backward = np.flatnonzero(same & (depth[source[then]] < depth[target[first]]))
    return Break("reordered", int(first[backward[0]]), int(then[backward[0]])) if backward.size else None


def _tally(items: Array, kinds: int) -> Array:
    counts = np.zeros(kinds, np.int32)
    np.add.at(counts, items, np.int32(1))
    return counts


def _number(steps: Steps) -> list[Array]:
    """A small integer for each value of each chain: those of the old values, the new ones, and each chain's first."""
    heads = np.full(int(steps.chain.max()) + 1, -1, np.int32)
    heads[steps.chain] = np.arange(len(steps.chain), dtype=np.int32)
    heads = heads[heads >= 0]
    numbers = _ranks(np.concatenate([steps.old, steps.new, steps.start[heads]]))
    if len(heads) > 1:
        chains = np.concatenate([steps.chain, steps.chain, steps.chain[heads]])
        numbers = _ranks(chains.astype(np.int64) << 32 | numbers)
    return np.split(numbers, [len(steps.old), 2 * len(steps.old)])


def _ranks(values: Array) -> Array:
    """As the inverse that `np.unique` gives, in a third of the memory."""
    order = values.argsort()
    values, ranks = values[order], np.zeros(len(order), np.int32)
    ranks[order[1:]] = np.cumsum(values[1:] != values[:-1], dtype=np.int32)
    return ranks


def _components(nodes: int, source: Array, target: Array) -> Array:
    label = np.arange(nodes, dtype=np.int32)
    while (apart := source != target).any():
        source, target = source[apart], target[apart]
        joined = np.maximum(source, target)
        np.minimum.at(label, joined, np.minimum(source, target))
        while not np.array_equal(jumped := label[parents := label[joined]], parents):
            label[joined] = jumped
        source, target = label[source], label[target]
    while not np.array_equal(jumped := label[label], label):
        label = jumped
    return label


def _depths(nodes: int, source: Array, target: Array) -> Array:
    """How far each node is along its path, by pointer doubling."""
    parent, depth = np.arange(nodes, dtype=np.int32), np.zeros(nodes, np.int32)
    parent[target], depth[target] = source, 1
    while (gain := depth[parent]).any():
        depth, parent = depth + gain, parent[parent]
    return depth
