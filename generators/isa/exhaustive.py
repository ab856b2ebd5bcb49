"""Numbers all the inputs of a form, and writes and judges the kernel for a stretch of them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lanediff.reference.errors import InputError
from lanediff.reference.ptx.isa.meanings import Computation
from lanediff.reference.ptx.isa.table import all_listed_forms, meaning_of
from lanediff.reference.ptx.syntax.nodes import width
from lanediff.reference.types import Array

from .kernel import UNWRITTEN, WORKGROUP, register_bits
from .operands import is_left_open, typed
from .shapes import add_use
from .suite import writer_for
from .verdict import describe, wrong_lanes

MOST_INPUTS = 1 << 32
BLOCK = 1 << 15  # lanes that are computed at a time, so that they stay in the cache


def count_of(form: str) -> int:
    return 1 << sum(map(width, meaning_of(form).sources))


def _can_be_swept(form: str) -> bool:
    return isinstance(meaning_of(form), Computation) and count_of(form) <= MOST_INPUTS


def select_forms(prefixes: Sequence[str]) -> list[str]:
    """Those that can be swept and that start with one of these, up to a dot. The smallest come first."""
    forms = all_listed_forms()
    chosen = set() if prefixes else set(filter(_can_be_swept, forms))
    for prefix in prefixes:
        matched = {form for form in forms if f"{form}.".startswith(f"{prefix}.") and _can_be_swept(form)}
        if not matched:
            fix = "`lanediff sweep --list` prints those that do."
            raise InputError(f"no form that starts with `{prefix}` takes 32 bits or fewer", fix)
        chosen |= matched
    return sorted(chosen, key=lambda form: (count_of(form), form))


class Stretch:
    """The first operand is in the low bits of an input's number."""

    def __init__(self, form: str, inputs: range) -> None:
        meaning = meaning_of(form)
        assert isinstance(meaning, Computation)
        self._meaning = meaning
        lanes = -(-len(inputs) // WORKGROUP) * WORKGROUP
        numbers: Array = np.arange(inputs.start, inputs.start + lanes, dtype=np.uint64).astype(np.uint32)
        self._operands = []
        for kind in meaning.sources:
            self._operands.append(numbers & (1 << width(kind)) - 1)
            numbers = numbers >> width(kind)
        self.is_specified = ~is_left_open(meaning, self._operands)
        self.is_specified[len(inputs) :] = False
        self.writer = writer_for([meaning], lanes)
        add_use(self.writer, form, meaning, self._operands)

    def _expected(self) -> Array:
        """The words that the kernel should leave, a row for each result."""
        meaning = self._meaning
        word = self.writer.word
        rows = np.empty((len(meaning.results), self.writer.lanes), word.storage)
        for start in range(0, self.writer.lanes, BLOCK):
            block = slice(start, start + BLOCK)
            with np.errstate(all="ignore"):
                results = meaning.compute(*map(typed, (x[block] for x in self._operands), meaning.sources))
            for row, kind, result in zip(rows, meaning.results, results if len(rows) > 1 else [results], strict=True):
                bits = 32 if kind == "pred" else register_bits(kind)
                row[block] = result.astype(f"u{bits // 8}") if result.itemsize == 1 else result.view(f"u{bits // 8}")
                row[block] |= (UNWRITTEN & word.mask) >> bits << bits
        return rows

    def judge(self, results: Array) -> tuple[int, str]:
        """How many inputs are wrong, and the first of them in words."""
        [use] = self.writer.uses
        expected = self._expected()
        actual = results.reshape(expected.shape)
        wrong = np.array([wrong_lanes(use, x, expected[x.row], actual[x.row]) for x in use.outputs]) & self.is_specified
        if not wrong.any():
            return 0, ""
        row, lane = np.argwhere(wrong)[0].tolist()
        example = describe(use, use.outputs[row], lane, int(expected[row, lane]), int(actual[row, lane]))
        return int(np.count_nonzero(wrong.any(axis=0))), example
