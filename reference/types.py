"""Scalar types, and the conversions between their values and their bits.

A type is one row of `Type`, and nothing is worked out from its spelling. Code that differs by type looks the type up in
a table of its own, so that a new row is an error wherever it is not handled yet.
"""

from __future__ import annotations

import importlib
import math
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

Array: TypeAlias = npt.NDArray[Any]
# A NumPy scalar. Its class is known only at run time, and `np.generic` declares no arithmetic.
Scalar: TypeAlias = Any
Number: TypeAlias = int | float | Fraction

MAX_NUMBER_LENGTH = 1200  # an exact decimal f64 has up to 1,100 digits


class Category(Enum):
    BOOL = auto()
    UNSIGNED = auto()
    SIGNED = auto()
    FLOAT = auto()


@dataclass(frozen=True)
class FloatFormat:
    """A layout in the style of IEEE 754: a sign, a biased exponent, and a mantissa whose leading 1 is not stored."""

    exponent_bits: int
    mantissa_bits: int
    has_infinity: bool = True  # if not, the top exponent holds numbers too, and only its last pattern is a NaN

    @cached_property
    def bias(self) -> int:
        return (1 << (self.exponent_bits - 1)) - 1

    @cached_property
    def max_exponent(self) -> int:
        """That of the largest finite value."""
        return self.bias if self.has_infinity else self.bias + 1

    @cached_property
    def min_exponent(self) -> int:
        """That of the smallest normal value."""
        return 1 - self.bias

    @cached_property
    def smallest_normal(self) -> float:
        return 2.0**self.min_exponent

    @cached_property
    def largest(self) -> float:
        steps_below_two = 1 if self.has_infinity else 2
        return (2 - steps_below_two * 2.0**-self.mantissa_bits) * 2.0**self.max_exponent

    def spacing(self, numbers: Array) -> Array:
        """From each of some f64 values, to the next larger magnitude that this format has."""
        exponents = np.where(numbers == 0, self.min_exponent, np.frexp(numbers)[1] - 1)
        places: Array = np.ldexp(1.0, np.maximum(exponents, self.min_exponent) - self.mantissa_bits)
        return places

    def rounded(self, magnitude: Fraction) -> Fraction:
        """To nearest, with ties to even. The result may be over `largest`."""
        exponent = magnitude.numerator.bit_length() - magnitude.denominator.bit_length()
        if magnitude < Fraction(2) ** exponent:
            exponent -= 1
        spacing = Fraction(2) ** (max(exponent, self.min_exponent) - self.mantissa_bits)
        return round(magnitude / spacing) * spacing


class Row(NamedTuple):
    name: str
    bits: int
    category: Category
    dtype_name: str  # in NumPy, or else in ml_dtypes
    float_format: FloatFormat | None = None


