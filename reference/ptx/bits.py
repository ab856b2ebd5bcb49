"""Logic, shifts and bit fields."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .forms import BITS, WHOLE, WHOLE32, WIDE, Form, Semantics, dtype, instruction, uniform
from .syntax import width

ONE = np.uint64(1)


def _low_bits(count: Any) -> Any:
    """NumPy gives 0 for a shift by the width or more, so this holds for 64 too."""
    return (ONE << count.astype(np.uint64)) - ONE


def _significant(value: Any) -> Any:
    """How many bits an unsigned value needs."""
    high, low = divmod(value.astype(np.uint64), np.uint64(1 << 32))
    return np.where(high > 0, np.frexp(high)[1] + 32, np.frexp(low)[1]).astype(np.uint32)


def _count_limit(form: Form) -> Callable[[Any], Any]:
    return (lambda count: count % 32) if form.need("wrap", "clamp") == "wrap" else lambda count: np.minimum(count, 32)


@instruction("and or xor", f"pred|{BITS}")
def _logic(form: Form) -> Semantics:
    compute = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}[form.opcode]
    if form.opcode == "xor":
        return uniform(form.type, 2, compute)
    zero = dtype(form.type).type(0)
    deciding = zero if form.opcode == "and" else ~zero
    return uniform(form.type, 2, compute, ignores=lambda a, b: (b == deciding, a == deciding))


@instruction("not cnot", f"pred|{BITS}")
def _not(form: Form) -> Semantics:
    return uniform(form.type, 1, np.invert if form.opcode == "not" else lambda a: (a == 0).astype(a.dtype))


@instruction("lop3", "b32")
def _lookup(form: Form) -> Semantics:
    def compute(a: Any, b: Any, c: Any, table: Any) -> Any:
        result = a & 0
        for row in range(8):
            matching = (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
            result = result | matching * (table >> row & 1)
        return result

    return uniform(form.type, 4, compute)


@instruction("shl shr", f"{BITS}|{WHOLE}")
def _shift(form: Form) -> Semantics:
    kind, shift = form.type, np.left_shift if form.opcode == "shl" else np.right_shift
    return Semantics(lambda a, count: shift(a, np.minimum(count, width(kind)).astype(a.dtype)), [kind, "u32"], [kind])


@instruction("shf", "b32")
def _funnel(form: Form) -> Semantics:
    left, limit = form.need("l", "r") == "l", _count_limit(form)

    def compute(low: Any, high: Any, count: Any) -> Any:
        count = limit(count)
        return ((high.astype(np.uint64) << 32 | low) >> (32 - count if left else count)).astype(np.uint32)

    return uniform(form.type, 3, compute)


@instruction("popc clz", "b(32|64)")
def _count(form: Form) -> Semantics:
    bits = width(form.type)
    if form.opcode == "clz":
        return Semantics(lambda a: bits - _significant(a), [form.type], ["u32"])
    return Semantics(lambda a: np.bitwise_count(a).astype(np.uint32), [form.type], ["u32"])


@instruction("bfind", WIDE)
def _find(form: Form) -> Semantics:
    bits, as_shift = width(form.type), form.take("shiftamt")

    def compute(a: Any) -> Any:
        length = _significant(np.where(a < 0, ~a, a))
        return np.where(length == 0, np.uint32(0xFFFFFFFF), bits - length if as_shift else length - np.uint32(1))

    return Semantics(compute, [form.type], ["u32"])


@instruction("brev", "b(32|64)")
def _reverse(form: Form) -> Semantics:
    bits = width(form.type)

    def compute(a: Any) -> Any:
        for step in (1 << power for power in range(bits.bit_length() - 1)):
            alternate = ((1 << bits) - 1) // ((1 << step) + 1)
            a = (a & alternate) << step | (a >> step) & alternate
        return a

    return uniform(form.type, 1, compute)


@instruction("bfe", WIDE)
def _extract(form: Form) -> Semantics:
    kind, bits = form.type, width(form.type)

    def compute(a: Any, position: Any, length: Any) -> Any:
        position, length = position & 255, length & 255
        shifted = a >> np.minimum(position, bits).astype(a.dtype)
        spare = (bits - np.minimum(length, bits)).astype(a.dtype)
        return np.where(length == 0, a.dtype.type(0), shifted << spare >> spare)

    return Semantics(compute, [kind, "u32", "u32"], [kind])


@instruction("bfi", "b(32|64)")
def _insert(form: Form) -> Semantics:
    def compute(field: Any, base: Any, position: Any, length: Any) -> Any:
        mask = _low_bits(length & 255) << (position & 255)
        return (base & ~mask | field.astype(np.uint64) << (position & 255) & mask).astype(base.dtype)

    return Semantics(compute, [form.type, form.type, "u32", "u32"], [form.type])


@instruction("bmsk", "b32")
def _mask(form: Form) -> Semantics:
    limit = _count_limit(form)
    return uniform("b32", 2, lambda position, length: (_low_bits(limit(length)) << limit(position)).astype(np.uint32))


@instruction("szext", WHOLE32)
def _extend(form: Form) -> Semantics:
    limit = _count_limit(form)

    def compute(a: Any, length: Any) -> Any:
        spare = (32 - limit(length)).astype(a.dtype)
        return a << spare >> spare

    return Semantics(compute, [form.type, "u32"], [form.type])


@instruction("fns", "b32")
def _find_nth(form: Form) -> Semantics:
    def compute(mask: Any, base: Any, offset: Any) -> Any:
        found: Any = np.uint32(0xFFFFFFFF)
        remaining = np.maximum(abs(offset.astype(np.int64)), 1)
        for distance in range(32):
            position = (base + distance * np.sign(offset)).astype(np.uint32)
            is_set = mask >> position & 1
            remaining = remaining - is_set
            found = np.where((remaining == 0) & (is_set == 1), position, found)
        return found

    return Semantics(compute, ["b32", "u32", "s32"], ["b32"], unspecified=lambda mask, base, offset: base > 31)


@instruction("prmt", "b32")
def _permute(form: Form) -> Semantics:
    def compute(a: Any, b: Any, selectors: Any) -> Any:
        pool, result = b.astype(np.uint64) << 32 | a, np.uint64(0)
        for place in range(4):
            selector = selectors >> 4 * place
            byte = pool >> (selector & 7) * 8 & 255
            result = result | np.where(selector & 8, (byte >> 7) * 255, byte) << 8 * place
        return result.astype(np.uint32)

    return uniform(form.type, 3, compute)
