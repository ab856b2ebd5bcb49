"""Takes host code out of a .cu file. NVRTC says which declarations are for the host; this finds where they end."""

from __future__ import annotations

import re
from collections.abc import Iterable

# Comments, literals and directives, whose brackets and semicolons do not count.
_OPAQUE = re.compile(
    r"""//(?:\\\n|[^\n])* | /\*.*?\*/ | R"(\w*)\(.*?\)\1" | "(?:\\.|[^"\\\n])*" | (?<!\w)'(?:\\.|[^'\\\n])*'
    | (?P<directive>^[ \t]*\#(?:\\\n|[^\n])*)""",
    re.X | re.S | re.M,
)
_BOUNDARY = re.compile(r"[;{}]|\b(?:public|private|protected)\s*:")
_BRACKET = re.compile(r"[;(){}]")
_CONTINUATION = re.compile(r"\s*(?:[,;{.()]|catch\b)")  # after a `}` that does not end the declaration


def _spaces(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)


def _extent(code: str, name_at: int) -> tuple[int, int]:
    start = max((found.end() for found in _BOUNDARY.finditer(code, 0, name_at)), default=0)
    depth = 0
    for found in _BRACKET.finditer(code, start):
        depth += (found[0] in "({") - (found[0] in ")}")
        if depth == 0 and (found[0] == ";" or (found[0] == "}" and not _CONTINUATION.match(code, found.end()))):
            return start, found.end()
    return start, start


def without_host_code(text: str, places: Iterable[tuple[int, int]]) -> str:
    """Blanks the declaration at each line and column, keeping line numbers and directives.

    A `constexpr` function becomes a device function instead, since constants are worked out with it.
    """
    code = _OPAQUE.sub(lambda found: _spaces(found[0]), text)
    line_starts = [0, *(found.end() for found in re.finditer("\n", text))]
    extents = {_extent(code, line_starts[line - 1] + column) for line, column in places if line <= len(line_starts)}
    for start, stop in sorted(extents, reverse=True):
        if "__device__" in code[start:stop].partition("{")[0]:
            continue
        if keyword := re.match(r"[^({]*?\bconstexpr\b(?=[^={]*\()", code[start:stop]):
            at = start + keyword.end()
            text = f"{text[:at]} __host__ __device__{text[at:]}"
        else:
            kept = list(_spaces(text[start:stop]))
            for found in _OPAQUE.finditer(text, start, stop):
                if found["directive"]:
                    kept[found.start() - start : found.end() - start] = found[0]
            text = text[:start] + "".join(kept) + text[stop:]
    return text
