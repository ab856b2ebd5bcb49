"""Rewrites the generated tables of language.md from the code. Run it after changing an operation."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from lanediff.reference.interpreter.approximations import APPROXIMATIONS
from lanediff.reference.language.ops import SIGNATURES, Family, Op
from lanediff.reference.types import ALL_TYPES, BOOL, FLOATS, INTEGERS, NUMBERS, Type

PAGE = Path(__file__).with_name("language.md")
TYPE_SETS = {
    ALL_TYPES: "any",
    NUMBERS: "numbers",
    INTEGERS: "integers",
    FLOATS: "floats",
    (*INTEGERS, BOOL): f"integers, `{BOOL}`",
}
OPERAND_NAMES = {"B": "condition", "N": "count", "U": "n"}
CONVERSIONS = {Op.CAST: "U(a)", Op.BITCAST: "bitcast(U, a)"}
GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.S)


def spelling(op: Op) -> str:
    row, letters = SIGNATURES[op], iter("abc")
    names = [OPERAND_NAMES.get(role) or next(letters) for role in row.operands]
    if row.symbol:
        return row.symbol + names[0] if len(names) == 1 else f" {row.symbol} ".join(names)
    place = ["buffer", "index"] if row.family is Family.ATOMIC else []
    return CONVERSIONS.get(op) or f"{op}({', '.join(place + names)})"


def types_named(kinds: tuple[Type, ...]) -> str:
    return TYPE_SETS.get(kinds) or f"`{' '.join(kinds)}`"


def table_row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |\n"


def table(family: Family) -> str:
    heads = ["Operation", "T", "Result", "Meaning", *["Greatest error"] * (family is Family.APPROXIMATE)]
    text = table_row(heads) + "|---" * len(heads) + "|\n"
    for op, row in SIGNATURES.items():
        if row.family is family:
            result = f"`{row.result}`" if row.result else "U" if op in CONVERSIONS else "T"
            bound = [f"`{APPROXIMATIONS[op].stated}`"] if op in APPROXIMATIONS else []
            text += table_row([f"`{spelling(op)}`", types_named(row.types), result, row.summary, *bound])
    return text


def current(page: str) -> str:
    return GENERATED.sub(lambda block: block[1] + table(Family(block[2])) + block[3], page)


if __name__ == "__main__":
    PAGE.write_text(current(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
