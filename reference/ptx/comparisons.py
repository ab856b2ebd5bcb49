"""Comparison and selection, which take integers and floats alike."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .forms import HALF, WORD, Form, Semantics, dtype, instruction, is_float
from .halves import elements, is_brain, is_pair, pack
from .rounding import flush

Test = Callable[[Any, Any], Any]
ORDERED: dict[str, Test] = {
    "eq": np.equal,
    "ne": lambda a, b: (a < b) | (a > b) if a.dtype.kind == "f" else a != b,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}


def _unordered(a: Any, b: Any) -> Any:
    return (a != a) | (b != b)


def _or_unordered(test: Test) -> Test:
    return lambda a, b: test(a, b) | _unordered(a, b)


INTEGER_TESTS = ORDERED | {"lo": np.less, "ls": np.less_equal, "hi": np.greater, "hs": np.greater_equal}
FLOAT_TESTS = {
    **ORDERED,
    **{f"{name}u": _or_unordered(test) for name, test in ORDERED.items()},
    "num": lambda a, b: ~_unordered(a, b),
    "nan": _unordered,
}
COMBINERS = {"and": np.logical_and, "or": np.logical_or, "xor": np.logical_xor}


@instruction("setp", f"{WORD}|{HALF}")
def _set_predicates(form: Form) -> Semantics:
    """The second result is the opposite of the first, or for a pair of halves, that of the high half."""
    kind = form.types[-1]
    tests = FLOAT_TESTS if is_float(kind) else INTEGER_TESTS
    test, combine = tests[form.need(*tests)], COMBINERS.get(form.take(*COMBINERS))
    flushes, is_plain = is_float(kind) and form.take("ftz"), not is_pair(kind) and not is_brain(kind)

    def holds(a: Any, b: Any) -> Any:
        return test(flush(a), flush(b)) if flushes else test(a, b)

    def compute(a: Any, b: Any, c: Any = None) -> tuple[Any, Any]:
        first, *high = [holds(a, b)] if is_plain else map(holds, elements(kind, a), elements(kind, b))
        second = high[0] if high else ~first
        return (combine(first, c), combine(second, c)) if combine else (first, second)

    return Semantics(compute, [kind, kind] + ["pred"] * bool(combine), ["pred", "pred"])


@instruction("set", rf"({WORD}|b?f16)\.({WORD}|b?f16)|([su]32|b?f16x2)\.b?f16x2")
def _set(form: Form) -> Semantics:
    """True is 1.0 in a float, and all ones in an integer."""
    (target, source), compare = form.types, _set_predicates(form)
    element = target.removesuffix("x2") if is_float(target) else "u16" if is_pair(source) else target
    number = dtype(element).type
    true = number(0x3F80 if is_brain(element) else 1) if is_float(element) else ~number(0)

    def compute(*values: Any) -> Any:
        low, high = (np.where(holds, true, number(0)) for holds in compare.compute(*values))
        return pack(low, high) if is_pair(source) else low

    return Semantics(compute, compare.sources, [target])


@instruction("selp", WORD)
def _select(form: Form) -> Semantics:
    kind = form.type
    return Semantics(
        lambda a, b, c: np.where(c, a, b), [kind, kind, "pred"], [kind], ignores=lambda a, b, c: (~c, c, False)
    )


@instruction("slct", rf"{WORD}\.[sf]32")
def _select_by_sign(form: Form) -> Semantics:
    kind, sign = form.types
    return Semantics(lambda a, b, c: np.where(c >= 0, a, b), [kind, kind, sign], [kind])
