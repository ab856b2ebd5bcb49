"""Float arithmetic, as the hardware does it. Approximate instructions give the nearest value, and say so."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .forms import FLOAT, Form, Semantics, Unknown, dtype, instruction, uniform
from .rounding import MODES, canonical, flush, fused, narrow

# Each is worked out in f64, which for a narrower type leaves no doubt about the rounding.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "div": np.divide,
    "rcp": lambda a: 1 / a,
    "sqrt": np.sqrt,
    "rsqrt": lambda a: 1 / np.sqrt(a),
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "lg2": np.log2,
    "ex2": np.exp2,
}
TESTS: dict[str, Callable[[Any], Any]] = {
    "finite": np.isfinite,
    "infinite": np.isinf,
    "number": lambda a: a == a,
    "notanumber": lambda a: a != a,
    "normal": lambda a: np.isfinite(a) & (flush(a) == a),
    "subnormal": lambda a: (flush(a) == 0) & (a != 0),
}


def halves(packed: Any) -> list[Any]:
    return [(packed >> shift).astype(np.uint16).view(np.float16) for shift in (0, 16)]


def pack(low: Any, high: Any) -> Any:
    return high.view(np.uint16).astype(np.uint32) << 16 | low.view(np.uint16)


def saturate(value: Any) -> Any:
    return np.where(value > 0, np.minimum(value, 1), value.dtype.type(0))


def _real(form: Form, operands: int, compute: Callable[..., Any], approximate: bool = False) -> Semantics:
    """Adds what all float instructions share: flushing, saturation, one NaN, and pairs of halves."""
    kind, flushes, saturates = form.type, form.take("ftz"), form.take("sat")
    if kind.startswith("bf"):
        raise Unknown

    def single(*values: Any) -> Any:
        result = flush(compute(*map(flush, values))) if flushes else compute(*values)
        return saturate(result) if saturates else canonical(result)

    def paired(*values: Any) -> Any:
        return pack(*(single(*parts) for parts in zip(*map(halves, values), strict=True)))

    return uniform(kind, operands, paired if kind == "f16x2" else single, approximate=approximate)


@instruction("add sub mul", FLOAT)
def _arithmetic(form: Form) -> Semantics:
    mode = form.take(*MODES) or "rn"
    if mode == "rn":
        return _real(form, 2, {"add": np.add, "sub": np.subtract, "mul": np.multiply}[form.opcode])
    if form.opcode == "mul":
        return _real(form, 2, lambda a, b: fused(a, b, np.copysign(a.dtype.type(0), a * b), mode))
    sign = dtype(form.type).type(1 if form.opcode == "add" else -1)
    return _real(form, 2, lambda a, b: fused(b, sign, a, mode))


@instruction("fma mad", FLOAT)
def _fma(form: Form) -> Semantics:
    mode = form.need(*MODES)
    return _real(form, 3, lambda a, b, c: fused(a, b, c, mode))


@instruction(" ".join(FUNCTIONS), FLOAT)
def _function(form: Form) -> Semantics:
    function, mode = FUNCTIONS[form.opcode], form.need(*MODES, "approx", "full")
    if form.type == "f64" and mode in MODES[1:]:
        raise Unknown

    def compute(*values: Any) -> Any:
        value = function(*(x.astype(np.float64) for x in values))
        return narrow(value, 0.0, values[0].dtype, mode if mode in MODES else "rn")

    return _real(form, 1 + (form.opcode == "div"), compute, approximate=mode not in MODES)


@instruction("neg abs", FLOAT)
def _sign(form: Form) -> Semantics:
    return _real(form, 1, np.negative if form.opcode == "neg" else np.absolute)


@instruction("copysign", FLOAT)
def _copysign(form: Form) -> Semantics:
    return uniform(form.type, 2, lambda sign, magnitude: np.copysign(magnitude, sign))


@instruction("min max", FLOAT)
def _extreme(form: Form) -> Semantics:
    smaller, keeps_nan = form.opcode == "min", form.take("NaN")

    def compute(a: Any, b: Any) -> Any:
        raw = f"u{a.itemsize}"
        zeros = (np.bitwise_or if smaller else np.bitwise_and)(a.view(raw), b.view(raw)).view(a.dtype)
        result = np.where(a == b, zeros, (np.minimum if smaller else np.maximum)(a, b))
        return result if keeps_nan else np.where(a != a, b, np.where(b != b, a, result))

    return _real(form, 2, compute)


@instruction("testp", FLOAT)
def _test(form: Form) -> Semantics:
    return Semantics(TESTS[form.need(*TESTS)], [form.type], ["pred"])
