"""A file that nvcc compiles, lanediff compiles, with the headers of host code installed or not."""

import os
import shlex
import subprocess
from dataclasses import replace

import numpy as np
import pytest

import lanediff
from lanediff import Out
from lanediff.backends.cuda.acceptance import newest_installed
from lanediff.backends.cuda.assemblers import Assembler
from lanediff.backends.cuda.ptx_text import no_newer_than
from lanediff.backends.frontend import cache, nvcc
from lanediff.backends.frontend.compile import NvccFirst, compile_cuda
from lanediff.backends.frontend.files import CudaFile
from lanediff.backends.lowering import Lowerer
from lanediff.backends.registry import descriptor_of
from lanediff.backends.spec import BackendSpec
from lanediff.reference.errors import InputError, LanediffError
from lanediff.reference.launch.code import OwnKernel
from lanediff.reference.source import Source

pytestmark = pytest.mark.toolchain

NUMBERING = "__global__ void k(int* out) { out[threadIdx.x] = threadIdx.x; }\n"
RACE = "__global__ void k(int* out) { out[0] = threadIdx.x; }\n"
CASE = """
    cuda: {file: k.cu, entry: k, workgroup: 32}
    lanes: 32
    args: {out: {type: i32, count: 32}}
    expect: {out: {iota: 0, count: 32}}
"""
ORDINARY = f"""
    #include <cuda.h>
    #include <cudaTypedefs.h>
    #include <initializer_list>
    #include <strings.h>
    #include <sys/stat.h>
    #include <sys/time.h>
    class Stopwatch {{ timeval began; }};
    struct Word {{ __extension__ union {{ int bits; float value; }}; }};
    {NUMBERING}
    template <class T> void launch(T* out) {{ k<<<1, 32>>>(out); }}
    template void launch<int>(int*);
"""
WITH_LIBRARIES = """
    #include <cublasLt.h>
    #include <nvtx3/nvToolsExt.h>
    #include <torch/extension.h>
    #include "../elsewhere/timer.h"
    #define BIND(name) void name(torch::Tensor t) { k<<<1, 32>>>(t.data_ptr<int>()); }
    static cublasLtHandle_t handle;
    class Plan { cublasLtMatmulDesc_t description; Timer timer; };
    __global__ void k(int* out) { out[threadIdx.x] = (uint8_t)threadIdx.x; }
    BIND(forward)
    BIND(backward)
    torch::Tensor twice(torch::Tensor t) { nvtxRangePush("a"); forward(t); return t; }
    PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("twice", &twice); }
"""


def numbers(runnable):
    return runnable.run(32, out=Out(np.int32, 32))["out"].tolist()


def finding(runnable):
    with pytest.raises((LanediffError, AssertionError), match="race") as caught:
        numbers(runnable)
    return str(caught.value)


@pytest.mark.full
@pytest.mark.parametrize(
    ("source", "backend"),
    [
        pytest.param(ORDINARY, "cpu", id="ordinary"),
        pytest.param(WITH_LIBRARIES, "cpu", id="libraries"),
        pytest.param(WITH_LIBRARIES, "nvrtc-cpu", id="libraries-with-nvrtc"),
        pytest.param(f"template <class T> concept Any = true;\n{NUMBERING}", "cpu", id="c++20"),
    ],
)
def test_a_file_needs_no_edit(kernel, source, backend):
    assert numbers(kernel(source, 32, backend=backend)) == list(range(32))


@pytest.mark.full
@pytest.mark.parametrize("backend", ["cpu", "nvrtc-cpu"])
def test_a_kernel_for_another_gpu_is_refused_and_its_neighbour_is_not(backend):
    compiler = Lowerer(descriptor_of(backend), BackendSpec(backend)).file_compiler
    file = CudaFile.of_text(NUMBERING + '__global__ void newer() { asm("tcgen05.fence::after_thread_sync;"); }')
    assert compile_cuda(file, ["k"], compiler).entries == {"k": "_Z1kPi"}
    with pytest.raises(InputError, match=r"tcgen05\.fence' not supported"):
        compile_cuda(file, ["newer"], compiler)


@pytest.mark.full
def test_a_run_names_the_compiler_of_each_file(write):
    write(NUMBERING, "k.cu")
    write(f"typedef char int64_t;\n{NUMBERING}", "for_nvrtc.cu")
    record = lanediff.run(write(CASE), write(CASE.replace("k.cu", "for_nvrtc.cu"), "other.yaml"), backend="cpu")
    assert record.exit_code == 0
    through_nvcc, through_nvrtc, reason = record.notes
    assert through_nvcc.startswith(".cu files go through nvcc 13.") and through_nvcc.endswith(", for sm_90a")
    assert through_nvrtc.startswith(".cu files go through NVRTC 13.")
    assert reason == "NVRTC is used because nvcc cannot compile for_nvrtc.cu"


