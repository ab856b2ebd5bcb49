"""Mechanical mutants of the lowering. Each changes every instruction of one form, as a wrong emitter row would.

A form is an opcode with its modifiers, such as `add.rn.f32`. Only the emitter's own PTX is read, so a pattern serves.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum

from .mutant_tables import EQUIVALENT, MEANINGLESS, OPERATORS, ROUNDINGS, SIGNS, WIDTHS

_ANY_FORM = r"[a-z][\w.]*"
_OPERAND = re.compile(r"\{[^}]*\}|[^, ]+")
_NUMBER = re.compile(r"-?\d+|0x[0-9a-f]+|0[fd][0-9A-F]+")


class MutantKind(StrEnum):
    OPERATOR = "operator"
    SIGNEDNESS = "signedness"
    WIDTH = "width"
    ROUNDING = "rounding"
    SWAP = "swap"
    CONSTANT = "constant"
    KEEP = "keep"
    ALWAYS = "always"
    DROP = "drop"
    SPLIT = "split"


# How a mutant's name ends. `{}` is its detail.
DESCRIPTIONS = {
    MutantKind.OPERATOR: "operator, to {}",
    MutantKind.SIGNEDNESS: "signedness, to {}",
    MutantKind.WIDTH: "width, to {}",
    MutantKind.ROUNDING: "rounding, to {}",
    MutantKind.SWAP: "operands swapped",
    MutantKind.CONSTANT: "constant {} plus one",
    MutantKind.KEEP: "replaced by source {}",
    MutantKind.ALWAYS: "guard dropped",
    MutantKind.DROP: "dropped",
    MutantKind.SPLIT: "not atomic",
}
REPLACEMENTS: dict[MutantKind, Mapping[str, tuple[str, ...]]] = {
    MutantKind.OPERATOR: OPERATORS,
    MutantKind.SIGNEDNESS: SIGNS,
    MutantKind.WIDTH: WIDTHS,
    MutantKind.ROUNDING: ROUNDINGS,
}
RESIZABLE = ("ld", "st", "cvt")  # only these take registers wider than their type
UNSWAPPABLE = ("vote", "redux")  # their second source is the mask of lanes
DROPPABLE = ("bra", "bar", "st", "red", "ret")  # they write no register
# Forms that only correct a value, and the sources that could stand for the result.
CORRECTIONS = {"selp": (1, 2), "and.b32": (1,), "cvt.s32.s8": (1,), "cvt.s32.s16": (1,)}


@dataclass(frozen=True, order=True)
class Mutant:
    form: str  # with a leading @ if guarded
    kind: MutantKind
    detail: str = ""  # the new form, or the position of an operand

    @property
    def name(self) -> str:
        return f"{self.form}: {DESCRIPTIONS[self.kind].format(self.detail)}"

    @property
    def equivalence(self) -> str:
        """Why it cannot change any result, if it cannot."""
        for pattern, reason in EQUIVALENT.items():
            if re.fullmatch(pattern, self.name):
                return reason
        return ""

    def __call__(self, ptx: str) -> str:
        return _instructions(re.escape(self.form.removeprefix("@"))).sub(self._line, ptx)

    def _line(self, found: re.Match[str]) -> str:
        guard = found["guard"] or ""
        if _marked(found["form"], bool(guard)) != self.form:
            return found[0]
        return f"    {self._changed(guard, found['form'], _OPERAND.findall(found['operands'] or ''))}"

    def _changed(self, guard: str, form: str, operands: list[str]) -> str:
        match self.kind:
            case MutantKind.DROP:
                return ""
            case MutantKind.SPLIT:
                return _load_change_store(form, operands)
            case MutantKind.ALWAYS:
                guard = ""
            case MutantKind.SWAP:
                at = _first_source(form)
                operands[at], operands[at + 1] = operands[at + 1], operands[at]
            case MutantKind.CONSTANT:
                at = int(self.detail)
                operands[at] = _plus_one(operands[at])
            case MutantKind.KEEP:
                result_type = form.split(".")[1]
                form = f"mov.{result_type}"
                operands = [operands[0], operands[int(self.detail)]]
            case MutantKind.OPERATOR | MutantKind.SIGNEDNESS | MutantKind.WIDTH | MutantKind.ROUNDING:
                form = self.detail
        return f"{guard}{form} {', '.join(operands)};"


def _instructions(form: str) -> re.Pattern[str]:
    return re.compile(rf"^    (?P<guard>@!?%\w+ )?(?P<form>{form})(?: (?P<operands>.*))?;$", re.MULTILINE)


def _marked(form: str, is_guarded: bool) -> str:
    return f"@{form}" if is_guarded else form


def _first_source(form: str) -> int:
    """An `atom` has an address after its result."""
    return 2 if form.startswith("atom") else 1


def _plus_one(operand: str) -> str:
    if not _NUMBER.fullmatch(operand):
        return operand
    if operand.startswith(("0f", "0d")):
        digits = len(operand) - 2
        bits = (int(operand[2:], 16) + 1) % 16**digits
        return f"{operand[:2]}{bits:0{digits}X}"
    if operand.startswith("-"):
        return str(int(operand) + 1)
    return str((int(operand, 0) + 1) % 2**64)


def _load_change_store(form: str, operands: list[str]) -> str:
    """An atomic as separate instructions, in a block with registers of its own."""
    opcode, _order, _scope, space, operation, suffix = form.split(".")
    if opcode == "atom":
        result, address, *values = operands
        give_result = [f"mov.{suffix} {result}, old;"]
    else:
        address, *values = operands
        give_result = []
    steps = [
        f".reg .{suffix} old, new; .reg .pred hit;",
        f"ld.{space}.{suffix} old, {address};",
        _change(operation, suffix, values),
        f"st.{space}.{suffix} {address}, new;",
        *give_result,
    ]
    return f"{{ {' '.join(steps)} }}"


def _change(operation: str, suffix: str, values: list[str]) -> str:
    if operation == "exch":
        return f"mov.{suffix} new, {values[0]};"
    if operation == "cas":
        expected, desired = values
        return f"setp.eq.{suffix} hit, old, {expected}; selp.{suffix} new, {desired}, old, hit;"
    return f"{operation}.{suffix} new, old, {values[0]};"


def mutants_of(ptx: str) -> set[Mutant]:
    # Instructions have the same mutants if they have the same form, and constants in the same places.
    shapes = {
        (form, bool(guard), tuple(bool(_NUMBER.fullmatch(x)) for x in _OPERAND.findall(operands)))
        for guard, form, operands in _instructions(_ANY_FORM).findall(ptx)
    }
    mutants: set[Mutant] = set()
    for form, is_guarded, is_constant in shapes:
        mutants.update(_with_another_word(form, is_guarded))
        mutants.update(_with_other_operands(form, is_guarded, is_constant))
        mutants.update(_with_less_effect(form, is_guarded))
    return {mutant for mutant in mutants if mutant.detail not in MEANINGLESS}


def _with_another_word(form: str, is_guarded: bool) -> Iterator[Mutant]:
    words = form.split(".")
    for kind, table in REPLACEMENTS.items():
        if kind is MutantKind.WIDTH and words[0] not in RESIZABLE:
            continue
        for at, word in enumerate(words):
            for other in table.get(word, ()):
                changed = [*words[:at], other, *words[at + 1 :]]
                yield Mutant(_marked(form, is_guarded), kind, ".".join(filter(None, changed)))


def _with_other_operands(form: str, is_guarded: bool, is_constant: tuple[bool, ...]) -> Iterator[Mutant]:
    marked = _marked(form, is_guarded)
    for at, constant in enumerate(is_constant):
        if constant:
            yield Mutant(marked, MutantKind.CONSTANT, str(at))
    sources = len(is_constant) - _first_source(form)
    if sources >= 2 and not form.startswith(UNSWAPPABLE):
        yield Mutant(marked, MutantKind.SWAP)
    for correction, kept in CORRECTIONS.items():
        if form.startswith(correction):
            yield from (Mutant(marked, MutantKind.KEEP, str(at)) for at in kept)


def _with_less_effect(form: str, is_guarded: bool) -> Iterator[Mutant]:
    marked = _marked(form, is_guarded)
    opcode = form.partition(".")[0]
    if is_guarded:
        yield Mutant(marked, MutantKind.ALWAYS)
    if opcode in DROPPABLE:
        yield Mutant(marked, MutantKind.DROP)
    if opcode in ("atom", "red"):
        yield Mutant(marked, MutantKind.SPLIT)
