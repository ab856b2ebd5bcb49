// A sum in one launch: the block that finishes last adds up the others' results.
__device__ unsigned finished = 0;

__global__ void reduce_last_block(const int* values, int* partial, int* total, int n) {
    __shared__ int tree[BLOCK];
    __shared__ bool is_last;
    int tid = threadIdx.x, i = blockIdx.x * BLOCK + tid;
    tree[tid] = i < n ? values[i] : 0;
    for (int stride = BLOCK / 2; stride > 0; stride /= 2) {
        __syncthreads();
        if (tid < stride) tree[tid] += tree[tid + stride];
    }
    if (tid == 0) {
        partial[blockIdx.x] = tree[0];
        __threadfence();
        is_last = atomicInc(&finished, gridDim.x - 1) == gridDim.x - 1;
    }
    __syncthreads();
    if (is_last) {
        __threadfence();
        for (int block = tid; block < gridDim.x; block += BLOCK) atomicAdd(total, partial[block]);
    }
}
