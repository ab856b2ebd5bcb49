"""Float arithmetic, as the hardware does it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .forms import REAL, Form, Value, dtype
from .halves import assemble, elements, is_brain, working_mode
from .meanings import Computation, Fusion, instruction, uniform
from .rounding import LIMITERS, MODES, flush, flush_result, fused, is_subnormal, quotient, root

ROUNDING = "|".join(MODES)
F16 = "f16(x2)?"
BF16 = "bf16(x2)?"
ARITHMETIC = {"add": np.add, "sub": np.subtract, "mul": np.multiply}
ROUNDED: dict[str, Callable[..., Value]] = {
    "div": quotient,
    "rcp": lambda a, mode: quotient(a.dtype.type(1), a, mode),
    "sqrt": root,
}
TESTS: dict[str, Callable[[Value], Value]] = {
    "finite": np.isfinite,
    "infinite": np.isinf,
    "number": lambda a: a == a,
    "notanumber": lambda a: a != a,
    "normal": lambda a: np.isfinite(a) & (flush(a) == a),
    "subnormal": is_subnormal,
}
# For the instructions that can round up to the smallest normal number: factors of the operands that double the result.
DOUBLING = {"mul": (2, 1), "fma": (2, 1, 2), "mad": (2, 1, 2), "div": (2, 1), "rcp": (0.5,)}
OUT_OF_BOUNDS = 0x7FF7  # the NaN with which a tensor copy fills what lies outside its tensor


def float_computation(form: Form, operands: int, compute: Callable[..., Value]) -> Computation:
    """Adds what all float instructions share: flushing, saturation, one NaN, and the 16-bit formats."""
    kind = form.type
    limit = LIMITERS[form.take(*LIMITERS)]

    def plain(*values: Value) -> Value:
        return limit(compute(*values))

    def doubled(*values: Value) -> Value:
        if form.opcode not in DOUBLING:
            return 2 * compute(*values)
        return compute(*map(np.multiply, values, DOUBLING[form.opcode]))

    def flushing(*values: Value) -> Value:
        values = tuple(map(flush, values))
        return limit(flush_result(compute(*values), lambda: doubled(*values)))

    single = flushing if form.take("ftz") else plain

    def unpacked(*values: Value) -> Value:
        sides = zip(*(elements(kind, value) for value in values), strict=True)
        return assemble(kind, [single(*side) for side in sides])

    return replace(uniform(kind, operands, single if dtype(kind).kind == "f" else unpacked), any_nan=True)


def addition(kind: str) -> Callable[..., Value]:
    """What `add.rn` computes on this type."""
    return float_computation(Form(f"add.{kind}"), 2, np.add).compute


@instruction("add sub mul", "f32", f"{{{ROUNDING}}} {{ftz}} {{sat}}")
@instruction("add sub mul", "f64", f"{{{ROUNDING}}}")
@instruction("add sub mul", F16, "{rn} {ftz} {sat}")
@instruction("add sub mul", BF16, "{rn}")
def _arithmetic(form: Form) -> Computation:
    mode = form.take(*MODES)
    if not mode:
        fusion = Fusion.PRODUCT if form.opcode == "mul" else Fusion.SUM
        return replace(float_computation(form, 2, ARITHMETIC[form.opcode]), fusion=fusion)
    if mode == "rn":
        return float_computation(form, 2, ARITHMETIC[form.opcode])
    if form.opcode == "mul":
        return float_computation(form, 2, lambda a, b: fused(a, b, np.copysign(a.dtype.type(0), a * b), mode))
    sign = dtype(form.type).type(1 if form.opcode == "add" else -1)
    return float_computation(form, 2, lambda a, b: fused(b, sign, a, mode))


@instruction("fma mad", "f32", f"{ROUNDING} {{ftz}} {{sat}}")
@instruction("fma mad", "f64", ROUNDING)
@instruction("fma", F16, "rn {ftz|oob} {sat|relu}")
@instruction("fma", BF16, "rn {oob} {relu}")
def _fma(form: Form) -> Computation:
    mode = form.need(*MODES)
    working = working_mode(form.type, mode)

    def compute(a: Value, b: Value, c: Value) -> Value:
        return fused(a, b, c, working)

    def is_outside(value: Value) -> Value:
        bits = value.view(np.uint32) >> 16 if is_brain(form.type) else value.view(np.uint16)
        return bits & 0x7FFF == OUT_OF_BOUNDS

    def within_bounds(a: Value, b: Value, c: Value) -> Value:
        return np.where(is_outside(a) | is_outside(b), a.dtype.type(0), compute(a, b, c))

    return float_computation(form, 3, within_bounds if form.take("oob") else compute)


@instruction("div rcp sqrt", "f32", f"{ROUNDING} {{ftz}}")
@instruction("div sqrt", "f64", ROUNDING)
@instruction("rcp", "f64", f"{ROUNDING} {{ftz}}")
def _rounded(form: Form) -> Computation:
    function = ROUNDED[form.opcode]
    if form.type == "f64":
        form.take("ftz")  # ptxas takes it on `rcp`, and ignores it
    mode = form.need(*MODES)
    return float_computation(form, 2 if form.opcode == "div" else 1, lambda *values: function(*values, mode))


@instruction("neg abs", f"f32|{F16}", "{ftz}")
@instruction("neg abs", f"f64|{BF16}", "")
def _sign(form: Form) -> Computation:
    if form.opcode == "abs":
        return float_computation(form, 1, np.absolute)
    return replace(float_computation(form, 1, np.negative), fusion=Fusion.PASSES_ON)


@instruction("copysign", REAL, "")
def _copysign(form: Form) -> Computation:
    return uniform(form.type, 2, lambda sign, magnitude: np.copysign(magnitude, sign))


@instruction("min max", f"f32|{F16}", "{ftz} {NaN} {xorsign.abs}")
@instruction("min max", BF16, "{NaN} {xorsign.abs}")
@instruction("min max", "f64", "")
def _extreme(form: Form) -> Computation:
    pick = np.minimum if form.opcode == "min" else np.maximum
    pick_sign = np.bitwise_or if form.opcode == "min" else np.bitwise_and  # -0 is below +0
    keeps_nan = form.take("NaN")

    def compute(a: Value, b: Value) -> Value:
        result = pick(a, b)
        if np.count_nonzero(equal := a == b):
            raw = f"u{a.itemsize}"
            result = np.where(equal, pick_sign(a.view(raw), b.view(raw)).view(a.dtype), result)
        if keeps_nan or not np.count_nonzero(result != result):
            return result
        return np.where(a != a, b, np.where(b != b, a, result))

    def of_magnitudes(a: Value, b: Value) -> Value:
        size = compute(abs(a), abs(b))
        return np.where(np.signbit(a) != np.signbit(b), -size, size)

    return float_computation(form, 2, of_magnitudes if form.take("xorsign") and form.need("abs") else compute)


@instruction("testp", REAL, "|".join(TESTS))
def _test(form: Form) -> Computation:
    return Computation(TESTS[form.need(*TESTS)], sources=[form.type], results=["pred"])
