// An exclusive prefix sum of each 256 values, by an up-sweep and a down-sweep.
#include <stdint.h>

constexpr int SPAN = 256;

__global__ void scan(const uint32_t* values, uint32_t* prefix, int n) {
    __shared__ uint32_t tree[SPAN];
    int tid = threadIdx.x, base = blockIdx.x * SPAN;
    for (int k = tid; k < SPAN; k += blockDim.x) tree[k] = base + k < n ? values[base + k] : 0;
    for (int stride = 1; stride < SPAN; stride *= 2) {
        __syncthreads();
        int right = (tid + 1) * 2 * stride - 1;
        if (right < SPAN) tree[right] += tree[right - stride];
    }
    if (tid == 0) tree[SPAN - 1] = 0;
    for (int stride = SPAN / 2; stride > 0; stride /= 2) {
        __syncthreads();
        int right = (tid + 1) * 2 * stride - 1;
        if (right < SPAN) {
            uint32_t left = tree[right - stride];
            tree[right - stride] = tree[right];
            tree[right] += left;
        }
    }
    __syncthreads();
    for (int k = tid; k < SPAN && base + k < n; k += blockDim.x) prefix[base + k] = tree[k];
}
