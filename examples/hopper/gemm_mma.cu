// c = a b in tiles of 128 by 128, with three stages of cp.async feeding mma. Each of 8 warps has 64 by 32 of a tile.
#include "warp_tiles.cuh"

constexpr int TILE = 128, DEPTH = 32, STAGES = 3, PAD = 8;

struct Stage {
    half a[TILE][DEPTH + PAD];
    half b[DEPTH][TILE + PAD];
};

__device__ void fill(Stage& stage, const half* a, const half* b, int n, int k) {
    for (int i = threadIdx.x; i < TILE * DEPTH / 8; i += 256) {
        copy_async(&stage.a[i / 4][i % 4 * 8], a + i / 4 * k + i % 4 * 8);
        copy_async(&stage.b[i / 16][i % 16 * 8], b + i / 16 * n + i % 16 * 8);
    }
}

__global__ void __launch_bounds__(256) gemm_mma(const half* a, const half* b, float* c, int n, int k) {
    extern __shared__ Stage stages[];
    int lane = threadIdx.x % 32, top = threadIdx.x / 128 * 64, left = threadIdx.x / 32 % 4 * 32, steps = k / DEPTH;
    a += blockIdx.y * TILE * k;
    b += blockIdx.x * TILE;
    float sums[4][4][4] = {};

    for (int step = 0; step < STAGES - 1; ++step) {
        if (step < steps) fill(stages[step], a + step * DEPTH, b + step * DEPTH * n, n, k);
        commit_copies();
    }
    for (int step = 0; step < steps; ++step) {
        wait_for_copies<STAGES - 2>();
        __syncthreads();
        int next = step + STAGES - 1;
        if (next < steps) fill(stages[next % STAGES], a + next * DEPTH, b + next * DEPTH * n, n, k);
        commit_copies();

        const Stage& stage = stages[step % STAGES];
#pragma unroll
        for (int depth = 0; depth < DEPTH; depth += 16) {
            unsigned rows[4][4], columns[2][4];
#pragma unroll
            for (int i = 0; i < 4; ++i) load_tiles(rows[i], &stage.a[top + 16 * i + lane % 16][depth + lane / 16 * 8]);
#pragma unroll
            for (int j = 0; j < 2; ++j) load_tiles_transposed(columns[j], &stage.b[depth + lane % 16][left + 16 * j + lane / 16 * 8]);
#pragma unroll
            for (int i = 0; i < 16; ++i) multiply_add(sums[i / 4][i % 4], rows[i / 4], columns[i % 4 / 2][i % 2 * 2], columns[i % 4 / 2][i % 2 * 2 + 1]);
        }
    }

    c += (blockIdx.y * TILE + top + lane / 4) * n + blockIdx.x * TILE + left + lane % 4 * 2;
#pragma unroll
    for (int i = 0; i < 32; ++i) {
        const float* pair = sums[i / 8][i / 2 % 4] + i % 2 * 2;
        *(float2*)(c + (i / 8 * 16 + i % 2 * 8) * n + i / 2 % 4 * 8) = make_float2(pair[0], pair[1]);
    }
}
