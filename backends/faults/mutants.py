"""Mechanical mutants of the lowering. Each changes every instruction of one form, as a wrong emitter row would."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

_LINE = re.compile(r"^    (@!?%\w+ )?([a-z][\w.]*)(?: (.*))?;$", re.M)
_OPERAND = re.compile(r"\{[^}]*\}|[^, ]+")
_NUMBER = re.compile(r"-?\d+|0x[0-9a-f]+|0[fd][0-9A-F]+")

# For each kind of change, the modifiers and opcodes that it replaces.
REPLACEMENTS: dict[str, dict[str, tuple[str, ...]]] = {
    "operator": {
        "add": ("sub", "or"), "sub": ("add",), "lo": ("hi",), "hi": ("lo",), "div": ("rem", "mul"), "rem": ("div",),
        "and": ("or",), "or": ("xor",), "xor": ("or",), "not": ("mov",), "min": ("max",), "max": ("min",),
        "shl": ("shr",), "shr": ("shl",), "neg": ("abs",), "abs": ("neg",), "clz": ("popc",), "popc": ("clz",),
        "brev": ("not",), "mul": ("div",), "sqrt": ("rcp",), "rsqrt": ("sqrt",), "sin": ("cos",), "cos": ("sin",),
        "ex2": ("lg2",), "lg2": ("ex2",), "eq": ("ne", "equ"), "ne": ("eq",), "neu": ("ne",),
        "lt": ("le", "ltu"), "le": ("lt", "leu"), "gt": ("ge", "gtu"), "ge": ("gt", "geu"),
        "notanumber": ("infinite",), "infinite": ("notanumber",), "l": ("r",), "r": ("l",), "wrap": ("clamp",),
        "idx": ("bfly",), "up": ("down",), "down": ("up",), "bfly": ("down",), "any": ("all",), "all": ("any",),
        "exch": ("or",), "sat": ("",),
    },
    "signedness": {f"{a}{bits}": (f"{b}{bits}",) for a, b in ("su", "us") for bits in (8, 16, 32, 64)},
    "width": {f"{sign}{bits}": (f"{sign}{bits // 2}",) for sign in "su" for bits in (16, 32, 64)},
    "rounding": {"rn": ("rz", "rn.ftz", ""), "rmi": ("rzi",), "rpi": ("rzi",), "rzi": ("rni",), "rni": ("rzi",)},
}  # fmt: skip
RESIZABLE = ("ld", "st", "cvt")  # only these take registers wider than their type
GUARDS = ("selp", "and.b32", "cvt.s32.s8", "cvt.s32.s16")  # dropped by keeping one source as it is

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
    r"(sub|add)\.rn\.f\d+: rounding, to \w+\.f\d+": "it is fused only with a product that also lacks `.rn`",
    r"mul\.rn\.f\d+: rounding, to mul\.f\d+": "it is fused only with a sum that also lacks `.rn`",
    r"cvt\.rn\.f64\.[su]32: rounding.*": "an f64 holds every 32-bit integer",
    r"cvt\.rn\.f32\.[su]\d+: rounding, to \S*ftz\S*": "no integer is subnormal",
    r"cvt\.[su]64\.([su]32): width, to cvt\.\1\.\1|cvt\.s32\.s(8|16): width, to cvt\.s16\.s\2": (
        "`cvt` extends its result into a wider register"
    ),
    r"cvt\.([su]32)\.[su]64: width, to cvt\.\1\.[su]32": "`cvt` reads the low half of a wider register",
    r"cvt\.sat\.[su]8\.s32: width, to cvt\.sat\.[su]8\.s16": "a sum of two bytes fits 16 bits",
    r"bar\.sync: constant 0 plus one": "any barrier number does, if all use the same",
}


@dataclass(frozen=True, order=True)
class Mutant:
    form: str  # with a leading @ if guarded
    kind: str
    detail: str = ""

    @property
    def name(self) -> str:
        described = {"swap": "operands swapped", "constant": f"constant {self.detail} plus one", "drop": "dropped"}
        described |= {"keep": f"replaced by source {self.detail}", "always": "guard dropped", "split": "not atomic"}
        return f"{self.form}: {described.get(self.kind) or f'{self.kind}, to {self.detail}'}"

    @property
    def equivalence(self) -> str:
        """Why it cannot change any result, if it cannot."""
        return next((reason for pattern, reason in EQUIVALENT.items() if re.fullmatch(pattern, self.name)), "")

    def __call__(self, ptx: str) -> str:
        def change(line: re.Match[str]) -> str:
            if "@" * bool(line[1]) + line[2] != self.form:
                return line[0]
            return f"    {self._changed(line[1] or '', line[2], _OPERAND.findall(line[3] or ''))}"

        return _LINE.sub(change, ptx)

    def _changed(self, guard: str, form: str, operands: list[str]) -> str:
        match self.kind:
            case "drop":
                return ""
            case "split":
                return _load_change_store(form, operands)
            case "always":
                guard = ""
            case "swap":
                at = _first_source(form)
                operands[at], operands[at + 1] = operands[at + 1], operands[at]
            case "constant":
                operands[int(self.detail)] = _plus_one(operands[int(self.detail)])
            case "keep":
                form, operands = f"mov.{form.split('.')[1]}", [operands[0], operands[int(self.detail)]]
            case _:
                form = self.detail
        return f"{guard}{form} {', '.join(operands)};"


def _first_source(form: str) -> int:
    return 2 if form.startswith("atom") else 1


def _plus_one(operand: str) -> str:
    if not _NUMBER.fullmatch(operand):
        return operand
    if operand[:2] in ("0f", "0d"):
        return f"{operand[:2]}{(int(operand[2:], 16) + 1) % 16 ** len(operand[2:]):0{len(operand) - 2}X}"
    return str((int(operand, 0) + 1) % 2**64 if operand[0] != "-" else int(operand) + 1)


def _load_change_store(form: str, operands: list[str]) -> str:
    opcode, _, _, space, name, kind = form.split(".")
    *result, address = operands[: 1 + (opcode == "atom")]
    values = operands[1 + len(result) :]
    change = {
        "exch": f"mov.{kind} new, {values[0]};",
        "cas": f"setp.eq.{kind} hit, old, {values[0]}; selp.{kind} new, {values[-1]}, old, hit;",
    }.get(name, f"{name}.{kind} new, old, {values[0]};")
    steps = [f".reg .{kind} old, new; .reg .pred hit;", f"ld.{space}.{kind} old, {address};", change]
    steps += [f"st.{space}.{kind} {address}, new;", *(f"mov.{kind} {x}, old;" for x in result)]
    return f"{{ {' '.join(steps)} }}"


def mutants_of(ptx: str) -> set[Mutant]:
    shapes = {
        (bool(guard), form, tuple("#" if _NUMBER.fullmatch(x) else "%" for x in _OPERAND.findall(operands)))
        for guard, form, operands in _LINE.findall(ptx)
    }
    return {
        Mutant("@" * guarded + form, *change)
        for guarded, form, shape in shapes
        for change in _changes(guarded, form, shape)
    }


def _changes(guarded: bool, form: str, shape: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    words = form.split(".")
    for kind, table in REPLACEMENTS.items():
        for at, word in enumerate(words) if kind != "width" or words[0] in RESIZABLE else ():
            for other in table.get(word, ()):
                yield kind, ".".join(filter(None, [*words[:at], other, *words[at + 1 :]]))
    yield from (("constant", str(at)) for at, operand in enumerate(shape) if operand == "#")
    if len(shape) > _first_source(form) + 1 and words[0] not in ("vote", "redux"):
        yield "swap", ""
    if form.startswith(GUARDS):
        yield from (("keep", source) for source in ("12" if words[0] == "selp" else "1"))
    if guarded:
        yield "always", ""
    if words[0] in ("bra", "bar", "st", "red") or form == "ret":
        yield "drop", ""
    if words[0] in ("atom", "red"):
        yield "split", ""
