"""Says which results of an instruction the ISA does not allow, given the interpreter's."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lanediff.reference.ptx.isa.forms import is_float
from lanediff.reference.ptx.isa.halves import FORMATS, elements, is_pair
from lanediff.reference.ptx.isa.meanings import Computation, Meaning, MemoryOperation
from lanediff.reference.ptx.syntax.nodes import width
from lanediff.reference.types import Array

from .kernel import Output, Use, register_bits
from .operands import typed

FORMS_SHOWN = 6


def wrong_lanes(use: Use, output: Output, expected: Array, actual: Array) -> Array:
    """Both sides are whole words, so a store that is too wide shows."""
    meaning = use.meaning
    kind = output.kind
    wrong: Array = expected != actual
    lanes = np.flatnonzero(wrong)
    expected = expected[lanes]
    actual = actual[lanes]
    with np.errstate(all="ignore"):
        if isinstance(meaning, Computation) and meaning.allows:
            operands = [typed(operand.bits[lanes], operand.kind) for operand in use.operands]
            wrong[lanes] = ~meaning.allows(typed(actual, kind), *operands) | ((expected ^ actual) >> width(kind) != 0)
        elif is_float(kind) and _gives_any_nan(meaning):
            wrong[lanes] = (expected ^ actual) & ~(_nan_bits(expected, kind) & _nan_bits(actual, kind)) != 0
    return wrong


def _gives_any_nan(meaning: Meaning) -> bool:
    if isinstance(meaning, MemoryOperation):
        return meaning.update is not None
    return isinstance(meaning, Computation) and meaning.any_nan


def _nan_bits(words: Array, kind: str) -> Array:
    """All the bits of each element that is a NaN."""
    bits = width(kind.removesuffix("x2"))
    mask = np.zeros_like(words)
    for place, element in enumerate(_elements(words, kind)):
        mask[np.isnan(element)] |= (1 << bits) - 1 << bits * place
    return mask


def _elements(words: Array, kind: str) -> Sequence[Array]:
    """The numbers in each word: two for a pair."""
    held_as = "f32" if kind == "tf32" else kind
    return elements(held_as, np.asarray(typed(words, held_as)))


def shown(bits: int, kind: str) -> str:
    size = register_bits(kind)
    if kind == "pred":
        return str(bits & 1)
    text = f"{bits % (1 << size):#0{size // 4 + 2}x}"
    if is_pair(kind) or kind not in FORMATS:
        return text
    [number] = _elements(np.array([bits], np.uint64), kind)
    return f"{text} ({number[0]!s})"


def describe(use: Use, output: Output, lane: int, expected: int, actual: int) -> str:
    operands = ", ".join(shown(int(operand.bits[lane]), operand.kind) for operand in use.operands)
    kind = output.kind
    if isinstance(use.meaning, MemoryOperation) and output not in use.outputs[: len(use.meaning.results)]:
        verb = "leaves"
        kind = "b64"
    else:
        verb = "gives"
    relation = "too far from" if isinstance(use.meaning, Computation) and use.meaning.allows else "not"
    subject = f"`{use.text}` of {operands}" if operands else f"`{use.text}`"
    return f"{subject} {verb} {shown(actual, kind)}, {relation} {shown(expected, kind)}"


def objection(uses: Sequence[Use], expected: Array, actual: Array) -> str | None:
    """The results have a row for each output. Names the first wrong lane of each instruction."""
    lines = []
    for use in uses:
        for output in use.outputs:
            wrong = np.flatnonzero(wrong_lanes(use, output, expected[output.row], actual[output.row]))
            if len(wrong):
                first = int(wrong[0])
                line = describe(use, output, first, int(expected[output.row, first]), int(actual[output.row, first]))
                lines.append(f"{line}, in {len(wrong):,} of {expected.shape[1]:,} lanes")
                break
    if not lines:
        return None
    return "\n  ".join([f"{len(lines):,} of {len(uses):,} instructions are wrong", *lines[:FORMS_SHOWN]])
