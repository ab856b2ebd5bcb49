"""The checks on an own kernel follow PTX's rules: what is legal passes, and what is not is reported at its lines."""

import numpy as np
import pytest

from lanediff import Out
from lanediff.reference.errors import Crash, InputError, InvalidProgram, Unsupported

pytestmark = pytest.mark.toolchain

LANE = np.arange(64)
HEAD = "__global__ void k(int* out) { __shared__ int s[64]; const unsigned ALL = ~0u; int t = threadIdx.x;\n"


def run(kernel, body, before="", groups=1):
    """The body starts on line 2."""
    return kernel(f"{before}{HEAD}{body}\n}}").run([groups], out=np.zeros(64, np.int32))["out"]


LEGAL = {
    "exited lanes release a barrier": (
        "if (t >= 40) return; s[t] = t; __syncthreads(); out[t] = s[39 - t];",
        np.maximum(39 - LANE, 0),
    ),
    "exited lanes release a full mask": (
        "if (t % 32 >= 4) return; out[t] = __ballot_sync(ALL, 1);",
        15 * (LANE % 32 < 4),
    ),
    "syncwarp orders a warp": ("s[t] = t; __syncwarp(); out[t] = s[t ^ 31];", LANE ^ 31),
    "syncwarp orders its mask": ("s[t] = t; __syncwarp(0xffffu << (t & 16)); out[t] = s[t ^ 15];", LANE ^ 15),
    "syncwarps chain": (
        "s[t] = t; __syncwarp(3u << (t & 30)); __syncwarp(0x55555555u << (t & 1)); out[t] = s[t ^ 3];",
        LANE ^ 3,
    ),
    "shuffles meet across branches": (
        "if (t & 1) out[t] = __shfl_sync(ALL, t, 0); else out[63 - t - 1] = __shfl_sync(ALL, -t, 1) + 0 * s[0];",
        np.where(LANE & 1, -(LANE & 32), 33 - (LANE & 32)),
    ),
    "a shuffle from an absent lane goes unused": (
        "if (t < 20) { int next = __shfl_down_sync(0xfffff, t, 1); out[t] = t < 19 ? next : -1; }",
        [*range(1, 20), -1, *[0] * 44],
    ),
    "an unwritten read is selected away": (
        "if (t < 9) s[t] = 7; __syncthreads(); int v = ((volatile int*)s)[t]; out[t] = t < 9 ? v : 1;",
        np.where(LANE < 9, 7, 1),
    ),
    "an unwritten read only reaches shared memory": (
        "if (t < 8) s[t] = t; __syncthreads(); if (t < 16) s[t + 32] = s[t]; __syncthreads(); out[t] = s[32 + t % 8];",
        LANE % 8,
    ),
    "all lanes store one value": ("s[0] = 5; __syncthreads(); out[t] = s[0];", [5] * 64),
    "neighbouring bytes": (
        "((char*)s)[t] = 1; __syncthreads(); out[t] = s[t / 4];",
        [0x01010101] * 64,
    ),
    "a flag with fences": (
        "if (t == 0) s[0] = 0; __syncthreads();"
        "if (t == 63) { s[1] = 9; __threadfence_block(); atomicExch(s, 1); }"
        "while (!atomicAdd(s, 0)) {} __threadfence_block(); out[t] = s[1];",
        [9] * 64,
    ),
    "a flag with release and acquire": (
        'if (t == 63) { out[1] = 9; asm volatile("st.release.gpu.b32 [%0], 1;" :: "l"(out) : "memory"); }'
        'if (t == 0) { int up; do asm volatile("ld.acquire.gpu.b32 %0, [%1];" : "=r"(up) : "l"(out) : "memory");'
        "while (!up); out[2] = out[1]; }",
        [1, 9, 9, *[0] * 61],
    ),
    "a fence after a syncwarp covers the others": (
        "if (t == 0) s[0] = 0; __syncthreads();"
        "if (t >= 32) { s[t] = t; __syncwarp(); if (t == 40) { __threadfence_block(); atomicExch(s, 1); } }"
        "else { while (!atomicAdd(s, 0)) {} __threadfence_block(); out[t] = s[t + 32]; }",
        [*range(32, 64), *[0] * 32],
    ),
    "a compare-and-swap loop from a plain load": (
        "int old = *out, seen; if (t & 1) __nanosleep(9);"
        "do { seen = old; old = atomicCAS(out, seen, seen + t); } while (old != seen);",
        [2016, *[0] * 63],
    ),
    "barriers that count": ("out[t] = __syncthreads_count(t < 5) + 100 * __syncthreads_or(t == 63);", [105] * 64),
    "a pointer into any space": (
        "int own[2] = {t, t}; s[t] = -t; out[t] = 3;"
        "int* volatile p = t % 3 ? t % 3 > 1 ? own + t % 2 : s + t : out + t;"
        "out[t] = *p + __isShared(p);",
        np.choose(LANE % 3, [3, 1 - LANE, LANE]),
    ),
    "128-bit division": (
        "out[t] = (((__int128)(t + 1) << 90) + 5) / ((__int128)(t + 3) << 70);",
        ((LANE + 1) << 20) // (LANE + 3),
    ),
    "printf": ('printf("%d %f\\n", t, 1.5); out[t] = t;', LANE),
}
# The body, what the message says, and the lines that it gives.
ILLEGAL = {
    "lockstep is not assumed": ("s[t] = t;\nout[t] = s[t ^ 1];", "data race on shared s", (2, 3)),
    "syncwarp does not order two warps": ("s[t] = t; __syncwarp();\nout[t] = s[t ^ 32];", "data race", (2, 3)),
    "syncwarp does not order past its mask": (
        "s[t] = t; __syncwarp(0xffffu << (t & 16));\nout[t] = s[t ^ 16];",
        "data race",
        (2, 3),
    ),
    "a shuffle orders no memory": ("s[t] = t; int v = __shfl_sync(ALL, t, 0);\nout[t] = s[t ^ 1] + v;", "race", (2, 3)),
    "a volatile warp reduction": (
        "s[t] = 1; __syncthreads(); volatile int* v = s;\n"
        "if (t < 32) for (int n = 32; n; n /= 2) v[t] += v[t + n]; if (t == 0) *out = v[0];",
        "`volatile` does not keep lanes in step",
        (3, 3),
    ),
    "different values to one word": ("out[0] = t;", r"data race on out\[0\]", (2, 2)),
    "a byte inside a word": ("if (t == 0) out[0] = 7;\nif (t == 40) ((char*)out)[2] = 1;", "data race", (2, 3)),
    "a plain read of an atomic's word": ("atomicAdd(out, 1);\nif (t == 5) out[1] = out[0];", "atomically", (2, 3)),
    "a fence before the write": ("__threadfence(); s[t] = t;\nout[t] = s[t ^ 32];", "data race", (2, 3)),
    "a flag with no fence": (
        "if (t == 63) { out[1] = 9; atomicExch(out, 1); }\n"
        "if (t == 0) { while (!atomicAdd(out, 0)) {} out[2] = out[1]; }",
        "data race",
        (2, 3),
    ),
    "unwritten to a store": ("if (t) s[t] = 1; __syncthreads();\nint v = s[t];\nout[t] = v;", "a store", (3, 4)),
    "unwritten to an address": ("if (t) s[t] = t; __syncthreads();\nint v = s[t];\nout[v] = 1;", "an address", (3, 4)),
    "unwritten to a branch": (
        "if (t) s[t] = 1; __syncthreads();\nint v = s[t];\nif (v) out[t] = 1;",
        "a branch",
        (3, 4),
    ),
    "unwritten through a vote": (
        "if (t) s[t] = 1; __syncthreads();\nint v = __any_sync(ALL, s[t]);\nif (t == 9) out[t] = v;",
        "a store",
        (3, 4),
    ),
    "a shuffle from an absent lane": (
        "if (t < 20) {\nint next = __shfl_down_sync(0xfffff, t, 1);\nout[t] = next; }",
        "not taking part",
        (3, 4),
    ),
    "a mask without its own lane": ("out[t] = __ballot_sync(0xffff, t);", "mask leaves it out", (2,)),
    "masks that disagree": ("if (t < 2) out[t] = __ballot_sync(t ? 7 : 3, t); else\n__syncthreads();", "wait", (2, 3)),
    "a warp split over two barriers": (
        "if (t & 1) { out[t] = 1; __syncthreads(); out[t]++; } else {\n__syncthreads(); s[t] = out[t]; }",
        "different places",
        (2, 3),
    ),
    "a shuffle that waits for lanes at a barrier": (
        "if (t < 5) out[t] = __shfl_sync(ALL, t, 0);\n__syncthreads();",
        "different places",
        (2, 3),
    ),
    "before the start": ("out[t - 1] = 1;", r"out\[-1\], out of bounds", (2,)),
    "misaligned": ("((int2*)(out + 1))[t % 8] = make_int2(1, 1);", "misaligned", (2,)),
    "null": ("*(int*)(long long)out[t] = 1;", "in no buffer", (2,)),
    "division by zero": ("int v = t / out[t];\nout[t] = v;", "division by zero", (2, 3)),
}


