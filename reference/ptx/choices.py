"""Comparison, selection and conversion, which take integers and floats alike."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .forms import FLOAT, INTEGER, Form, Semantics, Unknown, dtype, instruction, is_float
from .reals import pack, saturate
from .rounding import MODES, canonical, exact_sum, flush, narrow
from .syntax import width

_ORDERED: dict[str, Callable[[Any, Any], Any]] = {
    "eq": np.equal,
    "ne": lambda a, b: (a < b) | (a > b) if a.dtype.kind == "f" else a != b,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    **_ORDERED,
    "lo": np.less,
    "ls": np.less_equal,
    "hi": np.greater,
    "hs": np.greater_equal,
    **{f"{name}u": lambda a, b, test=test: test(a, b) | (a != a) | (b != b) for name, test in _ORDERED.items()},
    "num": lambda a, b: (a == a) & (b == b),
    "nan": lambda a, b: (a != a) | (b != b),
}
COMBINERS = {"and": np.logical_and, "or": np.logical_or, "xor": np.logical_xor}
TO_WHOLE = {"rni": np.rint, "rzi": np.trunc, "rmi": np.floor, "rpi": np.ceil}


def _plain(kind: str) -> str:
    if "x" in kind or kind == "bf16":
        raise Unknown
    return kind


@instruction("setp set", INTEGER, FLOAT)
def _compare(form: Form) -> Semantics:
    kind, test = _plain(form.types[-1]), COMPARISONS[form.need(*COMPARISONS)]
    combine, prepare = COMBINERS.get(form.take(*COMBINERS)), flush if form.take("ftz") else lambda value: value
    sources = [kind, kind] + ["pred"] * bool(combine)

    def both(a: Any, b: Any, c: Any = None) -> tuple[Any, Any]:
        holds = test(prepare(a), prepare(b))
        return (combine(holds, c), combine(~holds, c)) if combine else (holds, ~holds)

    if form.opcode == "setp":
        return Semantics(both, sources, ["pred", "pred"])
    result = dtype(_plain(form.types[0]))
    true = result.type(1) if result.kind == "f" else ~result.type(0)
    return Semantics(lambda *values: np.where(both(*values)[0], true, result.type(0)), sources, form.types[:1])


@instruction("selp slct", INTEGER, FLOAT)
def _select(form: Form) -> Semantics:
    kind = form.types[0]
    if form.opcode == "selp":
        return Semantics(
            lambda a, b, c: np.where(c, a, b), [kind, kind, "pred"], [kind], ignores=lambda a, b, c: (~c, c, False)
        )
    return Semantics(lambda a, b, c: np.where(c >= 0, a, b), [kind, *form.types], [kind])


def _to_integer(target: str, source: str, value: Any) -> Any:
    limits, result = np.iinfo(dtype(target)), dtype(target).type
    value = value.astype(np.float64)
    clipped = np.clip(np.nan_to_num(value), limits.min, np.nextafter(float(limits.max + 1), 0)).astype(result)
    for_nan = np.uint64(1 << limits.bits - 1).astype(result) if source == "f64" or limits.bits == 64 else result(0)
    return np.where(value != value, for_nan, np.where(value >= float(limits.max), result(limits.max), clipped))


def _between_integers(target: str, source: str, saturates: bool) -> Callable[[Any], Any]:
    to, start = np.iinfo(dtype(target)), np.iinfo(dtype(source))
    low, high = max(to.min, start.min), min(to.max, start.max)
    return lambda value: (np.clip(value, low, high) if saturates else value).astype(dtype(target))


def _to_bfloat(value: Any) -> Any:
    bits = value.view(np.uint32)
    return np.where(value != value, np.uint32(0x7FFF), (bits + (bits >> 16 & 1) + 0x7FFF) >> 16).astype(np.uint16)


@instruction("cvt", INTEGER, FLOAT)
def _convert(form: Form) -> Semantics:
    if len(form.types) != 2:
        raise Unknown
    target, source = form.types
    if (target, source) == ("f32", "bf16"):
        return Semantics(lambda a: (a.astype(np.uint32) << 16).view(np.float32), [source], [target])
    if target.startswith("bf16") and source == "f32" and form.need("rn"):
        if target == "bf16":
            return Semantics(_to_bfloat, [source], [target])
        return Semantics(lambda high, low: pack(_to_bfloat(low), _to_bfloat(high)), [source, source], [target])
    saturates, flushes = bool(form.take("sat")), form.take("ftz")
    if not is_float(target) and not is_float(source):
        return Semantics(_between_integers(target, source, saturates), [source], [target])
    whole, mode = TO_WHOLE.get(form.take(*TO_WHOLE)), form.take(*MODES) or "rn"
    element = _plain(target.removesuffix("x2"))

    def compute(value: Any) -> Any:
        value = flush(value) if flushes and source == "f32" else value
        value = whole(value) if whole else value
        if not is_float(target):
            return _to_integer(target, source, value)
        if is_float(source) or width(source) < 64:
            result = narrow(value.astype(np.float64), 0.0, dtype(element), mode)
        else:
            parts = ((value >> 32).astype(np.float64) * 2.0**32, (value & 0xFFFFFFFF).astype(np.float64))
            result = narrow(*exact_sum(*parts), dtype(element), mode)
        result = flush(result) if flushes and target == "f32" else result
        return saturate(result) if saturates else canonical(result)

    if target == "f16x2":
        return Semantics(lambda high, low: pack(compute(low), compute(high)), [source, source], [target])
    return Semantics(compute, [_plain(source)], [target])
