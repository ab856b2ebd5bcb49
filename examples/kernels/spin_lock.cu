// Keeps the best score and its position together, under a lock.
__device__ void lock(int* mutex) {
    while (atomicCAS(mutex, 0, 1) != 0) __nanosleep(20);
    __threadfence();
}

__device__ void unlock(int* mutex) {
    __threadfence();
    atomicExch(mutex, 0);
}

__global__ void spin_lock(const int* scores, int* best, int* mutex, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    int score = scores[i];
    lock(mutex);
    if (score > best[0] || (score == best[0] && i < best[1])) best[0] = score, best[1] = i;
    unlock(mutex);
}
