// Counts bytes in a private histogram for each block, then merges them.
#include <cstdint>

#define BINS 256

__global__ void histogram(const std::uint8_t* bytes, unsigned* counts, int n) {
    __shared__ unsigned local[BINS];
    for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x) local[bin] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x)
        atomicAdd(&local[bytes[i]], 1);
    __syncthreads();
    for (int bin = threadIdx.x; bin < BINS; bin += blockDim.x)
        if (local[bin]) atomicAdd(&counts[bin], local[bin]);
}
