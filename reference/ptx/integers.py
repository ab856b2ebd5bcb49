"""Integer arithmetic, as the hardware does it."""

from __future__ import annotations

from typing import Any

import numpy as np

from .forms import WHOLE, WHOLE32, Form, Semantics, Unknown, dtype, instruction, uniform
from .syntax import width


def _unsigned(value: Any) -> Any:
    return value.view(f"u{value.itemsize}")


def _doubled(kind: str) -> str:
    if width(kind) == 64:
        raise Unknown
    return f"{kind[0]}{2 * width(kind)}"


def _high_product(kind: str, a: Any, b: Any) -> Any:
    if width(kind) < 64:
        return (np.multiply(a, b, dtype=dtype(_doubled(kind))) >> width(kind)).astype(dtype(kind))
    x, y = _unsigned(a), _unsigned(b)
    (x1, x0), (y1, y0) = divmod(x, np.uint64(1 << 32)), divmod(y, np.uint64(1 << 32))
    middle = (x0 * y0 >> 32) + (x1 * y0 & 0xFFFFFFFF) + (x0 * y1 & 0xFFFFFFFF)
    high = x1 * y1 + (x1 * y0 >> 32) + (x0 * y1 >> 32) + (middle >> 32)
    return (high - y * (a < 0) - x * (b < 0)).view(dtype(kind))


def _with_carry(form: Form, operands: int, terms: Any, subtract: bool = False) -> Semantics:
    """`terms` gives the two values to add or subtract.

    A subtraction adds the complement, so its flag means "no borrow". NVIDIA's 128-bit division relies on that.
    """
    kind, reads, writes = form.type, form.opcode.endswith("c"), bool(form.take("cc"))

    def compute(*values: Any) -> Any:
        a, b = map(_unsigned, terms(*values[:operands]))
        partial = a + (~b if subtract else b)
        total = partial + (values[-1].astype(a.dtype) if reads else a.dtype.type(subtract))
        carry = (partial < a) | (total < partial)
        return (total.view(dtype(kind)), carry.astype(np.uint32)) if writes else total.view(dtype(kind))

    if not reads and not writes:
        return uniform(kind, operands, lambda *values: (np.subtract if subtract else np.add)(*terms(*values)))
    sources, results = [kind] * operands + ["u32"] * reads, [kind] + ["u32"] * writes
    return Semantics(compute, sources, results, reads_carry=reads, writes_carry=writes)


@instruction("add sub addc subc", WHOLE)
def _add(form: Form) -> Semantics:
    subtract = form.opcode.startswith("sub")
    if form.type == "s32" and form.opcode in ("add", "sub") and form.take("sat"):
        exact = np.subtract if subtract else np.add
        return uniform("s32", 2, lambda a, b: exact(a, b, dtype=np.int64).clip(-(2**31), 2**31 - 1).astype(np.int32))
    return _with_carry(form, 2, lambda a, b: (a, b), subtract)


@instruction("mul mad madc", WHOLE)
def _multiply(form: Form) -> Semantics:
    kind, half = form.type, form.need("lo", "hi", *["wide"] * (form.opcode != "madc"))
    if half == "wide":
        wide = _doubled(kind)
        sources = [kind, kind] + [wide] * (form.opcode == "mad")
        return Semantics(lambda a, b, c=0: np.multiply(a, b, dtype=dtype(wide)) + c, sources, [wide])
    product: Any = np.multiply if half == "lo" else lambda a, b: _high_product(kind, a, b)
    if form.opcode == "mul":
        return uniform(kind, 2, product)
    return _with_carry(form, 3, lambda a, b, c: (product(a, b), c))


@instruction("mul24 mad24", WHOLE32)
def _multiply24(form: Form) -> Semantics:
    kind, shift = form.type, 16 * (form.need("lo", "hi") == "hi")

    def compute(a: Any, b: Any, c: Any = 0) -> Any:
        return (np.multiply(a << 8 >> 8, b << 8 >> 8, dtype=np.int64) >> shift).astype(dtype(kind)) + c

    return uniform(kind, 2 + (form.opcode == "mad24"), compute)


@instruction("div rem", WHOLE)
def _divide(form: Form) -> Semantics:
    def compute(a: Any, b: Any) -> Any:
        floored, rest = np.divmod(a, b)
        quotient = floored + ((rest != 0) & ((a < 0) != (b < 0)))
        return np.where(b == 0, ~a.dtype.type(0), quotient if form.opcode == "div" else a - quotient * b)

    return uniform(form.type, 2, compute, unspecified=lambda a, b: b == 0)


@instruction("min max", WHOLE)
def _extreme(form: Form) -> Semantics:
    pick = np.minimum if form.opcode == "min" else np.maximum
    return uniform(form.type, 2, (lambda a, b: np.maximum(pick(a, b), 0)) if form.take("relu") else pick)


@instruction("neg abs", "s(16|32|64)")
def _sign(form: Form) -> Semantics:
    return uniform(form.type, 1, np.negative if form.opcode == "neg" else np.absolute)


@instruction("sad", WHOLE)
def _sad(form: Form) -> Semantics:
    return uniform(form.type, 3, lambda a, b, c: np.maximum(a, b) - np.minimum(a, b) + c)


def _fields(value: Any, bits: int) -> list[Any]:
    """A 32-bit value as narrower ones of its signedness, lowest first."""
    return [(value << shift >> 32 - bits).astype(np.int64) for shift in range(32 - bits, -1, -bits)]


@instruction("dp4a dp2a", rf"{WHOLE32}\.{WHOLE32}")
def _dot(form: Form) -> Semantics:
    total = "u32" if form.types == ["u32", "u32"] else "s32"
    bits, skipped = (8, 0) if form.opcode == "dp4a" else (16, 2 * (form.need("lo", "hi") == "hi"))

    def compute(a: Any, b: Any, c: Any) -> Any:
        return (sum(map(np.multiply, _fields(a, bits), _fields(b, 8)[skipped:])) + c).astype(dtype(total))

    return Semantics(compute, [*form.types, total], [total])
