// An open-addressing set with linear probing. Zero marks a free slot.
#include <cstdint>

__device__ inline uint32_t mix(uint64_t key) { return (key * 0x9E3779B97F4A7C15ull) >> 40; }

__global__ void hash_insert(const unsigned long long* keys, unsigned long long* table, int n, uint32_t capacity) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    unsigned long long key = keys[i];
    for (uint32_t slot = mix(key) % capacity;; slot = (slot + 1) % capacity) {
        unsigned long long seen = atomicCAS(&table[slot], 0ull, key);
        if (seen == 0 || seen == key) return;
    }
}
