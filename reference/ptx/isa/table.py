"""Looks up what an instruction means."""

from __future__ import annotations

from functools import cache

from . import bits, collectives, comparisons, control, conversions, integers, memory, moves, reals
from .forms import Form, Unknown
from .meanings import ROWS, Meaning, Missing

FAMILIES = (bits, collectives, comparisons, control, conversions, integers, memory, moves, reals)  # each adds its rows


@cache
def meaning_of(text: str) -> Meaning:
    form = Form(text)
    for row in ROWS:
        if form.opcode in row.opcodes and form.has_types(row.types):
            try:
                meaning = row.decode(form)
                form.finish()
            except Unknown:
                break
            return meaning
    return Missing()
