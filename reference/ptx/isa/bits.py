"""Logic, shifts and bit fields."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lanediff.reference.ptx.syntax.nodes import width

from .forms import BITS, WHOLE, WHOLE32, WIDE, Form, Value, dtype
from .meanings import Computation, instruction, uniform

ONE = np.uint64(1)
NOT_FOUND = np.uint32(0xFFFFFFFF)
LOGIC = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
SHIFTS = {"shl": np.left_shift, "shr": np.right_shift}
COUNT_LIMITS: dict[str, Callable[[Value], Value]] = {
    "wrap": lambda count: count % 32,
    "clamp": lambda count: np.minimum(count, 32),
}
# The selectors that each mode of `prmt` stands for, by the last two bits of its operand.
PERMUTATIONS = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}


def _low_bits(count: Value) -> Value:
    """NumPy gives 0 for a shift by the width or more, so this holds for 64 too."""
    return (ONE << count.astype(np.uint64)) - ONE


def _significant(value: Value) -> Value:
    """How many bits an unsigned value needs."""
    high, low = divmod(value.astype(np.uint64), np.uint64(1 << 32))
    return np.where(high > 0, np.frexp(high)[1] + 32, np.frexp(low)[1]).astype(np.uint32)


@instruction("and or xor", f"pred|{BITS}", "")
def _logic(form: Form) -> Computation:
    computation = replace(uniform(form.type, 2, LOGIC[form.opcode]), bitwise=(0, 1))
    if form.opcode == "xor":
        return computation
    zero = dtype(form.type).type(0)
    deciding = zero if form.opcode == "and" else ~zero
    return replace(computation, ignores=lambda a, b: (b == deciding, a == deciding))


@instruction("not", f"pred|{BITS}", "")
def _not(form: Form) -> Computation:
    return replace(uniform(form.type, 1, np.invert), bitwise=(0,))


@instruction("cnot", BITS, "")
def _is_zero(form: Form) -> Computation:
    return uniform(form.type, 1, lambda a: (a == 0).astype(a.dtype))


@instruction("lop3", "b32", "{and|or}")
def _lookup(form: Form) -> Computation:
    def compute(a: Value, b: Value, c: Value, table: Value) -> Value:
        result = a & 0
        for row in range(8):
            matching = (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
            result = result | matching * (table >> row & 1)
        return result

    lookup = replace(uniform("b32", 4, compute), immediates={3: range(256)}, bitwise=(0, 1, 2))
    combine = LOGIC.get(form.take(*LOGIC))
    if not combine:
        return lookup

    def with_predicate(a: Value, b: Value, c: Value, table: Value, given: Value) -> tuple[Value, Value]:
        result = compute(a, b, c, table)
        return result, combine(result != 0, given)

    return replace(
        lookup, compute=with_predicate, sources=[*lookup.sources, "pred"], results=["b32", "pred"], bitwise=()
    )


@instruction("shl", BITS, "")
@instruction("shr", f"{BITS}|{WHOLE}", "")
def _shift(form: Form) -> Computation:
    shift = SHIFTS[form.opcode]
    bits = width(form.type)

    def compute(a: Value, count: Value) -> Value:
        return shift(a, np.minimum(count, bits).astype(a.dtype))

    def is_cut_short(a: Value, count: Value) -> Value:
        """For 16 bits, ptxas keeps only the low half of a literal count."""
        return (count > 0xFFFF) & (count & 0xFFFF < bits) & (bits == 16)

    return Computation(compute, sources=[form.type, "u32"], results=[form.type], disputed=is_cut_short, bitwise=(0,))


@instruction("shf", "b32", "l|r wrap|clamp")
def _funnel(form: Form) -> Computation:
    direction = form.need("l", "r")
    limit = COUNT_LIMITS[form.need(*COUNT_LIMITS)]

    def compute(low: Value, high: Value, count: Value) -> Value:
        to_the_right = 32 - limit(count) if direction == "l" else limit(count)
        return ((high.astype(np.uint64) << 32 | low) >> to_the_right).astype(np.uint32)

    return replace(uniform(form.type, 3, compute), bitwise=(0, 1))


@instruction("popc", "b(32|64)", "")
def _population(form: Form) -> Computation:
    return Computation(lambda a: np.bitwise_count(a).astype(np.uint32), sources=[form.type], results=["u32"])


@instruction("clz", "b(32|64)", "")
def _leading_zeros(form: Form) -> Computation:
    bits = width(form.type)
    return Computation(lambda a: bits - _significant(a), sources=[form.type], results=["u32"])


@instruction("bfind", WIDE, "{shiftamt}")
def _find(form: Form) -> Computation:
    bits = width(form.type)
    as_shift = form.take("shiftamt")

    def compute(a: Value) -> Value:
        length = _significant(np.where(a < 0, ~a, a))
        position = bits - length if as_shift else length - np.uint32(1)
        return np.where(length == 0, NOT_FOUND, position)

    return Computation(compute, sources=[form.type], results=["u32"])


@instruction("brev", "b(32|64)", "")
def _reverse(form: Form) -> Computation:
    bits = width(form.type)

    def compute(a: Value) -> Value:
        # Swaps neighbouring bits, then neighbouring pairs, and so on.
        for power in range(bits.bit_length() - 1):
            step = 1 << power
            alternate = ((1 << bits) - 1) // ((1 << step) + 1)
            a = (a & alternate) << step | (a >> step) & alternate
        return a

    return uniform(form.type, 1, compute)


def _is_no_field(*operands: Value) -> Value:
    """The last two, a position and a length, are restricted to a byte."""
    return operands[-2] | operands[-1] > 255


@instruction("bfe", WIDE, "")
def _extract(form: Form) -> Computation:
    bits = width(form.type)

    def compute(a: Value, position: Value, length: Value) -> Value:
        length = length & 255
        shifted = a >> np.minimum(position & 255, bits).astype(a.dtype)
        spare = (bits - np.minimum(length, bits)).astype(a.dtype)
        return np.where(length == 0, a.dtype.type(0), shifted << spare >> spare)

    sources = [form.type, "u32", "u32"]
    return Computation(compute, sources=sources, results=[form.type], machine_specific=_is_no_field, bitwise=(0,))


@instruction("bfi", "b(32|64)", "")
def _insert(form: Form) -> Computation:
    def compute(field: Value, base: Value, position: Value, length: Value) -> Value:
        position = position & 255
        mask = _low_bits(length & 255) << position
        return (base & ~mask | field.astype(np.uint64) << position & mask).astype(base.dtype)

    sources = [form.type, form.type, "u32", "u32"]
    return Computation(compute, sources=sources, results=[form.type], machine_specific=_is_no_field, bitwise=(0, 1))


@instruction("bmsk", "b32", "wrap|clamp")
def _mask(form: Form) -> Computation:
    limit = COUNT_LIMITS[form.need(*COUNT_LIMITS)]
    return uniform("b32", 2, lambda position, length: (_low_bits(limit(length)) << limit(position)).astype(np.uint32))


@instruction("szext", WHOLE32, "wrap|clamp")
def _extend(form: Form) -> Computation:
    limit = COUNT_LIMITS[form.need(*COUNT_LIMITS)]

    def compute(a: Value, length: Value) -> Value:
        spare = (32 - limit(length)).astype(a.dtype)
        return a << spare >> spare

    return Computation(compute, sources=[form.type, "u32"], results=[form.type])


@instruction("fns", "b32", "")
def _find_nth(form: Form) -> Computation:
    def compute(mask: Value, base: Value, offset: Value) -> Value:
        mask, base, offset = (np.expand_dims(value, -1) for value in (mask, base, offset))
        positions = (base + np.arange(32) * np.sign(offset)).astype(np.uint32)  # in the order of the search
        is_set = mask >> positions & 1 == 1
        is_nth = is_set & (is_set.cumsum(axis=-1) == np.maximum(abs(offset.astype(np.int64)), 1))
        return np.where(is_nth, positions, NOT_FOUND).min(axis=-1)

    return Computation(
        compute,
        sources=["b32", "u32", "s32"],
        results=["b32"],
        unspecified=lambda mask, base, offset: base > 31,
        unspecified_case="`fns.b32` of these operands",
        machine_specific=lambda mask, base, offset: offset == -(2**31),  # the ISA takes its absolute value
    )


@instruction("prmt", "b32", f"{{{'|'.join(PERMUTATIONS)}}}")
def _permute(form: Form) -> Computation:
    def compute(a: Value, b: Value, selectors: Value) -> Value:
        pool = b.astype(np.uint64) << 32 | a
        result = np.uint64(0)
        for place in range(4):
            selector = selectors >> 4 * place
            byte = pool >> (selector & 7) * 8 & 255
            sign_fill = (byte >> 7) * 255
            result = result | np.where(selector & 8, sign_fill, byte) << 8 * place
        return result.astype(np.uint32)

    if mode := form.take(*PERMUTATIONS):
        selectors = np.array(PERMUTATIONS[mode], np.uint32)
        return uniform(form.type, 3, lambda a, b, c: compute(a, b, selectors[c & 3]))
    return replace(uniform(form.type, 3, compute), bitwise=(0, 1))
