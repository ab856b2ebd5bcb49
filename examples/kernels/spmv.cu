// A sparse matrix in coordinate form times a vector. The order of the float atomics varies.
__global__ void spmv(const int* rows, const int* columns, const float* weights, const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(&y[rows[i]], weights[i] * __ldg(&x[columns[i]]));
}
