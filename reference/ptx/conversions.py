"""`cvt`, between any two of the integer and float types."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .forms import REAL, Form, Semantics, dtype, instruction
from .halves import assemble, elements, is_brain, is_pair, working_mode
from .rounding import LIMITERS, MODES, exact_sum, flush, narrow
from .syntax import width

INTEGER, SCALAR = "[su](8|16|32|64)", f"({REAL}|b?f16)"
TO_WHOLE = {"rni": np.rint, "rzi": np.trunc, "rmi": np.floor, "rpi": np.ceil}


@instruction("cvt", rf"{INTEGER}\.{INTEGER}")
def _between_integers(form: Form) -> Semantics:
    target, source = form.types
    to, start = np.iinfo(dtype(target)), np.iinfo(dtype(source))
    low, high, saturates = max(to.min, start.min), min(to.max, start.max), form.take("sat")
    return Semantics(lambda a: (np.clip(a, low, high) if saturates else a).astype(dtype(target)), [source], [target])


def _float_source(source: str, flushes: bool) -> Callable[[Any], Any]:
    """Gives the operand as an f64. `.ftz` concerns only f32."""
    if flushes and source == "f32":
        return lambda value: flush(value).astype(np.float64)
    return lambda value: elements(source, value)[0].astype(np.float64)


@instruction("cvt", rf"{INTEGER}\.{SCALAR}")
def _to_integer(form: Form) -> Semantics:
    target, source = form.types
    whole, read = TO_WHOLE[form.need(*TO_WHOLE)], _float_source(source, bool(form.take("ftz")))
    form.take("sat")  # it always saturates
    limits, number = np.iinfo(dtype(target)), dtype(target).type
    for_nan = np.uint64(1 << limits.bits - 1).astype(number) if source == "f64" or limits.bits == 64 else number(0)
    below_overflow = np.nextafter(float(limits.max + 1), 0)

    def compute(operand: Any) -> Any:
        value = whole(read(operand))
        clipped = np.clip(np.nan_to_num(value), limits.min, below_overflow).astype(number)
        return np.where(value != value, for_nan, np.where(value >= float(limits.max), number(limits.max), clipped))

    return Semantics(compute, [source], [target])


def _to_float(form: Form, flushes: bool, exact: Callable[[Any], tuple[Any, Any]]) -> Semantics:
    """`exact` gives an operand's nearest f64 and the residue. The first operand of a pair is its high half."""
    target, source = form.types
    mode, limit = form.take(*MODES) or "rn", LIMITERS[form.take(*LIMITERS)]
    working = dtype("f32" if is_brain(target) else target.removesuffix("x2"))

    def single(operand: Any) -> Any:
        value, residue = exact(operand)
        result = narrow(value, residue, working, working_mode(target, mode))
        return limit(flush(result) if flushes and target == "f32" else result)

    def compute(*operands: Any) -> Any:
        return assemble(target, [single(operand) for operand in reversed(operands)], mode)

    return Semantics(compute, [source] * (1 + is_pair(target)), [target])


@instruction("cvt", rf"{SCALAR}\.{INTEGER}")
def _from_integer(form: Form) -> Semantics:
    def exact(value: Any) -> tuple[Any, Any]:
        return exact_sum((value >> 32).astype(np.float64) * 2.0**32, (value & 0xFFFFFFFF).astype(np.float64))

    is_wide = width(form.types[1]) == 64
    return _to_float(form, bool(form.take("ftz")), exact if is_wide else lambda a: (a.astype(np.float64), 0.0))


@instruction("cvt", rf"{SCALAR}\.{SCALAR}|b?f16x2\.f32")
def _between_floats(form: Form) -> Semantics:
    flushes = bool(form.take("ftz"))
    whole, read = TO_WHOLE.get(form.take(*TO_WHOLE), np.positive), _float_source(form.types[1], flushes)
    return _to_float(form, flushes, lambda operand: (whole(read(operand)), 0.0))
