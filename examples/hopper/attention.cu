// Flash attention for heads of 64. A workgroup has 64 queries, and keeps a running softmax over tiles of 64 keys,
// loading the next tile while it works on this one.
#include "warp_tiles.cuh"

constexpr int HEAD = 64, TILE = 64, PITCH = HEAD + 8;

__device__ void fill(half (&tile)[TILE][PITCH], const half* rows) {
    for (int i = threadIdx.x; i < TILE * HEAD / 8; i += 128) copy_async(&tile[i / 8][i % 8 * 8], rows + 8 * i);
}

__device__ unsigned pack(float low, float high) {
    half2 pair = __floats2half2_rn(low, high);
    return *(unsigned*)&pair;
}

__global__ void __launch_bounds__(128) attention(const half* q, const half* k, const half* v, half* out, int length) {
    __shared__ alignas(16) half queries[TILE][PITCH], keys[2][TILE][PITCH], values[2][TILE][PITCH];
    int lane = threadIdx.x % 32, top = threadIdx.x / 32 * 16, head = blockIdx.y * length * HEAD;
    const float scale = 0.125f * 1.44269504f;
    float sums[8][4] = {}, highest[2] = {-INFINITY, -INFINITY}, total[2] = {};
    fill(queries, q + head + blockIdx.x * TILE * HEAD);
    fill(keys[0], k + head);
    fill(values[0], v + head);
    commit_copies();

    for (int step = 0; step < length / TILE; ++step) {
        wait_for_copies<0>();
        __syncthreads();
        if ((step + 1) * TILE < length) {
            fill(keys[(step + 1) % 2], k + head + (step + 1) * TILE * HEAD);
            fill(values[(step + 1) % 2], v + head + (step + 1) * TILE * HEAD);
            commit_copies();
        }

        float scores[8][4] = {};
        unsigned a[4], b[4];
#pragma unroll
        for (int i = 0; i < 16; ++i) {
            int depth = i / 4 * 16, j = i % 4;
            if (j == 0) load_tiles(a, &queries[top + lane % 16][depth + lane / 16 * 8]);
            load_tiles(b, &keys[step % 2][16 * j + lane / 16 * 8 + lane % 8][depth + lane / 8 % 2 * 8]);
            multiply_add(scores[2 * j], a, b[0], b[1]);
            multiply_add(scores[2 * j + 1], a, b[2], b[3]);
        }

#pragma unroll
        for (int row = 0; row < 2; ++row) {
            float peak = highest[row];
#pragma unroll
            for (int i = 0; i < 16; ++i) peak = fmaxf(peak, scores[i / 2][2 * row + i % 2]);
            peak = fmaxf(peak, __shfl_xor_sync(~0u, peak, 1));
            peak = fmaxf(peak, __shfl_xor_sync(~0u, peak, 2));
            float shrink = exp2f((highest[row] - peak) * scale);
            highest[row] = peak;
            total[row] *= shrink;
#pragma unroll
            for (int i = 0; i < 16; ++i) {
                float& score = scores[i / 2][2 * row + i % 2];
                score = exp2f((score - peak) * scale);
                total[row] += score;
                sums[i / 2][2 * row + i % 2] *= shrink;
            }
        }

#pragma unroll
        for (int i = 0; i < 16; ++i) {
            const float *left = scores[i / 4 * 2], *right = scores[i / 4 * 2 + 1];
            unsigned weights[4] = {pack(left[0], left[1]), pack(left[2], left[3]), pack(right[0], right[1]), pack(right[2], right[3])};
            load_tiles_transposed(b, &values[step % 2][i / 4 * 16 + lane % 16][i % 4 * 16 + lane / 16 * 8]);
            multiply_add(sums[i % 4 * 2], weights, b[0], b[1]);
            multiply_add(sums[i % 4 * 2 + 1], weights, b[2], b[3]);
        }
    }

#pragma unroll
    for (int row = 0; row < 2; ++row) {
        total[row] += __shfl_xor_sync(~0u, total[row], 1);
        total[row] += __shfl_xor_sync(~0u, total[row], 2);
        half* mine = out + head + (blockIdx.x * TILE + top + lane / 4 + 8 * row) * HEAD + lane % 4 * 2;
#pragma unroll
        for (int j = 0; j < 8; ++j) *(half2*)(mine + 8 * j) = __floats2half2_rn(sums[j][2 * row] / total[row], sums[j][2 * row + 1] / total[row]);
    }
}
