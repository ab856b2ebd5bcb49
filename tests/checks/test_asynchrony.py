"""Copies in flight, mbarriers, clusters, and the libraries that use them."""

import pytest
from family import Family

pytestmark = pytest.mark.toolchain

PRELUDE = r"""
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda/barrier>
#include <cuda/pipeline>
#include <cuda_pipeline.h>
#include <mma.h>
#include <cstdio>
namespace cg = cooperative_groups;
#define ASM(...) asm volatile(__VA_ARGS__ : "memory")
#define AT(pointer) "r"((unsigned)__cvta_generic_to_shared(pointer))
#define INIT(count) ASM("mbarrier.init.shared.b64 [%0], %1;" :: AT(s + 254), "r"(count))
#define ARRIVE ASM("mbarrier.arrive.shared.b64 _, [%0];" :: AT(s + 254))
#define EXPECT(bytes) ASM("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" :: AT(s + 254), "r"(bytes))
#define WAIT(parity) ASM("{ .reg .pred p; L: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra L; }" \
    :: AT(s + 254), "r"(parity))
#define LOAD(part) ASM("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 128, [%2];" \
    :: AT(s + 32 * part), "l"(out + 256), AT(s + 254))
#define STORE ASM("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 256; cp.async.bulk.commit_group;" \
    :: "l"(out), AT(s))
#define PROXY ASM("fence.proxy.async;" ::)
#define COPY(to, from) __pipeline_memcpy_async(s + (to), out + (from), 4); __pipeline_commit()
#define WGMMA(what) ASM("wgmma." what ".sync.aligned;" ::)
#define PRODUCT(d, a) ASM("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0,%1,%2,%3}, {%4,%4,%4,%4}, %5, " \
    "1, 1, 1, 0;" : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "r"(a), \
    "l"(8ull << 16 | 16ull << 32 | __cvta_generic_to_shared(s) >> 4))
#define THERE(pointer) (*cg::this_cluster().map_shared_rank(pointer, b ^ 1))
#define CLUSTER_SYNC cg::this_cluster().sync()
__device__ __noinline__ int tenfold(int x) { return 10 * x + 10; }
__device__ __noinline__ int plus_two(int x) { return x + 2; }
"""
SETUP = "if (!t) INIT(1); __syncthreads();\n"
SEED = "out[256 + t] = t + 1; "
# The body, and how `out` starts.
RIGHT = {
    "a reduction over a tile of two warps": (
        "auto tile = cg::tiled_partition<64>(cg::this_thread_block()); int sum = cg::reduce(tile, t, cg::plus<int>());"
        "if (!b) out[t] = sum;",
        [2016, 2016],
    ),
    "a pipeline that a workgroup shares": (
        "if (b) return; __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;"
        + SEED
        + "auto pipe = cuda::make_pipeline(cg::this_thread_block(), &state); pipe.producer_acquire();"
        "cuda::memcpy_async(s + t, out + 256 + t, 4, pipe); pipe.producer_commit(); pipe.consumer_wait();"
        "out[t] = s[63 - t]; pipe.consumer_release();",
        [64, 63],
    ),
    "a lane's own copy": (SEED + "COPY(t, 256 + t); __pipeline_wait_prior(0); out[t] = s[t];", [1, 2]),
    "others' copies after a barrier": (
        SEED + "COPY(t, 256 + t); __pipeline_wait_prior(0); __syncthreads(); out[t] = s[63 - t];",
        [64, 63],
    ),
    "a warp's copies after a syncwarp": (
        SEED + "COPY(t, 256 + t); __pipeline_wait_prior(0); __syncwarp(); out[t] = s[t ^ 1];",
        [2, 1],
    ),
    "one waiter and then a barrier": (
        SEED + "PROXY; " + SETUP + "if (!t) { EXPECT(128); LOAD(0); WAIT(0); } __syncthreads(); out[t] = s[t % 32];",
        [1, 2],
    ),
    "a proxy fence by the lane that copies": ("s[t] = t + 3; __syncthreads(); if (!t) { PROXY; STORE; }", [3, 4]),
    "libcu++'s barrier and copy": (
        "auto& ready = *(cuda::barrier<cuda::thread_scope_block>*)(s + 254); if (!t) init(&ready, 64);"
        + SEED
        + "__syncthreads(); cuda::memcpy_async(s + t, out + 256 + t, 4, ready); ready.arrive_and_wait(); "
        "out[t] = s[63 - t];",
        [64, 63],
    ),
    "a grid-wide barrier": (
        "out[256 + b * 64 + t] = b + t; cg::this_grid().sync(); if (!b) out[t] = out[320 + t];",
        [1, 2],
    ),
    "a tile of two warps": (
        "auto tile = cg::tiled_partition<64>(cg::this_thread_block()); int v = tile.shfl(t + 1, 40); "
        "if (!b) out[t] = v;",
        [41, 41],
    ),
    "a neighbour's shared memory": (
        "s[t] = 100 * b + t; CLUSTER_SYNC; out[64 * b + t] = THERE(s + t); CLUSTER_SYNC;",
        [100, 101],
    ),
    "a matrix of ones": (
        "using namespace nvcuda::wmma; fragment<accumulator, 16, 16, 16, int> c; fill_fragment(c, 1);"
        "if (t < 32) store_matrix_sync(out, c, 16, mem_row_major);",
        [1] * 256 + [0],
    ),
    "a call through a pointer": ("int (*volatile f)(int) = t ? plus_two : tenfold; out[t] = f(t);", [10, 3]),
    "a wait for an earlier launch": ('asm volatile("griddepcontrol.wait;"); out[t] = t;', [0, 1]),
}
# The body, the lines, and what is said.
WRONG = {
    "no wait": ("COPY(t, 256 + t);\nout[t] = s[t];", [1, 2], "wait for it with `cp.async.commit_group`"),
    "a wait that leaves the group pending": (
        "COPY(t, 256 + t); __pipeline_wait_prior(1);\nout[t] = s[t];",
        [1, 2],
        "leaves fewer groups pending",
    ),
    "no barrier after the wait": (
        "COPY(t, 256 + t);\n__pipeline_wait_prior(0);\nout[t] = s[63 - t];",
        [1, 3],
        "put a `__syncthreads()` after the wait at line 2",
    ),
    "a barrier before the wait": (
        "COPY(t, 256 + t); __syncthreads();\n__pipeline_wait_prior(0);\nout[t] = s[63 - t];",
        [1, 3],
        "after the wait at line 2",
    ),
    "a wait that leaves the stage pending, and a barrier": (
        "COPY(t, 256 + t);\n__pipeline_wait_prior(1); __syncthreads();\nout[t] = s[63 - t];",
        [1, 3],
        "see that the wait at line 2 leaves no more groups pending",
    ),
    "a stage that is refilled too early": (
        "s[t] = t; __syncthreads();\nout[t] = s[63 - t];\nCOPY(t, 256 + t);",
        [2, 3],
        "refilled too early",
    ),
    "a barrier for a wait on an mbarrier": (
        SETUP + "if (!t) { EXPECT(128); LOAD(0); } __syncthreads();\nout[t] = s[t % 32];",
        [2, 3],
        "wait on the copy's mbarrier",
    ),
    "too few bytes expected": (
        SETUP + "if (!t) { EXPECT(128); LOAD(0);\nLOAD(1); }\nWAIT(0); out[t] = s[t];",
        [3, 4],
        "all its bytes expected",
    ),
    "too many bytes expected": (
        SETUP + "if (!t) { EXPECT(256); LOAD(0); }\nWAIT(0);",
        [3],
        "waits for phase 0 of shared s[127], which still lacks 128 bytes",
    ),
    "too high a count": ("if (!t) INIT(65); __syncthreads();\nARRIVE;\nWAIT(0);", [3], "still lacks 1 of 65 arrivals"),
    "too low a count": ("if (!t) INIT(32); __syncthreads();\nARRIVE;\nWAIT(0);", [1, 2], "more arrivals than the 32"),
    "the wrong phase": (
        SETUP + "WAIT(1); if (t > 31) out[t] = s[t - 32];\nif (!t) { EXPECT(128); LOAD(0); }",
        [2, 3],
        "data race",
    ),
    "no barrier after the initialisation": ("if (!t) INIT(64);\nARRIVE; WAIT(0);", [1, 2], "data race"),
    "no initialisation": ("ARRIVE;", [1], "is not initialised"),
    "no proxy fence": ("s[t] = t; __syncthreads();\nif (!t) STORE;", [1, 2], "put `fence.proxy.async` after line 1"),
    "a proxy fence before the write": ("PROXY; s[t] = t; __syncthreads();\nif (!t) STORE;", [1, 2], "no proxy fence"),
    "a source that is reused too early": (
        "s[t] = t; PROXY; __syncthreads();\nif (!t) STORE; __syncthreads();\n((volatile int*)s)[t] = 0;",
        [2, 3],
        "`cp.async.bulk.wait_group.read`",
    ),
    "a named barrier that lacks a warp": (
        'if (t < 32) ASM("bar.sync 1, 64;" ::);\nelse ASM("bar.sync 2, 64;" ::);',
        [1, 2],
        "for barrier 1, which has 32 of 64 lanes",
    ),
    "a wait whose answer is dropped": (
        SETUP + "if (!t) { EXPECT(128); LOAD(0); }\n"
        'ASM("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%0], 0; }" :: AT(s + 254)); out[t] = s[t % 32];',
        [2, 3],
        "wait on the copy's mbarrier",
    ),
    "a producer that gets two phases ahead": (
        SETUP + "if (!t) { ARRIVE; WAIT(0); ARRIVE; }\nif (t == 32) WAIT(0);",
        [3],
        "deadlock",
    ),
    "a factor that is loaded again in flight": (
        "s[t] = s[128 + t] = 0; PROXY; __syncthreads(); float d[4] = {};\n#pragma unroll 1\n"
        "for (int k = 0; k < 2 + out[511]; ++k) { int a = out[128 * k + t];\n"
        'WGMMA("fence"); PRODUCT(d, a); WGMMA("commit_group"); }\n'
        'ASM("wgmma.wait_group.sync.aligned 0;" ::); out[256 + t] = d[0];',
        [3, 4],
        "a factor's register is loaded again",
    ),
    "a neighbour that may have exited": (
        "s[t] = t; CLUSTER_SYNC;\nout[64 * b + t] = THERE(s + t);",
        [2],
        "which may have exited",
    ),
    "a neighbour that may not have started": ("THERE(s + t) = t; CLUSTER_SYNC;", [1], "may not have started"),
    "a workgroup's barrier for the cluster's": (
        "CLUSTER_SYNC; s[t] = t; __syncthreads();\nout[64 * b + t] = THERE(s + t); CLUSTER_SYNC;",
        [1, 2],
        "put a `cluster.sync()` between",
    ),
}
FURTHER = {"the wrong phase": [[2]]}  # a lane that comes after the copy waits for ever
PRINTING = (
    r'if (t < 2) out[t] = printf("%3d|%-4u|%x|%lld|%.2f|%s|%c|%%\n", t - 1, 7u, 255, -1ll << 40, 0.5 * t, "text", 65);'
)
FAMILY = Family({name: row[0] for name, row in (RIGHT | WRONG).items()} | {"printing": PRINTING}, PRELUDE)


def run(name, body):
    if "CLUSTER" in body:
        return FAMILY.run(name, groups=2, cluster=(2, 1, 1))
    return FAMILY.run(name, groups=2 if "cg::" in body else 1, lanes=128 if "PRODUCT" in body else 64)


@pytest.mark.parametrize("name", RIGHT)
def test_a_legal_sequence_passes(name):
    body, start = RIGHT[name]
    done = run(name, body)
    assert (done.text, done.out[: len(start)].tolist()) == ("", start)


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_sequence_is_told_at_its_lines(name):
    body, lines, words = WRONG[name]
    done = run(name, body)
    assert done.lines == [lines, *FURTHER.get(name, ())]
    assert words in done.text


def test_printf_prints_as_c_does():
    done = FAMILY.run("printing")
    assert done.printed == " -1|7   |ff|-1099511627776|0.00|text|A|%\n  0|7   |ff|-1099511627776|0.50|text|A|%\n"
    assert done.out[:2].tolist() == [7, 7]
