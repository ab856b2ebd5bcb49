// Sorts each block's keys in place.
#include <cfloat>

__global__ void bitonic_sort(float* keys, int n) {
    extern __shared__ float held[];
    unsigned tid = threadIdx.x, i = blockIdx.x * blockDim.x + tid;
    held[tid] = i < n ? keys[i] : FLT_MAX;
    __syncthreads();
    for (unsigned run = 2; run <= blockDim.x; run *= 2)
        for (unsigned gap = run / 2; gap > 0; gap /= 2) {
            unsigned partner = tid ^ gap;
            if (partner > tid) {
                float low = held[tid], high = held[partner];
                if ((low > high) == ((tid & run) == 0)) held[tid] = high, held[partner] = low;
            }
            __syncthreads();
        }
    if (i < n) keys[i] = held[tid];
}
