"""Ordinary .cu files compile, and those that do not get a precise error."""

import numpy as np
import pytest

from lanediff import Out
from lanediff.backends.cuda.nvrtc import Nvrtc
from lanediff.backends.cuda.ptx_text import entries_of
from lanediff.backends.frontend.compile import NvccFirst, NvrtcOnly, compile_cuda, list_kernels
from lanediff.backends.frontend.diagnostics import diagnostics
from lanediff.backends.frontend.files import CudaFile
from lanediff.backends.frontend.standins import STANDARD_HEADERS
from lanediff.reference.errors import InputError

toolchain = pytest.mark.toolchain
either_compiler = pytest.mark.parametrize("backend", ["cpu", "nvrtc-cpu"], ids=["nvcc", "NVRTC"])


def results(runnable, count=1):
    return runnable.run(1, out=Out(np.float64, count))["out"].tolist()


@pytest.mark.full
@toolchain
def test_every_stand_in_for_nvrtc_compiles_and_gives_its_names(kernel):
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
    assert results(kernel(source, 1, backend="nvrtc-cpu"), len(values)) == list(values.values())


@toolchain
@either_compiler
def test_includes_and_defines(kernel, write, backend):
    write("#define NEAR BESIDE", "near.h")
    write("#define BESIDE 1", "beside.h")
    write("#define OWN 300", "limits.h")
    far = write("constexpr int FAR = 20;", "elsewhere/far.h")
    source = """
        #include "near.h"
        #include <beside.h>
        #include "limits.h"
        #include <far.h>
        __global__ void k(double* out) { *out = NEAR + FAR + OWN + (SUM); }
    """
    assert results(kernel(source, 1, backend=backend, include=[far.parent], define={"SUM": "1000 + 3000"})) == [4321]


@toolchain
@either_compiler
def test_host_code_in_the_file_and_its_headers_does_no_harm(kernel, write, backend):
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
    assert results(kernel(source, 1, backend=backend)) == [70]


ENTRIES = """
    namespace ns { template <class T, int N> __global__ void fill(T* out) { *out = N; } }
    __global__ void __launch_bounds__(64) twin(double* out) { *out = 1; }
    __global__ void twin(float* out) { *out = 2; }
    __device__ void helper() {}
    static __global__ void hidden(double* out) { *out = 3; }
    namespace { __global__ void nameless(double* out) { *out = 4; } }
"""


@toolchain
@pytest.mark.parametrize("compiler", [NvccFirst(), NvrtcOnly], ids=["nvcc", "NVRTC"])
def test_entry_is_a_cpp_name_and_need_not_be_launched(compiler):
    if compiler is NvrtcOnly:
        compiler = NvrtcOnly(Nvrtc("", (), "sm_90"))
    symbols = {
        "ns::fill<double, 32>": "4fillIdLi32E",
        "(void (*)(double*)) twin": "4twinPd",
        "hidden": "6hidden",
        "nameless": "8nameless",
    }
    compiled = compile_cuda(CudaFile.of_text(ENTRIES), list(symbols), compiler)
    for entry, part in symbols.items():
        assert part in compiled.entries[entry] and compiled.entries[entry] in entries_of(compiled.ptx)
    assert "lanediff_entry" not in compiled.ptx


@toolchain
def test_listed_kernels_can_be_named_as_entries():
    launcher = "template <int N> __global__ void used(int*) {}\nvoid go() { used<7><<<1, 1>>>(0); }"
    file = CudaFile.of_text(ENTRIES + launcher)
    kernels = list_kernels(file)
    assert [kernel.entry for kernel in kernels if not kernel.symbol] == ["fill"]
    whole = sorted(kernel.entry for kernel in kernels if kernel.symbol)
    assert whole == ["(void (*)(double*)) twin", "(void (*)(float*)) twin", "hidden", "nameless", "used<7>"]
    assert len(set(compile_cuda(file, whole).entries.values())) == len(whole)


@pytest.mark.sampled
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


@pytest.mark.full
@toolchain
@pytest.mark.parametrize(
    ("source", "where", "fix"),
    [
        ("int main() {\n}\n__global__ void k(double* out) {\n*out = ; }", "k.cu:4", "correct the first error"),
        ('#include "absent.h"\n__global__ void k(double* out) { *out = N; }', "k.cu:2", "folder to `include`"),
        ('#include "broken.h"', "broken.h:2", "correct the first error"),
        ("int f() { return 1; }\n__global__ void k(double* out) { *out = f(); }", "k.cu:2", "`__device__`"),
        ("// a\n__global__ void k(Settings* out) { out->level = 1; }", "k.cu:2", "declare it"),
        ("// a\nstatic_assert(1 > 2);\n__global__ void k(double* out) {}", "k.cu:2", "`define` values"),
        ("#line 70\n__global__ void k(double* out) { *out = ; }", "k.cu:2", "correct the first error"),
        (
            '__global__ void k(double* out) {\nasm("tcgen05.fence::after_thread_sync;"); }',
            "k.cu:2",
            "--target",
        ),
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
        ({"n": np.int32(1)}, "nothing is given for `x`"),
        ({"n": np.int64(1), "x": np.float32(1)}, "`n` is i64 here, and i32 in the kernel"),
        ({"n": np.float32(1), "x": np.float32(1)}, "`n` is f32 here"),
        ({"n": np.int32(1), "x": np.int32(1)}, "`x` is i32 here, and f32 in the kernel"),
    ]:
        with pytest.raises(InputError, match=message):
            product.run(1, out=Out(np.int32, 1), **scalars)


def test_an_error_of_the_code_generator_is_read_among_warnings():
    log = "k.cu(1): warning #177-D: unused\nh.hpp(300) Error: unsupported operation"
    assert [(error.place, error.message) for error in diagnostics(log)] == [(("h.hpp", 300), "unsupported operation")]
