// Keeps the positive values. A ballot ranks the lanes of a warp, and one atomic claims room for them all.
__global__ void compact(const int* values, int* kept, unsigned* count, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x % 32;
    int value = i < n ? values[i] : 0;
    unsigned keeping = __ballot_sync(0xffffffffu, value > 0);
    if (value > 0) {
        int leader = __ffs(keeping) - 1;
        unsigned start;
        if (lane == leader) start = atomicAdd(count, __popc(keeping));
        start = __shfl_sync(keeping, start, leader);
        kept[start + __popc(keeping & ((1u << lane) - 1))] = value;
    }
}