def test_a_machine_with_no_host_compiler_uses_nvrtc(cli, write, monkeypatch):
    monkeypatch.setenv("NVCC_CCBIN", "no-such-compiler")
    write(f"#include <cstdint>\n#include <vector>\n{NUMBERING}int main() {{ std::vector<int> all; }}", "k.cu")
    done = cli("run", write(CASE), "--backend", "cpu")
    assert done.returncode == 0 and "NVRTC is used because nvcc does not work here" in done.stdout


@pytest.mark.sampled
@pytest.mark.parametrize("backend", ["cpu", "nvrtc-cpu"])
def test_bytes_reach_the_compiler_as_they_are(tmp_path, backend):
    folder = tmp_path / "caf\xe9, $HOME's"
    folder.mkdir()
    (folder / "last.cuh").write_bytes(b"\xef\xbb\xbf#define LAST(text) text[sizeof(text) - 2]\r\n")
    store = b'__global__ void k(int* out) { out[threadIdx.x] = (unsigned char)LAST("\xe9") + SUM; }'
    (folder / "k.cu").write_bytes(b'// d\xe9j\xe0 vu\r\n#include "last.cuh"\r\n' + store)
    define = {"SUM": "(0, 'a' - \"a b\"[0])"}
    assert numbers(lanediff.cuda_kernel(folder / "k.cu", "k", 32, backend, define=define)) == [0xE9] * 32
    (folder / "k.cu").write_text(RACE)
    assert "k.cu:1: __global__ void k" in finding(lanediff.cuda_kernel(folder / "k.cu", "k", 32, backend))


@pytest.mark.sampled
@pytest.mark.parametrize("backend", ["cpu", "nvrtc-cpu"])
@pytest.mark.parametrize("directive", ["#line 1", '#line 90 "generator.py"'])
def test_a_line_directive_does_not_mislead_the_quotation(kernel, backend, directive):
    source = f"__device__ int unused;\n{directive}\n{RACE}"
    assert f"k.cu:3: {RACE.strip()}" in finding(kernel(source, 32, backend=backend))


@pytest.mark.full
def test_lines_are_cited_in_headers_and_after_host_code_is_cut(kernel, write):
    write(f"// a\n{RACE}", "inner/whole.cuh")
    assert f"inner/whole.cuh:2: {RACE.strip()}" in finding(kernel('#include "inner/whole.cuh"', 32))
    write("#include <absent.h>\nvoid f(Absent a) {\n}\n__device__ void put(int* p) { *p = threadIdx.x; }", "put.cuh")
    said = finding(kernel('#include "put.cuh"\n__global__ void k(int* out) { put(out); }', 32))
    assert "k.cu:2: __global__ void k(int* out) { put(out); } (in put.cuh:4)" in said


@pytest.mark.full
def test_a_missing_header_that_could_change_the_kernel_is_not_left_out(kernel):
    source = f'#include "config.h"\n#ifdef SERIAL\n#define threadIdx blockIdx\n#endif\n{NUMBERING}'
    with pytest.raises(InputError, match=r"cannot find config\.h, and the kernel depends on a macro .* SERIAL"):
        numbers(kernel(source, 32))
    assert numbers(kernel(source, 32, flags=["-USERIAL"])) == list(range(32))


def test_a_missing_header_of_device_code_is_never_left_out(kernel):
    with pytest.raises(InputError, match=r"k\.cu:1: .*\ntraits\.cuh: No such file") as caught:
        numbers(kernel(f'#include "traits.cuh"\n{NUMBERING}', 32))
    assert caught.value.fix == "add the header's folder to `include`."


@pytest.mark.full
def test_an_unclosed_brace_is_not_taken_for_a_wrong_entry(kernel):
    with pytest.raises(InputError, match=r'cannot compile it:\n.*expected a "}"'):
        numbers(kernel(NUMBERING.replace("}", ""), 32))


@pytest.mark.parametrize(("flag", "fix"), [("-arch=sm_80", "--target"), ("-Iinc", "`include`")])
def test_a_flag_that_has_a_setting_of_its_own_is_refused(flag, fix):
    with pytest.raises(InputError, match=fix):
        compile_cuda(replace(CudaFile.of_text(NUMBERING), flags=(flag,)))


