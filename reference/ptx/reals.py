"""Float arithmetic, as the hardware does it. Approximate instructions give the nearest value, and say so."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .forms import FLOAT, REAL, Form, Semantics, dtype, instruction, uniform
from .halves import assemble, elements, working_mode
from .rounding import LIMITERS, MODES, flush, fused, quotient, root

ROUNDED: dict[str, Callable[..., Any]] = {
    "div": quotient,
    "rcp": lambda a, mode: quotient(a.dtype.type(1), a, mode),
    "sqrt": root,
}
APPROXIMATED: dict[str, Callable[..., Any]] = {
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
LARGEST_FAST_DIVISOR = 2.0**126  # `div.approx` multiplies by a reciprocal, which is flushed beyond this


def _real(form: Form, operands: int, compute: Callable[..., Any], approximate: bool = False) -> Semantics:
    """Adds what all float instructions share: flushing, saturation, one NaN, and the 16-bit formats."""
    kind, flushes, limit = form.type, form.take("ftz"), LIMITERS[form.take(*LIMITERS)]

    def single(*values: Any) -> Any:
        return limit(flush(compute(*map(flush, values))) if flushes else compute(*values))

    def unpacked(*values: Any) -> Any:
        sides = zip(*(elements(kind, value) for value in values), strict=True)
        return assemble(kind, [single(*side) for side in sides])

    return uniform(kind, operands, single if dtype(kind).kind == "f" else unpacked, approximate=approximate)


def _modes(form: Form) -> tuple[str, ...]:
    return MODES if form.has_types(REAL) else ("rn",)


@instruction("add sub mul", FLOAT)
def _arithmetic(form: Form) -> Semantics:
    mode = form.take(*_modes(form)) or "rn"
    if mode == "rn":
        return _real(form, 2, {"add": np.add, "sub": np.subtract, "mul": np.multiply}[form.opcode])
    if form.opcode == "mul":
        return _real(form, 2, lambda a, b: fused(a, b, np.copysign(a.dtype.type(0), a * b), mode))
    sign = dtype(form.type).type(1 if form.opcode == "add" else -1)
    return _real(form, 2, lambda a, b: fused(b, sign, a, mode))


@instruction("fma mad", FLOAT)
def _fma(form: Form) -> Semantics:
    mode = working_mode(form.type, form.need(*_modes(form)))
    return _real(form, 3, lambda a, b, c: fused(a, b, c, mode))


@instruction(" ".join(ROUNDED), REAL)
def _rounded(form: Form) -> Semantics:
    function, mode = ROUNDED[form.opcode], form.need(*MODES, "approx", "full")
    if (form.opcode, mode) == ("div", "approx"):
        return _real(form, 2, lambda a, b: np.where(abs(b) > LARGEST_FAST_DIVISOR, a * (0 / b), a / b), True)
    rounding = mode if mode in MODES else "rn"
    return _real(form, 1 + (form.opcode == "div"), lambda *values: function(*values, rounding), mode != rounding)


@instruction(" ".join(APPROXIMATED), FLOAT)
def _approximated(form: Form) -> Semantics:
    function = APPROXIMATED[form.opcode]
    form.need("approx")
    return _real(form, 1, lambda a: function(a.astype(np.float64)).astype(a.dtype), approximate=True)


@instruction("neg abs", FLOAT)
def _sign(form: Form) -> Semantics:
    return _real(form, 1, np.negative if form.opcode == "neg" else np.absolute)


@instruction("copysign", REAL)
def _copysign(form: Form) -> Semantics:
    return uniform(form.type, 2, lambda sign, magnitude: np.copysign(magnitude, sign))


@instruction("min max", FLOAT)
def _extreme(form: Form) -> Semantics:
    pick, pick_sign = (np.minimum, np.bitwise_or) if form.opcode == "min" else (np.maximum, np.bitwise_and)
    keeps_nan = form.take("NaN")

    def compute(a: Any, b: Any) -> Any:
        raw = f"u{a.itemsize}"
        of_equals = pick_sign(a.view(raw), b.view(raw)).view(a.dtype)  # -0 is below +0
        result = np.where(a == b, of_equals, pick(a, b))
        return result if keeps_nan else np.where(a != a, b, np.where(b != b, a, result))

    return _real(form, 2, compute)


@instruction("testp", REAL)
def _test(form: Form) -> Semantics:
    return Semantics(TESTS[form.need(*TESTS)], [form.type], ["pred"])
