"""Reads the text of a number by the type that it is for."""

from __future__ import annotations

import re
from fractions import Fraction

from lanediff.reference.types import BOOL, MAX_NUMBER_LENGTH, Number, Type

SHOWN_LENGTH = 40  # of a number's text, in a message

_DIGITS = r"[0-9]+(?:_[0-9]+)*"
_BIT_PATTERN = re.compile(r"[-+]?0(x(_?[0-9a-f])+|b(_?[01])+|o(_?[0-7])+)")
_WHOLE = re.compile(rf"[-+]?{_DIGITS}")
_REAL = re.compile(rf"[-+]?({_DIGITS}\.?(?:{_DIGITS})?|\.{_DIGITS})(e[-+]?[0-9]{{1,4}})?")
_SPECIAL = re.compile(r"(?P<sign>[-+]?)\.?(?P<word>inf|infinity|nan)")
_TRUTHS = {"true": True, "false": False}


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
    """Keeps its spelling, so that it is rounded only once, to the type that it is for."""

    text: str

    def __repr__(self) -> str:
        return self.text


def exact(text: str) -> Number | None:
    """None if it is not a number. A float comes back only for a zero, an infinity or NaN."""
    text = text.strip().lower()
    if len(text) > MAX_NUMBER_LENGTH:
        return None
    if _BIT_PATTERN.fullmatch(text):
        return int(text, 0)
    if _WHOLE.fullmatch(text):
        return _decimal(text)
    if _REAL.fullmatch(text):
        fraction = Fraction(text.replace("_", ""))
        if fraction == 0:
            return float(text)  # which keeps the sign
        return fraction
    if special := _SPECIAL.fullmatch(text):
        return float(special["sign"] + special["word"])
    return None


def _decimal(text: str) -> int:
    number = int(text)
    if number != 0 and text.lstrip("+-").startswith("0"):
        fix = f"write {number} for decimal, or start it with 0o for octal or 0x for hexadecimal."
        raise BadNumber(f"`{text}` has a leading zero, so it could be octal", fix)
    return number


def to_bits(text: str, kind: Type) -> int:
    word = text.strip().lower()
    if kind is BOOL and word in _TRUTHS:
        return kind.to_bits(_TRUTHS[word])
    number = exact(word)
    if number is None:
        raise _not_a_number(text, kind)
    try:
        return _fitted(number, word, kind)
    except ValueError as problem:
        message = f"`{text[:SHOWN_LENGTH]}` does not fit {kind}: {problem}"
        raise BadNumber(message, "correct it, or use another type.") from None


def _not_a_number(text: str, kind: Type) -> BadNumber:
    fix = "write true or false." if kind is BOOL else "write a number such as 12, 0xff, 1e-3 or nan."
    if not text:
        return BadNumber(f"a {kind} is missing here", fix)
    return BadNumber(f"`{text[:SHOWN_LENGTH]}` is not a {kind}", fix)


def _fitted(number: Number, word: str, kind: Type) -> int:
    """The bits of a number that was spelled as `word`. Raises ValueError if the type cannot hold it."""
    if kind is not BOOL and _BIT_PATTERN.fullmatch(word):
        if not word.startswith(("+", "-")):
            return kind.unsigned.to_bits(number)
        if kind.is_float:
            raise ValueError("a bit pattern has no sign")
    if kind.is_float and number == 0 and word.startswith("-"):
        return kind.to_bits(-0.0)
    return kind.to_bits(number)


def for_template(text: str) -> bool | Whole | Real | str:
    """A plain YAML scalar as templates and host functions see it."""
    if text.lower() in _TRUTHS:
        return _TRUTHS[text.lower()]
    number = exact(text)
    value: Whole | Real
    if number is None:
        return text
    if isinstance(number, int):
        value = Whole(number)
    elif isinstance(number, Fraction):
        value = Real(text)  # from the text, a number too large for a float is infinite and no error
    else:
        value = Real(number)
    value.text = text
    return value
