"""Reads the operands of PTX instructions."""

from __future__ import annotations

import re
import struct
from functools import lru_cache

from .nodes import Address, Group, Immediate, Name, Operand

NAME = r"[A-Za-z_$%][\w$]*"
_ITEM = re.compile(r"(?:\{[^{}]*\}|\([^()]*\)|\[[^\]]*\]|[^,])++")
_WHOLE = r"(?:0[xX][\da-fA-F]{1,16}|0[bB][01]{1,64}|0[0-7]{0,22}|[1-9]\d{0,19})U?"
_INTEGER = re.compile(rf"[-+]?\s*{_WHOLE}")
_OCTAL = re.compile(r"[-+]?0\d+")
_SYMBOL = re.compile(
    rf"(?P<not>!?)\s*(?P<name>{NAME}(?:\.[xyzwrgba])?)\s*(?:(?:\+\s*|(?=-))(?P<offset>-?\s*{_WHOLE}))?"
)
_FLOAT_BITS = re.compile(r"(?P<minus>-?)0(?:[fF](?P<single>[\da-fA-F]{8})|[dD](?P<double>[\da-fA-F]{16}))")
_DECIMAL = re.compile(r"[-+]?(\d+\.\d*|\.\d+|\d+(?=[eE]))([eE][-+]?\d+)?")


def read_integer(text: str) -> int:
    """Wrapped to a signed 64 bits."""
    text = "".join(text.split()).rstrip("U")
    base = 8 if _OCTAL.fullmatch(text) else 0
    return (int(text, base) + 2**63) % 2**64 - 2**63


def read_operands(text: str) -> tuple[Operand, ...]:
    return tuple(_operand(item.strip()) for item in _ITEM.findall(text) if not item.isspace())


@lru_cache(maxsize=1 << 14)
def _operand(text: str) -> Operand:
    brackets = text[0] + text[-1]
    if brackets in ("{}", "()"):
        return Group(text[0], read_operands(text[1:-1]))
    if brackets == "[]":
        return _address(text[1:-1]) or Name(text)
    if symbol := _SYMBOL.fullmatch(text):
        return Name(symbol["name"], bool(symbol["not"]), read_integer(symbol["offset"] or "0"))
    if "|" in text:
        return Group("|", read_operands(text.replace("|", ",")))
    return _number(text) or Name(text)


def _address(text: str) -> Address | Group | None:
    match read_operands(text):
        case [Name(name=name, offset=offset)]:
            return Address(name, offset)
        case [Immediate(value=value, float_bits=0)]:
            return Address("", value)
        case [Name(name=name, offset=offset), Group(items=coordinates)]:
            return Group("[", (Address(name, offset), *coordinates))
    return None


def _number(text: str) -> Immediate | None:
    if _INTEGER.fullmatch(text):
        return Immediate(read_integer(text))
    if exact := _FLOAT_BITS.fullmatch(text):
        digits = exact["single"] or exact["double"]
        bits = 4 * len(digits)
        sign = 1 << bits - 1 if exact["minus"] else 0
        return Immediate(int(digits, 16) ^ sign, bits)
    if _DECIMAL.fullmatch(text):
        return Immediate(int.from_bytes(struct.pack("<d", float(text)), "little"), 64)
    return None
