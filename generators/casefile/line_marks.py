"""Marks in a template's output that say which line of the template each line came from."""

from __future__ import annotations

import re

from lanediff.reference.source import Source

from .allowance import spend

_FENCE = "\x1e"  # on both sides of a line number, just before the line's end
_MARK = re.compile(rf"{_FENCE}(\d+){_FENCE}")


def _line_end(line: int) -> str:
    return f"{_FENCE}{line}{_FENCE}\n"


def marked_in_turn(text: str, first_line: int) -> str:
    """For text that stands in the template as it is."""
    *whole_lines, rest = text.split("\n")
    marked = [content + _line_end(line) for line, content in enumerate(whole_lines, first_line)]
    return "".join(marked) + rest


def marked_alike(text: str, line: int) -> str:
    """For text that one line of the template writes out."""
    spend(len(text) + text.count("\n") * len(str(line)))
    return text.replace("\n", _line_end(line))


def source_of(marked: str, template: str, file: str, first_line: int) -> Source:
    """A line with no mark came from an expression, which stands on the next line that has one."""
    origin = template.count("\n") + 1
    origins = []
    for line in reversed(marked.split("\n")):
        if mark := _MARK.search(line):
            origin = int(mark[1])
        origins.append(first_line + origin - 1)
    return Source(_MARK.sub("", marked), file, tuple(reversed(origins)))
