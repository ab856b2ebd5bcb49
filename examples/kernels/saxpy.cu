// A whole program, as nvcc would build it. lanediff leaves the host code out.
#include <cassert>
#include <cstdio>
#include <vector>
#include <cuda_runtime.h>

__global__ void saxpy(const float4* __restrict__ x, float4* y, float a, int quads) {
    assert(blockDim.y == 1);
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= quads) return;
    float4 u = x[i], v = y[i];
    y[i] = make_float4(a * u.x + v.x, a * u.y + v.y, a * u.z + v.z, a * u.w + v.w);
}

static float4* upload(const std::vector<float>& values) {
    float4* copy;
    cudaMalloc(&copy, values.size() * sizeof(float));
    cudaMemcpy(copy, values.data(), values.size() * sizeof(float), cudaMemcpyHostToDevice);
    return copy;
}

int main() {
    std::vector<float> ones(1024, 1.0f);
    float4 *x = upload(ones), *y = upload(ones);
    saxpy<<<2, 128>>>(x, y, 2.0f, 256);
    cudaMemcpy(ones.data(), y, ones.size() * sizeof(float), cudaMemcpyDeviceToHost);
    std::printf("%g\n", ones[0]);
}
