"""Scalar types, and the conversions between their values and their bits."""

from __future__ import annotations

import math
from enum import StrEnum
from fractions import Fraction
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

Array: TypeAlias = npt.NDArray[Any]
MAX_NUMBER_LENGTH = 1200  # an exact decimal f64 has up to 1,100 digits


class Type(StrEnum):
    BOOL = "bool"
    U8 = "u8"
    I8 = "i8"
    U16 = "u16"
    I16 = "i16"
    U32 = "u32"
    I32 = "i32"
    U64 = "u64"
    I64 = "i64"
    F32 = "f32"
    F64 = "f64"

    def __init__(self, name: str) -> None:
        self.bits = 8 if name == "bool" else int(name[1:])
        self.size = self.bits // 8
        self.is_float = name[0] == "f"
        self.is_signed = name[0] == "i"
        self.is_integer = name[0] in "ui"
        self.dtype: np.dtype[Any] = np.dtype(bool if name == "bool" else f"{name[0]}{self.size}")
        self.raw: np.dtype[Any] = np.dtype(f"u{self.size}")
        # A bool in memory is a byte, which may hold poison as well as 0 and 1.
        self.storage = self.raw if name == "bool" else self.dtype
        self.mask = (1 << self.bits) - 1
        self.lowest = -(1 << self.bits - 1) if self.is_signed else 0
        self.highest = 1 if name == "bool" else self.mask + self.lowest

    @property
    def unsigned(self) -> Type:
        return Type(f"u{self.bits}")

    def from_bits(self, bits: int) -> Any:
        """The NumPy scalar with this bit pattern."""
        return _scalar(self, bits)

    def to_bits(self, value: int | float | Fraction) -> int:
        """The bits of a number, rounded once for a float type. Raises ValueError if it does not fit."""
        if self.is_float:
            return int(self.dtype.type(_nearest(value, self)).view(self.raw))
        if not self.lowest <= value <= self.highest or value != int(value):
            raise ValueError(f"{self} holds whole numbers from {self.lowest} to {self.highest}")
        return int(value) & self.mask

    def show(self, bits: int) -> str:
        """A decimal spelling that reads back as the same value."""
        return str(bits) if self is BOOL else str(self.from_bits(bits))

    def hexadecimal(self, bits: int) -> str:
        return f"0x{bits:0{self.bits // 4}x}"


@lru_cache(maxsize=4096)
def _scalar(kind: Type, bits: int) -> Any:
    return kind.raw.type(bits).view(kind.dtype)


def _nearest(value: int | float | Fraction, kind: Type) -> float:
    if isinstance(value, float) and (value == 0 or not math.isfinite(value)):
        return value
    exact, info = abs(Fraction(value)), np.finfo(kind.dtype)
    exponent = exact.numerator.bit_length() - exact.denominator.bit_length()
    exponent -= exact < Fraction(2) ** exponent
    spacing = Fraction(2) ** (max(exponent, int(info.minexp)) - int(info.nmant))
    rounded = round(exact / spacing) * spacing
    if rounded > float(info.max):
        raise ValueError(f"the largest finite {kind} is {info.max!s}")
    return -float(rounded) if value < 0 else float(rounded)


BOOL, U8, I8, U16, I16, U32, I32, U64, I64, F32, F64 = ALL_TYPES = tuple(Type)
TYPES = {kind.value: kind for kind in Type}
INTEGERS = (U8, I8, U16, I16, U32, I32, U64, I64)
FLOATS = (F32, F64)
NUMBERS = INTEGERS + FLOATS
