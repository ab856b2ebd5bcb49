"""Reads the declarations of variables, parameters and registers."""

from __future__ import annotations

import math
import re

from .nodes import Operand, Variable, width
from .operands import NAME, read_integer, read_operands

MAX_VARIABLE_BYTES = 1 << 30
_TYPE = re.compile(r"\.(pred|[bsu]8|[bsuf](?:16|32|64)|b128|bf16|b?f16x2)\b")
_SPACE = re.compile(r"\.(reg|param|local|shared|global|const)\b")
_VECTOR = re.compile(r"\.v([248])\b")
_ALIGNMENT = re.compile(r"\.align\s+(\d{1,9})\b")
_GENERIC = re.compile(r"generic\(([^()]*)\)([^,]*)")
_OPAQUE = re.compile(r"\.(tex|surf|sampler)ref\b")
_ATTRIBUTE = re.compile(r"\.align\s+\d+|\.\w+")
_DECLARED = re.compile(rf"({NAME})\s*(?:<\s*(\d+)\s*>|((?:\[\s*\w*\s*\]\s*)*))\s*$")
_EXTENT = re.compile(r"\[\s*(\w*)\s*\]")


def read_variables(text: str) -> list[Variable]:
    """A range of registers such as `%r<9>` comes back as `%r<`, with its count for a size.

    Textures and surfaces are left out, so that only an instruction which uses one is refused.
    """
    head, equals, values = text.partition("=")
    space = _SPACE.search(head)
    kind = _TYPE.search(head)
    if _OPAQUE.search(head):
        return []
    if not space or not kind or (kind[1] == "pred" and space[1] != "reg"):
        raise ValueError(f"`{text.strip()[:60]}` is not a declaration")

    initial = _initial_values(values) if equals else None
    elements = _number(_VECTOR, head)
    element_size = elements * width(kind[1]) // 8
    alignment = max(element_size, _number(_ALIGNMENT, head[: kind.start()]))
    variables = []
    for declarator in _ATTRIBUTE.sub("", head[kind.end() :]).split(","):
        name, size = _name_and_size(declarator.strip(), element_size, len(initial or ()))
        variables.append(Variable(name, space[1], kind[1], size, initial, alignment, elements))
    return variables


def _number(pattern: re.Pattern[str], text: str) -> int:
    found = pattern.search(text)
    return int(found[1]) if found else 1


def _initial_values(text: str) -> list[Operand]:
    return list(read_operands(_GENERIC.sub(r"(\1\2)", re.sub(r"[{}]", "", text))))


def _name_and_size(declarator: str, element: int, initial_count: int) -> tuple[str, int]:
    declared = _DECLARED.fullmatch(declarator)
    if not declared:
        raise ValueError(f"`{declarator[:60]}` is not a name")
    name, count, brackets = declared.groups("")
    extents = [abs(read_integer(extent)) if extent else initial_count for extent in _EXTENT.findall(brackets)]
    size = int(count) if count else math.prod(extents) * element
    if size > MAX_VARIABLE_BYTES:
        raise ValueError(f"`{name}` is larger than {MAX_VARIABLE_BYTES:,} bytes")
    return f"{name}<" if count else name, size
