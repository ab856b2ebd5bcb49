"""Checks that the steps of each cell chain from its first value to its last, each used once: an Euler trail."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..language.types import Array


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
    count = len(steps.chain)
    _, heads = np.unique(steps.chain, return_index=True)
    chain, value = np.concatenate([steps.chain] * 2), np.concatenate([steps.old, steps.new])
    node = _number(np.append(chain, steps.chain[heads]), np.append(value, steps.start[heads]))
    source, target, roots = node[:count], node[count : 2 * count], node[2 * count :]
    nodes = int(node.max()) + 1
    moves = source != target
    leaving = np.bincount(source[moves], minlength=nodes)
    arriving = np.bincount(np.append(target[moves], roots), minlength=nodes)
    # A value must arise as often as it is replaced. That leaves one value of each chain over, which is its last.
    if (overdrawn := np.flatnonzero(moves & (leaving > arriving)[source])).size:
        rivals = overdrawn[source[overdrawn] == source[overdrawn[0]]]
        return Break("repeated", int(rivals[0]), int(rivals[1])) if len(rivals) > 1 else Break("unwritten", rivals[0])
    component = _components(nodes, source[moves], target[moves])
    if (stranded := np.flatnonzero(~np.isin(component[source], component[roots]))).size:
        return Break("unwritten", int(stranded[0]))
    # Where no value recurs there is only one trail, so each lane's own order can be held to it.
    simple = ~np.isin(component, component[arriving > 1])
    ranked = moves & simple[source]
    depth = _depths(nodes, source[ranked], target[ranked])
    order = np.lexsort((steps.lane, steps.chain))
    first, then = order[:-1], order[1:]
    same = (steps.lane[first] == steps.lane[then]) & (steps.chain[first] == steps.chain[then])
    backward = np.flatnonzero(same & simple[source[first]] & (depth[source[then]] < depth[target[first]]))
    return Break("reordered", int(first[backward[0]]), int(then[backward[0]])) if backward.size else None


def _number(chain: Array, value: Array) -> Array:
    """A small integer for each distinct pair."""
    order = np.lexsort((value, chain))
    chain, value = chain[order], value[order]
    numbers = np.empty(len(order), np.intp)
    numbers[order] = np.cumsum(np.append(False, (chain[1:] != chain[:-1]) | (value[1:] != value[:-1])))
    return numbers


def _components(nodes: int, source: Array, target: Array) -> Array:
    label = np.arange(nodes)
    while (apart := label[source] != label[target]).any():
        a, b = label[source[apart]], label[target[apart]]
        np.minimum.at(label, np.maximum(a, b), np.minimum(a, b))
        while not np.array_equal(jumped := label[label], label):
            label = jumped
    return label


def _depths(nodes: int, source: Array, target: Array) -> Array:
    """How far each node is along its path, by pointer doubling."""
    parent, depth = np.arange(nodes), np.zeros(nodes, np.intp)
    parent[target], depth[target] = source, 1
    while (gain := depth[parent]).any():
        depth, parent = depth + gain, parent[parent]
    return depth