@pytest.mark.full
def test_a_macro_that_only_host_code_tests_needs_no_header(kernel):
    source = f'#include "log.h"\n{NUMBERING}void f() {{\n#ifdef VERBOSE\nlog_line();\n#endif\n}}'
    assert numbers(kernel(source, 32)) == list(range(32))


@pytest.mark.sampled
@pytest.mark.parametrize("backend", ["cpu", "nvrtc-cpu"])
def test_an_edited_or_a_new_header_is_seen_at_once(kernel, write, backend):
    far = write("#define FACTOR 2", "far/factor.cuh")
    source = '#include "factor.cuh"\n__global__ void k(int* out) { out[threadIdx.x] = FACTOR; }'
    scaled = kernel(source, 32, backend=backend, include=[far.parent])
    assert numbers(scaled)[0] == 2
    far.write_text("#define FACTOR 3")
    assert numbers(scaled)[0] == 3
    write("#define FACTOR 4", "factor.cuh")
    assert numbers(scaled)[0] == 4


def test_the_cache_spares_a_compilation_and_survives_damage(write, tmp_path, monkeypatch):
    monkeypatch.setenv("LANEDIFF_CACHE", str(tmp_path / "cache"))
    compilations = []
    outcome = nvcc.Nvcc._outcome
    monkeypatch.setattr(nvcc.Nvcc, "_outcome", lambda *args, **more: compilations.append(1) or outcome(*args, **more))
    file = CudaFile.read(write(NUMBERING, "k.cu"))
    first = NvccFirst().compile(file, ["k"])
    assert NvccFirst().compile(file, ["k"]) == first and len(compilations) == 1
    [entry] = (tmp_path / "cache").iterdir()
    entry.write_bytes(entry.read_bytes()[:-9])
    assert NvccFirst().compile(file, ["k"]) == first and len(compilations) == 2


def test_the_cache_drops_what_was_used_least(tmp_path, monkeypatch):
    monkeypatch.setenv("LANEDIFF_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "MAX_BYTES", 1500)
    old, new = (np.random.default_rng(seed).bytes(1000) for seed in (1, 2))
    cache.cached("old", lambda: old)
    os.utime(next(tmp_path.iterdir()), (0, 0))
    cache.cached("new", lambda: new)
    assert cache.cached("new", lambda: b"again") == new
    assert cache.cached("old", lambda: b"again") == b"again"


def test_a_process_compiles_an_unchanged_file_once(write):
    write("#define ONE 1", "one.h")
    path = write(f'#include "one.h"\n{NUMBERING}', "k.cu")
    assert compile_cuda(CudaFile.read(path), ["k"]).ptx is compile_cuda(CudaFile.read(path), ["k"]).ptx


def test_flags_reach_the_compiler():
    file = CudaFile.of_text("__global__ void k(float* x) { x[0] /= x[1]; }")
    assert "div.rn" in compile_cuda(file, ["k"]).ptx
    assert "div.approx" in compile_cuda(replace(file, flags=("--use_fast_math",)), ["k"]).ptx


@pytest.mark.parametrize("target", ["sm_80", "sm_90a", "sm_120a"])
def test_the_preprocessor_gets_the_macros_of_a_plain_compilation(target):
    def macros(*arguments):
        command = [nvcc.installed_nvcc(os.getenv("CUDACXX", "")).path, *arguments, "--dryrun", "k.cu"]
        steps = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        words = [word for step in steps.splitlines() if " -E " in step for word in shlex.split(step)]
        return {word.removeprefix("-D") for word in words if "__CUDA_ARCH" in word}

    assert macros("-E", *nvcc._flags_for(target)) == macros("-ptx", f"-arch={target}")


def test_a_file_with_debugging_information_still_assembles(write):
    text = f"__global__ void other(int* out) {{ *out = 1; }}\n{NUMBERING}"
    kernel = OwnKernel("k", (32, 1, 1), (), Source(text), str(write(text, "k.cu")), flags=("-G",))
    ptx = Lowerer(descriptor_of("cpu"), BackendSpec("cpu")).code(kernel)
    assert Assembler("sm_90", 0).objection(no_newer_than(ptx, newest_installed())) == ""


def test_a_large_file_of_ptx_is_taken(write):
    small = compile_cuda(CudaFile.of_text(NUMBERING), ["k"])
    body = "    add.u32 r, r, 1;\n" * 3000
    others = "".join(f".visible .entry other{n}() {{\n    .reg .u32 r;\n{body}}}\n" for n in range(100))
    path = write(small.ptx + others, "large.ptx")
    assert path.stat().st_size > 6_000_000
    assert numbers(lanediff.cuda_kernel(path, small.entries["k"], 32, "cpu")) == list(range(32))
