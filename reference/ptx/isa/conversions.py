"""`cvt`, between any two of the integer and float types."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from lanediff.reference.ptx.syntax.nodes import width

from .forms import REAL, Form, Value, dtype
from .halves import assemble, elements, is_brain, is_pair, working_mode
from .meanings import Computation, instruction
from .rounding import LIMITERS, MODES, Exact, exact_sum, flush, narrow

INTEGER = "[su](8|16|32|64)"
SCALAR = f"({REAL}|b?f16)"
TO_WHOLE = {"rni": np.rint, "rzi": np.trunc, "rmi": np.floor, "rpi": np.ceil}


@instruction("cvt", rf"{INTEGER}\.{INTEGER}")
def _between_integers(form: Form) -> Computation:
    target, source = form.types
    number = dtype(target)
    if not form.take("sat"):
        return Computation(lambda a: a.astype(number), sources=[source], results=[target])
    low = max(np.iinfo(number).min, np.iinfo(dtype(source)).min)
    high = min(np.iinfo(number).max, np.iinfo(dtype(source)).max)
    return Computation(lambda a: np.clip(a, low, high).astype(number), sources=[source], results=[target])


def _float_source(source: str, flushes: bool) -> Callable[[Value], Value]:
    """Gives the operand as an f64. `.ftz` concerns only f32."""
    if flushes and source == "f32":
        return lambda value: flush(value).astype(np.float64)
    return lambda value: elements(source, value)[0].astype(np.float64)


@instruction("cvt", rf"{INTEGER}\.{SCALAR}")
def _to_integer(form: Form) -> Computation:
    target, source = form.types
    to_whole = TO_WHOLE[form.need(*TO_WHOLE)]
    read = _float_source(source, bool(form.take("ftz")))
    form.take("sat")  # it always saturates
    limits = np.iinfo(dtype(target))
    number = dtype(target).type
    below_overflow = np.nextafter(float(limits.max + 1), 0)
    for_nan = number(0)
    if source == "f64" or limits.bits == 64:
        for_nan = np.uint64(1 << limits.bits - 1).astype(number)

    def compute(operand: Value) -> Value:
        value = to_whole(read(operand))
        clipped = np.clip(np.nan_to_num(value), limits.min, below_overflow).astype(number)
        saturated = np.where(value >= float(limits.max), number(limits.max), clipped)
        return np.where(value != value, for_nan, saturated)

    return Computation(compute, sources=[source], results=[target])


def _to_float(form: Form, flushes: bool, exact: Callable[[Value], Exact]) -> Computation:
    """The first operand of a pair is its high half."""
    target, source = form.types
    mode = form.take(*MODES) or "rn"
    limit = LIMITERS[form.take(*LIMITERS)]
    working = dtype("f32" if is_brain(target) else target.removesuffix("x2"))

    def single(operand: Value) -> Value:
        result = narrow(*exact(operand), working, working_mode(target, mode))
        if flushes and target == "f32":
            result = flush(result)
        return limit(result)

    def compute(*operands: Value) -> Value:
        return assemble(target, [single(operand) for operand in reversed(operands)], mode)

    return Computation(compute, sources=[source, source] if is_pair(target) else [source], results=[target])


def _exact_wide(value: Value) -> Exact:
    return exact_sum((value >> 32).astype(np.float64) * 2.0**32, (value & 0xFFFFFFFF).astype(np.float64))


@instruction("cvt", rf"{SCALAR}\.{INTEGER}")
def _from_integer(form: Form) -> Computation:
    flushes = bool(form.take("ftz"))
    if width(form.types[1]) == 64:
        return _to_float(form, flushes, _exact_wide)
    return _to_float(form, flushes, lambda a: (a.astype(np.float64), 0.0))


@instruction("cvt", rf"{SCALAR}\.{SCALAR}|b?f16x2\.f32")
def _between_floats(form: Form) -> Computation:
    flushes = bool(form.take("ftz"))
    to_whole = TO_WHOLE.get(form.take(*TO_WHOLE), np.positive)
    read = _float_source(form.types[1], flushes)
    return _to_float(form, flushes, lambda operand: (to_whole(read(operand)), 0.0))
