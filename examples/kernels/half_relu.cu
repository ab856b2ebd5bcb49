// relu(x * scale + bias) in pairs of halves, with an odd element at the end.
#include <cuda_fp16.h>

__global__ void half_relu(const __half* x, __half* y, float scale, float bias, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n / 2) {
        __half2 pair = reinterpret_cast<const __half2*>(x)[i];
        pair = __hfma2(pair, __float2half2_rn(scale), __float2half2_rn(bias));
        reinterpret_cast<__half2*>(y)[i] = __hmax2(pair, __float2half2_rn(0.0f));
    } else if (i == n / 2 && n % 2) {
        __half last = __hfma(x[n - 1], __float2half(scale), __float2half(bias));
        y[n - 1] = last > __half(0.0f) ? last : __half(0.0f);
    }
}