@pytest.mark.sampled
@pytest.mark.parametrize("name", LEGAL)
def test_legal_pattern_is_not_flagged(kernel, name):
    body, expected = LEGAL[name]
    assert run(kernel, body).tolist() == list(expected)


@pytest.mark.sampled
@pytest.mark.parametrize("name", ILLEGAL)
def test_illegal_pattern_is_reported_at_its_lines(kernel, name):
    body, message, lines = ILLEGAL[name]
    with pytest.raises(InvalidProgram, match=message) as caught:
        run(kernel, body)
    assert tuple(sorted(caught.value.lines)) == lines


def test_a_barrier_does_not_order_workgroups(kernel):
    body = "if (blockIdx.x == 0) out[t] = t; __syncthreads();\nif (blockIdx.x == 1) out[t] += 1;"
    with pytest.raises(InvalidProgram, match="no barrier orders two workgroups"):
        run(kernel, body, groups=2)


def test_reading_an_out_buffer_before_writing_it_is_reported(kernel):
    with pytest.raises(InvalidProgram, match="out is read where nothing has written it"):
        kernel("__global__ void k(int* out) { out[threadIdx.x] += 1; }").run(64, out=Out(np.int32, 64))


def test_a_fault_in_a_header_gives_both_lines(kernel, write):
    write("// a\n// b\n__device__ void put(int* p, int i) { p[i + 1] = i; }", "put.cuh")
    with pytest.raises(InvalidProgram, match=r"k\.cu:3: put\(out, t\); \(in put\.cuh:3\)"):
        run(kernel, "put(out, t);", before='#include "put.cuh"\n')


