"""Comparison and selection, which take integers and floats alike."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .forms import BITS, WORD, Form, Value, dtype, is_float
from .halves import elements, is_brain, is_pair, pack
from .meanings import Computation, instruction
from .rounding import flush

Test = Callable[[Value, Value], Value]
BRAIN_ONE = 0x3F80


def _differ(a: Value, b: Value) -> Value:
    """A NaN does not differ from anything, any more than it equals it."""
    return (a < b) | (a > b) if a.dtype.kind == "f" else a != b


def _unordered(a: Value, b: Value) -> Value:
    return (a != a) | (b != b)


def _or_unordered(test: Test) -> Test:
    return lambda a, b: test(a, b) | _unordered(a, b)


ORDERED: dict[str, Test] = {
    "eq": np.equal,
    "ne": _differ,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
INTEGER_TESTS = ORDERED | {"lo": np.less, "ls": np.less_equal, "hi": np.greater, "hs": np.greater_equal}
FLOAT_TESTS = {
    **ORDERED,
    **{f"{name}u": _or_unordered(test) for name, test in ORDERED.items()},
    "num": lambda a, b: ~_unordered(a, b),
    "nan": _unordered,
}
COMBINERS = {"and": np.logical_and, "or": np.logical_or, "xor": np.logical_xor}

SIGNED = "s(16|32|64)"
UNSIGNED = "u(16|32|64)"
SET_RESULT = "([su]32|f32|b?f16)"
OF_BITS = "eq|ne {and|or|xor}"
OF_SIGNED = "|".join(ORDERED) + " {and|or|xor}"
OF_UNSIGNED = "|".join(INTEGER_TESTS) + " {and|or|xor}"
OF_FLOATS = "|".join(FLOAT_TESTS) + " {and|or|xor}"


def _test(form: Form, kind: str) -> Test:
    if not is_float(kind):
        return INTEGER_TESTS[form.need(*INTEGER_TESTS)]
    test = FLOAT_TESTS[form.need(*FLOAT_TESTS)]
    if form.take("ftz"):
        return lambda a, b: test(flush(a), flush(b))
    return test


def _comparison(form: Form) -> Computation:
    """The second result is the opposite of the first, or for a pair of halves, that of the high half."""
    kind = form.types[-1]
    test = _test(form, kind)

    def of_numbers(a: Value, b: Value) -> tuple[Value, Value]:
        holds = test(a, b)
        return holds, ~holds

    def of_halves(a: Value, b: Value) -> tuple[Value, Value]:
        low, *high = map(test, elements(kind, a), elements(kind, b))
        return low, high[0] if high else ~low

    compare = of_halves if is_pair(kind) or is_brain(kind) else of_numbers
    combine = COMBINERS.get(form.take(*COMBINERS))
    if not combine:
        return Computation(compare, sources=[kind, kind], results=["pred", "pred"])

    def combined(a: Value, b: Value, c: Value) -> tuple[Value, Value]:
        first, second = compare(a, b)
        return combine(first, c), combine(second, c)

    return Computation(combined, sources=[kind, kind, "pred"], results=["pred", "pred"])


@instruction("setp", BITS, OF_BITS)
@instruction("setp", SIGNED, OF_SIGNED)
@instruction("setp", UNSIGNED, OF_UNSIGNED)
@instruction("setp", "f32|f16(x2)?", OF_FLOATS + " {ftz}")
@instruction("setp", "f64|bf16(x2)?", OF_FLOATS)
def _set_predicates(form: Form) -> Computation:
    both = _comparison(form)
    if form.type in ("f16", "bf16"):
        return Computation(lambda *values: both.compute(*values)[0], sources=both.sources, results=["pred"])
    return both


@instruction("set", rf"{SET_RESULT}\.{BITS}", OF_BITS)
@instruction("set", rf"{SET_RESULT}\.{SIGNED}", OF_SIGNED)
@instruction("set", rf"{SET_RESULT}\.{UNSIGNED}", OF_UNSIGNED)
@instruction("set", r"([su]32|f32|f16)\.f32|([su](16|32)|f16)\.f16|([su]32|f16x2)\.f16x2", OF_FLOATS + " {ftz}")
@instruction("set", rf"{SET_RESULT}\.f64|bf16\.(f16|f32)", OF_FLOATS)
@instruction("set", r"([su](16|32)|bf16)\.bf16|([su]32|bf16x2)\.bf16x2", OF_FLOATS)
def _set(form: Form) -> Computation:
    target, source = form.types
    comparison = _comparison(form)
    true = _truth(target, source)
    false = true.dtype.type(0)

    def compute(*values: Value) -> Value:
        low, high = (np.where(holds, true, false) for holds in comparison.compute(*values))
        return pack(low, high) if is_pair(source) else low

    return Computation(compute, sources=comparison.sources, results=[target])


def _truth(target: str, source: str) -> Value:
    """True is 1.0 in a float, and all ones in an integer."""
    if not is_float(target):
        element = "u16" if is_pair(source) else target
        return ~dtype(element).type(0)
    element = target.removesuffix("x2")
    return dtype(element).type(BRAIN_ONE if is_brain(element) else 1)


@instruction("selp", WORD, "")
def _select(form: Form) -> Computation:
    return Computation(
        lambda a, b, c: np.where(c, a, b),
        sources=[form.type, form.type, "pred"],
        results=[form.type],
        ignores=lambda a, b, c: (~c, c, False),
        bitwise=(0, 1),
    )


@instruction("slct", rf"{WORD}\.s32", "")
@instruction("slct", rf"{WORD}\.f32", "{ftz}")
def _select_by_sign(form: Form) -> Computation:
    kind, sign = form.types
    read = flush if form.take("ftz") else np.positive
    return Computation(lambda a, b, c: np.where(read(c) >= 0, a, b), sources=[kind, kind, sign], results=[kind])
