"""The 16-bit floats and their pairs. A bfloat16 is worked on as the f32 that it is the top half of."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .forms import Value
from .rounding import TO_ODD

NAN = np.uint32(0x7FFF)


def _every_value(kind: str) -> Value:
    """By its bits. An 8-bit float is an f16 with its last bits left off, and in e4m3 with a smaller exponent."""
    if kind == "f16":
        return np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)
    bits = np.arange(1 << 8, dtype=np.uint16)
    if kind == "e5m2":
        return (bits << 8).view(np.float16).astype(np.float32)
    size = ((bits & 0x7F) << 7).view(np.float16).astype(np.float32) * 256
    size[bits & 0x7F == 0x7F] = np.nan
    return np.where(bits & 0x80, -size, size)


with np.errstate(invalid="ignore"):
    VALUES = {kind: _every_value(kind) for kind in ("f16", "e4m3", "e5m2")}


def to_f32(kind: str, bits: Value) -> Value:
    """The exact values of f16, bf16, tf32, e4m3 or e5m2 bits, which are held in unsigned integers."""
    if kind == "bf16":
        return (bits.astype(np.uint32) << 16).view(np.float32)
    if kind == "tf32":
        return (bits & np.uint32(0xFFFFE000)).view(np.float32)
    return VALUES[kind].take(bits)


def is_brain(kind: str) -> bool:
    return kind.startswith("bf")


def is_pair(kind: str) -> bool:
    return kind.endswith("x2")


def working_mode(kind: str, mode: str) -> str:
    """How to round on the way to this type, so that `assemble` does not round a second time."""
    return TO_ODD if is_brain(kind) else mode


def elements(kind: str, value: Value) -> list[Value]:
    """A value as NumPy numbers, the low half of a pair first."""
    if not is_pair(kind) and not is_brain(kind):
        return [value]
    parts = [value]
    if is_pair(kind):
        parts = [(value >> shift).astype(np.uint16) for shift in (0, 16)]
    if is_brain(kind):
        return [(part.astype(np.uint32) << 16).view(np.float32) for part in parts]
    return [part.view(np.float16) for part in parts]


def assemble(kind: str, parts: Sequence[Value], mode: str = "rn") -> Value:
    if is_brain(kind):
        parts = [_to_bfloat(part, mode) for part in parts]
    return pack(*parts) if is_pair(kind) else parts[0]


def pack(low: Value, high: Value) -> Value:
    return high.view(np.uint16).astype(np.uint32) << 16 | low.view(np.uint16)


def _to_bfloat(value: Value, mode: str) -> Value:
    bits = value.view(np.uint32)
    negative = bits >> 31
    bias = {"rn": 0x7FFF + (bits >> 16 & 1), "rz": 0, "rm": 0xFFFF * negative, "rp": 0xFFFF * (1 - negative)}[mode]
    return np.where(value != value, NAN, (bits + bias) >> 16).astype(np.uint16)
