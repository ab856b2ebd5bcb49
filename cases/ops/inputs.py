"""Cross products of boundary values, for operands that come from memory or from scalar arguments."""

from __future__ import annotations

import numpy as np
import numpy.typing as npt

from lanediff import boundary_values


def crossed(kinds: list[str], source: str = "memory") -> dict[str, npt.ArrayLike]:
    """Buffers `a`, `b` and `c`. With a source such as `scalar_b`, that operand is the scalars `b0` to `b31`."""
    values = {name: boundary_values(kind) for name, kind in zip("abc", kinds, strict=False)}
    inputs: dict[str, npt.ArrayLike] = {}
    _, _, scalar_operand = source.partition("_")
    for number, value in enumerate(values.pop(scalar_operand, [])):
        inputs[f"{scalar_operand}{number}"] = value

    slowest_first = list(reversed(values))  # the first operand changes from lane to lane
    grids = np.meshgrid(*(values[name] for name in slowest_first), indexing="ij")
    inputs.update(zip(slowest_first, grids, strict=True))
    return inputs
