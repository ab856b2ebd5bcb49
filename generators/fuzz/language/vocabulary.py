"""What the random programs of a campaign may use."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from lanediff.generators.fuzz.steering import Worn
from lanediff.reference.errors import InputError, suggest
from lanediff.reference.language.ops import APPROXIMATE, ATOMICS, SIGNATURES, WARP_OPS, Op
from lanediff.reference.language.support import EVERYTHING, Edge, Support
from lanediff.reference.types import BOOL, FLOATS, TYPES, U32, Type


class RareFamily(NamedTuple):
    operations: frozenset[Op]
    percent: int  # of programs, which draw from it


class TypedOp(NamedTuple):
    op: Op
    type: Type  # of its operands


# Each construct, and how often in 100 a program has it.
CONSTRUCTS = {
    "if": 55,
    "for": 45,
    "while": 12,
    "break": 20,
    "continue": 15,
    "return": 6,
    "helpers": 8,
    "short_circuit": 20,
    "scalars": 45,
    "ids": 40,
    "memory": 15,
    "shared": 8,
    "grids": 6,
}
RARE_FAMILIES = {
    "warps": RareFamily(WARP_OPS, percent=10),
    "atomics": RareFamily(ATOMICS, percent=7),
    "approximate": RareFamily(APPROXIMATE, percent=3),
}
ESSENTIAL_TYPES = (U32, BOOL)  # without these no program could form an address
OVERFLOWING = frozenset({Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.REM, Op.NEG, Op.ABS})

# What each name stands for, when it is left out.
_NAMED_TYPES = {name: {kind} for name, kind in TYPES.items() if kind not in ESSENTIAL_TYPES}
_NAMED_TYPES["floats"] = set(FLOATS)
_NAMED_OPERATIONS = {name: set(family.operations) for name, family in RARE_FAMILIES.items()}
_NAMED_OPERATIONS |= {op.value: {op} for op in Op}
NAMES = (*CONSTRUCTS, *_NAMED_TYPES, *_NAMED_OPERATIONS)


@dataclass(frozen=True)
class Vocabulary:
    support: Support = EVERYTHING
    constructs: frozenset[str] = frozenset(CONSTRUCTS)
    excluded: frozenset[Op] = frozenset()  # never drawn, though indexes and loop counters may still use them
    statements: int = 16  # on average, before the loads and stores around them
    worn: tuple[Worn, ...] = ()

    def without(self, names: Iterable[str]) -> Vocabulary:
        """Each name is an operation, a family of them, a type, `floats`, or a construct."""
        types = self.support.types
        constructs = self.constructs
        excluded = self.excluded
        for name in names:
            if name not in NAMES:
                raise InputError(f"`{name}` is not something that the fuzzer can leave out", suggest(name, NAMES))
            types -= _NAMED_TYPES.get(name, set())
            constructs -= {name}
            excluded |= _NAMED_OPERATIONS.get(name, set())
        return replace(self, support=replace(self.support, types=types), constructs=constructs, excluded=excluded)

    def within(self, support: Support) -> Vocabulary:
        return replace(self, support=self.support.shared_with(support))

    def allows(self, op: Op, kind: Type) -> bool:
        """Whether the operation may be drawn, for operands of this type and any value."""
        support = self.support
        if op in self.excluded or kind not in SIGNATURES[op].types or not support.has(op, kind):
            return False
        if kind.is_signed and op in OVERFLOWING:
            return Edge.SIGNED_OVERFLOW in support.edges
        if kind.is_float and op in (Op.MIN, Op.MAX):
            return Edge.UNORDERED_MIN_MAX in support.edges
        return True
