"""Makes users' text safe to show: nothing in it can move the cursor, reorder a line or break an XML file."""

import re

_HIDDEN = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f"  # C0 but for tab and newline, DEL, C1
    r"\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069"  # bidirectional marks, overrides and isolates
    r"\u2028\u2029"  # line and paragraph separators
    r"\ud800-\udfff\ufffe\uffff]"  # not encodable, or illegal in XML
)


def visible(text: str) -> str:
    """`text` with each control character written as its escape. Newlines and tabs stay."""
    return _HIDDEN.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
