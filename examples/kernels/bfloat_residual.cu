// Rounds floats to bfloat16 and adds them to a stream of bfloat16.
#include <cuda_bf16.h>

__global__ void bfloat_residual(const float2* update, __nv_bfloat162* stream, int pairs) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < pairs) stream[i] = __hadd2(stream[i], __float22bfloat162_rn(update[i]));
}
