"""The 16-bit floats and their pairs. A bfloat16 is worked on as the f32 that it is the top half of."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .forms import Value
from .rounding import TO_ODD

NAN = np.uint32(0x7FFF)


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
