// c = a b, with b stored by columns, in tiles of 128 by 128. One warpgroup feeds two others through a ring of stages:
// it fills each by tensor copies, and they multiply with wgmma and hand it back.
#include <cuda.h>
#include <cuda_fp16.h>

constexpr int TILE = 128, DEPTH = 64, STAGES = 3, CONSUMERS = 2;

struct alignas(1024) Shared {
    half a[STAGES][TILE * DEPTH], b[STAGES][TILE * DEPTH];
    float c[CONSUMERS][64][TILE];
    unsigned long long full[STAGES], empty[STAGES];
};

#define ASM(...) asm volatile(__VA_ARGS__ : "memory")
#define EIGHT(d, i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3]), "+f"(d[i + 4]), "+f"(d[i + 5]), "+f"(d[i + 6]), "+f"(d[i + 7])

__device__ unsigned at(const void* pointer) { return __cvta_generic_to_shared(pointer); }
__device__ void init(void* barrier, int count) { ASM("mbarrier.init.shared.b64 [%0], %1;" ::"r"(at(barrier)), "r"(count)); }
__device__ void arrive(void* barrier) { ASM("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(at(barrier))); }

__device__ void arrive_expecting(void* barrier, int bytes) {
    ASM("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(at(barrier)), "r"(bytes));
}

__device__ void wait(void* barrier, int parity) {
    ASM("{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1; @!done bra again; }"
        ::"r"(at(barrier)), "r"(parity));
}

__device__ void load_box(half* to, const CUtensorMap& map, int x, int y, void* barrier) {
    ASM("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
        ::"r"(at(to)), "l"(&map), "r"(x), "r"(y), "r"(at(barrier)));
}

__device__ void store_box(const CUtensorMap& map, int x, int y, const void* from) {
    ASM("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];" ::"l"(&map), "r"(x), "r"(y), "r"(at(from)));
    ASM("cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;" ::);
}

// Rows of 128 bytes, swizzled, with 1,024 bytes from each 8 rows to the next.
__device__ unsigned long long describe(const half* tile) { return 1ull << 62 | 64ull << 32 | 1 << 16 | (at(tile) & 0x3ffff) >> 4; }

__device__ void multiply_add(float (&d)[64], const half* a, const half* b) {
    ASM("wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 {"
        "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, "
        "%22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, "
        "%43, %44, %45, %46, %47, %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
        "}, %64, %65, 1, 1, 1, 0, 0;"
        : EIGHT(d, 0), EIGHT(d, 8), EIGHT(d, 16), EIGHT(d, 24), EIGHT(d, 32), EIGHT(d, 40), EIGHT(d, 48), EIGHT(d, 56)
        : "l"(describe(a)), "l"(describe(b)));
}

__global__ void __launch_bounds__(384, 1) gemm_wgmma(const __grid_constant__ CUtensorMap a_map, const __grid_constant__ CUtensorMap b_map,
                                                     const __grid_constant__ CUtensorMap c_map, int k) {
    extern __shared__ Shared memory[];
    Shared& s = *memory;
    int role = threadIdx.x / 128, lane = threadIdx.x % 128, steps = k / DEPTH;
    if (threadIdx.x < STAGES) {
        init(&s.full[threadIdx.x], 1);
        init(&s.empty[threadIdx.x], CONSUMERS);
    }
    __syncthreads();

    if (role == CONSUMERS) {
        asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
        for (int step = 0; lane == 0 && step < steps; ++step) {
            int stage = step % STAGES;
            wait(&s.empty[stage], step / STAGES % 2 ^ 1);
            arrive_expecting(&s.full[stage], sizeof s.a[0] + sizeof s.b[0]);
            load_box(s.a[stage], a_map, step * DEPTH, blockIdx.y * TILE, &s.full[stage]);
            load_box(s.b[stage], b_map, step * DEPTH, blockIdx.x * TILE, &s.full[stage]);
        }
        return;
    }

    float sums[64] = {};
    for (int step = 0; step < steps; ++step) {
        int stage = step % STAGES;
        wait(&s.full[stage], step / STAGES % 2);
        ASM("wgmma.fence.sync.aligned;" ::);
#pragma unroll
        for (int depth = 0; depth < DEPTH; depth += 16) multiply_add(sums, s.a[stage] + role * 64 * DEPTH + depth, s.b[stage] + depth);
        ASM("wgmma.commit_group.sync.aligned;" ::);
        ASM("wgmma.wait_group.sync.aligned 1;" ::);
        if (step > 0 && lane == 0) arrive(&s.empty[(step - 1) % STAGES]);
    }
    ASM("wgmma.wait_group.sync.aligned 0;" ::);

#pragma unroll
    for (int i = 0; i < 64; ++i) s.c[role][lane / 32 * 16 + lane % 32 / 4 + i / 2 % 2 * 8][i / 4 * 8 + lane % 4 * 2 + i % 2] = sums[i];
    ASM("fence.proxy.async;" ::);
    ASM("bar.sync %0, 128;" ::"r"(1 + role));
    if (lane == 0) store_box(c_map, blockIdx.x * TILE, blockIdx.y * TILE + role * 64, s.c[role]);
}