class Type(StrEnum):
    """A member equals its name, and `Type("u32")` finds it."""

    BOOL = Row("bool", 8, Category.BOOL, "bool")
    U8 = Row("u8", 8, Category.UNSIGNED, "uint8")
    I8 = Row("i8", 8, Category.SIGNED, "int8")
    U16 = Row("u16", 16, Category.UNSIGNED, "uint16")
    I16 = Row("i16", 16, Category.SIGNED, "int16")
    U32 = Row("u32", 32, Category.UNSIGNED, "uint32")
    I32 = Row("i32", 32, Category.SIGNED, "int32")
    U64 = Row("u64", 64, Category.UNSIGNED, "uint64")
    I64 = Row("i64", 64, Category.SIGNED, "int64")
    F32 = Row("f32", 32, Category.FLOAT, "float32", FloatFormat(exponent_bits=8, mantissa_bits=23))
    F64 = Row("f64", 64, Category.FLOAT, "float64", FloatFormat(exponent_bits=11, mantissa_bits=52))
    F16 = Row("f16", 16, Category.FLOAT, "float16", FloatFormat(exponent_bits=5, mantissa_bits=10))
    BF16 = Row("bf16", 16, Category.FLOAT, "bfloat16", FloatFormat(exponent_bits=8, mantissa_bits=7))
    E4M3 = Row("e4m3", 8, Category.FLOAT, "float8_e4m3fn", FloatFormat(4, 3, has_infinity=False))
    E5M2 = Row("e5m2", 8, Category.FLOAT, "float8_e5m2", FloatFormat(exponent_bits=5, mantissa_bits=2))

    def __new__(cls, name: str, *columns: object) -> Type:
        member = str.__new__(cls, name)
        member._value_ = name
        return member

    def __init__(self, *columns: Any) -> None:
        row = Row(*columns)
        self.bits = row.bits
        self.size = row.bits // 8
        self.mask = (1 << row.bits) - 1

        self.category = row.category
        self.is_float = row.category is Category.FLOAT
        self.is_signed = row.category is Category.SIGNED
        self.is_integer = row.category in (Category.UNSIGNED, Category.SIGNED)
        self._float_format = row.float_format

        self.dtype_name = row.dtype_name
        self.raw: np.dtype[Any] = np.dtype(f"u{self.size}")  # for its bit patterns

        self.lowest = 0
        self.highest = self.mask
        if row.category is Category.SIGNED:
            self.lowest = -(1 << (row.bits - 1))
            self.highest = (1 << (row.bits - 1)) - 1
        elif row.category is Category.BOOL:
            self.highest = 1

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        # Importing ml_dtypes takes several times as long as importing NumPy, and most runs never need it.
        home = np if hasattr(np, self.dtype_name) else importlib.import_module("ml_dtypes")
        scalar: type[np.generic] = getattr(home, self.dtype_name)
        return np.dtype(scalar)

    @cached_property
    def storage(self) -> np.dtype[Any]:
        """In memory a bool is a byte, which may hold poison as well as 0 and 1."""
        return self.raw if self is BOOL else self.dtype

    @property
    def float_format(self) -> FloatFormat:
        if self._float_format is None:
            raise TypeError(f"{self} has no float format")
        return self._float_format

    @property
    def unsigned(self) -> Type:
        """The unsigned integer of the same width."""
        return _UNSIGNED[self.bits]

    def from_bits(self, bits: int) -> Scalar:
        """The NumPy scalar with this bit pattern."""
        return _scalar(self, bits)

    def to_bits(self, value: Number) -> int:
        """The bits of a number, rounded once for a float type. Raises ValueError if it does not fit."""
        if self.is_float:
            return int(self.dtype.type(_nearest(self, value)).view(self.raw))
        if not self.lowest <= value <= self.highest or value != int(value):
            raise ValueError(f"{self} holds whole numbers from {self.lowest} to {self.highest}")
        return int(value) & self.mask

    def show(self, bits: int) -> str:
        """A decimal spelling that reads back as the same value."""
        if self is BOOL:
            return str(bits)
        return str(self.from_bits(bits))

    def hexadecimal(self, bits: int) -> str:
        return f"0x{bits:0{self.bits // 4}x}"


@lru_cache(maxsize=4096)
def _scalar(kind: Type, bits: int) -> Scalar:
    return kind.raw.type(bits).view(kind.dtype)


def _nearest(kind: Type, value: Number) -> float:
    layout = kind.float_format
    if isinstance(value, float) and math.isinf(value) and not layout.has_infinity:
        raise ValueError(f"{kind} has no infinity")
    if isinstance(value, float) and (value == 0 or not math.isfinite(value)):
        return value  # a Fraction has no -0, infinity or NaN
    magnitude = layout.rounded(abs(Fraction(value)))
    if magnitude > layout.largest:
        raise ValueError(f"the largest finite {kind} is {kind.dtype.type(layout.largest)!s}")
    if value < 0:
        return -float(magnitude)
    return float(magnitude)


BOOL = Type.BOOL
U8 = Type.U8
I8 = Type.I8
U16 = Type.U16
I16 = Type.I16
U32 = Type.U32
I32 = Type.I32
U64 = Type.U64
I64 = Type.I64
F32 = Type.F32
F64 = Type.F64
F16 = Type.F16
BF16 = Type.BF16
E4M3 = Type.E4M3
E5M2 = Type.E5M2

_UNSIGNED = {kind.bits: kind for kind in Type if kind.category is Category.UNSIGNED}

# The types of the kernel language. A row of `Type` that is not listed here is not part of it.
INTEGERS: tuple[Type, ...] = (U8, I8, U16, I16, U32, I32, U64, I64)
HALVES: tuple[Type, ...] = (F16, BF16)
FLOATS: tuple[Type, ...] = (F32, F64, *HALVES)
NUMBERS = (*INTEGERS, *FLOATS)
ALL_TYPES = (BOOL, *NUMBERS)
TYPES: dict[str, Type] = {str(kind): kind for kind in ALL_TYPES}

# The arguments of an own kernel may have all of these types.
NARROW_FLOATS: tuple[Type, ...] = (*HALVES, E4M3, E5M2)
ARGUMENT_TYPES: dict[str, Type] = {str(kind): kind for kind in Type}
BY_DTYPE_NAME: dict[str, Type] = {kind.dtype_name: kind for kind in Type}
