// The largest of each 32 values, through shared memory that only one warp touches.
#include <climits>

__global__ void reduce_syncwarp(const int* values, int* largest, int n) {
    __shared__ int scratch[4][32];
    int i = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x & 31;
    int* mine = scratch[threadIdx.x >> 5];
    mine[lane] = i < n ? values[i] : INT_MIN;
    for (int stride = 16; stride > 0; stride /= 2) {
        __syncwarp();
        if (lane < stride) mine[lane] = max(mine[lane], mine[lane + stride]);
    }
    if (lane == 0) largest[i / 32] = mine[0];
}
