"""Which opcodes and modifiers a mutant may put in place of which, and the mutants that cannot change a result."""

from __future__ import annotations

# An empty replacement takes the modifier away.
OPERATORS = {
    "add": ("sub", "or"),
    "sub": ("add",),
    "lo": ("hi",),
    "hi": ("lo",),
    "div": ("rem", "mul"),
    "rem": ("div",),
    "and": ("or",),
    "or": ("xor",),
    "xor": ("or",),
    "not": ("mov",),
    "min": ("max",),
    "max": ("min",),
    "shl": ("shr",),
    "shr": ("shl",),
    "neg": ("abs",),
    "abs": ("neg",),
    "clz": ("popc",),
    "popc": ("clz",),
    "brev": ("not",),
    "mul": ("div",),
    "sqrt": ("rcp",),
    "rsqrt": ("sqrt",),
    "sin": ("cos",),
    "cos": ("sin",),
    "ex2": ("lg2",),
    "lg2": ("ex2",),
    "eq": ("ne", "equ"),
    "ne": ("eq",),
    "neu": ("ne",),
    "lt": ("le", "ltu"),
    "le": ("lt", "leu"),
    "gt": ("ge", "gtu"),
    "ge": ("gt", "geu"),
    "notanumber": ("infinite",),
    "infinite": ("notanumber",),
    "l": ("r",),
    "r": ("l",),
    "wrap": ("clamp",),
    "idx": ("bfly",),
    "up": ("down",),
    "down": ("up",),
    "bfly": ("down",),
    "any": ("all",),
    "all": ("any",),
    "exch": ("or",),
    "sat": ("",),
}
SIGNS = {
    "s8": ("u8",),
    "s16": ("u16",),
    "s32": ("u32",),
    "s64": ("u64",),
    "u8": ("s8",),
    "u16": ("s16",),
    "u32": ("s32",),
    "u64": ("s64",),
}
WIDTHS = {
    "s16": ("s8",),
    "s32": ("s16",),
    "s64": ("s32",),
    "u16": ("u8",),
    "u32": ("u16",),
    "u64": ("u32",),
}
ROUNDINGS = {
    "rn": ("rz", "rn.ftz", ""),
    "rmi": ("rzi",),
    "rpi": ("rzi",),
    "rzi": ("rni",),
    "rni": ("rzi",),
}

MEANINGLESS = frozenset({"fma.rz.bf16"})  # ptxas takes it, but the ISA does not say what it does

# Mutants that cannot change a result, as patterns over their names.
EQUIVALENT = {
    r"(add|mul|mad|fma|and|or|xor|min|max|setp\.(eq|ne|neu))\.\S*: operands swapped": "the operation commutes",
    r"shf\.\S*: operands swapped": "a rotation passes one value twice",
    r"(add|sub|mul\.lo|mad\.lo|setp\.(eq|ne)|selp|mov|redux\.sync\.add|(atom|red)\.\S*add)\.[su]\d+: signedness.*": (
        "the low bits are the same with either sign"
    ),
    r"st\.\S*: signedness.*|ld\.\S*(32|64): signedness.*": "a full-width transfer does not extend",
    r"cvt\.([su]\d+)\.([su]\d+): signedness, to cvt\.\w+\.\2|cvt\.[su]32\.[su]64: signedness.*": (
        "only the sign of a narrower source decides the bits"
    ),
    r"mad\.wide\.u32: signedness.*": "a valid index is below 2^31",
    r"(sub|add)\.rn\.b?f\d+: rounding, to \w+\.b?f\d+": "it is fused only with a product that also lacks `.rn`",
    r"mul\.rn\.b?f\d+: rounding, to mul\.b?f\d+": "it is fused only with a sum that also lacks `.rn`",
    r"cvt\.rn\.f64\.[su]32: rounding.*": "an f64 holds every 32-bit integer",
    r"cvt\.rn\.f32\.[su]\d+: rounding, to \S*ftz\S*": "no integer is subnormal",
    r"cvt\.[su]64\.([su]32): width, to cvt\.\1\.\1|cvt\.s32\.s(8|16): width, to cvt\.s16\.s\2": (
        "`cvt` extends its result into a wider register"
    ),
    r"cvt\.([su]32)\.[su]64: width, to cvt\.\1\.[su]32": "`cvt` reads the low half of a wider register",
    r"cvt\.sat\.[su]8\.s32: width, to cvt\.sat\.[su]8\.s16": "a sum of two bytes fits 16 bits",
    r"cvt\.rn\.(b?f16\.b?f16): rounding, to cvt\.\1": "between halves, `.rn` is the default",
    r"cvt\.rn\.f16\.f32: rounding, to \S*ftz\S*": "a subnormal f32 rounds to zero as an f16",
    r"cvt\.u16\.u32: (signedness|width), to cvt\.u16\.(s32|u16)": "only the low half is kept",
    r"cvt\.u32\.u16: width, to cvt\.u16\.u16": "`cvt` extends its result into a wider register",
    r"bar\.sync: constant 0 plus one": "any barrier number does, if all use the same",
}
