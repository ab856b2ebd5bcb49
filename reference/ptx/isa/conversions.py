"""`cvt`, between any two of the integer and float types."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from lanediff.reference.ptx.syntax.nodes import width

from .forms import HALF, Form, Value, dtype
from .halves import (
    FORMATS,
    TF32_BITS,
    assemble,
    elements,
    is_brain,
    is_pair,
    pack,
    rounded_bits,
    to_f32,
    to_quarter,
    working_mode,
)
from .meanings import Computation, instruction
from .rounding import LIMITERS, MODES, Exact, exact_sum, flush, flush_result, is_subnormal, narrow

INTEGERS = [f"{sign}{bits}" for sign in "su" for bits in (8, 16, 32, 64)]
INTEGER = "[su](8|16|32|64)"
QUARTERS = "(e4m3|e5m2)x2"
TO_WHOLE = {"rni": np.rint, "rzi": np.trunc, "rmi": np.floor, "rpi": np.ceil}
ROUNDING = "|".join(MODES)
WHOLE_ROUNDING = "|".join(TO_WHOLE)
TF32_DROPPED = 13


def _limits(kind: str) -> tuple[int, int]:
    lowest = -(1 << width(kind) - 1) if kind.startswith("s") else 0
    return lowest, lowest + (1 << width(kind)) - 1


def _shared_limits(target: str, source: str) -> tuple[int, int]:
    lows, highs = zip(_limits(target), _limits(source), strict=True)
    return max(lows), min(highs)


# `.sat` is allowed only where it could matter.
NARROWING = "|".join(rf"{to}\.{of}" for to in INTEGERS for of in INTEGERS if _shared_limits(to, of) != _limits(of))


@instruction("cvt", rf"{INTEGER}\.{INTEGER}", "")
@instruction("cvt", NARROWING, "sat")
def _between_integers(form: Form) -> Computation:
    target, source = form.types
    number = dtype(target)
    if not form.take("sat"):
        return Computation(lambda a: a.astype(number), sources=[source], results=[target], bitwise=(0,))
    low, high = _shared_limits(target, source)
    return Computation(lambda a: np.clip(a, low, high).astype(number), sources=[source], results=[target])


@instruction("cvt", r"[su]16\.s32", "pack sat")
@instruction("cvt", r"[su][248]\.s32\.b32", "pack sat")
def _pack(form: Form) -> Computation:
    """The operands are shifted in from the right: the third, if there is one, then the first, then the second."""
    form.need("pack")
    form.need("sat")
    bits = width(form.types[0])
    low, high = _limits(form.types[0])

    def compute(a: Value, b: Value, packed: Value = 0) -> Value:
        for operand in (a, b):
            packed = packed << bits | np.clip(operand, low, high).astype(np.uint32) & (1 << bits) - 1
        return packed

    return Computation(compute, sources=["s32", *form.types[1:]], results=["u32"])


def _float_source(source: str, flushes: bool) -> Callable[[Value], Value]:
    """Gives the operand as an f32 or an f64. `.ftz` concerns only f32."""
    if source in ("f16", "bf16"):
        return lambda value: to_f32(source, value.view(np.uint16))
    if flushes and source == "f32":
        return flush
    return lambda value: value


@instruction("cvt", rf"{INTEGER}\.f32", f"{WHOLE_ROUNDING} {{ftz}} {{sat}}")
@instruction("cvt", rf"{INTEGER}\.f(16|64)", f"{WHOLE_ROUNDING} {{sat}}")
@instruction("cvt", rf"{INTEGER}\.bf16", WHOLE_ROUNDING)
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
        value = to_whole(read(operand).astype(np.float64))
        clipped = np.clip(np.nan_to_num(value), limits.min, below_overflow).astype(number)
        saturated = np.where(value >= float(limits.max), number(limits.max), clipped)
        return np.where(value != value, for_nan, saturated)

    return Computation(compute, sources=[source], results=[target])


def _to_float(form: Form, flushes: bool, exact: Callable[[Value], Exact]) -> Computation:
    """The first operand of a pair is its high half."""
    target, source = form.types
    element = target.removesuffix("x2")
    mode = form.take(*MODES) or "rn"
    limit = LIMITERS[form.take(*LIMITERS)]
    stays_finite = form.take("satfinite")
    largest = FORMATS[element].largest
    working = dtype("f32" if is_brain(target) else element)

    def single(operand: Value) -> Value:
        value, residue = exact(operand)
        if stays_finite:
            value = np.clip(value, -largest, largest)
        result = narrow(value, residue, working, working_mode(target, mode))
        if flushes and target == "f32":
            result = flush_result(result, lambda: narrow(2 * value, residue, working, mode))
        return limit(result)

    def compute(*operands: Value) -> Value:
        return assemble(target, [single(operand) for operand in reversed(operands)], mode)

    sources = [source, source] if is_pair(target) else [source]
    return Computation(compute, sources=sources, results=[target], any_nan=True)


def _exact_wide(value: Value) -> Exact:
    return exact_sum((value >> 32).astype(np.float64) * 2.0**32, (value & 0xFFFFFFFF).astype(np.float64))


@instruction("cvt", rf"f32\.{INTEGER}", f"{ROUNDING} {{ftz}} {{sat}}")
@instruction("cvt", rf"f(16|64)\.{INTEGER}", f"{ROUNDING} {{sat}}")
@instruction("cvt", rf"bf16\.{INTEGER}", ROUNDING)
def _from_integer(form: Form) -> Computation:
    form.take("ftz")  # no integer is subnormal
    if width(form.types[1]) == 64:
        return _to_float(form, False, _exact_wide)
    return _to_float(form, False, lambda a: (a.astype(np.float64), 0.0))


@instruction("cvt", r"f32\.f32", f"{{{WHOLE_ROUNDING}}} {{ftz}} {{sat}}")
@instruction("cvt", r"f16\.f16|f64\.f64", f"{{{WHOLE_ROUNDING}}} {{sat}}")
@instruction("cvt", r"bf16\.bf16", f"{{{WHOLE_ROUNDING}}}")
@instruction("cvt", r"f32\.f16|f64\.f32", "{ftz} {sat}")
@instruction("cvt", r"f64\.f16", "{sat}")
@instruction("cvt", r"f32\.bf16", f"{{{ROUNDING}}} ftz")
@instruction("cvt", r"f(16|64)\.bf16|bf16\.f16", f"{{{ROUNDING}}}")
@instruction("cvt", r"f16\.f32|f32\.f64", f"{ROUNDING} {{ftz}} {{sat}}")
@instruction("cvt", r"f16\.f64", f"{ROUNDING} {{sat}}")
@instruction("cvt", r"bf16\.f32", f"{ROUNDING} {{ftz}}")
@instruction("cvt", r"bf16\.f64", ROUNDING)
@instruction("cvt", rf"{HALF}\.f32", "rn|rz relu|satfinite|relu.satfinite")
@instruction("cvt", r"b?f16x2\.f32", "rn|rz")
def _between_floats(form: Form) -> Computation:
    flushes = bool(form.take("ftz"))
    read = _float_source(form.types[1], flushes)
    if to_whole := TO_WHOLE.get(form.take(*TO_WHOLE)):
        return _to_float(form, flushes, lambda operand: (to_whole(read(operand)), 0.0))
    conversion = _to_float(form, flushes, lambda operand: (read(operand), 0.0))
    if flushes and form.types == ["f16", "f32"] and {"rm", "rp"} & {*form.modifiers}:
        return replace(conversion, disputed=is_subnormal)  # ptxas ignores this `.ftz`
    return conversion


@instruction("cvt", r"f32\.bf16", f"{{{ROUNDING}}}")
def _widen_brain(form: Form) -> Computation:
    """A shift, which keeps a NaN's bits."""
    form.take(*MODES)
    return Computation(partial(to_f32, "bf16"), sources=["bf16"], results=["f32"], any_nan=True)


