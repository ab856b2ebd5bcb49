"""Integer arithmetic, as the hardware does it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from lanediff.reference.ptx.syntax.nodes import width

from .forms import WHOLE, WHOLE32, Form, Unknown, Value, dtype
from .meanings import Computation, instruction, uniform

LOW_WORD = 0xFFFFFFFF


def _unsigned(value: Value) -> Value:
    return value.view(f"u{value.itemsize}")


def _doubled(kind: str) -> str:
    if width(kind) == 64:
        raise Unknown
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


@instruction("add sub addc subc", WHOLE)
def _add(form: Form) -> Computation:
    subtract = form.opcode.startswith("sub")
    if form.type == "s32" and form.opcode in ("add", "sub") and form.take("sat"):
        exact = np.subtract if subtract else np.add
        return uniform("s32", 2, lambda a, b: exact(a, b, dtype=np.int64).clip(-(2**31), 2**31 - 1).astype(np.int32))
    return _sum(form, 2, lambda a, b: (a, b), subtract)


@instruction("mul mad madc", WHOLE)
def _multiply(form: Form) -> Computation:
    kind = form.type
    if form.opcode != "madc" and form.take("wide"):
        return _multiply_wide(form)
    products: dict[str, Callable[[Value, Value], Value]] = {"lo": np.multiply, "hi": partial(_high_product, kind)}
    product = products[form.need(*products)]
    if form.opcode == "mul":
        return uniform(kind, 2, product)
    return _sum(form, 3, lambda a, b, c: (product(a, b), c))


def _multiply_wide(form: Form) -> Computation:
    kind = form.type
    wide = _doubled(kind)
    number = dtype(wide)
    if form.opcode == "mul":
        return Computation(lambda a, b: np.multiply(a, b, dtype=number), sources=[kind, kind], results=[wide])
    return Computation(lambda a, b, c: np.multiply(a, b, dtype=number) + c, sources=[kind, kind, wide], results=[wide])


@instruction("mul24 mad24", WHOLE32)
def _multiply24(form: Form) -> Computation:
    shift = {"lo": 0, "hi": 16}[form.need("lo", "hi")]

    def compute(a: Value, b: Value, c: Value = 0) -> Value:
        return (np.multiply(a << 8 >> 8, b << 8 >> 8, dtype=np.int64) >> shift).astype(a.dtype) + c

    return uniform(form.type, 3 if form.opcode == "mad24" else 2, compute)


@instruction("div rem", WHOLE)
def _divide(form: Form) -> Computation:
    def compute(a: Value, b: Value) -> Value:
        floored, rest = np.divmod(a, b)
        quotient = floored + ((rest != 0) & ((a < 0) != (b < 0)))
        result = quotient if form.opcode == "div" else a - quotient * b
        return np.where(b == 0, ~a.dtype.type(0), result)

    division = uniform(form.type, 2, compute)
    return replace(division, unspecified=lambda a, b: b == 0, unspecified_case="a division by zero")


@instruction("min max", WHOLE)
def _extreme(form: Form) -> Computation:
    pick = np.minimum if form.opcode == "min" else np.maximum
    if form.take("relu"):
        return uniform(form.type, 2, lambda a, b: np.maximum(pick(a, b), 0))
    return uniform(form.type, 2, pick)


@instruction("neg abs", "s(16|32|64)")
def _sign(form: Form) -> Computation:
    return uniform(form.type, 1, np.negative if form.opcode == "neg" else np.absolute)


@instruction("sad", WHOLE)
def _absolute_difference(form: Form) -> Computation:
    return uniform(form.type, 3, lambda a, b, c: np.maximum(a, b) - np.minimum(a, b) + c)


def _fields(value: Value, bits: int) -> list[Value]:
    """A 32-bit value as narrower ones of its signedness, lowest first."""
    return [(value << shift >> 32 - bits).astype(np.int64) for shift in range(32 - bits, -1, -bits)]


@instruction("dp4a dp2a", rf"{WHOLE32}\.{WHOLE32}")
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
