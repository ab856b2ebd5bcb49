"""The part of the language that a backend implements, and what its target leaves open."""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import StrEnum

from lanediff.reference.launch.shapes import MAX_GROUP_SIZE
from lanediff.reference.types import ALL_TYPES, HALVES, Type

from . import nodes as n
from .ops import ATOMICS, Op
from .statements import MAX_SHARED_BYTES


class Edge(StrEnum):
    """Inputs for which this language defines a result and many others do not."""

    SIGNED_OVERFLOW = "signed overflow"
    ABS_OF_LOWEST = "abs of the lowest 32- or 64-bit integer"
    DIVISION_BY_ZERO = "integer division by zero"
    WIDE_SHIFT = "a shift by the width or more"
    FLOAT_TO_INTEGER_RANGE = "a float cast to an integer that cannot hold it"
    SUBNORMALS = "subnormal floats"
    UNORDERED_MIN_MAX = "min or max of a NaN, or of zeros of both signs"


# A target without these gives some other value. Without any other edge, it may do anything in that lane, as C does.
HARMLESS_EDGES = frozenset({Edge.SUBNORMALS, Edge.UNORDERED_MIN_MAX})


class Liberty(StrEnum):
    """What a target may do with floats, and this language may not."""

    FINITE_ONLY = "assume that no float is infinite or NaN"
    ANY_ZERO_SIGN = "ignore the sign of a zero"
    ANY_ROUNDING = "round up or down"
    FUSE = "fuse a product with a sum, or split an fma"
    REASSOCIATE = "regroup sums, products and quotients"


@dataclass(frozen=True)
class Accuracy:
    """How far a target's result may be from the true one. Here `x` is the operation's last operand."""

    op: Op
    ulps: float = 0
    ulps_per_unit: float = 0  # of `abs(x)`
    absolute: float = 0
    # Nothing is promised unless `abs(x)` lies between these.
    smallest: float = 0
    largest: float = math.inf


@dataclass(frozen=True)
class Support:
    """By default, everything but f16 and bf16. A case outside it is `unsupported`, and the fuzzer stays inside it."""

    types: frozenset[Type] = frozenset(ALL_TYPES) - frozenset(HALVES)
    operations: frozenset[Op] = frozenset(Op)
    edges: frozenset[Edge] = frozenset(Edge)
    atomic_types: frozenset[Type] = types
    max_workgroup: int = MAX_GROUP_SIZE
    max_shared_bytes: int = MAX_SHARED_BYTES
    gaps: frozenset[tuple[Op, Type]] = frozenset()  # operations that are missing for operands of one type
    liberties: frozenset[Liberty] = frozenset()
    accuracies: frozenset[Accuracy] = frozenset()

    @property
    def loosens_floats(self) -> bool:
        return bool(self.liberties or self.accuracies)

    def shared_with(self, other: Support) -> Support:
        """What both promise."""
        return Support(
            types=self.types & other.types,
            operations=self.operations & other.operations,
            edges=self.edges & other.edges,
            atomic_types=self.atomic_types & other.atomic_types,
            max_workgroup=min(self.max_workgroup, other.max_workgroup),
            max_shared_bytes=min(self.max_shared_bytes, other.max_shared_bytes),
            gaps=self.gaps | other.gaps,
            liberties=self.liberties | other.liberties,
            accuracies=self.accuracies | other.accuracies,
        )

    def lacking(self, kernel: n.Kernel) -> str:
        """The first thing that the kernel uses and the backend lacks, or nothing."""
        if kernel.group_size > self.max_workgroup:
            return f"workgroups of over {self.max_workgroup} lanes"
        shared_bytes = sum(array.count * array.type.size for array in kernel.shared)
        if shared_bytes > self.max_shared_bytes:
            return f"over {self.max_shared_bytes} bytes of shared memory"
        for item in (*kernel.params, *kernel.shared, *kernel.nodes):
            if isinstance(item, n.Param | n.Shared | n.Expr) and item.type not in self.types:
                return f"the type {item.type}"
            if isinstance(item, n.Apply) and (lacking := self.lacking_operation(item.op, item.operand_type)):
                return lacking
            if isinstance(item, n.Atomic) and (lacking := self.lacking_operation(item.op, item.type)):
                return lacking
        return ""

    def has(self, op: Op, kind: Type) -> bool:
        return not self.lacking_operation(op, kind)

    def lacking_operation(self, op: Op, kind: Type) -> str:
        """Why the operation cannot be done on operands of this type, or nothing."""
        if op not in self.operations:
            return f"the operation `{op}`"
        if (op, kind) in self.gaps:
            return f"`{op}` on {kind}"
        if op in ATOMICS and kind not in self.atomic_types:
            return f"atomics on {kind}"
        if op in ATOMICS and kind.is_float and self.liberties:
            return f"exact atomics on {kind}"  # the replay of their order needs each sum's bits
        return ""


EVERYTHING = Support(types=frozenset(ALL_TYPES))
