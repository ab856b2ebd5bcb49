"""Float arithmetic, as the hardware does it. Approximate instructions give the nearest value, and say so."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .forms import FLOAT, REAL, Form, Value, dtype
from .halves import assemble, elements, working_mode
from .meanings import Computation, Fusion, instruction, uniform
from .rounding import LIMITERS, MODES, flush, fused, quotient, root

ARITHMETIC = {"add": np.add, "sub": np.subtract, "mul": np.multiply}
ROUNDED: dict[str, Callable[..., Value]] = {
    "div": quotient,
    "rcp": lambda a, mode: quotient(a.dtype.type(1), a, mode),
    "sqrt": root,
}
APPROXIMATED: dict[str, Callable[[Value], Value]] = {
    "rsqrt": lambda a: 1 / np.sqrt(a),
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "lg2": np.log2,
    "ex2": np.exp2,
}
TESTS: dict[str, Callable[[Value], Value]] = {
    "finite": np.isfinite,
    "infinite": np.isinf,
    "number": lambda a: a == a,
    "notanumber": lambda a: a != a,
    "normal": lambda a: np.isfinite(a) & (flush(a) == a),
    "subnormal": lambda a: (flush(a) == 0) & (a != 0),
}
LARGEST_FAST_DIVISOR = 2.0**126  # `div.approx` multiplies by a reciprocal, which is flushed beyond this


def _real(form: Form, operands: int, compute: Callable[..., Value]) -> Computation:
    """Adds what all float instructions share: flushing, saturation, one NaN, and the 16-bit formats."""
    kind = form.type
    flushes = form.take("ftz")
    limit = LIMITERS[form.take(*LIMITERS)]

    def single(*values: Value) -> Value:
        if flushes:
            return limit(flush(compute(*map(flush, values))))
        return limit(compute(*values))

    def unpacked(*values: Value) -> Value:
        sides = zip(*(elements(kind, value) for value in values), strict=True)
        return assemble(kind, [single(*side) for side in sides])

    return uniform(kind, operands, single if dtype(kind).kind == "f" else unpacked)


def addition(kind: str) -> Callable[..., Value]:
    """What `add.rn` computes on this type."""
    return _real(Form(f"add.{kind}"), 2, np.add).compute


def _modes(form: Form) -> tuple[str, ...]:
    return MODES if form.has_types(REAL) else ("rn",)


@instruction("add sub mul", FLOAT)
def _arithmetic(form: Form) -> Computation:
    mode = form.take(*_modes(form))
    if not mode:
        fusion = Fusion.PRODUCT if form.opcode == "mul" else Fusion.SUM
        return replace(_real(form, 2, ARITHMETIC[form.opcode]), fusion=fusion)
    if mode == "rn":
        return _real(form, 2, ARITHMETIC[form.opcode])
    if form.opcode == "mul":
        return _real(form, 2, lambda a, b: fused(a, b, np.copysign(a.dtype.type(0), a * b), mode))
    sign = dtype(form.type).type(1 if form.opcode == "add" else -1)
    return _real(form, 2, lambda a, b: fused(b, sign, a, mode))


@instruction("fma mad", FLOAT)
def _fma(form: Form) -> Computation:
    mode = working_mode(form.type, form.need(*_modes(form)))
    return _real(form, 3, lambda a, b, c: fused(a, b, c, mode))


@instruction(" ".join(ROUNDED), REAL)
def _rounded(form: Form) -> Computation:
    function = ROUNDED[form.opcode]
    operands = 2 if form.opcode == "div" else 1
    mode = form.need(*MODES, "approx", "full")
    if mode in MODES:
        return _real(form, operands, lambda *values: function(*values, mode))
    if form.opcode == "div" and mode == "approx":
        return replace(_real(form, 2, _fast_quotient), approximate=True)
    return replace(_real(form, operands, lambda *values: function(*values, "rn")), approximate=True)


def _fast_quotient(a: Value, b: Value) -> Value:
    return np.where(abs(b) > LARGEST_FAST_DIVISOR, a * (0 / b), a / b)


@instruction(" ".join(APPROXIMATED), FLOAT)
def _approximated(form: Form) -> Computation:
    function = APPROXIMATED[form.opcode]
    form.need("approx")
    nearest = _real(form, 1, lambda a: function(a.astype(np.float64)).astype(a.dtype))
    return replace(nearest, approximate=True)


@instruction("neg", FLOAT)
def _negate(form: Form) -> Computation:
    return replace(_real(form, 1, np.negative), fusion=Fusion.PASSES_ON)


@instruction("abs", FLOAT)
def _absolute(form: Form) -> Computation:
    return _real(form, 1, np.absolute)


@instruction("copysign", REAL)
def _copysign(form: Form) -> Computation:
    return uniform(form.type, 2, lambda sign, magnitude: np.copysign(magnitude, sign))


@instruction("min max", FLOAT)
def _extreme(form: Form) -> Computation:
    pick = np.minimum if form.opcode == "min" else np.maximum
    pick_sign = np.bitwise_or if form.opcode == "min" else np.bitwise_and  # -0 is below +0
    keeps_nan = form.take("NaN")

    def compute(a: Value, b: Value) -> Value:
        raw = f"u{a.itemsize}"
        of_equals = pick_sign(a.view(raw), b.view(raw)).view(a.dtype)
        result = np.where(a == b, of_equals, pick(a, b))
        if keeps_nan:
            return result
        return np.where(a != a, b, np.where(b != b, a, result))

    return _real(form, 2, compute)


@instruction("testp", REAL)
def _test(form: Form) -> Computation:
    return Computation(TESTS[form.need(*TESTS)], sources=[form.type], results=["pred"])
