"""What random programs may use, and the subset of it that one program draws."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from lanediff.generators.fuzz.choices import Choices
from lanediff.reference.errors import InputError, suggest
from lanediff.reference.language.ops import APPROXIMATE, ATOMICS, SIGNATURES, WARP_OPS, Op
from lanediff.reference.language.support import EVERYTHING, Edge, Support
from lanediff.reference.types import BOOL, FLOATS, TYPES, U32, Type

# Each construct, and how often in 100 a program has it.
CONSTRUCTS = {
    "if": 55, "for": 45, "while": 12, "break": 20, "continue": 15, "return": 6, "helpers": 8, "short_circuit": 20,
    "scalars": 45, "ids": 40, "memory": 15, "shared": 8, "grids": 6,
}  # fmt: skip
FAMILIES = {"warps": WARP_OPS, "atomics": ATOMICS, "approximate": APPROXIMATE}
FAMILY_CHANCES = {"warps": 10, "atomics": 7, "approximate": 3}
WIDTHS = [("32",)] * 9 + [
    ("64",),
    ("16",),
    ("32", "64"),
    ("32", "64"),
    ("32", "16"),
    ("32", "8"),
    ("8", "16", "32", "64"),
]
# Without these no program could form an address.
ESSENTIAL = (U32, BOOL)


@dataclass(frozen=True)
class Vocabulary:
    support: Support = EVERYTHING
    constructs: frozenset[str] = frozenset(CONSTRUCTS)
    excluded: frozenset[Op] = frozenset()  # never drawn, though indexes and loop counters may still use them
    statements: int = 16  # on average, before the loads and stores around them

    def without(self, names: Iterable[str]) -> Vocabulary:
        """Each name is an operation, a family of them, a type, `floats`, or a construct."""
        operations = {name: set(ops) for name, ops in FAMILIES.items()} | {op.value: {op} for op in Op}
        types = {name: {kind} for name, kind in TYPES.items() if kind not in ESSENTIAL} | {"floats": set(FLOATS)}
        result = self
        for name in names:
            if name not in (known := [*CONSTRUCTS, *types, *operations]):
                raise InputError(f"`{name}` is not something that the fuzzer can leave out", suggest(name, known))
            support = replace(result.support, types=result.support.types - types.get(name, set()))
            excluded = result.excluded | operations.get(name, set())
            result = replace(result, support=support, constructs=result.constructs - {name}, excluded=excluded)
        return result

    def within(self, support: Support) -> Vocabulary:
        own = self.support
        narrowed = Support(
            own.types & support.types,
            own.operations & support.operations,
            own.edges & support.edges,
            own.atomic_types & support.atomic_types,
            min(own.max_workgroup, support.max_workgroup),
            min(own.max_shared_bytes, support.max_shared_bytes),
        )
        return replace(self, support=narrowed)

    def allows(self, op: Op, kind: Type) -> bool:
        edges = self.support.edges
        overflows = kind.is_signed and op in (Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.REM, Op.NEG, Op.ABS)
        return (
            op in self.support.operations
            and op not in self.excluded
            and kind in SIGNATURES[op].types
            and not (overflows and Edge.SIGNED_OVERFLOW not in edges)
            and not (kind.is_float and op in (Op.MIN, Op.MAX) and Edge.UNORDERED_MIN_MAX not in edges)
            and not (op in ATOMICS and kind not in self.support.atomic_types)
        )


@dataclass(frozen=True)
class Palette:
    """A bug needs a few features to meet, which is likelier when a program has few others."""

    types: list[Type]
    operations: list[Op]
    constructs: frozenset[str]
    depth: int  # of expressions
    literals: int  # how often in 100 an operand is one


def draw_palette(choices: Choices, vocabulary: Vocabulary) -> Palette:
    support, widths = vocabulary.support, choices.pick(WIDTHS)
    types = [TYPES[sign + width] for width in widths for sign in choices.pick(["ui", "ui", "iu", "i", "u"])]
    types += choices.pick([FLOATS[:1], FLOATS[:1], FLOATS[1:], FLOATS]) if choices.chance(16) else ()
    types = [kind for kind in types if kind in support.types] or [U32]
    share = choices.pick([100, 12, 20, 20, 30, 30, 45, 60])
    special = {op for family in FAMILIES.values() for op in family}
    operations = choices.subset([op for op in Op if op not in special], share)
    # Most of an optimiser's rules are about the plainest operations.
    operations += choices.subset([Op.ADD, Op.SUB, Op.MUL, Op.NEG, Op.SHL, Op.SHR, Op.AND, Op.OR, Op.MIN, Op.MAX], 25)
    for name, family in FAMILIES.items():
        operations += choices.subset(sorted(family), 40) if choices.chance(FAMILY_CHANCES[name]) else ()
    constructs = frozenset(name for name, percent in CONSTRUCTS.items() if choices.chance(percent))
    depth, literals = choices.pick([1, 1, 2, 2, 3]), choices.pick([25, 10, 25, 40])
    return Palette(types, operations, constructs & vocabulary.constructs, depth, literals)
