"""What each lane of the control suite computes, in Python's own control flow."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy.typing as npt

from lanediff import Type

Array = npt.NDArray[Any]
Answers = dict[str, list[int]]

UNTOUCHED = 99  # what `out` holds before the launch, where a lane may store nothing
AFTER_INNER_LOOP = 50  # what a nested loop feeds to its digest at the end of each outer trip


def _in_a_row(choice: int) -> int:
    total = 1
    if choice > 0:
        total += 10
    if choice > 1:
        total += 100
    if choice != 3:
        total += 1000
    return total


# What a lane leaves in `out`, given its choice.
BRANCHES: dict[str, Callable[[int], int]] = {
    "if": lambda x: 10 if x else UNTOUCHED,
    "if_else": lambda x: 10 if x else 20,
    "empty_then": lambda x: UNTOUCHED if x else 20,
    "elif": lambda x: {0: 10, 1: 20, 2: 30}.get(x, 40),
    "nested": lambda x: (10, 20, 30, 40)[x],
    "in_a_row": _in_a_row,
    "expression": lambda x: {0: 10, 1: 20}.get(x, 30),
    "return": lambda x: UNTOUCHED if x else 10,
    "return_after_store": lambda x: 10 if x else 20,
    "return_from_else": lambda x: 20 if x else UNTOUCHED,
    "nested_return": lambda x: (30, 30, 10, UNTOUCHED)[x],
}


def branched(shape: str, choice: Array) -> Answers:
    return {"out": [BRANCHES[shape](chosen) for chosen in choice.tolist()]}


def _digest(values: Iterable[int]) -> int:
    """What `h = h * 31 + value` leaves in a u32, which shows each value and their order."""
    digest = 1
    for value in values:
        digest = (digest * 31 + value) % 2**32
    return digest


def near_limits(kind: str) -> Answers:
    """Short ranges, empty and reversed ones included, at each place where a counter could wrap or change sign."""
    element = Type(kind)
    middle = (element.lowest + element.highest) // 2
    starts = []
    stops = []
    for first in (element.lowest, middle - 4, element.highest - 8):
        cluster = [first + offset for offset in (0, 1, 2, 5, 7, 8)]
        for start, stop in itertools.product(cluster, repeat=2):
            starts.append(start)
            stops.append(stop)
    return {"starts": starts, "stops": stops}


def far_apart(kind: str) -> Answers:
    element = Type(kind)
    ends = (element.lowest, element.lowest + 1, element.highest // 2, element.highest - 1, element.highest)
    strides = (element.highest // 3, element.highest // 2 + 1, element.highest)
    starts, stops, steps = zip(*itertools.product(ends, ends, strides), strict=True)
    return {"starts": list(starts), "stops": list(stops), "steps": list(steps)}


def ranged(starts: Array, stops: Array, step: int = 0, steps: Array | None = None) -> Answers:
    """The lanes share one `step`, or each has its own in `steps`."""
    strides = [step] * len(starts) if steps is None else steps.tolist()
    ranges = list(map(range, starts.tolist(), stops.tolist(), strides))
    return {
        "trips": [len(counters) for counters in ranges],
        "last": [counters[-1] if counters else UNTOUCHED for counters in ranges],
    }


def counted(bounds: list[int]) -> Answers:
    return {"out": [_digest(range(*bounds))]}


def _up_to(limit: int, stop: int) -> range:
    return range(min(limit, stop))


def _inner_break(outer_trips: int, inner_trips: int) -> list[int]:
    values: list[int] = []
    for outer in range(outer_trips):
        values += _up_to(inner_trips, outer)
        values.append(AFTER_INNER_LOOP)
    return values


def _inner_continue(outer_trips: int, inner_trips: int) -> list[int]:
    values: list[int] = []
    for outer in range(outer_trips):
        values += [inner for inner in range(inner_trips) if inner != outer]
        values.append(AFTER_INNER_LOOP)
    return values


# The values that a lane feeds to its digest, given its two numbers.
LOOPS: dict[str, Callable[[int, int], Iterable[int]]] = {
    "for": lambda a, b: range(a),
    "while": lambda a, b: range(a),
    "for_break": _up_to,
    "while_break": _up_to,
    "while_true": lambda a, b: range(a + 1),
    "for_continue": lambda a, b: [k for k in range(a) if k != b],
    "while_continue": lambda a, b: [k for k in range(a) if k != b],
    "break_and_continue": lambda a, b: [k for k in _up_to(a, b) if k % 3],
    "break_at_once": lambda a, b: _up_to(a, 1),
    "bound_changes": lambda a, b: range(a),
    "counter_changes": lambda a, b: [k + b for k in range(a)],
    "in_a_row": lambda a, b: [*range(a), *range(b)],
    "in_branches": lambda a, b: range(a) if a < b else range(b, 0, -1),
    "swap": lambda a, b: [a if k % 2 else b for k in range(a)],
    "nested": lambda a, b: [k for _ in range(a) for k in range(b)],
    "nested_literal": lambda a, b: [j * a + k for j in range(3) for k in range(4)],
    "nested_two_trips": lambda a, b: [k + b for _ in range(a) for k in range(2)],
    "triangle": lambda a, b: [k for j in range(a) for k in range(j)],
    "nested_downward": lambda a, b: [k for _ in range(a) for k in range(b, 0, -1)],
    "three_deep": lambda a, b: [m for _ in range(a) for k in range(3) for m in range(k, b)],
    "inner_break": _inner_break,
    "inner_continue": _inner_continue,
    "while_in_for": lambda a, b: [k for j in range(a) for k in range(j, b)],
    "for_in_while": lambda a, b: [k for j in range(a) for k in range(j, b)],
}


def digits() -> Answers:
    """Every pair of 0 to 9."""
    return {"first": [lane % 10 for lane in range(100)], "second": [lane // 10 for lane in range(100)]}


def looped(shape: str, first: Array, second: Array) -> Answers:
    return {"out": [_digest(LOOPS[shape](a, b)) for a, b in zip(first.tolist(), second.tolist(), strict=True)]}


def divisors(first: Array, second: Array) -> Answers:
    return {"out": list(map(math.gcd, first.tolist(), second.tolist()))}


def positions(table: Array, keys: Array) -> Answers:
    entries = table.tolist()
    return {"out": [entries.index(key) if key in entries else UNTOUCHED for key in keys.tolist()]}