def test_missing_dynamic_shared_memory_names_the_key(kernel):
    with pytest.raises(InvalidProgram, match="raise `shared_bytes`"):
        run(kernel, "extern __shared__ int more[]; more[t] = t; __syncthreads(); out[t] = more[63 - t];")


@pytest.mark.sampled
@pytest.mark.parametrize("statement", ["if (t == 37) __trap();", "assert(t != 37);"])
def test_trap_gives_its_lane_and_line(kernel, statement):
    with pytest.raises(Crash, match=r"k\.cu:3: lane 37 traps"):
        run(kernel, f"out[t] = 1;\n{statement}")


def test_launch_bounds_are_enforced(kernel):
    with pytest.raises(InputError, match="allow 32 lanes"):
        kernel("__global__ void __launch_bounds__(32) k(int* out) { *out = 1; }").run(64, out=Out(np.int32, 1))


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("before", "body", "name"),
    [
        ("", "out[t] = tex1Dfetch<int>((cudaTextureObject_t)out[t], t);", r"tex\.1d"),
        ("", "out[t] = *(int*)malloc(4);", "to malloc"),
        ("__device__ int fib(int n) { return n < 2 ? n : fib(n - 1) * fib(n - 2); }", "out[t] = fib(t);", "recursive"),
    ],
)
def test_what_the_interpreter_lacks_is_named(kernel, before, body, name):
    with pytest.raises(Unsupported, match=rf"k\.cu:\d: the PTX interpreter does not have `[^`]*{name}"):
        run(kernel, body, before)


def test_everything_that_the_interpreter_lacks_is_listed(kernel):
    body = "out[t] = tex1Dfetch<int>((cudaTextureObject_t)out[t], t); if (t > 99) out[t] = *(int*)malloc(4);"
    with pytest.raises(Unsupported, match=r"does not have `tex\.1d[^`]*`, `call \(to malloc\)`"):
        run(kernel, body)
