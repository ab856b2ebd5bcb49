"""Packs e-graph rows into columns, plans their buckets, and models the matches on the host."""

from __future__ import annotations

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import numpy.typing as npt

import lanediff

Words = npt.NDArray[np.uint32]
Row = Sequence[int]  # the e-class, the operator, and then each child
Columns = dict[str, list[int]]

WORD = 0xFFFFFFFF
EMPTY = WORD  # in a slot of the output that no match has taken
COUNTS: dict[str, Callable[[Columns], int]] = {
    "row count": lambda columns: len(columns["row_eclass_ids"]),
    "child count": lambda columns: len(columns["children"]),
    "e-class count": lambda columns: len(set(columns["row_eclass_ids"])),
}


def signature(operator: int, children: Sequence[int]) -> int:
    state = 0xA24BAED4
    for value in (operator, len(children), *children):
        state ^= (value + 0x9E3779B9 + (state << 6) + (state >> 2)) & WORD
        rotated = (state << 13) | (state >> 19)
        state = (rotated * 0x85EBCA6B) & WORD
    return state


def pack(rows: Sequence[Row]) -> Columns:
    lengths = [len(row) - 2 for row in rows]
    return {
        "row_eclass_ids": [row[0] for row in rows],
        "row_language_op_ids": [row[1] for row in rows],
        "row_children_offsets": [0, *itertools.accumulate(lengths)][:-1],
        "row_children_lens": lengths,
        "row_signatures": [signature(row[1], row[2:]) for row in rows],
        "children": [child for row in rows for child in row[2:]],
    }


def plan(image: Columns, view: Columns) -> Columns:
    """Buckets of the image's rows, in order of first appearance. They index the view, which is what the device has."""
    for field, count in COUNTS.items():
        if count(image) != count(view):
            raise ValueError(f"the device view is stale: {field}: image {count(image)}, view {count(view)}")
    by_signature = defaultdict(list)
    for row, value in enumerate(image["row_signatures"]):
        by_signature[value].append(row)
    words: list[int] = []
    members: list[int] = []
    for value, rows in by_signature.items():
        if pairs := math.comb(len(rows), 2):
            words += [value, len(members), len(rows), pairs & WORD, pairs >> 32]
            members += rows
    return {"bucket_words": words, "bucket_rows": members}


def planned(rows: Sequence[Row], resident: Sequence[Row] | None = None) -> Columns:
    """The kernel's inputs. `resident` gives the rows on the device, if they were packed at another time."""
    image = pack(rows)
    view = image
    if resident is not None:
        view = pack(resident)
    return view | plan(image, view)


def drawn(count: int, eclasses: int, shapes: Sequence[Sequence[int]]) -> Columns:
    """Rows in random e-classes, which take the shapes (an operator and its children) in turn."""
    classes = lanediff.random_values("u32", 1, count, (0, eclasses - 1)).tolist()
    return planned([[eclass, *shape] for eclass, shape in zip(classes, itertools.cycle(shapes))])


def identical(count: int) -> Columns:
    """One bucket, in which each row's e-class is its position."""
    return planned([[row, 0] for row in range(count)])


def _matches(args: Mapping[str, Words]) -> Counter[tuple[int, int]]:
    """The pairs of different e-classes that hold equal rows.

    It uses no signatures, buckets or ordinals, so it checks the planner as well as the kernel.
    """
    names = ("row_eclass_ids", "row_language_op_ids", "row_children_offsets", "row_children_lens")
    columns = [args[name].tolist() for name in names]
    by_structure = defaultdict(list)
    for eclass, operator, offset, length in zip(*columns, strict=True):
        children = args["children"][offset : offset + length].tolist()
        by_structure[operator, *children].append(eclass)
    matches: Counter[tuple[int, int]] = Counter()
    for classes in by_structure.values():
        pairs = itertools.combinations(sorted(classes), 2)
        matches.update((lower, higher) for lower, higher in pairs if lower != higher)
    return matches


def _capacity(args: Mapping[str, Words]) -> int:
    """`output_count` holds the number of matches, and then the number of slots for them."""
    return int(args["output_count"][1])


def counted(**args: Words) -> dict[str, list[int]]:
    """The host model. Every match is counted, whether or not there is room for it."""
    return {"output_count": [_matches(args).total(), _capacity(args)]}


def any_matches(actual: Words, **args: Words) -> str | None:
    """All the matches in any order or, where they do not fit, any of them."""
    matches = _matches(args)
    slots = actual.reshape(-1, 2)
    taken = min(matches.total(), _capacity(args))
    found = Counter((lower, higher) for lower, higher in slots[:taken].tolist())
    if strays := found - matches:
        return f"it holds the pair {min(strays)} more often than that matches"
    if (slots[taken:] != EMPTY).any():
        return f"a slot past the first {taken} was written"
    return None
