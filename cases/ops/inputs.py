"""Cross products of boundary values, for operands that come from memory or from scalar arguments."""

from __future__ import annotations

from typing import Any

import numpy as np

from lanediff import boundary_values


def crossed(kinds: list[str], source: str = "memory") -> dict[str, Any]:
    """Buffers `a`, `b` and `c`. With a source such as `scalar_b`, that operand is the scalars `b0` to `b31`."""
    values = {name: boundary_values(kind) for name, kind in zip("abc", kinds, strict=False)}
    uniform = source.partition("_")[2]
    scalars = {f"{uniform}{at}": value for at, value in enumerate(values.pop(uniform, []))}
    grids = np.meshgrid(*reversed(values.values()), indexing="ij")  # the first operand changes from lane to lane
    return scalars | dict(zip(reversed(values), grids, strict=True))
