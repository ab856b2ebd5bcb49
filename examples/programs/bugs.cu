// Small programs with one bug each. `bugs NAME` runs one, `bugs NAME fixed` runs it mended, and `bugs` lists them.
// None checks its own results or the runtime's errors, so whatever is reported comes from the tool that runs it.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cuda_runtime.h>

constexpr int N = 256;
constexpr size_t BYTES = N * sizeof(int);
static bool fixed;

static int* zeros(size_t bytes = BYTES) {
    int* values;
    cudaMalloc(&values, bytes);
    cudaMemset(values, 0, bytes);
    cudaDeviceSynchronize();
    return values;
}

__global__ void fill(int* out, int n, int value) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = value;
}

__global__ void copy(const int* in, int* out) { out[threadIdx.x] = in[threadIdx.x]; }

// Within a kernel

void global_overrun() { fill<<<2, N>>>(zeros(), fixed ? N : N + 1, 1); }

__global__ void shift(int* out, int distance) {
    __shared__ int tile[N];
    tile[threadIdx.x] = threadIdx.x;
    __syncthreads();
    out[threadIdx.x] = tile[threadIdx.x + distance];
}

void shared_overrun() { shift<<<1, N>>>(zeros(), fixed ? 0 : 1); }

__global__ void load_pairs(const int* in, int* out) {
    int2 pair = reinterpret_cast<const int2*>(in)[threadIdx.x];
    out[threadIdx.x] = pair.x + pair.y;
}

void misaligned() { load_pairs<<<1, 32>>>(zeros() + (fixed ? 2 : 1), zeros()); }

__global__ void reverse(int* out, bool waits) {
    __shared__ int tile[N];
    tile[threadIdx.x] = threadIdx.x;
    if (waits) __syncthreads();
    out[threadIdx.x] = tile[N - 1 - threadIdx.x];
}

void shared_race() { reverse<<<1, N>>>(zeros(), fixed); }

__global__ void swap_in_warp(int* out, bool waits) {
    __shared__ int tile[32];
    tile[threadIdx.x] = threadIdx.x;
    if (waits) __syncwarp();
    out[threadIdx.x] = tile[threadIdx.x ^ 1];
}

void warp_race() { swap_in_warp<<<1, 32>>>(zeros(), fixed); }

__global__ void count(int* total, bool is_atomic) {
    if (is_atomic) atomicAdd(total, 1);
    else *total += threadIdx.x;
}

void global_race() { count<<<4, N>>>(zeros(), fixed); }

__global__ void sum_partials(int* partials, unsigned* arrived, int* total, bool fences) {
    partials[blockIdx.x] = blockIdx.x + 1;
    if (fences) __threadfence();
    if (atomicAdd(arrived, 1) != gridDim.x - 1) return;
    if (fences) __threadfence();
    for (int i = 0; i < gridDim.x; ++i) *total += partials[i];
}

void missing_fence() { sum_partials<<<8, 1>>>(zeros(), (unsigned*)zeros(), zeros(), fixed); }

__global__ void half_filled(int* out, int filled) {
    __shared__ int tile[N];
    if (threadIdx.x < filled) tile[threadIdx.x] = 1;
    __syncthreads();
    out[threadIdx.x] = tile[N - 1 - threadIdx.x];
}

void unwritten_shared() { half_filled<<<1, N>>>(zeros(), fixed ? N : N / 2); }

__global__ void meet(int* out, unsigned mask) {
    __syncwarp(mask);
    out[threadIdx.x] = 1;
}

void wrong_mask() { meet<<<1, 32>>>(zeros(), fixed ? 0xffffffff : 0x0000ffff); }

__global__ void fetch(int* out, int from) { out[threadIdx.x] = __shfl_sync(0xffff, threadIdx.x, from); }

void absent_lane() { fetch<<<1, 16>>>(zeros(), fixed ? 4 : 20); }

// In the program around it

void use_after_free() {
    int* values = zeros();
    if (!fixed) cudaFree(values);
    fill<<<1, N>>>(values, N, 1);
}

void double_free() {
    int* values = zeros();
    cudaFree(values);
    if (!fixed) cudaFree(values);
}

void copy_overrun() {
    static int host[N + 1];
    cudaMemcpy(zeros(), host, fixed ? BYTES : sizeof host, cudaMemcpyHostToDevice);
}

void host_pointer() { fill<<<1, N>>>(fixed ? zeros() : (int*)malloc(BYTES), N, 1); }

