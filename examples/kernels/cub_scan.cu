// An inclusive prefix sum of each 256 values. The load and the scan share their storage.
#include <cub/block/block_load.cuh>
#include <cub/block/block_scan.cuh>

constexpr int THREADS = 64, ITEMS = 4;

__global__ void cub_scan(const int* values, int* prefix, int n) {
    using Load = cub::BlockLoad<int, THREADS, ITEMS, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
    using Scan = cub::BlockScan<int, THREADS>;
    __shared__ union {
        Load::TempStorage load;
        Scan::TempStorage scan;
    } storage;
    int start = blockIdx.x * THREADS * ITEMS, items[ITEMS];
    Load(storage.load).Load(values + start, items, n - start, 0);
    __syncthreads();
    Scan(storage.scan).InclusiveSum(items, items);
    for (int k = 0, i = start + threadIdx.x * ITEMS; k < ITEMS; ++k, ++i)
        if (i < n) prefix[i] = items[k];
}
