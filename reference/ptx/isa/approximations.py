"""The approximate float instructions. Each gives the nearest value, says so, and knows what else the ISA allows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import reduce

import numpy as np

from .forms import Form, Value
from .halves import FORMATS, Format, elements
from .meanings import Computation, instruction
from .reals import float_computation
from .rounding import flush, is_subnormal

LARGEST_FAST_DIVISOR = 2.0**126  # `div.approx` multiplies by a reciprocal, which is flushed beyond this
WIDEST_ANGLE = 100 * np.pi  # beyond it, a sine or cosine has no stated error
HARDEST_TANGENT = 0.74609375  # Hopper's `tanh.approx.bf16` of it is off by a little more than the ISA allows
HIGH_WORD = np.uint64(0xFFFFFFFF_00000000)
COARSE_NAN = np.uint64(0x7FFFFFFF_00000000)
COARSE = Format(exponent_bits=11, fraction_bits=20)  # the high word of an f64

# Of the format, the true result and the last operand: how far from the true result the instruction's may be.
Error = Callable[[Format, Value, Value], Value]


def _ulps(count: int) -> Error:
    """They are counted from the nearest value."""
    return lambda layout, true, operand: (count + 0.5) * layout.spacing(true)


def _relative(power: float) -> Error:
    return lambda layout, true, operand: np.maximum(abs(true) * 2**power, layout.spacing(0.0))


def _absolute(power: float) -> Error:
    return lambda layout, true, operand: 2**power


def _of_angles(layout: Format, true: Value, angle: Value) -> Value:
    return np.where(abs(angle) <= 2 * np.pi, 2**-20.5, 2**-14.7)


def _of_logarithms(layout: Format, true: Value, operand: Value) -> Value:
    return 2**-22 * np.maximum(abs(true), 1)


def _fast_quotient(a: Value, b: Value) -> Value:
    return np.where(abs(b) > LARGEST_FAST_DIVISOR, a * (0 / b), a / b)


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "div": np.divide,
    "rcp": np.reciprocal,
    "sqrt": np.sqrt,
    "rsqrt": lambda a: 1 / np.sqrt(a),
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "lg2": np.log2,
    "ex2": np.exp2,
}
ROUNDED_ANYWAY = ("div", "rcp", "sqrt")  # NumPy gives the nearest value in the operands' own type
ERRORS: dict[str, Error] = {
    "div.f32": _ulps(2),
    "rcp.f32": _ulps(1),
    "sqrt.f32": _relative(-23),
    "rsqrt.f32": _relative(-22.9),
    "sin.f32": _of_angles,
    "cos.f32": _of_angles,
    "lg2.f32": _of_logarithms,
    "ex2.f32": _ulps(2),
    "ex2.f16": _relative(-9.9),
    "ex2.bf16": _relative(-7),
    "tanh.f32": _relative(-11),
    "tanh.f16": _absolute(-10.987),
    "tanh.bf16": _absolute(-8),
    "rsqrt.f64": _ulps(2),  # the ISA states none, and NumPy's own takes two roundings
}


def _is_within(layout: Format, result: Value, true: Value, error: Value, flushes: bool) -> Value:
    """An infinity passes if the error could overflow, and with `.ftz`, a zero if it could underflow."""
    is_near = abs(result - true) <= error
    is_near |= np.isinf(result) & (abs(true) + error > layout.largest) & (result * true > 0)
    if flushes:
        is_near |= (result == 0) & (abs(true) - error < layout.smallest_normal)
        is_near &= (result == 0) | (abs(result) >= layout.smallest_normal)
    return is_near


def _is_same(result: Value, true: Value) -> Value:
    return ((result == true) & (np.signbit(result) == np.signbit(true))) | (np.isnan(result) & np.isnan(true))


def _approximation(form: Form, function: Callable[..., Value]) -> Computation:
    kind = form.type
    element = kind.removesuffix("x2")
    layout = FORMATS[element]
    error = ERRORS[f"{form.opcode}.{element}"]
    flushes = "ftz" in form.modifiers
    form.need("approx", "full")

    def nearest(a: Value) -> Value:
        return function(a.astype(np.float64)).astype(a.dtype)

    def allows_one(result: Value, *operands: Value) -> Value:
        exact = [(flush(operand) if flushes else operand).astype(np.float64) for operand in operands]
        true = function(*exact)
        # The ISA tabulates the results of zeros and infinities.
        is_tabulated = reduce(np.logical_or, [(x == 0) | ~np.isfinite(x) for x in exact], ~np.isfinite(true))
        is_near = _is_within(layout, result.astype(np.float64), true, error(layout, true, exact[-1]), flushes)
        return np.where(is_tabulated, _is_same(result, true), is_near)

    def allows(*values: Value) -> Value:
        sides = zip(*(elements(kind, value) for value in values), strict=True)
        return reduce(np.logical_and, [allows_one(*side) for side in sides])

    operands = 2 if form.opcode == "div" else 1
    computation = float_computation(form, operands, function if form.opcode in ROUNDED_ANYWAY else nearest)
    return replace(computation, approximate=True, allows=allows)


@instruction("div", "f32", "full {ftz}")
@instruction("rcp sqrt rsqrt lg2 ex2", "f32", "approx {ftz}")
@instruction("rsqrt", "f64", "approx")
@instruction("ex2", "f16(x2)?", "approx")
@instruction("ex2", "bf16(x2)?", "approx ftz")
@instruction("tanh", "f32|f16(x2)?", "approx")
def _approximated(form: Form) -> Computation:
    return _approximation(form, FUNCTIONS[form.opcode])


@instruction("tanh", "bf16(x2)?", "approx")
def _brain_tangent(form: Form) -> Computation:
    def is_too_hard(value: Value) -> Value:
        return reduce(np.logical_or, [abs(element) == HARDEST_TANGENT for element in elements(form.type, value)])

    return replace(_approximation(form, np.tanh), disputed=is_too_hard)


@instruction("sin cos", "f32", "approx {ftz}")
def _of_an_angle(form: Form) -> Computation:
    computation = _approximation(form, FUNCTIONS[form.opcode])
    return replace(computation, machine_specific=lambda angle: np.isfinite(angle) & (abs(angle) > WIDEST_ANGLE))


@instruction("div", "f32", "approx {ftz}")
def _fast_division(form: Form) -> Computation:
    return replace(_approximation(form, _fast_quotient), machine_specific=lambda a, b: is_subnormal(b))


@instruction("rcp rsqrt", "f64", "approx ftz")
def _coarse(form: Form) -> Computation:
    """It reads and writes only the high word. The ISA states no error, so it is held to that word's last place."""
    function = FUNCTIONS[form.opcode]
    form.need("approx")
    form.need("ftz")

    def high_word(value: Value) -> Value:
        return (value.view(np.uint64) & HIGH_WORD).view(np.float64)

    def compute(a: Value) -> Value:
        result = high_word(flush(function(flush(high_word(a)))))
        return np.where(result != result, COARSE_NAN.view(np.float64), result)

    def allows(result: Value, a: Value) -> Value:
        true = function(flush(high_word(a)))
        is_near = _is_within(COARSE, result, true, 1.5 * COARSE.spacing(true), flushes=True)
        return _is_same(result, compute(a)) | (is_near & (high_word(result) == result))

    return Computation(compute, sources=["f64"], results=["f64"], approximate=True, any_nan=True, allows=allows)
