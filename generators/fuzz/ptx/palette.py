"""The few forms that one program draws from.

A bug needs some instructions to meet, which is likelier when a program has few others. So a program has two families
whose turn it is, perhaps one or two more, and some of the plain instructions that most rules of an optimiser are about.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from lanediff.generators.fuzz.choices import Choices
from lanediff.generators.fuzz.steering import Worn, to_avoid
from lanediff.reference.errors import InputError

from .forms import families, family_of, is_usable, shape_of, sort_of
from .program import Origin

# Each construct, and how often in 100 a program has it.
CONSTRUCTS = {"if": 40, "for": 25, "guards": 25, "helpers": 8, "scalars": 40, "ids": 35}
PLAIN_INTEGER = "add.s sub.s neg.s neg.s abs.s not.b and.b or.b xor.b shl.b shr.s shr.u mul.lo.s mad.lo.s selp.b mov.b"
PLAIN_FLOAT = "add.rn. sub.rn. mul.rn. fma.rn. neg. neg. abs. min. max."
ORDERINGS = [f"{opcode}.{sign}" for opcode in ("min", "max") for sign in "su"]
# By sort, the plain forms that make it.
PLAIN = {
    "b32": [
        *(f"{start}32" for start in (*PLAIN_INTEGER.split(), *ORDERINGS)),
        *("cvt.u32.u64", "cvt.s32.s8", "cvt.u32.u8", "cvt.s32.s16", "cvt.u32.u16"),
    ],
    "b64": [
        *(f"{start}64" for start in (*PLAIN_INTEGER.split(), *ORDERINGS)),
        *("cvt.u64.u32", "cvt.s64.s32", "mul.wide.u32", "mul.wide.s32", "pack.b64"),
    ],
    "b16": ["cvt.u16.u32", "cvt.s16.s32", "cvt.s16.s8", "unpack.b32", "selp.b16", "and.b16", "shr.s16", "shr.u16"],
    "f32": [*(f"{start}f32" for start in (*PLAIN_FLOAT.split(), "selp.")), "cvt.rn.f32.s32", "cvt.rn.f32.u32"],
    "f64": [*(f"{start}f64" for start in (*PLAIN_FLOAT.split(), "selp.")), "cvt.rn.f64.s32", "cvt.f64.f32"],
    **{
        kind: [*(f"{start}{kind}" for start in PLAIN_FLOAT.split()), f"cvt.rn.{kind}.f32"]
        for kind in ("f16", "bf16", "f16x2", "bf16x2")
    },
    "pred": ["and.pred", "or.pred", "xor.pred", "not.pred"],
}
TESTS = {
    **{f"b{bits}": [f"setp.{test}.{sign}{bits}" for test in ("eq", "ne", "lt", "le", "gt", "ge") for sign in "su"]
       for bits in (32, 64)},
    **{kind: [f"setp.{test}.{kind}" for test in ("eq", "neu", "lt", "le", "gtu", "geu")] for kind in ("f32", "f64")},
}  # fmt: skip
SYNONYMS = {
    **{f"i{bits}": f"s{bits}" for bits in (8, 16, 32, 64)},
    "floats": "f16 f16x2 bf16 bf16x2 f32 f64",
    "f16": "f16 f16x2",
    "bf16": "bf16 bf16x2",
    "warps": "sync",
    "atomics": "atom red",
    "memory": "ld st atom red",
    "mulhi": "hi",
    "add_sat": "sat",
    "sub_sat": "sat",
    "invert": "not",
    "select": "selp",
    "popcount": "popc",
    "reverse_bits": "brev",
}
MIXED_ORIGINS = [
    [Origin.LANE, Origin.PARAMETER],
    [Origin.LANE, Origin.PARAMETER, Origin.PARAMETER, Origin.UNIFORM],
    [Origin.LANE, Origin.PARAMETER, Origin.PARAMETER, Origin.UNIFORM],
    [Origin.PARAMETER],
]
TURN_STRIDE = 7919  # a prime, so that a short campaign too is spread over all the families
FILLER = "add.s32"  # where no other form can stand


@dataclass(frozen=True)
class Vocabulary:
    """What the random programs of a campaign may use."""

    excluded: frozenset[str] = frozenset()  # opcodes, types and constructs
    worn: tuple[Worn, ...] = ()
    statements: int = 8  # on average; each may be several instructions

    def without(self, names: Iterable[str]) -> Vocabulary:
        """Each name is a word of a form, a construct, or what the language calls such words."""
        return replace(self, excluded=self.excluded.union(*(SYNONYMS.get(name, name).split() for name in names)))

    def allows(self, form: str) -> bool:
        return is_usable(form) and self.excluded.isdisjoint(form.split("."))


@cache
def excludable() -> frozenset[str]:
    words = {word for forms in families().values() for form in forms for word in form.split(".") if "::" not in word}
    return frozenset({*words, *CONSTRUCTS, *SYNONYMS})


@dataclass(frozen=True)
class Palette:
    featured: list[str]  # forms
    makers: dict[str, list[str]]  # by the sort of their first result; the featured ones too
    constructs: frozenset[str]
    origins: Sequence[Origin]  # of inputs
    depth: int  # of expressions
    literals: int  # how often in 100 an operand is one


def draw_palette(choices: Choices, vocabulary: Vocabulary, turn: int) -> Palette:
    """Over consecutive turns every pair of families comes once, so the pair that was tried least is always next."""
    names = list(families())
    first, second = divmod(turn * TURN_STRIDE % len(names) ** 2, len(names))
    wanted = [names[first], names[second], *(choices.pick(names) for _ in range(choices.below(3)))]
    featured = [form for family in wanted for form in _forms_from(choices, vocabulary, family)]
    constructs = frozenset(name for name, percent in CONSTRUCTS.items() if choices.chance(percent))

    sorts = dict.fromkeys(sort_of(kind) for form in featured for kinds in shape_of(form)[:2] for kind in kinds)
    plain = []
    for sort in {**sorts, "b32": None, "pred": None}:
        for options, most in ((PLAIN.get(sort), 6), (TESTS.get(sort), 3)):
            if options:
                plain += [choices.pick(options) for _ in range(1 + choices.below(most))]
    avoided = to_avoid(choices, vocabulary.worn, set(map(family_of, featured + plain)))
    plain = [form for form in plain if vocabulary.allows(form) and family_of(form) not in avoided]
    featured = [form for form in featured if family_of(form) not in avoided] or [FILLER]

    makers: dict[str, list[str]] = {}
    for form in (*featured, *plain):
        if shape_of(form).results:
            makers.setdefault(sort_of(shape_of(form).results[0]), []).append(form)
    return Palette(
        featured + plain[: len(featured) // 2 + 1],
        makers,
        constructs - vocabulary.excluded,
        origins=choices.pick(MIXED_ORIGINS) if "scalars" in constructs - vocabulary.excluded else [Origin.LANE],
        depth=choices.pick([1, 2, 2, 3]),
        literals=choices.pick([25, 10, 25, 45]),
    )


def _neighbour(choices: Choices, form: str, family: list[str]) -> str:
    """Another form with most of its words. The table lists those near it."""
    place = family.index(form) + choices.pick([1, -1, 2, -2, 4, -4, 8, -8])
    return family[place % len(family)]


def _forms_from(choices: Choices, vocabulary: Vocabulary, family: str) -> list[str]:
    """Another family stands in for one that is left out."""
    names = list(families())
    start = names.index(family)
    for step in range(len(names)):
        family = names[(start + step * TURN_STRIDE) % len(names)]
        drawn = [choices.pick(families()[family]) for _ in range(1 + choices.below(2))]
        drawn.append(_neighbour(choices, drawn[0], families()[family]))
        if forms := list(filter(vocabulary.allows, drawn)):
            return forms
    raise InputError("hardly any instruction is left to draw", "exclude less.")
