"""Integer arithmetic, as the hardware does it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from lanediff.reference.ptx.syntax.nodes import width

from .forms import WHOLE, WHOLE32, WIDE, Form, Value, dtype
from .halves import elements, is_pair, pack
from .meanings import Computation, instruction, uniform

PAIR = "[su]16x2"
LOW_WORD = 0xFFFFFFFF


def _unsigned(value: Value) -> Value:
    return value.view(f"u{value.itemsize}")


def _is_lowest(value: Value) -> Value:
    """The negative number that has no opposite."""
    return (value < 0) & (value == np.iinfo(value.dtype).min)


def _doubled(kind: str) -> str:
    return f"{kind[0]}{2 * width(kind)}"


def _high_product(kind: str, a: Value, b: Value) -> Value:
    if width(kind) < 64:
        return (np.multiply(a, b, dtype=dtype(_doubled(kind))) >> width(kind)).astype(dtype(kind))
    x = _unsigned(a)
    y = _unsigned(b)
    x_high, x_low = divmod(x, np.uint64(1 << 32))
    y_high, y_low = divmod(y, np.uint64(1 << 32))
    middle = (x_low * y_low >> 32) + (x_high * y_low & LOW_WORD) + (x_low * y_high & LOW_WORD)
    high = x_high * y_high + (x_high * y_low >> 32) + (x_low * y_high >> 32) + (middle >> 32)
    # Read as unsigned, a negative factor is 2^64 too large, which adds the other factor to the high half.
    return (high - y * (a < 0) - x * (b < 0)).view(dtype(kind))


def _sum(form: Form, operands: int, terms: Callable[..., tuple[Value, Value]], subtract: bool = False) -> Computation:
    """`terms` gives the two values to add or subtract.

    A subtraction adds the complement, so its flag means "no borrow". NVIDIA's 128-bit division relies on that.
    """
    kind = form.type
    reads_carry = form.opcode.endswith("c")
    writes_carry = bool(form.take("cc"))
    if not reads_carry and not writes_carry:
        combine = np.subtract if subtract else np.add
        return uniform(kind, operands, lambda *values: combine(*terms(*values)))

    def compute(*values: Value) -> Value:
        a, b = map(_unsigned, terms(*values[:operands]))
        without_carry = a + (~b if subtract else b)
        carry_in = values[-1].astype(a.dtype) if reads_carry else a.dtype.type(subtract)
        total = without_carry + carry_in
        if not writes_carry:
            return total.view(dtype(kind))
        carry_out = (without_carry < a) | (total < without_carry)
        return total.view(dtype(kind)), carry_out.astype(np.uint32)

    sources = [kind] * operands
    results = [kind]
    if reads_carry:
        sources.append("u32")
    if writes_carry:
        results.append("u32")
    return Computation(compute, sources=sources, results=results, reads_carry=reads_carry, writes_carry=writes_carry)


def _saturating(a: Value, b: Value, combine: np.ufunc = np.add) -> Value:
    return combine(a, b, dtype=np.int64).clip(-(2**31), 2**31 - 1).astype(np.int32)


@instruction("add sub", WHOLE, "")
@instruction("add sub", WIDE, "cc")
@instruction("addc subc", WIDE, "{cc}")
def _add(form: Form) -> Computation:
    return _sum(form, 2, lambda a, b: (a, b), subtract=form.opcode.startswith("sub"))


@instruction("add sub", "s32", "sat")
def _add_saturating(form: Form) -> Computation:
    form.need("sat")
    return uniform("s32", 2, partial(_saturating, combine=np.add if form.opcode == "add" else np.subtract))


def _multiply_add(form: Form, product: Callable[[Value, Value], Value]) -> Computation:
    if form.opcode.startswith("mul"):
        return uniform(form.type, 2, product)
    if form.take("sat"):
        return uniform(form.type, 3, lambda a, b, c: _saturating(product(a, b), c))
    return _sum(form, 3, lambda a, b, c: (product(a, b), c))


@instruction("mul mad", WHOLE, "lo|hi")
@instruction("mad", "s32", "hi sat")
@instruction("mad", WIDE, "lo|hi cc")
@instruction("madc", WIDE, "lo|hi {cc}")
def _multiply(form: Form) -> Computation:
    return _multiply_add(form, np.multiply if form.need("lo", "hi") == "lo" else partial(_high_product, form.type))


@instruction("mul mad", "[su](16|32)", "wide")
def _multiply_wide(form: Form) -> Computation:
    form.need("wide")
    kind = form.type
    wide = _doubled(kind)
    number = dtype(wide)
    if form.opcode == "mul":
        return Computation(lambda a, b: np.multiply(a, b, dtype=number), sources=[kind, kind], results=[wide])
    return Computation(lambda a, b, c: np.multiply(a, b, dtype=number) + c, sources=[kind, kind, wide], results=[wide])


@instruction("mul24 mad24", WHOLE32, "lo|hi")
@instruction("mad24", "s32", "hi sat")
def _multiply24(form: Form) -> Computation:
    shift = {"lo": 0, "hi": 16}[form.need("lo", "hi")]

    def product(a: Value, b: Value) -> Value:
        return (np.multiply(a << 8 >> 8, b << 8 >> 8, dtype=np.int64) >> shift).astype(a.dtype)

    return _multiply_add(form, product)


@instruction("div rem", WHOLE, "")
def _divide(form: Form) -> Computation:
    def compute(a: Value, b: Value) -> Value:
        floored, rest = np.divmod(a, b)
        quotient = floored + ((rest != 0) & ((a < 0) != (b < 0)))
        result = quotient if form.opcode == "div" else a - quotient * b
        return np.where(b == 0, ~a.dtype.type(0), result)

    def machine_specific(a: Value, b: Value) -> Value:
        if form.opcode == "rem":
            return (a < 0) | (b < 0)
        return _is_lowest(a) & (b == -1)

    return replace(
        uniform(form.type, 2, compute),
        unspecified=lambda a, b: b == 0,
        unspecified_case="a division by zero",
        machine_specific=machine_specific,
    )


def _on_each_half(kind: str, compute: Callable[[Value, Value], Value]) -> Computation:
    """Or on the whole, if the type is no pair."""
    if not is_pair(kind):
        return uniform(kind, 2, compute)
    return uniform(kind, 2, lambda a, b: pack(*map(compute, elements(kind, a), elements(kind, b))))


@instruction("add", PAIR, "")
def _add_halves(form: Form) -> Computation:
    return _on_each_half(form.type, np.add)


@instruction("min max", f"{WHOLE}|{PAIR}", "")
@instruction("min max", "s32|s16x2", "relu")
def _extreme(form: Form) -> Computation:
    pick = np.minimum if form.opcode == "min" else np.maximum
    if form.take("relu"):
        return _on_each_half(form.type, lambda a, b: np.maximum(pick(a, b), 0))
    return _on_each_half(form.type, pick)


@instruction("neg abs", "s(16|32|64)", "")
def _sign(form: Form) -> Computation:
    if form.opcode == "neg":
        return uniform(form.type, 1, np.negative)
    return replace(uniform(form.type, 1, np.absolute), machine_specific=_is_lowest)


@instruction("sad", WHOLE, "")
def _absolute_difference(form: Form) -> Computation:
    return uniform(form.type, 3, lambda a, b, c: np.maximum(a, b) - np.minimum(a, b) + c)


def _fields(value: Value, bits: int) -> list[Value]:
    """A 32-bit value as narrower ones of its signedness, lowest first."""
    return [(value << shift >> 32 - bits).astype(np.int64) for shift in range(32 - bits, -1, -bits)]


@instruction("dp4a", rf"{WHOLE32}\.{WHOLE32}", "")
@instruction("dp2a", rf"{WHOLE32}\.{WHOLE32}", "lo|hi")
def _dot(form: Form) -> Computation:
    total = "u32" if form.types == ["u32", "u32"] else "s32"
    bits = 8
    first_byte = 0
    if form.opcode == "dp2a":
        bits = 16
        first_byte = {"lo": 0, "hi": 2}[form.need("lo", "hi")]

    def compute(a: Value, b: Value, c: Value) -> Value:
        products = map(np.multiply, _fields(a, bits), _fields(b, 8)[first_byte:])
        return (sum(products) + c).astype(dtype(total))

    return Computation(compute, sources=[*form.types, total], results=[total])
