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
GENERATED = re.compile(r"(?P<start><!-- generated: (?P<family>\w+) -->\n).*?(?P<end><!-- end -->)", re.S)


def spelling(op: Op) -> str:
    if op in CONVERSIONS:
        return CONVERSIONS[op]
    signature = SIGNATURES[op]
    letters = iter("abc")
    names = [OPERAND_NAMES.get(role) or next(letters) for role in signature.operands]
    if signature.family is Family.ATOMIC:
        names = ["buffer", "index", *names]
    if not signature.symbol:
        return f"{op}({', '.join(names)})"
    if len(names) == 1:
        return signature.symbol + names[0]
    return f" {signature.symbol} ".join(names)


def types_named(kinds: tuple[Type, ...]) -> str:
    return TYPE_SETS.get(kinds) or f"`{' '.join(kinds)}`"


def table_row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |\n"


def result_named(op: Op) -> str:
    if op in CONVERSIONS:
        return "U"
    if result := SIGNATURES[op].result:
        return f"`{result}`"
    return "T"


def operation_row(op: Op) -> str:
    signature = SIGNATURES[op]
    cells = [f"`{spelling(op)}`", types_named(signature.types), result_named(op), signature.summary]
    if op in APPROXIMATIONS:
        cells.append(f"`{APPROXIMATIONS[op].stated}`")
    return table_row(cells)


def table(family: Family) -> str:
    heads = ["Operation", "T", "Result", "Meaning"]
    if family is Family.APPROXIMATE:
        heads.append("Greatest error")
    rule = "|---" * len(heads) + "|\n"
    rows = [operation_row(op) for op, signature in SIGNATURES.items() if signature.family is family]
    return table_row(heads) + rule + "".join(rows)


def current(page: str) -> str:
    def regenerated(block: re.Match[str]) -> str:
        return block["start"] + table(Family(block["family"])) + block["end"]

    return GENERATED.sub(regenerated, page)


if __name__ == "__main__":
    PAGE.write_text(current(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
