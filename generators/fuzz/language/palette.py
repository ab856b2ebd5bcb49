"""The part of the vocabulary that one program draws from.

A bug needs a few features to meet, which is likelier when a program has few others. In the lists here, an option that
is given twice is twice as likely.
"""

from __future__ import annotations

from dataclasses import dataclass

from lanediff.generators.fuzz.choices import Choices
from lanediff.generators.fuzz.steering import to_avoid
from lanediff.reference.language.ops import Op
from lanediff.reference.types import BF16, F16, F32, F64, HALVES, TYPES, U32, Type

from .links import label_of
from .vocabulary import CONSTRUCTS, RARE_FAMILIES, Vocabulary

WIDTHS = [(32,)] * 9 + [(64,), (16,), (32, 64), (32, 64), (32, 16), (32, 8), (8, 16, 32, 64)]
SIGNS = [("u", "i"), ("u", "i"), ("i", "u"), ("i",), ("u",)]  # for each width
FLOAT_TYPES = [(F32,), (F32,), (F64,), (F32, F64)]
WITH_HALVES = [*FLOAT_TYPES, (F32,), (F16,), (BF16,), (F16, BF16, F32)]

COMMON_OPERATIONS = [op for op in Op if not any(op in family.operations for family in RARE_FAMILIES.values())]
# Most of an optimiser's rules are about these, so they get a second chance.
PLAINEST_OPERATIONS = [Op.ADD, Op.SUB, Op.MUL, Op.NEG, Op.SHL, Op.SHR, Op.AND, Op.OR, Op.MIN, Op.MAX]


@dataclass(frozen=True)
class Palette:
    types: list[Type]
    operations: list[Op]
    constructs: frozenset[str]
    depth: int  # of expressions
    literals: int  # how often in 100 an operand is one


def draw_palette(choices: Choices, vocabulary: Vocabulary) -> Palette:
    types = _draw_types(choices, vocabulary)
    operations = _draw_operations(choices)
    if vocabulary.worn:
        labels = {op: {label_of(op, kind) for kind in types} for op in operations}
        avoided = to_avoid(choices, vocabulary.worn, set().union(*labels.values()))
        operations = [op for op in operations if avoided.isdisjoint(labels[op])]
    return Palette(
        types=types,
        operations=operations,
        constructs=_draw_constructs(choices) & vocabulary.constructs,
        depth=choices.pick([1, 1, 2, 2, 3]),
        literals=choices.pick([25, 10, 25, 40]),
    )


def _draw_types(choices: Choices, vocabulary: Vocabulary) -> list[Type]:
    types: list[Type] = []
    for width in choices.pick(WIDTHS):
        types += [TYPES[f"{sign}{width}"] for sign in choices.pick(SIGNS)]
    if choices.chance(16):
        types += choices.pick(FLOAT_TYPES if vocabulary.support.types.isdisjoint(HALVES) else WITH_HALVES)
    supported = [kind for kind in types if kind in vocabulary.support.types]
    return supported or [U32]


def _draw_operations(choices: Choices) -> list[Op]:
    percent = choices.pick([100, 12, 20, 20, 30, 30, 45, 60])
    operations = choices.subset(COMMON_OPERATIONS, percent)
    operations += choices.subset(PLAINEST_OPERATIONS, 25)
    for family in RARE_FAMILIES.values():
        if choices.chance(family.percent):
            operations += choices.subset(sorted(family.operations), 40)
    return operations


def _draw_constructs(choices: Choices) -> frozenset[str]:
    return frozenset(name for name, percent in CONSTRUCTS.items() if choices.chance(percent))
