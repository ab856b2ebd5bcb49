"""What the CUDA C++ lowering knows about each type. A type that has no row here cannot be lowered."""

from __future__ import annotations

from dataclasses import dataclass

from lanediff.reference.types import BF16, BOOL, F16, F32, F64, HALVES, I8, I16, I32, I64, U8, U16, U32, U64, Type


@dataclass(frozen=True)
class CudaType:
    c_name: str  # the emitted code has a typedef from this to the language's name
    literal: str  # around the bits, written as a number
    promotion: str  # the cast that picks an overload of a function that has none for this type


@dataclass(frozen=True)
class IntegerForms:
    wraps_in: Type  # signed overflow is undefined, so arithmetic is done in an unsigned type no narrower than `int`
    suffix: str  # of `__clz` and its kin
    saturates_to: str  # as in `__float2int_rz`


@dataclass(frozen=True)
class FloatForms:
    suffix: str  # of `sqrt` and its kin
    to_bits: str
    from_bits: str


CUDA_TYPES = {
    BOOL: CudaType("bool", "{}", "(int)"),
    U8: CudaType("unsigned char", "(u8){}u", "(int)"),
    I8: CudaType("signed char", "(i8){}u", "(int)"),
    U16: CudaType("unsigned short", "(u16){}u", "(int)"),
    I16: CudaType("short", "(i16){}u", "(int)"),
    U32: CudaType("unsigned", "{}u", ""),
    I32: CudaType("int", "(i32){}u", ""),
    U64: CudaType("unsigned long long", "{}ull", ""),
    I64: CudaType("long long", "(i64){}ull", ""),
    F32: CudaType("float", "__uint_as_float({}u)", ""),
    F64: CudaType("double", "__longlong_as_double({}ull)", ""),
    F16: CudaType("half_of<0>", "f16::of_bits({}u)", "(float)"),
    BF16: CudaType("half_of<1>", "bf16::of_bits({}u)", "(float)"),
}
INTEGER_FORMS = {
    U8: IntegerForms(U32, "", "int"),
    I8: IntegerForms(U32, "", "int"),
    U16: IntegerForms(U32, "", "int"),
    I16: IntegerForms(U32, "", "int"),
    U32: IntegerForms(U32, "", "uint"),
    I32: IntegerForms(U32, "", "int"),
    U64: IntegerForms(U64, "ll", "ull"),
    I64: IntegerForms(U64, "ll", "ll"),
}
FLOAT_FORMS = {
    F32: FloatForms("f", "__float_as_uint", "__uint_as_float"),
    F64: FloatForms("", "__double_as_longlong", "__longlong_as_double"),
    # A half converts itself to a float and back, so most rows compute in f32. To round that again does no harm.
    **dict.fromkeys(HALVES, FloatForms("f", "__float_as_uint", "__uint_as_float")),
}
# These need no header, which not every compiler has.
HALF_DEFINITION = """\
template <int is_bf16> struct half_of {
    unsigned short bits;
    half_of() = default;
    __device__ half_of(float x) {
        if (is_bf16) asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x));
        else asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    }
    __device__ operator float() const {
        float x;
        if (is_bf16) asm("cvt.f32.bf16 %0, %1;" : "=f"(x) : "h"(bits));
        else asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
        return x;
    }
    static __device__ half_of of_bits(unsigned short bits) { half_of x; x.bits = bits; return x; }
    // To round these to a float first could round them twice.
    static __device__ half_of of_f64(double x) { half_of h; ROUND("f64", "d"); return h; }
    static __device__ half_of of_i64(long long x) { half_of h; ROUND("s64", "l"); return h; }
    static __device__ half_of of_u64(unsigned long long x) { half_of h; ROUND("u64", "l"); return h; }
};"""
HALF_ROUNDING = """\
#define ROUND(type, constraint) \\
    if (is_bf16) asm("cvt.rn.bf16." type " %0, %1;" : "=h"(h.bits) : constraint(x)); \\
    else asm("cvt.rn.f16." type " %0, %1;" : "=h"(h.bits) : constraint(x))"""


FLOATS = tuple(FLOAT_FORMS)
INTEGERS = tuple(INTEGER_FORMS)
SIGNED = tuple(kind for kind in INTEGERS if kind.is_signed)
UNSIGNED = tuple(kind for kind in INTEGERS if not kind.is_signed)
NARROW = tuple(kind for kind, forms in INTEGER_FORMS.items() if kind.bits < forms.wraps_in.bits)
