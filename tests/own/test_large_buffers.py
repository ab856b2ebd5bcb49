"""Buffers that are too large for 32-bit offsets, and that cost only the pages which a kernel touches."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

import lanediff
from lanediff.backends.cuda.large import SWEEPS
from lanediff.reference.launch.sparse import PAGE_BYTES

pytestmark = pytest.mark.toolchain

CPU = "nvrtc-cpu"  # NVRTC is quicker than nvcc
BACKENDS = [CPU, *(pytest.param(name, marks=pytest.mark.gpu) for name in ("ptx-O3", "ptx-jit"))]
KERNELS = """
template <class Index> __global__ void row(const unsigned char* table, unsigned char* out, long id, long width) {
    Index at = id * width + threadIdx.x;
    out[threadIdx.x] = table[at];
}
template <class Index> __global__ void put(float* big, long id, long width) {
    Index at = id * width + threadIdx.x;
    big[at] = threadIdx.x;
}
"""
FAR = 2**33
TABLE = f"table: {{fill: 7, count: {FAR + 99}, parts: [{{start: {FAR + 1}, value: [1, 2]}}]}}"
READ = f"args: {{{TABLE}, out: {{count: 4}}, id: {FAR // 4096}, width: 4096}}\n"
ROW = "expect: {out: [7, 1, 2, 7]}"


@pytest.fixture
def case(write):
    def save(entry, rest):
        write(KERNELS, "k.cu")
        write("def row(table, id, width): return {'out': table[id * width:][:4]}", "host.py")
        return write(f'cuda: {{file: k.cu, entry: "{entry}", workgroup: 4}}\nlanes: 4\n{rest}')

    return save


def check(path, backend=CPU):
    lanediff.assert_conforms(lanediff.load_case(path), backend)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("answer", [ROW, "model: host.py:row"])
def test_a_wide_offset_reaches_the_far_end(case, answer, backend):
    check(case("row<long>", READ + answer), backend)


def test_an_offset_that_wraps_is_found(case):
    with pytest.raises(lanediff.Divergence, match="2 of 4 words of `out` differ"):
        check(case("row<unsigned>", READ + ROW))
    wrapping = READ.replace(f"id: {FAR // 4096}", f"id: {2**31 // 4096}") + "compare: none"
    with pytest.raises(lanediff.Unsafe, match=r"table\[-2147483648\](.|\n)*in 64 bits"):
        check(case("row<int>", wrapping))
    with pytest.raises(lanediff.Unsafe, match=r"table\[-2147483648\], out of bounds: it has 64 bytes"):
        check(case("row<int>", wrapping.replace(TABLE, "table: {fill: 7, count: 64}")))


@pytest.mark.sampled
@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("data", ["fill: -1, ", ""])
def test_far_stores_are_judged(case, data, backend):
    rest = f"args: {{big: {{{data}count: {2**32 + 5}}}, id: {2**20}, width: 4096}}\n"
    answer = f"expect: {{big: {{parts: [{{start: {2**32}, value: [0, 1]}}, {{start: {2**32 + 3}, value: [3]}}]}}}}"
    check(case("put<long>", rest + answer), backend)
    with pytest.raises(lanediff.Divergence, match="of `big` differ"):
        check(case("put<unsigned>", rest + answer), backend)


def test_a_change_that_nothing_judges_is_found(case):
    rest = f"args: {{table: [1, 2, 3, 4], out: {{fill: 0, count: {FAR}}}, id: 0, width: 0}}\n"
    with pytest.raises(lanediff.InvalidProgram, match="changed `out`"):
        check(case("row<long>", rest + "expect: {table: [1, 2, 3, 4]}"))


def test_reading_a_blank_one_is_undefined(case):
    with pytest.raises(lanediff.Unsafe, match="undefined"):
        check(case("row<long>", READ.replace(TABLE, f"table: {{count: {FAR + 99}}}") + "compare: none"))


@pytest.mark.parametrize("table", [f"{{random: 1, count: {FAR}}}", f"{{fill: 0, count: {2**36 + 1}}}"])
def test_what_would_fill_the_host_is_refused(case, table):
    with pytest.raises(lanediff.InputError, match="`count` must be a whole number"):
        lanediff.load_case(case("row<long>", READ.replace(TABLE, f"table: {table}")))


def test_it_travels_as_its_description(case):
    sent = pickle.dumps(lanediff.load_case(case("row<long>", READ)).subject.buffers["table"])
    assert len(sent) < 2000
    assert pickle.loads(sent).data[FAR : FAR + 4].tolist() == [7, 1, 2, 7]


@pytest.mark.full
@pytest.mark.skipif(sys.platform != "linux", reason="counts memory in KiB")
def test_no_process_holds_it(case):
    path = case("put<long>", f"args: {{big: {{count: {2**32 + 5}}}, id: {2**20}, width: 4096}}\ncompare: none")
    process = subprocess.Popen([sys.executable, "-m", "lanediff", "run", path, "--backend", "cpu"])
    _, status, usage = os.wait4(process.pid, 0)  # which counts its workers too
    assert status == 0
    assert usage.ru_maxrss < 1 << 20


def test_the_kernels_that_fill_and_search_one_on_a_gpu(write):
    sweeps = write(SWEEPS, "sweeps.ptx")
    words = np.zeros(3 * PAGE_BYTES // 8, np.uint64)
    args = {"words": np.uint64(len(words) - 1), "pattern": np.uint64(5), "flags": np.zeros(3, np.uint8)}
    filled = lanediff.cuda_kernel(sweeps, "fill", 64, CPU).run(128, base=words, **args)["base"]
    assert filled.tolist() == [5] * (len(words) - 1) + [0]
    filled[PAGE_BYTES // 8] = 6
    assert lanediff.cuda_kernel(sweeps, "mark", 64, CPU).run(128, base=filled, **args)["flags"].tolist() == [0, 1, 0]
