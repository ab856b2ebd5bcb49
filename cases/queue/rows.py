"""Graphs for the queue suite, its host model, and the judge of which hubs may be in the high queue."""

from __future__ import annotations

import math
import zlib
from collections import Counter
from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

Words = npt.NDArray[np.uint32]
Graph = dict[str, Words]

EMPTY = 0xFFFFFFFF  # a slot of the high queue that no hub has taken
KIND_CYCLE = (0, 1, 1, 4, 2, 2)


def _graph(rows: Sequence[Sequence[int]], frontier: Sequence[int]) -> Graph:
    columns = {
        "offsets": np.cumsum([0, *map(len, rows)]),
        "targets": [target for row in rows for target in row],
        "kinds": [KIND_CYCLE[edge % len(KIND_CYCLE)] for row in rows for edge in range(len(row))],
        "frontier": frontier,
    }
    return {name: np.array(column, np.uint32) for name, column in columns.items()}


def skewed() -> Graph:
    """The base case's graph, and the frontier that it starts with."""
    nodes = 2048
    degrees = dict.fromkeys(range(0, nodes, 257), 5)
    degrees |= {0: 2048, 1024: 513, 511: 80, 1536: 257, 7: 3, 31: 9, 1023: 2, 2047: 1}
    rows = []
    for node in range(nodes):
        rows.append([(19 * node + 13 * edge + 11) % nodes for edge in range(degrees.get(node, 0))])
    frontier = [0] * (nodes // 32)
    for word in range(0, len(frontier), 17):
        frontier[word] = 1 << (word % 31)
    return _graph(rows, frontier)


def disjoint(degrees: Sequence[int]) -> Graph:
    """The first nodes have these degrees, and no two edges share a target, so no row can cover for another."""
    nodes = max(sum(degrees), len(degrees))
    targets = iter(reversed(range(nodes)))
    rows = [[next(targets) for _ in range(degree)] for degree in degrees]
    empty_rows: list[list[int]] = [[] for _ in range(nodes - len(rows))]
    return _graph(rows + empty_rows, frontier=[0] * math.ceil(nodes / 32))


def check_csr(offsets: Words, targets: Words, kinds: Words, frontier: Words) -> None:
    """The kernels trust the graph, so a malformed one is refused before they run."""
    nodes = len(offsets) - 1
    if nodes < 0 or offsets[0] != 0:
        raise ValueError("malformed CSR: `offsets` must start with 0")
    backward_rows = np.flatnonzero(offsets[1:] < offsets[:-1])
    if backward_rows.size:
        node = backward_rows[0]
        raise ValueError(f"malformed CSR: row {node} starts at {offsets[node]} and ends at {offsets[node + 1]}")
    if not offsets[-1] == len(targets) == len(kinds):
        counts = f"{offsets[-1]} edges, `targets` {len(targets)} and `kinds` {len(kinds)}"
        raise ValueError(f"malformed CSR: `offsets` has {counts}")
    stray_edges = np.flatnonzero(targets >= nodes)
    if stray_edges.size:
        edge = stray_edges[0]
        raise ValueError(f"malformed CSR: edge {edge} goes to node {targets[edge]}, and there are {nodes} nodes")
    if len(frontier) * 32 < nodes:
        raise ValueError(f"`frontier` has {len(frontier) * 32} bits, and there are {nodes} nodes")


def _active(offsets: Words, queue: Words, queue_len: Words) -> list[int]:
    return [node for node in queue[: queue_len[0]].tolist() if node < len(offsets) - 1]


def _hubs(offsets: Words, queue: Words, queue_len: Words, threshold: int) -> list[int]:
    return [node for node in _active(offsets, queue, queue_len) if offsets[node + 1] - offsets[node] >= threshold]


def expanded(
    offsets: Words,
    targets: Words,
    kinds: Words,
    queue: Words,
    queue_len: Words,
    frontier: Words,
    threshold: int,
    allow_mask: int,
) -> dict[str, list[int]]:
    """The host model. It has no high queue, since the frontier must not depend on which launch expands a row."""
    check_csr(offsets, targets, kinds, frontier)
    words = frontier.tolist()
    for node in _active(offsets, queue, queue_len):
        for edge in range(offsets[node], offsets[node + 1]):
            if kinds[edge] & allow_mask:
                word, bit = divmod(int(targets[edge]), 32)
                words[word] |= 1 << bit
    return {"frontier": words, "high_len": [len(_hubs(offsets, queue, queue_len, threshold))]}


def any_hubs(actual: Words, offsets: Words, queue: Words, queue_len: Words, threshold: int) -> str | None:
    """Any hubs may win the slots, in any order, but each entry of the queue wins at most one."""
    hubs = _hubs(offsets, queue, queue_len, threshold)
    if strays := Counter(actual[: len(hubs)].tolist()) - Counter(hubs):
        return f"it holds node {min(strays)} more often than that is queued as a hub"
    if (actual[len(hubs) :] != EMPTY).any():
        return "a slot past the last hub was written"
    return None


def overflowed(actual: Words, high_queue: Words) -> str | None:
    if actual[0] <= len(high_queue):
        return f"{actual[0]} hubs do not overflow {len(high_queue)} slots"
    return None


def fingerprint(actual: Words, bits: int, crc32: int) -> str | None:
    found_bits = int(np.bitwise_count(actual).sum())
    found_crc32 = zlib.crc32(actual.astype("<u4").tobytes())
    if found_bits != bits or found_crc32 != crc32:
        return f"it has {found_bits} bits set, and CRC-32 {found_crc32:08x}"
    return None
