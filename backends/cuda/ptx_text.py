"""What can be read from PTX, or changed in it, without parsing it."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import NamedTuple

_COMMENT_OR_STRING = r'"[^"\n]*"|//[^\n]*|/\*.*?\*/'
_VERSION = re.compile(rf"{_COMMENT_OR_STRING}|\.version\s+(?P<value>\d+\.\d+)", re.S)
_TARGET = re.compile(rf"{_COMMENT_OR_STRING}|\.target\s+(?:sm|compute)_(?P<value>\w+)", re.S)
_ENTRY = re.compile(rf"{_COMMENT_OR_STRING}|\.entry\s+(?P<value>[\w$%]+)[^{{;]*\{{", re.S)
_BRACE = re.compile(rf"{_COMMENT_OR_STRING}|[{{}}]", re.S)
_DEPTH_CHANGES = {"{": 1, "}": -1}


class PtxVersion(NamedTuple):
    major: int
    minor: int

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"


# CUDA 12.4 brought PTX 8.4, and 13.0 brought 9.0. These releases are out of step.
_OUT_OF_STEP = {
    (12, 6): PtxVersion(8, 5),
    (12, 7): PtxVersion(8, 6),
    (12, 8): PtxVersion(8, 7),
    (12, 9): PtxVersion(8, 8),
}


def newest_ptx(cuda_major: int, cuda_minor: int) -> PtxVersion:
    """The newest version that an assembler or a driver of this CUDA release reads."""
    return _OUT_OF_STEP.get((cuda_major, cuda_minor), PtxVersion(cuda_major - 4, cuda_minor))


def _first(pattern: re.Pattern[str], ptx: str) -> re.Match[str] | None:
    return next((found for found in pattern.finditer(ptx) if found["value"]), None)


def target_of(ptx: str) -> str:
    found = _first(_TARGET, ptx)
    return f"sm_{found['value']}" if found else ""


def version_of(ptx: str) -> PtxVersion:
    found = _first(_VERSION, ptx)
    return PtxVersion(*map(int, found["value"].split("."))) if found else PtxVersion(0, 0)


def no_newer_than(ptx: str, limit: PtxVersion | None) -> str:
    """Compilers stamp their own version even on PTX that an older assembler could read. It still refuses the rest."""
    found = _first(_VERSION, ptx)
    if not found or not limit or version_of(ptx) <= limit:
        return ptx
    return f"{ptx[: found.start('value')]}{limit}{ptx[found.end('value') :]}"


def entries_of(ptx: str) -> list[str]:
    return [found["value"] for found in _ENTRY.finditer(ptx) if found["value"]]


def with_bodies_of(ptx: str, entries: Collection[str]) -> str:
    """Empties every other entry, and keeps line numbers. A library's PTX has hundreds, and a case needs one."""
    pieces = []
    done = 0
    position = 0
    while found := _ENTRY.search(ptx, position):
        position = found.end()
        if found["value"] and found["value"] not in entries:
            closing = _closing_brace(ptx, position)
            pieces += [ptx[done:position], "\n" * ptx.count("\n", position, closing)]
            done = closing
            position = closing
    return "".join([*pieces, ptx[done:]])


def to_assemble(ptx: str, entries: Collection[str]) -> str:
    """The same, unless there is debugging information, which refers to labels in every entry."""
    return ptx if ".debug_info" in ptx else with_bodies_of(ptx, entries)


def _closing_brace(ptx: str, inside: int) -> int:
    depth = 1
    for found in _BRACE.finditer(ptx, inside):
        depth += _DEPTH_CHANGES.get(found[0], 0)
        if depth == 0:
            return found.start()
    return len(ptx)
