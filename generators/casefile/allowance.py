"""What one rendering of a template may spend, and what its values and operations cost."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

MAX_RENDERED = 1 << 20  # characters of output, and the size of any one value
MAX_SECONDS = 2.0  # of processor time
MAX_WORK = 32 << 20  # the sizes of all values built, added up
MAX_INTEGER_BITS = 4096

# A width or a precision that is `*`, or that has four digits.
_WIDE_FORMAT = re.compile(r"%[^a-zA-Z%]*(\*|\d{4})|\)[^a-zA-Z%)]*\d{4}")


class LimitPassed(Exception):
    pass


class Allowance:
    def __init__(self) -> None:
        self.deadline = time.thread_time() + MAX_SECONDS
        self.work = 0


ALLOWANCE: ContextVar[Allowance] = ContextVar("allowance")  # of the rendering that is under way


def spend(size: int) -> None:
    allowance = ALLOWANCE.get()
    allowance.work += size
    if size > MAX_RENDERED or allowance.work > MAX_WORK:
        raise LimitPassed(f"the template builds more than {MAX_RENDERED:,} characters or items")
    if time.thread_time() > allowance.deadline:
        raise LimitPassed(f"the template runs for more than {MAX_SECONDS:g} s")


def check_bits(bits: int) -> None:
    if bits > MAX_INTEGER_BITS:
        raise LimitPassed(f"the template builds a number of more than {MAX_INTEGER_BITS} bits")


def paid(value: T) -> T:
    spend(_size(value))
    return value


def each_paid(items: Iterable[T]) -> Iterator[T]:
    return map(paid, items)


def _size(value: object) -> int:
    """In characters and items. It stops counting once it is past the limit."""
    total = 0
    pending = [value]
    while pending and total <= MAX_RENDERED:
        item = pending.pop()
        if isinstance(item, str | range):
            total += len(item)
            continue
        total += 1
        if isinstance(item, int):
            check_bits(item.bit_length())
        elif isinstance(item, list | tuple):
            total += len(item)
            pending += item
        elif isinstance(item, dict):
            total += len(item)
            pending += item.items()
    return total


def _extent(value: object) -> int:
    """An integer may be a number of repeats, so it counts as its magnitude."""
    if isinstance(value, int):
        return abs(value)
    return _size(value)


def format_growth(template: object, *values: object) -> int:
    if not isinstance(template, str):
        return 0
    if _WIDE_FORMAT.search(template):
        return MAX_RENDERED + 1
    return template.count("%") * _size(values)


def _repeat_growth(left: object, right: object) -> int:
    if isinstance(left, int | float) and isinstance(right, int | float):
        return 0
    return _extent(left) * _extent(right)


# A template may pass a filter's arguments by keyword, so the parameters below have the names that Jinja gives them.


def _format_filter_growth(template: object, *values: object, **named: object) -> int:
    return format_growth(str(template), values, named)


def _indent_growth(text: object, width: object = 4, *rest: object, **named: object) -> int:
    return (len(str(text).splitlines()) + 1) * _extent(width)


def _join_growth(items: Sized, d: object = "", *rest: object, **named: object) -> int:
    return len(items) * len(str(d))


def _replace_growth(text: object, old: object, new: object, *rest: object, **named: object) -> int:
    return str(text).count(str(old)) * len(str(new))


def _sum_growth(items: Sized, attribute: object = None, start: object = 0) -> int:
    if isinstance(start, int | float):
        return 0
    return len(items) * _size(items)  # a sum of lists copies them again at each step


# How much an operator or a filter could build, worked out from its operands before it runs.
GROWTH: dict[str, Callable[..., int]] = {
    "*": _repeat_growth,
    "%": format_growth,
    "format": _format_filter_growth,
    "indent": _indent_growth,
    "join": _join_growth,
    "replace": _replace_growth,
    "sum": _sum_growth,
}
