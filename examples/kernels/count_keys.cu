// Lanes that hold the same key elect one of themselves to do the atomic.
__global__ void count_keys(const unsigned* keys, unsigned* counts, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned present = __ballot_sync(0xffffffffu, i < n);
    if (i < n) {
        unsigned key = keys[i];
        unsigned peers = __match_any_sync(present, key);
        if (threadIdx.x % 32 == 31 - __clz(peers)) atomicAdd(&counts[key], __popc(peers));
    }
}
