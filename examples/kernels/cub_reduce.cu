#include <cub/block/block_reduce.cuh>

template <int THREADS> __global__ void cub_reduce(const float* values, float* sums, int n) {
    using Reduce = cub::BlockReduce<float, THREADS>;
    __shared__ typename Reduce::TempStorage storage;
    int start = blockIdx.x * THREADS, i = start + threadIdx.x;
    float value;
    if (i < n) value = values[i];
    float sum = Reduce(storage).Sum(value, min(n - start, THREADS));
    if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}