void unwritten_global() {
    int* input;
    cudaMalloc(&input, BYTES);
    cudaMemset(input, 0, fixed ? BYTES : N);
    copy<<<1, N>>>(input, zeros());
}

void unwritten_through_copy() {
    int* input;
    cudaMalloc(&input, BYTES);
    if (fixed) cudaMemset(input, 0, BYTES);
    int* second = zeros();
    cudaMemcpy(second, input, BYTES, cudaMemcpyDeviceToDevice);
    copy<<<1, N>>>(second, zeros());
}

void unwritten_managed() {
    int* input;
    cudaMallocManaged(&input, BYTES);
    memset(input, 0, fixed ? BYTES : N);
    copy<<<1, N>>>(input, zeros());
}

void unwritten_result() {
    int host[N];
    int* result;
    cudaMalloc(&result, BYTES);
    fill<<<1, N>>>(fixed ? result : zeros(), N, 1);
    cudaMemcpy(host, result, BYTES, cudaMemcpyDeviceToHost);
}

void unwritten_tail() {
    int host[N];
    int* result;
    cudaMalloc(&result, BYTES);
    fill<<<fixed ? 2 : 1, N / 2>>>(result, N, 1);
    cudaMemcpy(host, result, BYTES, cudaMemcpyDeviceToHost);
}

void block_too_large() { fill<<<1, fixed ? 1024 : 2048>>>(zeros(), N, 1); }

__global__ void stage(int* out) {
    extern __shared__ int staged[];
    staged[threadIdx.x] = 1;
    __syncthreads();
    out[threadIdx.x] = staged[0];
}

void too_much_shared() {
    if (fixed) cudaFuncSetAttribute(stage, cudaFuncAttributeMaxDynamicSharedMemorySize, 64 * 1024);
    stage<<<1, N, 64 * 1024>>>(zeros());
}

void stream_race() {
    int* values = zeros();
    int* out = zeros();
    cudaStream_t producer, consumer;
    cudaStreamCreate(&producer);
    cudaStreamCreate(&consumer);
    cudaEvent_t filled;
    cudaEventCreate(&filled);
    fill<<<1, N, 0, producer>>>(values, N, 1);
    cudaEventRecord(filled, producer);
    if (fixed) cudaStreamWaitEvent(consumer, filled);
    copy<<<1, N, 0, consumer>>>(values, out);
}

void non_blocking_stream() {
    int* values = zeros();
    int* out = zeros();
    cudaStream_t side;
    cudaStreamCreateWithFlags(&side, fixed ? cudaStreamDefault : cudaStreamNonBlocking);
    cudaMemset(values, 1, BYTES);
    copy<<<1, N, 0, side>>>(values, out);
}

void early_host_read() {
    int* result;
    cudaMallocManaged(&result, BYTES);
    fill<<<1, N>>>(result, N, 1);
    if (fixed) cudaDeviceSynchronize();
    printf("%d\n", result[7]);
}

void early_host_write() {
    int* staging;
    cudaMallocHost(&staging, BYTES);
    memset(staging, 0, BYTES);
    cudaMemcpyAsync(zeros(), staging, BYTES, cudaMemcpyHostToDevice);
    if (fixed) cudaStreamSynchronize(0);
    staging[0] = 1;
}

#define BUG(name) {#name, name}
const struct { const char* name; void (*run)(); } BUGS[] = {
    BUG(global_overrun), BUG(shared_overrun), BUG(misaligned), BUG(shared_race), BUG(warp_race), BUG(global_race),
    BUG(missing_fence), BUG(unwritten_shared), BUG(wrong_mask), BUG(absent_lane), BUG(use_after_free),
    BUG(double_free), BUG(copy_overrun), BUG(host_pointer), BUG(unwritten_global), BUG(unwritten_through_copy),
    BUG(unwritten_managed), BUG(unwritten_result), BUG(unwritten_tail), BUG(block_too_large), BUG(too_much_shared),
    BUG(stream_race), BUG(non_blocking_stream), BUG(early_host_read), BUG(early_host_write),
};

int main(int argc, char** argv) {
    fixed = argc > 2;
    for (auto& bug : BUGS) {
        if (argc == 1) puts(bug.name);
        if (argc == 1 || strcmp(argv[1], bug.name)) continue;
        fill<<<1, N>>>(zeros(), N, 0);
        bug.run();
        cudaDeviceSynchronize();
        return 0;
    }
    return argc > 1;
}
