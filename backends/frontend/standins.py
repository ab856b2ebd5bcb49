"""Stand-ins for the C and C++ headers that nvcc borrows from the host compiler, and that NVRTC lacks."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

PRELUDE = "lanediff_prelude.h"  # what nvcc provides with no #include
MATH_CONSTANTS = {
    "M_E": math.e,
    "M_LOG2E": math.log2(math.e),
    "M_LOG10E": math.log10(math.e),
    "M_LN2": math.log(2),
    "M_LN10": math.log(10),
    "M_PI": math.pi,
    "M_PI_2": math.pi / 2,
    "M_PI_4": math.pi / 4,
    "M_1_PI": 1 / math.pi,
    "M_2_PI": 2 / math.pi,
    "M_2_SQRTPI": 2 / math.sqrt(math.pi),
    "M_SQRT2": math.sqrt(2),
    "M_SQRT1_2": math.sqrt(0.5),
}
MACROS = {
    "INFINITY": "__builtin_bit_cast(float, 0x7F800000u)",
    "HUGE_VALF": "__builtin_bit_cast(float, 0x7F800000u)",
    "HUGE_VAL": "__builtin_bit_cast(double, 0x7FF0000000000000ull)",
    "NAN": "__builtin_bit_cast(float, 0x7FC00000u)",
    **{name: repr(value) for name, value in MATH_CONSTANTS.items()},
}
UNARY_MATH = """
    acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 fabs floor lgamma log log10 log1p log2
    logb nearbyint rint round sin sinh sqrt tan tanh tgamma trunc
"""
BINARY_MATH = "atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder"
OTHER_MATH = "fma frexp ilogb ldexp llrint llround lrint lround modf remquo scalbn"
# C++ does `sqrt(2)` and `fmax(x, 0.0)` in double. NVRTC has only the float and double overloads, so cannot choose.
PROMOTIONS = """
namespace lanediff_prelude {
template <class T> struct number {};
#define LANEDIFF_NUMBER(T) template <> struct number<T> { using type = double; };
LANEDIFF_NUMBER(float) LANEDIFF_NUMBER(double) LANEDIFF_NUMBER(int) LANEDIFF_NUMBER(unsigned) LANEDIFF_NUMBER(long)
LANEDIFF_NUMBER(unsigned long) LANEDIFF_NUMBER(long long) LANEDIFF_NUMBER(unsigned long long)
template <class T> using promoted = typename number<decltype(+T())>::type;
}
#define LANEDIFF_UNARY(f) template <class T, class = lanediff_prelude::promoted<T>, class = decltype(T() % 1)> \\
    __device__ double f(T x) { return f(double(x)); }
#define LANEDIFF_BINARY(f) template <class A, class B, class = lanediff_prelude::promoted<A>> \\
    __device__ lanediff_prelude::promoted<B> f(A a, B b) { return f(double(a), double(b)); }
"""
INTEGER_TYPES = """
    intptr_t intmax_t int8_t int16_t int32_t int64_t int_fast8_t int_fast16_t int_fast32_t int_fast64_t
    int_least8_t int_least16_t int_least32_t int_least64_t
    uintptr_t uintmax_t uint8_t uint16_t uint32_t uint64_t uint_fast8_t uint_fast16_t uint_fast32_t uint_fast64_t
    uint_least8_t uint_least16_t uint_least32_t uint_least64_t
"""
TRAITS = """
    is_same is_integral is_floating_point is_arithmetic is_signed is_unsigned is_pointer is_const is_void is_enum
    is_class is_array is_reference is_convertible is_base_of is_trivially_copyable is_constructible is_invocable
    is_empty is_standard_layout alignment_of extent conjunction disjunction negation
"""
TRANSFORMS = """
    enable_if conditional decay common_type make_signed make_unsigned remove_cv remove_const remove_reference
    remove_pointer remove_extent add_const add_pointer underlying_type invoke_result
"""
ALGORITHMS = """
template <class T> __host__ __device__ constexpr const T& min(const T& a, const T& b) { return b < a ? b : a; }
template <class T> __host__ __device__ constexpr const T& max(const T& a, const T& b) { return a < b ? b : a; }
template <class T> __host__ __device__ constexpr const T& clamp(const T& x, const T& low, const T& high) {
    return x < low ? low : high < x ? high : x;
}
"""
CUB_PARTS = {
    "block": "adjacent_difference discontinuity exchange histogram load merge_sort radix_rank radix_sort reduce scan "
    "shuffle store",
    "warp": "exchange load merge_sort reduce scan store",
    "thread": "load operators reduce scan search store",
}
# Only host code can use these. Any missing header is left out, but finding each takes a compilation.
HOST_ONLY = """
    atomic chrono cctype cerrno cinttypes cstdarg ctime deque exception filesystem fstream functional iomanip iostream
    iterator list map memory mutex numeric optional ostream queue random set sstream stack stdexcept string string_view
    thread unordered_map unordered_set vector ctype.h errno.h getopt.h inttypes.h memory.h omp.h stdarg.h stdbool.h
    sys/time.h sys/types.h time.h unistd.h cuda_profiler_api.h cublas_v2.h curand.h thrust/device_vector.h
    thrust/host_vector.h
