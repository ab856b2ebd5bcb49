"""Looks up what an instruction means, and lists the forms that there are."""

from __future__ import annotations

from functools import cache

from . import (
    approximations,
    barriers,
    bits,
    collectives,
    comparisons,
    control,
    conversions,
    copies,
    integers,
    matrices,
    memory,
    moves,
    reals,
    video,
)
from .forms import Form, Unknown
from .listing import allows, forms_of, types_of
from .meanings import ROWS, Meaning, Missing, Row

# Each adds its rows.
FAMILIES = (
    *(approximations, bits, comparisons, conversions, integers, moves, reals, video),
    *(barriers, collectives, control, copies, matrices, memory),
)


def row_of(text: str) -> Row | None:
    form = Form(text)
    for row in ROWS:
        if form.opcode not in row.opcodes or not form.has_types(row.types):
            continue
        if not row.modifiers or any(allows(line, form.modifiers) for line in row.modifiers):
            return row
    return None


@cache
def meaning_of(text: str) -> Meaning:
    row = row_of(text)
    if not row:
        return Missing()
    form = Form(text)
    try:
        meaning = row.decode(form)
        form.finish()
    except Unknown:
        return Missing()
    return meaning


def _listed_rows() -> list[Row]:
    return [row for row in ROWS if row.modifiers and not row.is_untried]


@cache
def listed_types() -> dict[str, list[str]]:
    """For each opcode whose forms are listed, the types that it takes, joined by dots."""
    found: dict[str, list[str]] = {}
    for row in _listed_rows():
        for opcode in row.opcodes:
            found.setdefault(opcode, []).extend(types_of(row.types))
    return {opcode: sorted(set(found[opcode])) for opcode in sorted(found)}


def listed_forms(opcode: str, types: str) -> list[str]:
    rows = [row for row in _listed_rows() if opcode in row.opcodes and types in types_of(row.types)]
    return [form for row in rows for line in row.modifiers for form in forms_of(opcode, line, types)]


def all_listed_forms() -> list[str]:
    return [form for opcode, every in listed_types().items() for types in every for form in listed_forms(opcode, types)]
