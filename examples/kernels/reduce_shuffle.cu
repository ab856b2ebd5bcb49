// A grid-stride sum: shuffles within a warp, shared memory between warps, one atomic for each block.
#include <cuda_runtime.h>
#include "warp.cuh"

__global__ void reduce_shuffle(const int* __restrict__ values, long long* total, int n) {
    __shared__ long long partial[32];
    int lane = threadIdx.x % warpSize, warp = threadIdx.x / warpSize;
    long long sum = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) sum += values[i];
    sum = warp_sum(sum);
    if (lane == 0) partial[warp] = sum;
    __syncthreads();
    if (warp == 0) {
        sum = warp_sum(lane < blockDim.x / warpSize ? partial[lane] : 0);
        if (lane == 0) atomicAdd((unsigned long long*)total, (unsigned long long)sum);
    }
}
