"""The floats that are narrower than f32, and pairs. A bfloat16 is worked on as the f32 that it is the top half of."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .forms import Value, dtype
from .rounding import TO_ODD

NAN = np.uint32(0x7FFF)
QUARTER_NAN = np.uint8(0x7F)
TF32_BITS = np.uint32(0xFFFFE000)


class Format(NamedTuple):
    exponent_bits: int
    fraction_bits: int
    has_infinity: bool = True  # if not, the last exponent holds numbers too, and one NaN

    @property
    def bias(self) -> int:
        return (1 << self.exponent_bits - 1) - 1

    @property
    def smallest_normal(self) -> float:
        return 2.0 ** (1 - self.bias)

    @property
    def largest(self) -> float:
        step = 2.0**-self.fraction_bits
        if self.has_infinity:
            return (2 - step) * 2.0**self.bias
        return (2 - 2 * step) * 2.0 ** (self.bias + 1)

    def spacing(self, value: Value) -> Value:
        """Between the format's numbers around an f64."""
        exponent = np.frexp(np.maximum(abs(value), self.smallest_normal))[1] - 1
        return np.ldexp(1.0, exponent - self.fraction_bits)


FORMATS = {
    "e4m3": Format(4, 3, has_infinity=False),
    "e5m2": Format(5, 2),
    "f16": Format(5, 10),
    "bf16": Format(8, 7),
    "tf32": Format(8, 10),
    "f32": Format(8, 23),
    "f64": Format(11, 52),
}


def _every_value(kind: str) -> Value:
    """By its bits. An 8-bit float is an f16 with its last bits left off, and in e4m3 with a smaller exponent."""
    if kind == "f16":
        return np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)
    bits = np.arange(1 << 8, dtype=np.uint16)
    if kind == "e5m2":
        return (bits << 8).view(np.float16).astype(np.float32)
    size = ((bits & 0x7F) << 7).view(np.float16).astype(np.float32) * 256
    size[bits & 0x7F == QUARTER_NAN] = np.nan
    return np.where(bits & 0x80, -size, size)


with np.errstate(invalid="ignore"):
    VALUES = {kind: _every_value(kind) for kind in ("f16", "e4m3", "e5m2")}


def to_f32(kind: str, bits: Value) -> Value:
    """The exact values of f16, bf16, tf32, e4m3 or e5m2 bits, which are held in unsigned integers."""
    if kind == "bf16":
        return (bits.astype(np.uint32) << 16).view(np.float32)
    if kind == "tf32":
        return (bits & TF32_BITS).view(np.float32)
    return VALUES[kind].take(bits)


def to_quarter(kind: str, value: Value) -> Value:
    """The bits of the nearest finite e4m3 or e5m2."""
    layout = FORMATS[kind]
    size = np.minimum(abs(value.astype(np.float64)), layout.largest)
    spacing = layout.spacing(size)
    bits = np.searchsorted(VALUES[kind][: _finite_count(kind)], np.rint(size / spacing) * spacing)
    return np.where(value != value, QUARTER_NAN, bits + 0x80 * np.signbit(value)).astype(np.uint8)


def _finite_count(kind: str) -> int:
    return int(np.isfinite(VALUES[kind][:0x80]).sum())


def is_brain(kind: str) -> bool:
    return kind.startswith("bf")


def is_pair(kind: str) -> bool:
    return kind.endswith("x2")


def working_mode(kind: str, mode: str) -> str:
    """How to round on the way to this type. Rounding twice in one direction does no harm, but to nearest it does."""
    return TO_ODD if is_brain(kind) and mode == "rn" else mode


def split(pair: Value) -> list[Value]:
    """The bits of each half, the low one first."""
    half = np.dtype(f"u{pair.itemsize // 2}")
    return [pair.astype(half), (pair >> 8 * half.itemsize).astype(half)]


def pack(low: Value, high: Value) -> Value:
    half = np.dtype(f"u{low.itemsize}")
    return high.view(half).astype(f"u{2 * half.itemsize}") << 8 * half.itemsize | low.view(half)


def elements(kind: str, value: Value) -> list[Value]:
    """A value as NumPy numbers, the low half of a pair first."""
    element = kind.removesuffix("x2")
    parts = split(value) if is_pair(kind) else [value]
    if element in ("bf16", "e4m3", "e5m2"):
        return [to_f32(element, part) for part in parts]
    return [part.view(dtype(element)) for part in parts]


def assemble(kind: str, parts: Sequence[Value], mode: str = "rn") -> Value:
    if is_brain(kind):
        parts = [_to_bfloat(part, mode) for part in parts]
    return pack(*parts) if is_pair(kind) else parts[0]


def rounded_bits(value: Value, dropped: int, mode: str) -> Value:
    """The bits of an f32 that is not a NaN, with enough added that cutting off the last ones rounds it."""
    bits = value.view(np.uint32)
    ones = (1 << dropped) - 1
    match mode:
        case "rn":
            return bits + (ones >> 1) + (bits >> dropped & 1)
        case "rna":
            return bits + (1 << dropped - 1)
        case "rm":
            return bits + ones * (bits >> 31)
        case "rp":
            return bits + ones * (~bits >> 31)
    return bits


def _to_bfloat(value: Value, mode: str) -> Value:
    bits = rounded_bits(value, 16, mode) >> 16
    if np.count_nonzero(nans := value != value):
        bits = np.where(nans, NAN, bits)
    return bits.astype(np.uint16)
