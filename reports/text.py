"""Small pieces of wording that every format shares."""

import re
from collections.abc import Iterable

_HIDDEN = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f"  # C0 but for tab and newline, DEL, C1
    r"\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069"  # bidirectional marks, overrides and isolates
    r"\u2028\u2029"  # line and paragraph separators
    r"\ud800-\udfff\ufffe\uffff]"  # not encodable, or illegal in XML
)


def visible(text: str) -> str:
    """Makes users' text safe to show: nothing in it can move the cursor, reorder a line or break an XML file.

    Each control character is written as its escape. Newlines and tabs stay.
    """
    return _HIDDEN.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def on_one_line(text: str) -> str:
    """A newline inside a name could otherwise pose as another line of the output."""
    return visible(text).replace("\n", r"\n")


def counted(number: int, noun: str) -> str:
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun}s"


def first_line(text: str) -> str:
    return text.partition("\n")[0]


def joined(separator: str, parts: Iterable[str]) -> str:
    """Joins the parts that are not empty."""
    return separator.join(part for part in parts if part)


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(seconds, 60)
    return f"{minutes:.0f} min {rest // 1:.0f} s"