"""


def _includes(*names: str) -> str:
    return "".join(f"#include <{name}>\n" for name in names)


def _defines(macros: Mapping[str, object]) -> str:
    return "".join(f"#ifndef {name}\n#define {name} {value}\n#endif\n" for name, value in macros.items())


def _float_limits(prefix: str, dtype: type[np.float32 | np.float64], literal_suffix: str) -> dict[str, object]:
    info = np.finfo(dtype)
    reals = {"MAX": info.max, "MIN": info.tiny, "EPSILON": info.eps, "TRUE_MIN": info.smallest_subnormal}
    counts = {"MANT_DIG": info.nmant + 1, "DIG": info.precision, "MIN_EXP": info.minexp + 1, "MAX_EXP": info.maxexp}
    return {
        **{f"{prefix}_{name}": f"{float(real)!r}{literal_suffix}" for name, real in reals.items()},
        **{f"{prefix}_{name}": f"({count})" for name, count in counts.items()},
    }


def _in_std(names: str, origin: str = "") -> str:
    """Name by name: `using namespace cuda::std` would make `sqrt` ambiguous after `using namespace std`."""
    usings = "".join(f"using {origin}::{name};\n" for name in names.split())
    return f"namespace std {{\n{usings}}}\n"


def _from_libcudacxx(header: str, names: str) -> str:
    return _includes(f"cuda/std/{header}") + _in_std(names, "::cuda::std")


def _also_with_suffix(names: str, suffix: str) -> str:
    return " ".join(f"{name} {name}{suffix}" for name in names.split())


def _prelude() -> str:
    parts = [
        _includes("climits"),
        _defines(MACROS),
        PROMOTIONS,
        *(f"LANEDIFF_UNARY({name})\n" for name in UNARY_MATH.split()),
        *(f"LANEDIFF_BINARY({name})\n" for name in BINARY_MATH.split()),
        "namespace std {}\n",
        "typedef unsigned short ushort;\n",
        "typedef unsigned int uint;\n",
        "typedef unsigned long ulong;\n",
    ]
    return "".join(parts)


def _float_header() -> str:
    return _defines(_float_limits("FLT", np.float32, "f") | _float_limits("DBL", np.float64, "") | {"FLT_RADIX": 2})


def _math_header() -> str:
    functions = _also_with_suffix(f"{UNARY_MATH} {BINARY_MATH} {OTHER_MATH}", "f")
    return _in_std(f"{functions} abs isfinite isinf isnan signbit")


def _type_traits_header() -> str:
    traits = _also_with_suffix(TRAITS, "_v")
    transforms = _also_with_suffix(TRANSFORMS, "_t")
    others = "integral_constant bool_constant true_type false_type void_t"
    return _from_libcudacxx("type_traits", f"{traits} {transforms} {others}")


def _cub_header() -> str:
    """The real one refuses NVRTC, because of its device-wide algorithms, which are launched from the host."""
    headers = [f"cub/{level}/{level}_{part}.cuh" for level, parts in CUB_PARTS.items() for part in parts.split()]
    return _includes(*headers, "cfloat", "cmath", "cstdint", "limits", "type_traits")


# Each is both <cNAME> and <NAME.h>.
_C_HEADERS = {
    "assert": "",
    "float": _float_header(),
    "limits": _includes("cuda/std/climits"),
    "math": _math_header(),
    "stddef": _from_libcudacxx("cstddef", "size_t ptrdiff_t nullptr_t"),
    "stdint": _from_libcudacxx("cstdint", INTEGER_TYPES),
    "stdio": _in_std("printf size_t"),
    "stdlib": _in_std("abs labs llabs malloc free size_t"),
    "string": _in_std("memcpy memset size_t"),
}
_CONTENTS = {
    PRELUDE: _prelude(),
    **dict.fromkeys(HOST_ONLY.split(), ""),
    **{f"c{name}": text for name, text in _C_HEADERS.items()},
    **{f"{name}.h": _includes(f"c{name}") for name in _C_HEADERS},
    "cuda.h": _includes("cstdint") + "#define CUDA_VERSION (__CUDACC_VER_MAJOR__ * 1000 + __CUDACC_VER_MINOR__ * 10)\n",
    "algorithm": f"namespace std {{{ALGORITHMS}}}\n",
    "array": _from_libcudacxx("array", "array"),
    "limits": _from_libcudacxx("limits", "numeric_limits"),
    "tuple": _from_libcudacxx("tuple", "tuple make_tuple tie get"),
    "type_traits": _type_traits_header(),
    "utility": _from_libcudacxx(
        "utility", "pair make_pair swap declval integer_sequence index_sequence make_index_sequence"
    ),
    "cub/cub.cuh": _cub_header(),
}
STANDARD_HEADERS = {name: f"#pragma once\n{text}" for name, text in _CONTENTS.items()}
