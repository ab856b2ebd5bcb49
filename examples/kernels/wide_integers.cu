// 64-bit division, and a 128-bit product and sum with explicit carries.
#include <cstdint>

__device__ void add128(uint64_t& low, uint64_t& high, uint64_t more_low, uint64_t more_high) {
    asm("add.cc.u64 %0, %0, %2; addc.u64 %1, %1, %3;" : "+l"(low), "+l"(high) : "l"(more_low), "l"(more_high));
}

__global__ void wide_integers(const uint64_t* a, const uint64_t* b, uint64_t* results, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    uint64_t x = a[i], y = b[i], divisor = y >> (i % 64) | 1;
    uint64_t low = x * y, high = __umul64hi(x, y);
    add128(low, high, y, x);
    results[4 * i] = low, results[4 * i + 1] = high;
    results[4 * i + 2] = x / divisor;
    results[4 * i + 3] = (int64_t)x % (int64_t)(divisor >> 1 | 1);
}
