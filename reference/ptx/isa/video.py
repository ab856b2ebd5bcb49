"""The video instructions: arithmetic on bytes and halves of registers, one at a time or side by side.

Their selectors arrive as modifiers, such as `a::b0`; `syntax.selectors` puts them there. Parts are worked on as i64.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from .bits import COUNT_LIMITS
from .comparisons import ORDERED
from .forms import WHOLE32, Form, Value
from .meanings import Computation, instruction

Operation = Callable[[Value, Value], Value]


class Part(NamedTuple):
    start: int
    bits: int

    @property
    def mask(self) -> int:
        return (1 << self.bits) - 1 << self.start


PARTS = {"": Part(0, 32), "h0": Part(0, 16), "h1": Part(16, 16), **{f"b{n}": Part(8 * n, 8) for n in range(4)}}
OPERATIONS: dict[str, Operation] = {
    "vadd": np.add,
    "vsub": np.subtract,
    "vabsdiff": lambda a, b: abs(a - b),
    "vavrg": lambda a, b: (a + b + (a + b >= 0)) >> 1,
    "vmin": np.minimum,
    "vmax": np.maximum,
}
SECOND_OPERATIONS: dict[str, Operation] = {"add": np.add, "min": np.minimum, "max": np.maximum}
SCALES = {"": 0, "shr7": 7, "shr15": 15}


def _choices(operand: str, selectors: Iterable[str]) -> str:
    return "|".join(f"{operand}::{selector}" for selector in selectors if selector)


def _side_by_side(letter: str, count: int) -> str:
    """The slots for `count` parts: which of the result's are written, and where each of the operands' comes from."""
    places = "3210"[-count:]
    masks = [letter + "".join(some) for size in range(count) for some in itertools.combinations(places, size + 1)]
    orders = [letter + "".join(order) for order in itertools.product("01234567"[: 2 * count], repeat=count)]
    return f"<{_choices('d', masks)}> <{_choices('a', orders)}> <{_choices('b', orders)}>"


TWO_TYPES = rf"{WHOLE32}\.{WHOLE32}"
THREE_TYPES = rf"{WHOLE32}\.{WHOLE32}\.{WHOLE32}"
TESTS = "|".join(ORDERED)
SOURCE_PARTS = f"<{_choices('a', PARTS)}> <{_choices('b', PARTS)}>"
SCALAR = f"{{add|min|max|{_choices('d', PARTS)}}} {SOURCE_PARTS}"
BOTH = "a::neg.b::neg"  # these cancel, so they go with what one alone does not
HALVES = _side_by_side("h", 2)
BYTES = _side_by_side("b", 4)


def _selector(form: Form, operand: str) -> str:
    chosen = [word for word in form.modifiers if word.startswith((f"{operand}::b", f"{operand}::h"))]
    return form.take(*chosen).partition("::")[2]


def _extract(value: Value, part: Part, kind: str) -> Value:
    """From a u32 or a u64, extended by the sign of `kind`."""
    field = (value >> part.start).astype(f"u{part.bits // 8}")
    return field.view(f"{'i' if kind == 's32' else 'u'}{part.bits // 8}").astype(np.int64)


def _merge(base: Value, part: Part, value: Value) -> Value:
    return base & ~np.uint32(part.mask) | (value << part.start & part.mask).astype(np.uint32)


def _saturate(value: Value, bits: int, kind: str) -> Value:
    lowest = -(1 << bits - 1) if kind == "s32" else 0
    return np.clip(value, lowest, lowest + (1 << bits) - 1)


def _test(form: Form) -> Operation:
    test = ORDERED[form.need(*ORDERED)]
    return lambda a, b: test(a, b).astype(np.int64)


def _scalar(form: Form, types: list[str], operation: Operation) -> Computation:
    target, a_kind, b_kind = types
    d_part, a_part, b_part = (PARTS[_selector(form, operand)] for operand in "dab")
    saturates = form.take("sat")
    second = SECOND_OPERATIONS.get(form.take(*SECOND_OPERATIONS))
    merges = d_part.bits < 32

    def first_step(a: Value, b: Value) -> tuple[Value, Value]:
        """The result before and after saturation."""
        exact = operation(_extract(a, a_part, a_kind), _extract(b, b_part, b_kind))
        return exact, _saturate(exact, d_part.bits, target) if saturates else exact

    def disputed(a: Value, b: Value, c: Value = None) -> Value:
        """ptxas emulates these instructions, and cuts corners."""
        exact, result = first_step(a, b)
        lanes = np.zeros_like(exact, bool)
        if d_part == PARTS["h1"]:  # it merges the result's high half
            lanes |= (result >> 16 ^ result) & 0xFFFF != 0
        if saturates and merges:  # it compares without the sign, and after a shift with the wrong limit
            lanes |= (exact < 0) | ((exact != result) & form.opcode.startswith("vsh"))
        if saturates and target == "u32" and not merges:  # it loses the carry
            lanes |= exact >> 32 > 0
        if second in (np.minimum, np.maximum):  # it first cuts the result to an s32
            lanes |= (result >= 2**31) | (result < (-(2**31) if target == "s32" else 0))
        if second in (np.minimum, np.maximum) and form.opcode == "vset":  # it may take `c` as signed
            lanes = lanes | (c >= 2**31)
        return lanes

    def compute(a: Value, b: Value, c: Value = None) -> Value:
        _, result = first_step(a, b)
        if merges:
            return _merge(c, d_part, result)
        if second:
            result = second(result, _extract(c, PARTS[""], target))
        return result.astype(np.uint32)

    sources = ["b32"] * (3 if second or merges else 2)
    is_plain = a_part.bits == b_part.bits == 32
    return Computation(compute, sources=sources, results=["b32"], disputed=disputed, takes_literals=is_plain)


@instruction("vadd vsub vabsdiff vmin vmax", THREE_TYPES, f"{{sat}} {SCALAR}")
def _scalar_arithmetic(form: Form) -> Computation:
    return _scalar(form, form.types, OPERATIONS[form.opcode])


@instruction("vset", TWO_TYPES, f"{TESTS} {SCALAR}")
def _scalar_comparison(form: Form) -> Computation:
    return _scalar(form, ["u32", *form.types], _test(form))


@instruction("vshl vshr", rf"{TWO_TYPES}\.u32", f"{{sat}} clamp|wrap {SCALAR}")
def _scalar_shift(form: Form) -> Computation:
    limit = COUNT_LIMITS[form.need(*COUNT_LIMITS)]
    if form.opcode == "vshr":
        return _scalar(form, form.types, lambda a, b: a >> limit(b))
    if "sat" in form.modifiers:
        return _scalar(form, form.types, lambda a, b: a << limit(b) + 30 >> 30)  # within the ISA's 34 bits
    return _scalar(form, form.types, lambda a, b: a << limit(b))


@instruction(
    "vmad",
    THREE_TYPES,
    f"{{sat}} {{shr7|shr15}} {{po|c::neg|a::neg|b::neg|{BOTH}|{BOTH}.po|{BOTH}.c::neg}} {SOURCE_PARTS}",
)
def _multiply_add(form: Form) -> Computation:
    _, a_kind, b_kind = form.types
    a_part, b_part = (PARTS[_selector(form, operand)] for operand in "ab")
    negates_product = bool(form.take("a::neg")) != bool(form.take("b::neg"))
    negates_c = bool(form.take("c::neg"))
    plus_one = bool(form.take("po"))
    scale = SCALES[form.take(*SCALES)]
    saturates = form.take("sat")
    final = "s32" if "s32" in (a_kind, b_kind) or negates_product or negates_c else "u32"

    def compute(a: Value, b: Value, c: Value) -> Value:
        # The sum can need 65 bits, so it is made of Python's integers.
        product = np.multiply(_extract(a, a_part, a_kind), _extract(b, b_part, b_kind), dtype=object)
        addend = _extract(c, PARTS[""], final).astype(object)
        total = (-product if negates_product else product) + (-addend if negates_c else addend) + plus_one
        result = np.asarray(total >> scale, object)
        if saturates:
            result = _saturate(result, 32, final)
        return np.asarray(result & 0xFFFFFFFF).astype(np.uint32)

    def disputed(a: Value, b: Value, c: Value) -> Value:
        """ptxas takes every operand as signed, which shows once the sum's high word is used."""
        operands = _extract(a, a_part, a_kind), _extract(b, b_part, b_kind), _extract(c, PARTS[""], final)
        return (np.max(np.broadcast_arrays(*operands), axis=0) >= 2**31) & bool(saturates or scale)

    is_plain = not any("::" in word for word in form.modifiers)
    return Computation(compute, sources=["b32"] * 3, results=["b32"], disputed=disputed, takes_literals=is_plain)


