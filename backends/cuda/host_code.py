"""Takes host code out of a .cu file. NVRTC says which declarations are for the host; this finds where they end."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

# Text whose brackets and semicolons do not count.
_OPAQUE = re.compile(
    r"""
      //(?:\\\n|[^\n])*                             # a line comment
    | /\*.*?\*/                                     # a block comment
    | R"(\w*)\(.*?\)\1"                             # a raw string
    | "(?:\\.|[^"\\\n])*"                           # a string
    | (?<!\w)'(?:\\.|[^'\\\n])*'                    # a character, and not the separator in a number
    | (?P<directive>^[ \t]*\#(?:\\\n|[^\n])*)
    """,
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_BOUNDARY = re.compile(r"[;{}]|\b(?:public|private|protected)\s*:")
_PUNCTUATION = re.compile(r"[;(){}]")
_DEPTH_CHANGES = {"(": 1, "{": 1, ")": -1, "}": -1, ";": 0}
_CONTINUATION = re.compile(r"\s*(?:[,;{.()]|catch\b)")  # after a `}` that does not end the declaration
_CONSTEXPR_FUNCTION = re.compile(r"[^({]*?\bconstexpr\b(?=[^={]*\()")  # up to the end of the keyword


class _Extent(NamedTuple):
    start: int
    stop: int


def without_host_code(text: str, places: Iterable[tuple[int, int]]) -> str:
    """Blanks the declaration at each line and column, keeping line numbers and directives.

    A `constexpr` function becomes a device function instead, since constants are worked out with it.
    """
    code = _OPAQUE.sub(lambda found: _spaces(found[0]), text)
    line_starts = [0, *(found.end() for found in re.finditer("\n", text))]
    positions = [line_starts[line - 1] + column for line, column in places if line <= len(line_starts)]
    extents = {_declaration_around(code, position) for position in positions}
    # From the end, so that an insertion moves none of those still to come.
    for extent in sorted(extents, reverse=True):
        declaration = code[extent.start : extent.stop]
        head = declaration.partition("{")[0]
        if "__device__" in head:
            continue
        if keyword := _CONSTEXPR_FUNCTION.match(declaration):
            at = extent.start + keyword.end()
            text = f"{text[:at]} __host__ __device__{text[at:]}"
        else:
            text = _blanked(text, extent)
    return text


def _declaration_around(code: str, position: int) -> _Extent:
    """It is empty if the declaration never ends."""
    start = max((found.end() for found in _BOUNDARY.finditer(code, 0, position)), default=0)
    depth = 0
    for found in _PUNCTUATION.finditer(code, start):
        depth += _DEPTH_CHANGES[found[0]]
        if depth == 0 and _ends_a_declaration(code, found):
            return _Extent(start, found.end())
    return _Extent(start, start)


def _ends_a_declaration(code: str, punctuation: re.Match[str]) -> bool:
    if punctuation[0] == "}":
        return not _CONTINUATION.match(code, punctuation.end())
    return punctuation[0] == ";"


def _blanked(text: str, extent: _Extent) -> str:
    pieces = [text[: extent.start]]
    done = extent.start
    for found in _OPAQUE.finditer(text, extent.start, extent.stop):
        if found["directive"]:
            pieces += [_spaces(text[done : found.start()]), found[0]]
            done = found.end()
    pieces += [_spaces(text[done : extent.stop]), text[extent.stop :]]
    return "".join(pieces)


def _spaces(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)
