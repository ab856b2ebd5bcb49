"""Lays a buffer's wrong words out in rows, by the shape that the case states or else by one that evidence suggests."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from lanediff.generators.casefile.case import Case
from lanediff.reference.language.ops import WARP
from lanediff.reference.launch.plan import Launch
from lanediff.reference.types import Array
from lanediff.reports.records import Matrix

MAX_CELLS = 128  # along each side of a picture
MIN_SIDE = 4  # of an inferred shape
MIN_STRETCHES = 3  # of wrong words, to show a period
WORDS_WEIGHED = 1 << 16
ALL_WRONG = 9


class _Width(NamedTuple):
    columns: int
    evidence: str = ""


def matrix_of(case: Case, buffer: str, wrong: Array) -> Matrix | None:
    """`wrong` has the index of each wrong word, in order. None if nothing says that the buffer has rows."""
    own = case.subject.buffers[buffer]
    count = len(own.data) - own.lead_elements
    width = _stated_width(case, buffer, count) or _inferred_width(case, count, wrong[:WORDS_WEIGHED])
    if not width or width.columns in (1, count):
        return None
    rows = count // width.columns
    row, column = np.divmod(wrong, width.columns)
    cell = [_cell_side(rows), _cell_side(width.columns)]
    sizes = np.outer(_cell_lengths(rows, cell[0]), _cell_lengths(width.columns, cell[1]))
    counts = np.bincount(row // cell[0] * sizes.shape[1] + column // cell[1], minlength=sizes.size).reshape(sizes.shape)
    digits = np.where(counts == sizes, ALL_WRONG, np.ceil(counts / sizes * (ALL_WRONG - 1))).astype(int)
    return Matrix(
        rows=rows,
        columns=width.columns,
        inferred_from=width.evidence,
        wrong_rows=[int(row.min()), int(row.max())],
        wrong_columns=[int(column.min()), int(column.max())],
        cell=cell,
        picture=["".join(map(str, line)) for line in digits.tolist()],
    )


def _cell_side(length: int) -> int:
    """A power of two, so that the edges of tiles fall between cells."""
    return 1 << ((length - 1) // MAX_CELLS).bit_length()


def _cell_lengths(length: int, side: int) -> Array:
    """The last may be short."""
    return np.minimum(length - np.arange(0, length, side), side)


def _stated_width(case: Case, buffer: str, count: int) -> _Width | None:
    """With more than two axes, the matrices of a batch lie one below another."""
    own = case.subject.buffers[buffer]
    shapes = [own.shape, *(answer.shape for answer in case.answers if answer.buffer == buffer)]
    for shape in shapes:
        if len(shape) > 1 and math.prod(shape) == count:
            return _Width(shape[-1])
    return None


def _inferred_width(case: Case, count: int, wrong: Array) -> _Width | None:
    """Of the widths that the launches suggest, the one at which the wrong words make the simplest figure."""

    def fits(width: _Width) -> bool:
        return MIN_SIDE <= width.columns <= count // MIN_SIDE and count % width.columns == 0

    launches = case.subject.launches
    widths = dict.fromkeys(width for launch in launches for width in _suggested_widths(launch, count))
    candidates = list(filter(fits, widths)) or list(filter(fits, _periods(wrong, launches)))
    return min(candidates, key=lambda width: _corners(wrong, width.columns), default=None)


def _suggested_widths(launch: Launch, count: int) -> Iterator[_Width]:
    """The likeliest first."""
    sizes = {name: int(arg) for name, arg in launch.args.items() if isinstance(arg, np.integer) and arg > 0}
    across, down, deep = (groups * lanes for groups, lanes in zip(launch.groups, launch.kernel.workgroup, strict=True))
    if across * down * deep == count and across < count:
        yield _Width(across, "the grid")
    pairs = [(a, b) for a, b in combinations(sizes, 2) if sizes[a] * sizes[b] == count]
    for first, second in pairs:
        yield _Width(sizes[second], f"`{first}` and `{second}`")
        yield _Width(sizes[first], f"`{first}` and `{second}`")
    for name, size in sizes.items():
        # A launch often has a workgroup for each row, or workgroups in two dimensions.
        if size * size == count or size * math.prod(launch.groups) == count or down > 1:
            yield _Width(size, f"`{name}` and the grid" if size * size != count else f"`{name}`")


def _periods(wrong: Array, launches: list[Launch]) -> Iterator[_Width]:
    """The distance at which most stretches of wrong words follow each other, unless the map of lanes tells that."""
    starts = wrong[np.diff(wrong, prepend=-2) > 1]
    if len(starts) < MIN_STRETCHES:
        return
    [(period, times)] = Counter(np.diff(starts).tolist()).most_common(1)
    of_lanes = {WARP, *(launch.kernel.group_size for launch in launches)}
    is_regular = 4 * times >= 3 * (len(starts) - 1)
    if is_regular and period > WARP and period not in of_lanes:
        yield _Width(period, "the period of the wrong words")


def _corners(wrong: Array, columns: int) -> int:
    """Of the figure that the words make in rows so long. One rectangle has four."""
    pitch = columns + 1
    top_left = wrong // columns * pitch + wrong % columns
    points = np.concatenate([top_left, top_left + 1, top_left + pitch, top_left + pitch + 1])
    _, meeting = np.unique(points, return_counts=True)
    return int(np.count_nonzero(meeting % 2))
