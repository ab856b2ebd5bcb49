"""The sizes of workgroups and clusters that some GPU accepts."""

from __future__ import annotations

import math
from collections.abc import Sequence

from .code import Dim3

MAX_GROUP_SIZE = 1024
MAX_WORKGROUP: Dim3 = (1024, 1024, 64)
MAX_CLUSTER_SIZE = 16  # workgroups
MAX_SHARED = 227 * 1024  # bytes
WORKGROUP_FIX = f"use 1 to {MAX_GROUP_SIZE} lanes in all, and at most {MAX_WORKGROUP[2]} in z."


def is_workgroup(sizes: Sequence[int]) -> bool:
    if not 1 <= len(sizes) <= 3:
        return False
    each_fits = all(1 <= size <= limit for size, limit in zip(sizes, MAX_WORKGROUP, strict=False))
    return each_fits and math.prod(sizes) <= MAX_GROUP_SIZE


def dim3(sizes: Sequence[int]) -> Dim3:
    """One to three sizes, padded with 1."""
    x, y, z = (*sizes, 1, 1)[:3]
    return x, y, z
