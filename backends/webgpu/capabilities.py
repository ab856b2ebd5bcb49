"""What an adapter promises, as the part of the language that it must then get right."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping

from lanediff import SIGNATURES, Accuracy, Edge, Liberty, Op, Support, Type

from .rows import BOOL, FLOATS, GAPS, NARROW, OPERATIONS, WIDE

WIDE_INTEGERS = "shader-int64"
WIDE_ATOMICS = "shader-int64-atomic-all-ops"
SUBGROUPS = "subgroup"
FEATURES = (WIDE_INTEGERS, WIDE_ATOMICS, SUBGROUPS)  # those that the emitted code can use
WARP_OPERATIONS = frozenset(op for op, signature in SIGNATURES.items() if signature.family == "warp")

# From "Floating Point Accuracy" in the WGSL specification.
SMALLEST_NORMAL = 2.0**-126
ACCURACIES = frozenset(
    {
        Accuracy(Op.DIV, ulps=2.5, smallest=SMALLEST_NORMAL, largest=2.0**126),
        Accuracy(Op.SQRT, ulps=4.5, smallest=SMALLEST_NORMAL),  # that of `1 / inverseSqrt(x)`
        Accuracy(Op.RSQRT, ulps=2),
        Accuracy(Op.EXP2, ulps=3, ulps_per_unit=2),
        Accuracy(Op.LOG2, ulps=3, absolute=2.0**-21),
        Accuracy(Op.SIN, absolute=2.0**-11, largest=math.pi),
        Accuracy(Op.COS, absolute=2.0**-11, largest=math.pi),
    }
)


def support_of(features: Collection[str], limits: Mapping[str, int], has_warps: bool) -> Support:
    """`has_warps` says that its subgroups are the language's warps."""
    types = frozenset(BOOL + NARROW + FLOATS)
    atomic_types = frozenset[Type](NARROW)
    operations = OPERATIONS
    if WIDE_INTEGERS in features:
        types = types.union(WIDE)
    if WIDE_ATOMICS in features:
        atomic_types = atomic_types.union(WIDE)
    if not has_warps:
        operations -= WARP_OPERATIONS
    return Support(
        types=types,
        operations=operations,
        edges=frozenset(Edge) - {Edge.SUBNORMALS},
        atomic_types=atomic_types,
        max_workgroup=min(limits["max-compute-invocations-per-workgroup"], Support.max_workgroup),
        max_shared_bytes=min(limits["max-compute-workgroup-storage-size"], Support.max_shared_bytes),
        gaps=GAPS,
        liberties=frozenset(Liberty),
        accuracies=ACCURACIES,
    )