def _simd(form: Form, types: list[str], operation: Operation) -> Computation:
    target, a_kind, b_kind = types
    count = int(form.opcode[-1])
    parts = [Part(start, 32 // count) for start in range(0, 64, 32 // count)]  # of both operands, `a` first

    def places(operand: str, default: range) -> list[int]:
        return [int(digit) for digit in reversed(_selector(form, operand)[1:])] or list(default)

    written = places("d", range(count))
    a_places = places("a", range(count))
    b_places = places("b", range(count, 2 * count))
    saturates = form.take("sat")
    accumulates = form.take("add")

    def compute(a: Value, b: Value, c: Value) -> Value:
        both = b.astype(np.uint64) << 32 | a
        for place in written:
            left = _extract(both, parts[a_places[place]], a_kind)
            right = _extract(both, parts[b_places[place]], b_kind)
            result = operation(left, right)
            if saturates:
                result = _saturate(result, parts[place].bits, target)
            c = c + result.astype(np.uint32) if accumulates else _merge(c, parts[place], result)
        return c

    return Computation(compute, sources=["b32"] * 3, results=["b32"], takes_literals=False)


@instruction(" ".join(f"{name}2" for name in OPERATIONS), THREE_TYPES, f"{{sat|add}} {HALVES}")
@instruction(" ".join(f"{name}4" for name in OPERATIONS), THREE_TYPES, f"{{sat|add}} {BYTES}")
def _simd_arithmetic(form: Form) -> Computation:
    return _simd(form, form.types, OPERATIONS[form.opcode[:-1]])


@instruction("vset2", TWO_TYPES, f"{TESTS} {{add}} {HALVES}")
@instruction("vset4", TWO_TYPES, f"{TESTS} {{add}} {BYTES}")
def _simd_comparison(form: Form) -> Computation:
    return _simd(form, ["u32", *form.types], _test(form))
