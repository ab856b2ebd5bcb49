// A five-tap blur of 16-bit samples, with its weights in constant memory.
#include <cstdint>

__constant__ int16_t WEIGHTS[5] = {-3, 12, 17, 12, -3};

__global__ void convolve(const int16_t* samples, int16_t* smooth, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    int sum = 0;
    for (int j = max(i - 2, 0); j <= min(i + 2, n - 1); ++j) sum += WEIGHTS[j - i + 2] * samples[j];
    smooth[i] = max(INT16_MIN, min(INT16_MAX, sum / 35));
}
