"""The forms of the instruction table that a random program may use, sorted into families.

A family is the forms that an optimiser is likely to treat alike, such as `min` and `max` of 32-bit integers.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from lanediff.generators.isa.kernel import has_literals
from lanediff.reference.ptx.isa.forms import Form, is_float
from lanediff.reference.ptx.isa.matrices import MatrixProduct
from lanediff.reference.ptx.isa.meanings import Collective, Computation, Fusion, Meaning, MemoryOperation
from lanediff.reference.ptx.isa.table import all_listed_forms, meaning_of
from lanediff.reference.ptx.syntax.nodes import width

from .program import CELL_BYTES

# The table lists no forms for these. Only integer products are the same on every architecture.
MATRIX_FORMS = [
    f"mma.sync.aligned.{shape}.row.col{saturation}.s32.{a}.{b}.s32"
    for shape in ("m8n8k16", "m16n8k16", "m16n8k32")
    for saturation in ("", ".satfinite")
    for a in ("s8", "u8")
    for b in ("s8", "u8")
] + ["movmatrix.sync.aligned.m8n8.trans.b16"]
# A `mov` with registers in braces, by its name here: its type, then those of its results and its sources.
VECTOR_MOVES = {
    "pack.b32": (["b32"], ["b16", "b16"]),
    "pack.b64": (["b64"], ["b32", "b32"]),
    "unpack.b32": (["b16", "b16"], ["b32"]),
    "unpack.b64": (["b32", "b32"], ["b64"]),
}
ALIKE = [
    "add sub", "addc subc", "min max", "mul24 mad24", "dp2a dp4a", "atom red", "ld st", "pack unpack", "mma movmatrix",
    "vadd vsub vabsdiff", "vmin vmax", "vshl vshr", "vadd2 vsub2 vavrg2 vabsdiff2", "vmin2 vmax2 vset2",
    "vadd4 vsub4 vavrg4 vabsdiff4", "vmin4 vmax4 vset4",
]  # fmt: skip
_FIRST_OF_ALIKE = {opcode: "/".join(words.split()[:2]) for words in ALIKE for opcode in words.split()}
TELLING_MODIFIERS = ("cc", "hi", "wide", "sat", "relu", "pack")  # of integer instructions
UNTYPED = ("ld", "st", "atom", "red", "mma", "movmatrix", "match", "vote")  # one family, whatever their types
# `.lu` and `.cs` may discard local memory, and the ISA does not give the NaN of `.oob` or the bits of a tf32.
UNPREDICTABLE = frozenset({"lu", "cs", "oob", "tf32"})
# A 16-bit register may keep the extra high bits that these can make, by the ISA.
OVERFLOWING = ("add", "sub", "mul", "mad", "neg", "abs", "not", "shl", "sad", "div", "rem")


class Shape(NamedTuple):
    """The types of an instruction's operands, as they are written: the carry is not among them."""

    results: Sequence[str]
    sources: Sequence[str]
    reads_carry: bool = False
    writes_carry: bool = False


@cache
def shape_of(form: str) -> Shape:
    if form in VECTOR_MOVES:
        return Shape(*VECTOR_MOVES[form])
    meaning = meaning_of(form)
    if not isinstance(meaning, Computation):
        return Shape(meaning.results, meaning.sources)
    results = meaning.results[: len(meaning.results) - meaning.writes_carry]
    sources = meaning.sources[: len(meaning.sources) - meaning.reads_carry]
    return Shape(results, sources, meaning.reads_carry, meaning.writes_carry)


@cache
def sort_of(kind: str) -> str:
    """What a register of this type holds. Integers of a width are one sort, and bytes are held in words."""
    if kind == "pred" or is_float(kind):
        return kind
    return f"b{32 if width(kind) <= 8 else width(kind)}"


def subtracts(form: str) -> bool:
    """A borrow and a carry are one flag, but NVIDIA and the ISA differ on what it means to mix them."""
    return form.startswith("sub")


def needs_whole_warps(form: str) -> bool:
    return ".sync" in form


@cache
def must_be_literal(form: str, place: int) -> bool:
    """As the table of `lop3` must. The mask of a warp instruction must stay as it is, too."""
    meaning = meaning_of(form)
    if isinstance(meaning, Collective):
        return place == len(meaning.sources) - 1
    return isinstance(meaning, Computation) and place in meaning.immediates


@cache
def takes_literal(form: str, place: int) -> bool:
    meaning = meaning_of(form)
    if form in VECTOR_MOVES or not isinstance(meaning, Computation):
        return False
    return meaning.takes_literals and has_literals(meaning.sources[place])


def _rough_type(kind: str) -> str:
    if "f16" in kind:
        return "half"
    if kind.startswith("e"):
        return "fp8"
    if kind == "pred" or is_float(kind):
        return kind
    return f"i{kind[1:]}"


@cache
def family_of(form: str) -> str:
    parts = Form(form)
    words = [_FIRST_OF_ALIKE.get(parts.opcode, parts.opcode)]
    if parts.opcode in UNTYPED or parts.opcode.startswith("v"):
        return words[0]
    if not any(map(is_float, parts.types)) and parts.opcode not in ("set", "setp"):
        words += [modifier for modifier in TELLING_MODIFIERS if modifier in parts.modifiers]
    if parts.opcode == "cvt":
        words += [_rough_type(kind) if is_float(kind) else "int" for kind in parts.types[:2]]
    else:
        words.append(_rough_type(parts.types[-1]))
    return ".".join(words)


def _is_exact(parts: Form, meaning: Computation) -> bool:
    if meaning.approximate or meaning.fusion in (Fusion.PRODUCT, Fusion.SUM):
        return False
    if parts.opcode in OVERFLOWING and meaning.results[0] in ("b16", "s16", "u16"):
        return False
    return not ("bf16" in parts.types and 8 in map(width, parts.types))  # which needs registers of 8 bits


def _fits_a_cell(meaning: MemoryOperation) -> bool:
    if meaning.update and (is_float(meaning.type) or width(meaning.type) < 32):
        return False
    return meaning.space in ("", "global", "shared", "local") and meaning.coherent and meaning.size <= CELL_BYTES


@cache
def is_usable(form: str) -> bool:
    """Whether it has one right result, at least for most operands."""
    if form in VECTOR_MOVES or form in MATRIX_FORMS:
        return True
    if not UNPREDICTABLE.isdisjoint(form.split(".")):
        return False
    meaning: Meaning = meaning_of(form)
    if isinstance(meaning, Computation):
        return _is_exact(Form(form), meaning)
    if isinstance(meaning, MemoryOperation):
        return _fits_a_cell(meaning)
    return isinstance(meaning, Collective | MatrixProduct) and bool(meaning.results)


@cache
def families() -> dict[str, list[str]]:
    """Each has a usable form. Decoding all the forms would take seconds, so those that are not usable stay in."""
    found: dict[str, list[str]] = {}
    for form in (*all_listed_forms(), *MATRIX_FORMS, *VECTOR_MOVES):
        found.setdefault(family_of(form), []).append(form)
    return {family: forms for family, forms in found.items() if any(map(is_usable, forms))}
