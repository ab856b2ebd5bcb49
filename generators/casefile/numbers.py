"""Reads the text of a number by the type that it is for."""

from __future__ import annotations

import re
from fractions import Fraction
from typing import Any

from lanediff.reference.types import BOOL, MAX_NUMBER_LENGTH, Type

_DIGITS = r"[0-9]+(?:_[0-9]+)*"
_PATTERN = re.compile(r"[-+]?0(x(_?[0-9a-f])+|b(_?[01])+|o(_?[0-7])+)")
_WHOLE = re.compile(rf"[-+]?{_DIGITS}")
_REAL = re.compile(rf"[-+]?({_DIGITS}\.?(?:{_DIGITS})?|\.{_DIGITS})(e[-+]?[0-9]{{1,4}})?")
_SPECIAL = re.compile(r"([-+]?)\.?(inf|infinity|nan)")


class BadNumber(ValueError):
    def __init__(self, message: str, fix: str) -> None:
        super().__init__(message)
        self.fix = fix


class Whole(int):
    """Keeps its spelling, so that `0xff` in a matrix is still a bit pattern after it passes through a template."""

    text: str

    def __repr__(self) -> str:
        return self.text


class Real(float):
    text: str

    def __repr__(self) -> str:
        return self.text


def exact(text: str) -> int | float | Fraction | None:
    """None if it is not a number. A float comes back only for a zero, an infinity or NaN."""
    text = text.strip().lower()
    if len(text) > MAX_NUMBER_LENGTH:
        return None
    if _PATTERN.fullmatch(text):
        return int(text, 0)
    if _WHOLE.fullmatch(text):
        if len(digits := text.lstrip("+-")) > 1 and digits[0] == "0" and int(digits):
            fix = f"write {int(text)} for decimal, or start it with 0o for octal or 0x for hexadecimal."
            raise BadNumber(f"`{text}` has a leading zero, so it could be octal", fix)
        return int(text)
    if _REAL.fullmatch(text):
        return Fraction(text.replace("_", "")) or float(text)
    special = _SPECIAL.fullmatch(text)
    return float(special[1] + special[2]) if special else None


def to_bits(text: str, kind: Type) -> int:
    word = text.strip().lower()
    if kind is BOOL and word in ("true", "false"):
        return int(word == "true")
    number = exact(word)
    if number is None:
        fix = "write true or false." if kind is BOOL else "write a number such as 12, 0xff, 1e-3 or nan."
        raise BadNumber(f"`{text[:40]}` is not a {kind}" if text else f"a {kind} is missing here", fix)
    try:
        if _PATTERN.fullmatch(word) and word[0] == "0" and kind is not BOOL:
            return kind.unsigned.to_bits(number)
        if _PATTERN.fullmatch(word) and kind.is_float:
            raise ValueError("a bit pattern has no sign")
        return kind.to_bits(-0.0 if kind.is_float and number == 0 and word[0] == "-" else number)
    except ValueError as problem:
        raise BadNumber(f"`{text[:40]}` does not fit {kind}: {problem}", "correct it, or use another type.") from None


def for_template(text: str) -> Any:
    """A plain YAML scalar as templates and host functions see it."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    number = exact(text)
    if number is None:
        return text
    value = Whole(number) if isinstance(number, int) else Real(text if isinstance(number, Fraction) else number)
    value.text = text
    return value
