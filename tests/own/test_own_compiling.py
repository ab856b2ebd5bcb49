"""Ordinary .cu files compile, and those that do not get a precise error."""

import numpy as np
import pytest

from lanediff import Out
from lanediff.backends.cuda.host_code import without_host_code
from lanediff.backends.cuda.own_headers import STANDARD_HEADERS
from lanediff.reference.errors import InputError

toolchain = pytest.mark.toolchain


def results(runnable, count=1):
    return runnable.run(1, out=Out(np.float64, count))["out"].tolist()


@toolchain
def test_every_standard_header_compiles_and_gives_its_names(kernel):
    values = {
        "std::sqrt(2.25f) + sqrt(16) + fmax(1.0f, 2.0) + std::abs(-3)": 10.5,
        "std::numeric_limits<uint16_t>::max() + UINT8_MAX + SHRT_MIN": 65535 + 255 - 32768,
        "FLT_MAX": np.finfo(np.float32).max,
        "DBL_EPSILON": 2.0**-52,
        "-INFINITY": -np.inf,
        "M_PI": np.pi,
        "std::isnan(NAN) + std::is_same_v<std::make_signed_t<unsigned>, std::int32_t>": 2,
        "std::min(3, 4) + max(5, 6) + std::clamp(9, 0, 7)": 16,
        "(std::array<int, 2>{4, 5})[1] + std::make_pair(1, 2).second + std::get<0>(std::make_tuple(3))": 10,
    }
    headers = [*(name for name in STANDARD_HEADERS if "cub" not in name), "cuda_runtime.h", "cuda_fp16.h"]
    includes = "".join(f"#include <{name}>\n" for name in headers)
    stores = "".join(f"out[{at}] = {text};\n" for at, text in enumerate(values))
    source = f"{includes}using namespace std;\n__global__ void k(double* out) {{\n{stores}}}"
    assert results(kernel(source, 1), len(values)) == list(values.values())


@toolchain
def test_includes_and_defines(kernel, write):
    write("#define NEAR 1", "near.h")
    write("#define OWN 300", "limits.h")
    far = write("constexpr int FAR = 20;", "elsewhere/far.h")
    source = """
        #include "near.h"
        #include "limits.h"
        #include <far.h>
        __global__ void k(double* out) { *out = NEAR + FAR + OWN + (SUM); }
    """
    assert results(kernel(source, 1, include=[far.parent], define={"SUM": "1000 + 3000"})) == [4321]


@toolchain
def test_host_code_is_left_out_of_the_file_and_its_headers(kernel, write):
    header = """
        #pragma once
        #include <iostream>
        inline void check(cudaError_t code) { if (code) std::cerr << "}"; }
        __device__ inline int twice(int x) { return 2 * x; }
    """
    write(header, "util/check.cuh")
    source = """
        #include <vector>
        #include "util/check.cuh"
        constexpr int half_of(int n) { return n / 2; }
        static std::vector<int> sizes = {1, 2};
        struct Scale {
            int by;
            void show() const { std::cout << by; }
            __device__ int operator()(int x) const { return x * by; }
        };
        __global__ void k(double* out) { *out = Scale{half_of(10)}(twice(7)); }
        template <class T> void launch(T* out) { k<<<1, 1>>>(out); }
        __host__ void later();
        int main() { double* out; check(cudaMalloc(&out, 1'000)); launch(out); }
    """
    assert results(kernel(source, 1)) == [70]


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("int a; void @f() { g('}', \"};\"); /* } */ } int b;", "int a; int b;"),
        ("struct T { public: @T(int x) : a{x}, b(x) { } int a, b; };", "struct T { public: int a, b; };"),
        ("namespace n { int @table[] = {1, 2}; }", "namespace n { }"),
        ("#define A {\nvoid @f() {\n#if A\ng();\n#endif\n}\nint b;", "#define A { #if A #endif int b;"),
        ("constexpr int @f(int x) { return x; }", "constexpr __host__ __device__ int f(int x) { return x; }"),
        ("void @f() { constexpr int n = g(); }", ""),
        ("void @f() { unclosed", "void f() { unclosed"),
    ],
)
def test_only_the_declaration_goes_and_lines_stay(text, kept):
    before = text.partition("@")[0].split("\n")
    result = without_host_code(text.replace("@", ""), [(len(before), len(before[-1]))])
    assert " ".join(result.split()) == kept
    assert result.count("\n") == text.count("\n")


ENTRIES = """
    namespace ns { template <class T, int N> __global__ void fill(T* out) { *out = N; } }
    __global__ void __launch_bounds__(64) twin(double* out) { *out = 1; }
    __global__ void twin(float* out) { *out = 2; }
    __device__ void helper() {}
"""


@toolchain
@pytest.mark.parametrize(("entry", "value"), [("ns::fill<double, 32>", 32), ("(void (*)(double*)) twin", 1)])
def test_entry_is_a_cpp_name(kernel, entry, value):
    assert results(kernel(ENTRIES, 1, entry)) == [value]


@toolchain
@pytest.mark.parametrize(
    ("entry", "fix"),
    [
        ("twinn", "did you mean `twin`"),
        ("fill<double, 1>", "with its namespace"),
        ("ns::fill", "entry: ns::fill<float, 32>"),
        ("twin", "pick one with a cast"),
        ("helper", "name a `__global__` function"),
    ],
)
def test_bad_entry_gets_its_own_fix(kernel, entry, fix):
    with pytest.raises(InputError, match="does not name a kernel") as caught:
        results(kernel(ENTRIES, 1, entry))
    assert fix in caught.value.fix


@toolchain
@pytest.mark.parametrize(
    ("source", "where", "fix"),
    [
        ("int main() {\n}\n__global__ void k(double* out) {\n*out = ; }", "k.cu:4", "correct the first error"),
        ('// a\n#include "absent.h"', "k.cu:2", "add the header's folder to `include`"),
        ('#include "broken.h"', "broken.h:2", "correct the first error"),
        ("int f() { return 1; }\n__global__ void k(double* out) { *out = f(); }", "k.cu:2", "mark it `__device__`"),
        ("#include <vector>\nstruct Host { std::vector<int> all; };", "k.cu:2", "#ifndef __CUDACC_RTC__"),
    ],
)
def test_compile_error_gives_file_line_and_fix(kernel, write, source, where, fix):
    write("// a\nconstexpr int n = );", "broken.h")
    with pytest.raises(InputError) as caught:
        results(kernel(source, 1))
    assert caught.value.where.endswith(where)
    assert fix in caught.value.fix


@toolchain
def test_arguments_must_match_the_parameters(kernel):
    product = kernel("__global__ void k(int* out, int n, float x) { *out = n * x; }", 1)
    for scalars, message in [
        ({"n": np.int32(1)}, r"parameters of \[8, 4, 4\] bytes, and was given \[8, 4\]"),
        ({"n": np.int64(1), "x": np.float32(1)}, "`n` is i64, but the kernel's parameter 2 is an integer of 32 bits"),
        ({"n": np.float32(1), "x": np.float32(1)}, "`n` is f32, but"),
        ({"n": np.int32(1), "x": np.int32(1)}, "`x` is i32, but the kernel's parameter 3 is f32"),
    ]:
        with pytest.raises(InputError, match=message):
            product.run(1, out=Out(np.int32, 1), **scalars)
