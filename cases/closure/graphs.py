"""Graphs and seeds for the closure suite, and its host model."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

import lanediff

Words = npt.NDArray[np.uint32]
Graph = dict[str, Words]

CONTROL = 0x200
# Three in four have CONTROL, alone or among other bits. The rest have the bits on either side of it, or none.
EDGE_KINDS = np.array([CONTROL] * 9 + [CONTROL | 1, 0x700, 0xFFFFFFFF] + [0, 0x100, 0x400, 0xFFFFFDFF], np.uint32)


def _csr(nodes: int, sources: npt.ArrayLike, targets: npt.ArrayLike, kinds: npt.ArrayLike) -> Graph:
    """The edges come sorted by source."""
    offsets = np.append(0, np.bincount(np.asarray(sources, np.int64), minlength=nodes).cumsum())
    columns = {"offsets": offsets, "targets": targets, "kinds": kinds, "settings": [nodes, CONTROL]}
    return {name: np.asarray(column, np.uint32) for name, column in columns.items()}


def listed(nodes: int, edges: Sequence[Sequence[int]]) -> Graph:
    """An edge is [source, target], or [source, target, kind] if its kind is not CONTROL."""
    rows = sorted([*edge, CONTROL][:3] for edge in edges)
    sources, targets, kinds = np.array(rows, np.int64).reshape(-1, 3).T
    return _csr(nodes, sources, targets, kinds)


def chain(nodes: int) -> Graph:
    return listed(nodes, [[node, node + 1] for node in range(nodes - 1)])


def ring(nodes: int) -> Graph:
    """It runs downward, so from node 0 the first edge leads to the last bit of the last word."""
    return listed(nodes, [[node, (node - 1) % nodes] for node in range(nodes)])


def _drawn(degrees: npt.ArrayLike, nodes: int, skew: bool) -> Graph:
    sources = np.repeat(np.arange(nodes), np.asarray(degrees, np.int64))
    targets = lanediff.random_values("u64", 2, len(sources), (0, nodes - 1))
    if skew:
        targets = targets * lanediff.random_values("u64", 3, len(sources), (0, nodes)) // nodes
    kinds = EDGE_KINDS[lanediff.random_values("u8", 4, len(sources)) % len(EDGE_KINDS)]
    return _csr(nodes, sources, targets, kinds)


def random(nodes: int) -> Graph:
    """Out-degrees are uniform from 0 to 6, and so are the targets over the nodes."""
    return _drawn(lanediff.random_values("u32", 1, nodes, (0, 6)), nodes, skew=False)


def power_law(nodes: int) -> Graph:
    """One node in k * k has at least k edges. The hubs come first, and the random targets favour them too."""
    return _drawn([math.isqrt(nodes // rank) for rank in range(1, nodes + 1)], nodes, skew=True)


def _bitset(members: npt.NDArray[np.bool_]) -> Words:
    whole_words = np.pad(members, (0, -len(members) % 32))
    return np.packbits(whole_words, bitorder="little").view("<u4")


def scattered_seed(nodes: int, one_in: int) -> Words:
    return _bitset(lanediff.random_values("u32", 5, nodes, (1, one_in)) == 1)


def closure(offsets: Words, targets: Words, kinds: Words, settings: Words, seed: Words) -> dict[str, Words]:
    """The host model: a plain depth-first search."""
    nodes, mask = settings.tolist()
    starts = offsets.tolist()
    heads = targets.tolist()
    followed = ((kinds & mask) != 0).tolist()
    reached = np.unpackbits(seed.astype("<u4").view(np.uint8), count=nodes, bitorder="little").tolist()
    pending = [node for node in range(nodes) if reached[node]]
    while pending:
        node = pending.pop()
        for edge in range(starts[node], starts[node + 1]):
            if followed[edge] and not reached[heads[edge]]:
                reached[heads[edge]] = 1
                pending.append(heads[edge])
    return {"reached": _bitset(np.array(reached, bool))}
