"""The ids that each lane of a launch must see."""

from __future__ import annotations

from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]

WARP = 32


def ids(name: str, workgroup: list[int], groups: list[int]) -> dict[str, Array]:
    """The x, y and z of one id for each point of the grid, with x changing fastest."""
    width, height, depth = np.array(workgroup) * groups
    z, y, x = np.indices((depth, height, width)).reshape(3, -1)
    points = np.column_stack([x, y, z])
    local = points % workgroup
    in_group = local @ [1, workgroup[0], workgroup[0] * workgroup[1]]
    in_warp = in_group % WARP
    answers = {
        "global_id": points,
        "local_id": local,
        "group_id": points // workgroup,
        "group_count": np.tile(groups, (len(points), 1)),
        "lane_id": in_warp.repeat(3),
    }
    return {"out": answers[name]}
