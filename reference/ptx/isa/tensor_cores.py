"""The sums that Hopper's tensor cores compute, bit for bit. The ISA promises none of this: it is measured.

A tensor core adds a block of products and one addend in fixed point:

1. Each product is exact. Its exponent is the sum of its factors' exponents, so it lies in [1, 4) times that power of
   two. A subnormal has the least normal exponent, and a zero has none.
2. Every term is cut toward zero, a fixed number of binary places below the largest exponent.
3. The terms are added exactly. The sum is cut toward zero to f32, or rounded to nearest for f16.

A longer row is several blocks, each with the sum of the last for its addend.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lanediff.reference.types import Array

from .halves import to_f32
from .rounding import canonical, fused

# Of matrices of bits, with warps on their last axis: the two factors and the addend.
Product = Callable[[Array, Array, Array], Array]

LEAST_EXPONENTS = {"f32": -126, "tf32": -126, "bf16": -126, "f16": -14, "e5m2": -14, "e4m3": -6}
NO_EXPONENT = -1000
LOWEST_ALIGNMENT = -133  # terms are never cut further down than if one had this exponent
PLAIN_EXPONENTS = 48  # if factors stay within this, f32 holds their products and scales
SUMS_AT_ONCE = 1 << 15  # so that the working arrays stay in the cache


@dataclass(frozen=True)
class Adder:
    blocks: Sequence[Sequence[int]]  # the places along a row that are added together
    places: int = 25  # kept of each term
    fraction: int = 23  # the bits kept of an f32 sum


def in_blocks(depth: int, block: int) -> list[range]:
    return [range(start, start + block) for start in range(0, depth, block)]


def _exponents(values: Array, kind: str) -> Array:
    exponents = (values.view(np.uint32) >> 23).astype(np.uint8).astype(np.int16) - np.int16(127)
    return np.where(values == 0, np.int16(NO_EXPONENT), np.maximum(exponents, np.int16(LEAST_EXPONENTS[kind])))


def _values(bits: Array, kind: str) -> Array:
    values: Array = bits.view(np.float32) if kind == "f32" else to_f32(kind, bits)
    return values


def _powers_of_two(exponents: Array, number: type[np.floating]) -> Array:
    if number is np.float32:
        return ((exponents.astype(np.int32) + 127) << 23).view(np.float32)
    return ((exponents.astype(np.int64) + 1023) << 52).view(np.float64)


@dataclass
class _Factor:
    values: Array
    exponents: Array
    is_plain: bool  # finite, and far from the ends of f32

    @staticmethod
    def of(values: Array, kind: str) -> _Factor:
        exponents = _exponents(values, kind)
        is_tiny = (exponents < -PLAIN_EXPONENTS) & (exponents > NO_EXPONENT)
        return _Factor(values, exponents, exponents.max() <= PLAIN_EXPONENTS and not is_tiny.any())


def _block_sum(a: _Factor, b: _Factor, rows: slice, addend: _Factor, block: Sequence[int], places: int) -> Array:
    """The exact sum of the cut terms, as f64."""
    is_plain = a.is_plain and b.is_plain and addend.is_plain
    number = np.float32 if is_plain else np.float64
    left = a.values[rows, :, None].astype(number, copy=False)
    right = b.values.astype(number, copy=False)

    largest = np.maximum(addend.exponents, np.int16(-2 * PLAIN_EXPONENTS if is_plain else LOWEST_ALIGNMENT))
    exponent = np.empty_like(largest)
    for k in block:
        np.add(a.exponents[rows, k, None], b.exponents[k], out=exponent)
        np.maximum(largest, exponent, out=largest)

    scale = _powers_of_two(places - largest, number)
    term = np.empty(scale.shape, number)
    cut = np.empty(scale.shape, np.int32)
    total = np.zeros(scale.shape, np.int32)  # 16 products stay below 2**31
    for k in block:
        np.multiply(left[:, k], right[k], out=term)
        np.multiply(term, scale, out=term)
        np.copyto(cut, term, casting="unsafe")
        np.add(total, cut, out=total)
    sums: Array = (total.astype(np.float64) + np.trunc(addend.values * scale)) / scale
    if is_plain:
        return sums
    loose = addend.values + sum(left[:, k] * right[k] for k in block)
    return np.where(np.isfinite(loose), sums, loose)


def _rounded(sums: Array, kind: str, fraction: int) -> Array:
    """As f32 values."""
    if kind == "f16":
        return sums.astype(np.float16).astype(np.float32) + np.float32(0)
    cut = (sums.view(np.int64) & -1 << 52 - fraction).view(np.float64)
    is_subnormal = abs(cut) < 2.0**-126
    if is_subnormal.any():
        step = 2.0 ** (-126 - fraction)
        cut = np.where(is_subnormal, np.trunc(cut / step) * step + 0.0, cut)
    return cut.astype(np.float32)


def _bits(values: Array, kind: str) -> Array:
    bits: Array = canonical(values.astype(np.float16) if kind == "f16" else values)
    return bits.view(f"u{bits.itemsize}")


def _sums(a: _Factor, b: _Factor, addends: Array, kind: str, adder: Adder) -> Array:
    sums = np.empty(addends.shape, np.float32)
    step = max(1, SUMS_AT_ONCE // addends[0].size)
    for first in range(0, len(sums), step):
        rows = slice(first, first + step)
        running = addends[rows]
        for block in adder.blocks:
            exact = _block_sum(a, b, rows, _Factor.of(running, kind), block, adder.places)
            running = _rounded(exact, kind, adder.fraction)
        sums[rows] = running
    return sums


def float_product(kinds: Sequence[str], adder: Adder) -> Product:
    """`kinds` are those of the sum, the factors and the addend."""
    d_kind, a_kind, b_kind, c_kind = kinds
    sum_kind = d_kind if d_kind == c_kind else "f32"  # where they differ, the f16 is converted outside the sum

    def product(a: Array, b: Array, c: Array) -> Array:
        left = _Factor.of(_values(a, a_kind), a_kind)
        right = _Factor.of(_values(b, b_kind), b_kind)
        return _bits(_sums(left, right, _values(c, c_kind), sum_kind, adder), d_kind)

    return product


def widened_product(kinds: Sequence[str], depth: int) -> Product:
    """Hopper's `mma` has no 8-bit floats. ptxas makes them f16, multiplies in two halves, and adds the addend last."""
    d_kind, a_kind, b_kind, c_kind = kinds
    adder = Adder([[k for k in range(depth) if k % 4 // 2 == half] for half in (0, 1)])

    def product(a: Array, b: Array, c: Array) -> Array:
        left = _Factor.of(_values(a, a_kind), "f16")
        right = _Factor.of(_values(b, b_kind), "f16")
        sums = _sums(left, right, np.zeros(c.shape, np.float32), d_kind, adder)
        return _bits(sums + _values(c, c_kind), d_kind)

    return product


def double_product(mode: str) -> Product:
    def product(a: Array, b: Array, c: Array) -> Array:
        total = c.view(np.float64)
        for k in range(len(b)):
            left = a[:, k, None].view(np.float64)
            right = b[k].view(np.float64)
            result = fused(left, right, total, mode)
            for operand in (left, total, right):  # a NaN passes through, and the last of these goes first
                result = np.where(np.isnan(operand), operand, result)
            total = result
        return total.view(np.uint64)

    return product


def integer_product(a_kind: str, b_kind: str, saturates: bool) -> Product:
    def by_warp(bits: Array, kind: str) -> Array:
        return bits.view(np.int8 if kind == "s8" else np.uint8).transpose(2, 0, 1).astype(np.float32)

    def product(a: Array, b: Array, c: Array) -> Array:
        products = by_warp(a, a_kind) @ by_warp(b, b_kind)  # exact, since 32 of them stay below 2**24
        total: Array = products.transpose(1, 2, 0).astype(np.int64) + c.view(np.int32)
        if saturates:
            total = np.clip(total, -(2**31), 2**31 - 1)
        return total.astype(np.uint32)

    return product
