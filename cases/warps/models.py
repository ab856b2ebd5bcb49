"""The answers of the warps suite, with a row for each warp."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt

from lanediff import boundary_values

Array = npt.NDArray[Any]

WARP = 32
SOURCES: dict[str, Callable[[int, int], int]] = {
    "shuffle": lambda lane, n: n,
    "shuffle_up": lambda lane, n: lane - n,
    "shuffle_down": lambda lane, n: lane + n,
    "shuffle_xor": lambda lane, n: lane ^ n,
}
OVER_WARP: dict[str, Callable[[Array], npt.ArrayLike]] = {
    "warp_sum": lambda row: row.sum(dtype=row.dtype),
    "warp_min": np.min,
    "warp_max": np.max,
    "any": np.any,
    "all": np.all,
    "ballot": lambda row: sum(1 << lane for lane in range(WARP) if row[lane]),
}


def shuffled(op: str, values: Array, amounts: Array) -> dict[str, Array]:
    places = []
    for place, amount in enumerate(amounts.tolist()):
        warp, lane = divmod(place, WARP)
        source = SOURCES[op](lane, amount)
        if not 0 <= source < WARP:
            source = lane
        places.append(warp * WARP + source)
    return {"out": values[places]}


def over_warps(op: str, values: Array) -> dict[str, Array]:
    return {"out": np.repeat([OVER_WARP[op](row) for row in values.reshape(-1, WARP)], WARP)}


def in_chosen_warps(op: str, values: Array, chosen: Array) -> dict[str, Array]:
    return {"out": np.where(np.repeat(chosen, WARP) != 0, over_warps(op, values)["out"], values)}


def votes() -> Array:
    """Nobody, everybody, each lane alone and all but each lane."""
    alone = np.eye(WARP, dtype=bool)
    return np.vstack([np.zeros(WARP, bool), np.ones(WARP, bool), alone, ~alone])


def odd_one_out(kind: str) -> Array:
    """A warp for each pair of boundary values: one lane, a different one each time, holds the first."""
    values = boundary_values(kind)
    first, second, lane = np.ogrid[: len(values), : len(values), :WARP]
    return np.where(lane == (first + second) % WARP, values[first], values[second])


def scanned(values: Array) -> dict[str, Array]:
    return {"out": values.reshape(-1, WARP).cumsum(axis=1, dtype=values.dtype)}


def compacted(out: Array, values: Array) -> dict[str, Array]:
    for row, target in zip(values.reshape(-1, WARP), out.reshape(-1, WARP), strict=True):
        kept = row[row > 0]
        target[: len(kept)] = kept
    return {"out": out}


def group_sums(values: Array, size: int) -> dict[str, Array]:
    return {"out": values.reshape(-1, size).sum(axis=1, dtype=values.dtype)}
