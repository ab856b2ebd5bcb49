"""The answers of the barriers suite, with a row for each workgroup."""

from __future__ import annotations

from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]

REDUCTIONS: dict[str, np.ufunc] = {"add": np.add, "min": np.minimum, "max": np.maximum}


def mirrored(values: Array, size: int) -> dict[str, Array]:
    return {"out": values.reshape(-1, size)[:, ::-1]}


def reduced(values: Array, op: str, size: int) -> dict[str, Array]:
    return {"out": REDUCTIONS[op].reduce(values.reshape(-1, size), axis=1, dtype=values.dtype)}


def scanned(values: Array, size: int, exclusive: bool = False) -> dict[str, Array]:
    sums = values.reshape(-1, size).cumsum(axis=1, dtype=values.dtype).ravel()
    if exclusive:
        sums -= values
    return {"out": sums}


def ordered(values: Array, size: int) -> dict[str, Array]:
    return {"out": np.sort(values.reshape(-1, size))}


def transposed(values: Array, columns: int) -> dict[str, Array]:
    return {"out": values.reshape(-1, columns).T}


def multiplied(left: Array, right: Array, side: int) -> dict[str, Array]:
    return {"out": left.reshape(side, side) @ right.reshape(side, side)}


def histogram(values: Array, bins: int) -> dict[str, Array]:
    return {"out": np.bincount(values, minlength=bins)}


def rotated(values: Array, turns: Array, by: int) -> dict[str, Array]:
    rows = values.reshape(len(turns), -1)
    return {"out": np.array([np.roll(row, -by * count) for row, count in zip(rows, turns.tolist(), strict=True)])}


def _churned(values: Array, delays: Array) -> Array:
    for trip in range(delays.max()):
        values = np.where(trip < delays, (values ^ (values >> 7)) * 0x9E3779B9, values)
    return values


def written_late(values: Array, delays: Array, size: int) -> dict[str, Array]:
    return mirrored(_churned(values, delays), size)


def read_late(values: Array, delays: Array, size: int) -> dict[str, Array]:
    places = _churned(values, delays) % size
    return {"out": np.take_along_axis(values.reshape(-1, size), places.reshape(-1, size), axis=1)}
