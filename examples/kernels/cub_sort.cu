// Sorts each 256 keys in place.
#include <cub/cub.cuh>

constexpr int THREADS = 64, ITEMS = 4;

__global__ void cub_sort(int* keys, int n) {
    using Sort = cub::BlockRadixSort<int, THREADS, ITEMS>;
    __shared__ Sort::TempStorage storage;
    int first = (blockIdx.x * THREADS + threadIdx.x) * ITEMS, items[ITEMS];
    for (int k = 0; k < ITEMS; ++k) items[k] = first + k < n ? keys[first + k] : INT_MAX;
    Sort(storage).Sort(items);
    for (int k = 0; k < ITEMS; ++k)
        if (first + k < n) keys[first + k] = items[k];
}
