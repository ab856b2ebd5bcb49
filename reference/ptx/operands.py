"""Reads the operands of PTX instructions, and the declarations of variables and registers."""

from __future__ import annotations

import math
import re
import struct
from functools import lru_cache

from .syntax import Address, Group, Immediate, Name, Operand, Variable, width

MAX_VARIABLE_BYTES = 1 << 30

NAME = r"[A-Za-z_$%][\w$]*"
_ITEM = re.compile(r"(?:\{[^{}]*\}|\([^()]*\)|\[[^\]]*\]|[^,])++")
_TYPE = re.compile(r"\.(pred|[bsu]8|[bsuf](?:16|32|64)|b128|bf16|b?f16x2)\b")
_DECLARED = re.compile(rf"({NAME})\s*(?:<\s*(\d+)\s*>|((?:\[\s*\w*\s*\]\s*)*))\s*$")
_SPACE = re.compile(r"\.(reg|param|local|shared|global|const)\b")
_WHOLE = r"(?:0[xX][\da-fA-F]{1,16}|0[bB][01]{1,64}|0[0-7]{0,22}|[1-9]\d{0,19})U?"
_INTEGER = re.compile(rf"[-+]?\s*{_WHOLE}")
_SYMBOL = re.compile(rf"(!?)\s*({NAME}(?:\.[xyz])?)\s*(?:(?:\+\s*|(?=-))(-?\s*{_WHOLE}))?")
_FLOAT_BITS = re.compile(r"(-?)0(?:[fF]([\da-fA-F]{8})|[dD]([\da-fA-F]{16}))")
_DECIMAL = re.compile(r"[-+]?(\d+\.\d*|\.\d+|\d+(?=[eE]))([eE][-+]?\d+)?")


def _integer(text: str) -> int:
    """Wrapped to a signed 64 bits."""
    text = "".join(text.split()).rstrip("U")
    return (int(text, 8 if re.fullmatch(r"[-+]?0\d+", text) else 0) + 2**63) % 2**64 - 2**63


def read_operands(text: str) -> tuple[Operand, ...]:
    return tuple(_operand(item.strip()) for item in _ITEM.findall(text) if not item.isspace())


@lru_cache(maxsize=1 << 14)
def _operand(text: str) -> Operand:
    if text[0] + text[-1] in ("{}", "()"):
        return Group(text[0], read_operands(text[1:-1]))
    if text[0] + text[-1] == "[]":
        match read_operands(text[1:-1]):
            case [Name(name=name, offset=offset)]:
                return Address(name, offset)
            case [Immediate(value=value, float_bits=0)]:
                return Address("", value)
    elif symbol := _SYMBOL.fullmatch(text):
        return Name(symbol[2], bool(symbol[1]), _integer(symbol[3] or "0"))
    elif "|" in text:
        return Group("|", read_operands(text.replace("|", ",")))
    return _number(text) or Name(text)


def _number(text: str) -> Immediate | None:
    if _INTEGER.fullmatch(text):
        return Immediate(_integer(text))
    if exact := _FLOAT_BITS.fullmatch(text):
        bits = 32 if exact[2] else 64
        return Immediate(int(exact[2] or exact[3], 16) ^ (bool(exact[1]) << bits - 1), bits)
    if _DECIMAL.fullmatch(text):
        return Immediate(int.from_bytes(struct.pack("<d", float(text)), "little"), 64)
    return None


def read_variables(text: str) -> list[Variable]:
    """A range of registers such as `%r<9>` comes back as `%r<`, with its count for a size.

    Textures, surfaces and vector registers are left out, so that only an instruction which uses one is refused.
    """
    head, equals, values = text.partition("=")
    space, kind, vector = _SPACE.search(head), _TYPE.search(head), re.search(r"\.v([248])\b", head)
    if re.search(r"\.(tex|surf|sampler)ref\b", head) or (vector and ".reg" in head):
        return []
    if not space or not kind or (kind[1] == "pred" and space[1] != "reg"):
        raise ValueError(f"`{text.strip()[:60]}` is not a declaration")
    initial = list(read_operands(re.sub(r"generic\(([^()]*)\)|[{}]", r"\1", values))) if equals else None
    element = int(vector[1] if vector else 1) * (width(kind[1]) // 8)
    variables = []
    for part in re.sub(r"\.align\s+\d+|\.\w+", "", head[kind.end() :]).split(","):
        if not (declared := _DECLARED.fullmatch(part.strip())):
            raise ValueError(f"`{part.strip()[:60]}` is not a name")
        name, count, brackets = declared.groups("")
        extents = [abs(_integer(x)) if x else len(initial or ()) for x in re.findall(r"\[\s*(\w*)\s*\]", brackets)]
        size = int(count or math.prod(extents) * element)
        if size > MAX_VARIABLE_BYTES:
            raise ValueError(f"`{name}` is larger than {MAX_VARIABLE_BYTES:,} bytes")
        variables.append(Variable(name + "<" * bool(count), space[1], kind[1], size, initial))
    return variables