@instruction("cvt", r"tf32\.f32", "rna {satfinite}", "rn|rz {relu}")
def _to_tf32(form: Form) -> Computation:
    mode = form.need("rna", "rn", "rz")
    limit = LIMITERS[form.take("relu")]
    largest = np.float32(FORMATS["tf32"].largest if form.take("satfinite") else np.inf)

    def compute(operand: Value) -> Value:
        value = limit(np.clip(operand, -largest, largest))
        return np.where(value != value, value.view(np.uint32), rounded_bits(value, TF32_DROPPED, mode)) & TF32_BITS

    def loses_nan(operand: Value) -> Value:
        """ptxas cuts a NaN as it would a number, and for `.satfinite` takes one step off it."""
        return (operand != operand) & (operand.view(np.uint32) & 0x7FFFFF < 2 << TF32_DROPPED) & (mode == "rna")

    return Computation(compute, sources=["f32"], results=["tf32"], any_nan=True, disputed=loses_nan)


@instruction("cvt", rf"{QUARTERS}\.(f32|f16x2)", "rn satfinite {relu}")
def _to_quarters(form: Form) -> Computation:
    target, source = form.types
    form.need("rn")
    form.need("satfinite")
    limit = LIMITERS[form.take("relu")]

    def compute(*operands: Value) -> Value:
        values = [value for operand in reversed(operands) for value in elements(source, operand)]
        return pack(*(to_quarter(target.removesuffix("x2"), limit(value)) for value in values))

    sources = [source] if is_pair(source) else [source, source]
    return Computation(compute, sources=sources, results=[target], any_nan=True)


@instruction("cvt", rf"f16x2\.{QUARTERS}", "rn {relu}")
def _from_quarters(form: Form) -> Computation:
    target, source = form.types
    form.need("rn")
    limit = LIMITERS[form.take("relu")]

    def compute(operand: Value) -> Value:
        return pack(*(limit(value.astype(np.float16)) for value in elements(source, operand)))

    return Computation(compute, sources=[source], results=[target], any_nan=True)
