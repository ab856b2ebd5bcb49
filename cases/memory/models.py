"""Inputs for the memory suite, and its answers by NumPy indexing."""

from __future__ import annotations

from typing import Any

import numpy as np
import numpy.typing as npt

from lanediff import random_values

Array = npt.NDArray[Any]


def distinct(count: int, below: int) -> Array:
    return np.argsort(random_values("u64", 1, below), kind="stable")[:count]


def gathered(values: Array, places: Array) -> dict[str, Array]:
    return {"out": values[places]}


def scattered(out: Array, values: Array, places: Array) -> dict[str, Array]:
    out[places] = values
    return {"out": out}


def strided(out: Array, values: Array, stride: int, offset: int, lanes: int) -> dict[str, Array]:
    places = offset + stride * np.arange(lanes)
    return scattered(out, values[places], places)


def reversed_rows(values: Array, width: int) -> dict[str, Array]:
    return {"out": values.reshape(-1, width)[:, ::-1]}


def chased(links: Array, hops: int) -> dict[str, Array]:
    places = np.arange(len(links))
    for _ in range(hops):
        places = links[places]
    return {"out": places}


def aliased(cells: Array, first: Array, second: Array) -> dict[str, Array]:
    rows = cells.reshape(-1, 2)
    lanes = np.arange(len(first))
    before = rows[lanes, first]
    rows[lanes, second] = before + 1
    return {"cells": rows, "out": rows[lanes, first]}
