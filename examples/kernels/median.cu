// A running median. The window is indexed at run time, so it lives in local memory.
__global__ void median(const int* values, int* middle, int n, int width) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i + width > n) return;
    int window[15];
    for (int k = 0; k < width; ++k) {
        int value = values[i + k], at = k;
        for (; at > 0 && window[at - 1] > value; --at) window[at] = window[at - 1];
        window[at] = value;
    }
    middle[i] = window[width / 2];
}
