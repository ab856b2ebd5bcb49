// Real calls, which pass a struct by value and a pointer to a caller's variable.
struct Fraction {
    int top, bottom;
};

__device__ __noinline__ void gcd(int a, int b, int* result) {
    while (b) {
        int rest = a % b;
        a = b, b = rest;
    }
    *result = abs(a);
}

__device__ __noinline__ Fraction lowest_terms(Fraction value) {
    int common;
    gcd(value.top, value.bottom, &common);
    return {value.top / common, value.bottom / common};
}

__global__ void fractions(int* tops, int* bottoms, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    Fraction value = lowest_terms({tops[i], bottoms[i]});
    tops[i] = value.top, bottoms[i] = value.bottom;
}
