// A tree sum in dynamic shared memory.
extern "C" __global__ void reduce_shared(const float* values, float* sums, unsigned n) {
    extern __shared__ float tree[];
    unsigned tid = threadIdx.x, i = blockIdx.x * blockDim.x + tid;
    tree[tid] = i < n ? values[i] : 0.0f;
    __syncthreads();
    for (unsigned stride = blockDim.x / 2; stride > 0; stride >>= 1) {
        if (tid < stride) tree[tid] += tree[tid + stride];
        __syncthreads();
    }
    if (tid == 0) sums[blockIdx.x] = tree[0];
}
