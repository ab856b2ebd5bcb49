"""Logic, shifts and bit fields."""

from __future__ import annotations

from typing import Any

import numpy as np

from .forms import INTEGER, Form, Semantics, dtype, instruction, uniform
from .syntax import width

ONE = np.uint64(1)


def _low_bits(count: Any) -> Any:
    """NumPy gives 0 for a shift by the width or more, so this holds for 64 too."""
    return (ONE << count.astype(np.uint64)) - ONE


def _significant(value: Any) -> Any:
    """How many bits an unsigned value needs."""
    high, low = divmod(value.astype(np.uint64), np.uint64(1 << 32))
    return np.where(high > 0, np.frexp(high)[1] + 32, np.frexp(low)[1]).astype(np.uint32)


@instruction("and or xor", INTEGER)
def _logic(form: Form) -> Semantics:
    compute = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}[form.opcode]
    if form.opcode == "xor":
        return uniform(form.type, 2, compute)
    zero = dtype(form.type).type(0)
    deciding = zero if form.opcode == "and" else ~zero
    return uniform(form.type, 2, compute, ignores=lambda a, b: (b == deciding, a == deciding))


@instruction("not cnot", INTEGER)
def _not(form: Form) -> Semantics:
    return uniform(form.type, 1, np.invert if form.opcode == "not" else lambda a: (a == 0).astype(a.dtype))


@instruction("lop3", INTEGER)
def _lookup(form: Form) -> Semantics:
    def compute(a: Any, b: Any, c: Any, table: Any) -> Any:
        result = a & 0
        for row in range(8):
            if int(table) >> row & 1:
                result = result | ((a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c))
        return result

    return uniform(form.type, 4, compute)


@instruction("shl shr", INTEGER)
def _shift(form: Form) -> Semantics:
    kind, shift = form.type, np.left_shift if form.opcode == "shl" else np.right_shift
    return Semantics(lambda a, count: shift(a, np.minimum(count, width(kind)).astype(a.dtype)), [kind, "u32"], [kind])


@instruction("shf", INTEGER)
def _funnel(form: Form) -> Semantics:
    left, wraps = form.need("l", "r") == "l", form.need("wrap", "clamp") == "wrap"

    def compute(low: Any, high: Any, count: Any) -> Any:
        count = count % 32 if wraps else np.minimum(count, 32)
        return ((high.astype(np.uint64) << 32 | low) >> (32 - count if left else count)).astype(np.uint32)

    return uniform(form.type, 3, compute)


@instruction("popc clz", INTEGER)
def _count(form: Form) -> Semantics:
    bits = width(form.type)
    if form.opcode == "clz":
        return Semantics(lambda a: bits - _significant(a), [form.type], ["u32"])
    return Semantics(lambda a: np.bitwise_count(a).astype(np.uint32), [form.type], ["u32"])


@instruction("bfind", INTEGER)
def _find(form: Form) -> Semantics:
    bits, as_shift = width(form.type), form.take("shiftamt")

    def compute(a: Any) -> Any:
        length = _significant(np.where(a < 0, ~a, a))
        return np.where(length == 0, np.uint32(0xFFFFFFFF), bits - length if as_shift else length - np.uint32(1))

    return Semantics(compute, [form.type], ["u32"])


@instruction("brev", INTEGER)
def _reverse(form: Form) -> Semantics:
    bits = width(form.type)

    def compute(a: Any) -> Any:
        for step in (1 << power for power in range(bits.bit_length() - 1)):
            alternate = ((1 << bits) - 1) // ((1 << step) + 1)
            a = (a & alternate) << step | (a >> step) & alternate
        return a

    return uniform(form.type, 1, compute)


@instruction("bfe", INTEGER)
def _extract(form: Form) -> Semantics:
    kind, bits = form.type, width(form.type)

    def compute(a: Any, position: Any, length: Any) -> Any:
        position, length = position & 255, length & 255
        shifted = a >> np.minimum(position, bits).astype(a.dtype)
        spare = (bits - np.minimum(length, bits)).astype(a.dtype)
        return np.where(length == 0, a.dtype.type(0), shifted << spare >> spare)

    return Semantics(compute, [kind, "u32", "u32"], [kind])


@instruction("bfi", INTEGER)
def _insert(form: Form) -> Semantics:
    def compute(field: Any, base: Any, position: Any, length: Any) -> Any:
        mask = _low_bits(length & 255) << (position & 255)
        return (base & ~mask | field.astype(np.uint64) << (position & 255) & mask).astype(base.dtype)

    return Semantics(compute, [form.type, form.type, "u32", "u32"], [form.type])


@instruction("bmsk", INTEGER)
def _mask(form: Form) -> Semantics:
    limit: Any = (lambda x: x % 32) if form.need("wrap", "clamp") == "wrap" else lambda x: np.minimum(x, 32)
    return uniform(
        form.type, 2, lambda position, length: (_low_bits(limit(length)) << limit(position)).astype(np.uint32)
    )


@instruction("prmt", INTEGER)
def _permute(form: Form) -> Semantics:
    def compute(a: Any, b: Any, selectors: Any) -> Any:
        pool, result = b.astype(np.uint64) << 32 | a, np.uint64(0)
        for place in range(4):
            selector = selectors >> 4 * place
            byte = pool >> (selector & 7) * 8 & 255
            result = result | np.where(selector & 8, (byte >> 7) * 255, byte) << 8 * place
        return result.astype(np.uint32)

    return uniform(form.type, 3, compute)
