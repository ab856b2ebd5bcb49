"""The part of the language that a backend implements."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from lanediff.reference.types import ALL_TYPES, Type

from . import nodes as n
from .ops import Op
from .parser import MAX_GROUP_SIZE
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


@dataclass(frozen=True)
class Support:
    """By default, everything. A case that goes outside it is `unsupported`, and the fuzzer stays inside it."""

    types: frozenset[Type] = frozenset(ALL_TYPES)
    operations: frozenset[Op] = frozenset(Op)
    edges: frozenset[Edge] = frozenset(Edge)
    atomic_types: frozenset[Type] = frozenset(ALL_TYPES)
    max_workgroup: int = MAX_GROUP_SIZE
    max_shared_bytes: int = MAX_SHARED_BYTES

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
            if isinstance(item, n.Apply | n.Atomic) and item.op not in self.operations:
                return f"the operation `{item.op}`"
            if isinstance(item, n.Atomic) and item.type not in self.atomic_types:
                return f"atomics on {item.type}"
        return ""


EVERYTHING = Support()
